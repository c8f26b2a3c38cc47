include opcontrol/common/local.mk
include opcontrol/opcontrol/local.mk
include opcontrol/operf/local.mk
include opcontrol/ocount/local.mk
include opcontrol/ophelp/local.mk
include opcontrol/opimport/local.mk
include opcontrol/optrace/local.mk
include opcontrol/optop/local.mk
