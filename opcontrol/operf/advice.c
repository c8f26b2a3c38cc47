#include "opcontrol/operf/advice.h"

#include <pwd.h>

#include "libop/base/text.h"
#include "libop/event/open.h"

#define PLAIN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-+=,./:@%"

static void put_word(struct op_buf *line, const char *word)
{
	bool is_plain = *word && !word[strspn(word, PLAIN_CHARACTERS)];

	op_buf_puts(line, is_plain ? " " : " '");
	for (; *word; word++)
		if (*word == '\'')
			op_buf_puts(line, "'\\''");
		else
			op_buf_append(line, word, 1);
	op_buf_puts(line, is_plain ? "" : "'");
}

struct op_error *operf_advise_sudo(struct op_error *error, char *const *argv)
{
	if (!error || geteuid() == 0 ||
	    op_perf_setting("paranoid", 0) <= OP_HIGHEST_USABLE_PARANOIA)
		return error;

	const struct passwd *account = getpwuid(getuid());
	OP_AUTO_FREE char *option = op_asprintf("--user=%s", account ? account->pw_name : "NAME");
	OP_AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
	/* sudo has a PATH of its own. */
	bool is_on_path = !self || !strcmp(self, "/usr/bin/operf");
	OP_AUTO_BUF line = { 0 };

	put_word(&line, is_on_path ? "operf" : self);
	put_word(&line, option);
	while (*++argv)
		put_word(&line, *argv);
	return op_error_advise(error, "or, to run it as yourself and keep the profile: sudo%s",
			       op_buf_text(&line));
}
