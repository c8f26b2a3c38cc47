#include "libpp/query/moment.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <strings.h>

#include "libop/base/clock.h"
#include "libop/base/text.h"

#define LAST_SECOND INT64_C(9000000000)

/* A day, a time of day, or both. */
struct civil {
	struct tm tm;
	const char *day_word; /* "" for a date; NULL if no day was given */
	bool has_clock, has_zone;
	int zone_seconds;
	uint64_t fraction_ns;
};

static bool take_number(const char **text, int least_digits, int most_digits, int *ret)
{
	int digits = 0;

	for (*ret = 0; digits < most_digits && isdigit((unsigned char)**text); digits++)
		*ret = *ret * 10 + *(*text)++ - '0';
	return digits >= least_digits;
}

static bool take_word(const char **text, const char *word)
{
	if (strncasecmp(*text, word, strlen(word)) != 0)
		return false;
	*text += strlen(word);
	return true;
}

static bool take_date(const char **text, struct tm *ret)
{
	const char *at = *text;
	int year, month, day;

	if (!take_number(&at, 4, 4, &year) || !take_word(&at, "-") ||
	    !take_number(&at, 1, 2, &month) || !take_word(&at, "-") ||
	    !take_number(&at, 1, 2, &day))
		return false;
	*ret = (struct tm){ .tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day };
	timegm(ret);
	*text = at;
	return ret->tm_mon == month - 1 && ret->tm_mday == day;
}

static bool take_day_word(const char **text, struct tm *today)
{
	static const char *const weekdays[] = { "sunday",   "monday", "tuesday", "wednesday",
						"thursday", "friday", "saturday" };

	if (take_word(text, "today"))
		return true;
	if (take_word(text, "yesterday")) {
		today->tm_mday--;
		return true;
	}
	for (int day = 0; day < 7; day++)
		if (take_word(text, weekdays[day])) {
			today->tm_mday -= (today->tm_wday - day + 6) % 7 + 1;
			return true;
		}
	return false;
}

static bool take_clock(const char **text, struct civil *ret)
{
	struct tm *tm = &ret->tm;

	if (!take_number(text, 1, 2, &tm->tm_hour) || !take_word(text, ":") ||
	    !take_number(text, 2, 2, &tm->tm_min))
		return false;
	if (take_word(text, ":") && !take_number(text, 2, 2, &tm->tm_sec))
		return false;
	if (take_word(text, "."))
		for (uint64_t unit = OP_SECOND / 10; isdigit((unsigned char)**text); unit /= 10)
			ret->fraction_ns += unit * (uint64_t)(*(*text)++ - '0');
	return tm->tm_min < 60 && tm->tm_sec <= 60 &&
	       (tm->tm_hour < 24 || (tm->tm_hour == 24 && !tm->tm_min && !tm->tm_sec));
}

static bool take_zone(const char **text, struct civil *ret)
{
	int hours, minutes = 0;

	*text += strspn(*text, " ");
	ret->has_zone = **text;
	if (!**text || take_word(text, "Z") || take_word(text, "UTC") || take_word(text, "GMT"))
		return true;
	int sign = take_word(text, "+") ? 1 : take_word(text, "-") ? -1 : 0;

	if (!sign || !take_number(text, 2, 2, &hours))
		return false;
	if ((take_word(text, ":") || **text) && !take_number(text, 2, 2, &minutes))
		return false;
	ret->zone_seconds = sign * (hours * 3600 + minutes * 60);
	return hours < 24 && minutes < 60;
}

static bool parse_civil(const char *text, struct civil *ret)
{
	const char *start = text;
	struct tm unused = { 0 };

	if (take_date(&text, &ret->tm))
		ret->day_word = "";
	else if (text != start)
		return false;
	else if (take_day_word(&text, &unused))
		ret->day_word = start;
	text += strspn(text, " ");
	if (!ret->day_word || take_word(&text, "T") || isdigit((unsigned char)*text)) {
		ret->has_clock = true;
		if (!take_clock(&text, ret))
			return false;
	}
	return take_zone(&text, ret) && !*text;
}

/* A day that is not a date is counted from the day of `base_ns`, and `days` more. */
static uint64_t resolve(const struct civil *civil, uint64_t base_ns, int days)
{
	const char *word = civil->day_word;
	struct tm tm = civil->tm;

	if (!word || *word) {
		time_t base = (time_t)(base_ns / OP_SECOND) + civil->zone_seconds;
		struct tm day = { 0 };

		(civil->has_zone ? gmtime_r : localtime_r)(&base, &day);
		if (word)
			take_day_word(&word, &day);
		tm.tm_year = day.tm_year;
		tm.tm_mon = day.tm_mon;
		tm.tm_mday = day.tm_mday + days;
	}
	tm.tm_isdst = -1;
	int64_t seconds = civil->has_zone ? timegm(&tm) - civil->zone_seconds : mktime(&tm);

	return (uint64_t)OP_MIN(OP_MAX(seconds, 0), LAST_SECOND) * OP_SECOND + civil->fraction_ns;
}

