/* Four lines: a URL, credentials, a label and a server's answer. No request is made. */
#include "libop/base/text.h"
#include "libpp/fleet/endpoint.h"
#include "libpp/fleet/labels.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	OP_AUTO_FREE char *text = op_strndup((const char *)bytes, size);
	OP_CLEANUP(pp_endpoint_deinit) struct pp_endpoint endpoint = { 0 };
	OP_AUTO_STRINGS labels = { 0 };
	char *rest = text, *lines[4];

	for (size_t i = 0; i < OP_ARRAY_SIZE(lines); i++) {
		lines[i] = op_next_line(&rest);
		if (!lines[i])
			return 0;
	}
	op_error_destroy(pp_endpoint_parse_url(&endpoint, lines[0]));
	op_error_destroy(pp_endpoint_parse_credentials(&endpoint, lines[1]));
	op_error_destroy(pp_labels_add(&labels, lines[2]));
	free(pp_endpoint_quote(&endpoint, lines[3]));
	if ((endpoint.origin && strchr(endpoint.origin, '@')) || !pp_labels_match(&labels, &labels))
		abort();
	return 0;
}
