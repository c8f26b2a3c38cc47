/* Reads what tests/runtimes/python/lines.py prints, and counts the lines that we give and miss. */
#include "daemon/frames/runtime/python/python.h"

static unsigned long take_number(char **text)
{
	unsigned long number = strtoul(*text, text, 10);

	*text += **text != '\0';
	return number;
}

static void check(char *text, unsigned long tally[2])
{
	unsigned minor = (unsigned)take_number(&text);
	struct opd_function function = { .first_line = (uint32_t)take_number(&text) };
	OP_AUTO_FREE struct opd_python_lines lines = { 0 };
	OP_AUTO_BUF table = { 0 };

	for (text++; *text > ' '; text += 2)
		op_vec_push(&table, (uint8_t)strtoul((char[]){ text[0], text[1], '\0' }, NULL, 16));
	opd_python_decode_lines(minor, op_cursor_over(table.items, table.count),
				function.first_line, &lines);
	function.data = lines.items;
	function.data_size = lines.count * sizeof(*lines.items);
	while (strchr(text, ':')) {
		int32_t instruction = (int32_t)take_number(&text);

		tally[opd_python_line_of(&function, instruction) != take_number(&text)]++;
	}
}

int main(void)
{
	OP_AUTO_FREE char *text = NULL;
	unsigned long tally[2] = { 0 };
	size_t size = 0;

	while (getline(&text, &size, stdin) > 0)
		check(text, tally);
	printf("%lu %lu\n", tally[0], tally[1]);
	return 0;
}
