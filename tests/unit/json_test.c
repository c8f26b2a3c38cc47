#include "libop/base/json.h"

#include "tests/unit/test.h"

TEST(commas_stand_between_values_and_nowhere_else)
{
	OP_AUTO_BUF buf = { 0 };

	op_json_begin_object(&buf, NULL);
	op_json_begin_array(&buf, "empty");
	op_json_end_array(&buf);
	op_json_begin_array(&buf, "all");
	op_json_string(&buf, NULL, "{");
	op_json_string(&buf, NULL, NULL);
	op_json_uint(&buf, NULL, UINT64_MAX);
	op_json_int(&buf, NULL, -1);
	op_json_number(&buf, NULL, "%.2f", 0.5);
	op_json_end_array(&buf);
	op_json_bool(&buf, "last", true);
	op_json_end_object(&buf);
	op_buf_puts(&buf, "\n");
	op_json_null(&buf, NULL);
	assert_string_equal(op_buf_text(&buf),
			    "{\"empty\":[],\"all\":[\"{\",null,18446744073709551615,-1,0.50],"
			    "\"last\":true}\nnull");
}

TEST(keys_and_strings_stay_text_even_inside_a_script)
{
	OP_AUTO_BUF buf = { 0 };

	op_json_string(&buf, "a\"b", "</script>\\\n\xff\u00e9");
	assert_string_equal(op_buf_text(&buf),
			    "\"a\\\"b\":\"\\u003c/script\\u003e\\\\\\u000a\\\\xff\u00e9\"");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(commas_stand_between_values_and_nowhere_else),
		cmocka_unit_test(keys_and_strings_stay_text_even_inside_a_script),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
