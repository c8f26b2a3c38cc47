#include "libpp/format/terminal/screen.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <wchar.h>

#include "libop/base/text.h"

void pp_buf_inked(struct op_buf *buf, const struct pp_screen *screen, enum pp_ink ink,
		  const char *text)
{
	static const char *const codes[] = { "", "1", "2", "31", "32", "33", "36" };

	if (screen->has_colour && ink && *text)
		op_buf_printf(buf, "\033[%sm%s\033[m", codes[ink], text);
	else
		op_buf_puts(buf, text);
}

static locale_t unicode;

static void load_unicode(void)
{
	unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* The program's own locale is C, which knows no widths. */
size_t pp_take_character(const char **text)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	uint32_t code_point = 0;
	size_t size = op_utf8_decode(*text, &code_point);

	*text += OP_MAX(size, 1);
	if (size <= 1)
		return 1;
	pthread_once(&once, load_unicode);
	locale_t usual = uselocale(unicode);
	int cells = wcwidth((wchar_t)code_point);

	uselocale(usual);
	return cells < 0 ? 1 : (size_t)cells;
}

size_t pp_cells(const char *text)
{
	size_t cells = 0;

	while (*text)
		cells += pp_take_character(&text);
	return cells;
}

void pp_buf_bar(struct op_buf *buf, const struct pp_screen *screen, double fraction, size_t cells)
{
	static const char *const parts[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	size_t eighths = (size_t)lround(8 * (double)cells * fmin(fmax(fraction, 0), 1));

	for (size_t i = 0; i < (screen->is_utf8 ? eighths : eighths + 4) / 8; i++)
		op_buf_puts(buf, screen->is_utf8 ? "█" : "#");
	if (screen->is_utf8)
		op_buf_puts(buf, parts[eighths % 8]);
}
