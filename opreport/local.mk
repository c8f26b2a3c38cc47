include opreport/common/local.mk
include opreport/opreport/local.mk
include opreport/opannotate/local.mk
include opreport/oparchive/local.mk
include opreport/opgprof/local.mk
include opreport/opexport/local.mk