static struct op_error *parse_moment(const char *tag, const char *text, uint64_t now_ns,
				     struct civil *civil, uint64_t *ret_ns)
{
	uint64_t number;

	if (!strcasecmp(text, "now"))
		*ret_ns = now_ns;
	else if (*text == '-' && op_parse_duration(text + 1, &number))
		*ret_ns = now_ns - OP_MIN(number, now_ns);
	else if (*text == '@' && op_parse_u64(text + 1, &number) && number <= LAST_SECOND)
		*ret_ns = number * OP_SECOND;
	else if (parse_civil(text, civil))
		*ret_ns = resolve(civil, now_ns, 0);
	else
		return op_error_new(
			EINVAL,
			"%s:%s is not a time; write it as 2026-12-25T03:10:00, 2026-12-25, 03:10, -2h or yesterday",
			tag, text);
	return NULL;
}

static bool is_time_of_day(const struct civil *civil)
{
	return civil->has_clock && !civil->day_word;
}

struct op_error *pp_span_parse(const char *since, const char *until, uint64_t now_wall_ns,
			       struct op_span *ret)
{
	struct civil first = { 0 }, last = { 0 };

	*ret = (struct op_span){ 0 };
	if (since || until)
		tzset();
	if (since)
		OP_TRY(parse_moment("since", since, now_wall_ns, &first, &ret->start_wall_ns));
	if (is_time_of_day(&first) && ret->start_wall_ns > now_wall_ns)
		ret->start_wall_ns = resolve(&first, now_wall_ns, -1);
	if (!until)
		return NULL;
	OP_TRY(parse_moment("until", until, now_wall_ns, &last, &ret->end_wall_ns));
	if (is_time_of_day(&last) && first.has_clock) {
		ret->end_wall_ns = resolve(&last, ret->start_wall_ns, 0);
		/* Past midnight, unless the two look more like a slip than like a night. */
		if (ret->end_wall_ns + OP_HOUR * 6 <= ret->start_wall_ns)
			ret->end_wall_ns = resolve(&last, ret->start_wall_ns, 1);
	}
	if (ret->end_wall_ns <= ret->start_wall_ns)
		return op_error_new(EINVAL, "until:%s is not later than %s%s; %s", until,
				    since ? "since:" : "1970", since ? since : "",
				    last.day_word && !last.has_clock ?
					    "a day stands for its start, so name the day after" :
					    "give the earlier time to since:");
	return NULL;
}

void pp_buf_moment(struct op_buf *buf, uint64_t wall_ns, enum pp_moment_style style)
{
	time_t seconds = (time_t)(wall_ns / OP_SECOND);
	struct tm tm = { 0 };
	char text[64] = "";

	(style == PP_MOMENT_UTC ? gmtime_r : localtime_r)(&seconds, &tm);
	strftime(text, sizeof(text),
		 style == PP_MOMENT_UTC	  ? "%Y-%m-%dT%H:%M:%SZ" :
		 style == PP_MOMENT_ZONED ? "%Y-%m-%d %H:%M:%S %z" :
					    "%Y-%m-%d %H:%M:%S",
		 &tm);
	op_buf_puts(buf, text);
}

void pp_buf_duration(struct op_buf *buf, uint64_t duration_ns)
{
	static const struct {
		uint64_t ns;
		char letter;
	} units[] = { { OP_DAY, 'd' }, { OP_HOUR, 'h' }, { OP_MINUTE, 'm' }, { OP_SECOND, 's' } };

	for (size_t i = 0; i + 1 < OP_ARRAY_SIZE(units); i++) {
		uint64_t rest = duration_ns % units[i].ns / units[i + 1].ns;

		if (duration_ns < units[i].ns)
			continue;
		op_buf_printf(buf, "%" PRIu64 "%c", duration_ns / units[i].ns, units[i].letter);
		if (rest)
			op_buf_printf(buf, "%" PRIu64 "%c", rest, units[i + 1].letter);
		return;
	}
	if (duration_ns < OP_SECOND)
		op_buf_printf(buf, "%" PRIu64 "ms", duration_ns / OP_MILLISECOND);
	else
		op_buf_printf(buf, "%.3gs", (double)duration_ns / (double)OP_SECOND);
}
