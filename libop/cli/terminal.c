#include "libop/cli/terminal.h"

#include <langinfo.h>
#include <locale.h>
#include <sys/ioctl.h>

#include "libop/base/text.h"

#define USUAL_WIDTH 80

bool op_terminal_has_colour(int fd)
{
	return isatty(fd) && !*(getenv("NO_COLOR") ?: "") &&
	       strcmp(getenv("TERM") ?: "", "dumb") != 0;
}

unsigned op_terminal_width(int fd)
{
	struct winsize size;
	uint64_t asked;

	if (op_parse_u64(getenv("COLUMNS") ?: "", &asked) && asked && asked <= UINT16_MAX)
		return (unsigned)asked;
	return !ioctl(fd, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

bool op_terminal_is_utf8(void)
{
	locale_t locale = newlocale(LC_CTYPE_MASK, "", NULL);

	if (!locale)
		return false;
	bool is_utf8 = !strcmp(nl_langinfo_l(CODESET, locale), "UTF-8");

	freelocale(locale);
	return is_utf8;
}
