/* The counters that a JVM publishes. Only those that say so in full may make it ready. */
#include "daemon/host/jvm.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (opd_jvm_parse_counters(data, size) == OPD_JVM_READY &&
	    !memmem(data, size, "jvmCapabilities", strlen("jvmCapabilities")))
		abort();
	return 0;
}
