// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* strptime(3) is not used because it takes fields of any width, and 30 February. */
#include "npfc/archive/window.h"

#include "npfc/message.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define SECOND 1000000000

struct moment {
	int64_t seconds, nanoseconds;
};

/* Each of these moves past what it takes. This one takes one of `before`, and some digits. */
static bool take_field(const char **at, const char *before, int digits, int most, int *value)
{
	const char *text = *at;

	if (before && (!*text || !strchr(before, *text++)))
		return false;
	for (*value = 0; digits--; text++) {
		if (!isdigit((unsigned char)*text))
			return false;
		*value = *value * 10 + *text - '0';
	}
	if (*value > most)
		return false;
	*at = text;
	return true;
}

static void take_fraction(const char **at, int64_t *nanoseconds)
{
	if (**at != '.' || !isdigit((unsigned char)(*at)[1]))
		return;
	++*at;
	for (int64_t unit = SECOND / 10; unit && isdigit((unsigned char)**at); unit /= 10)
		*nanoseconds += unit * (*(*at)++ - '0');
}

static bool take_date(const char **at, struct tm *fields)
{
	struct tm normal;

	if (!take_field(at, NULL, 4, 9999, &fields->tm_year) ||
	    !take_field(at, "-", 2, 12, &fields->tm_mon) ||
	    !take_field(at, "-", 2, 31, &fields->tm_mday))
		return false;
	fields->tm_year -= 1900;
	fields->tm_mon--;
	normal = *fields;
	timegm(&normal);
	return normal.tm_mon == fields->tm_mon;
}

/* Of a local time that comes twice, when clocks go back, the first. */
static int64_t local_seconds(const struct tm *fields)
{
	struct tm any = *fields, summer = *fields;
	int64_t seconds, earlier;

	any.tm_isdst = -1;
	summer.tm_isdst = 1;
	seconds = mktime(&any);
	earlier = mktime(&summer);
	return summer.tm_hour == fields->tm_hour && summer.tm_min == fields->tm_min &&
			       earlier < seconds
		       ? earlier
		       : seconds;
}

static bool parse_calendar(const char *at, struct moment *moment)
{
	struct tm fields = { 0 };
	int hours, minutes = 0, sign;

	if (!take_date(&at, &fields))
		return false;
	if (take_field(&at, "Tt ", 2, 23, &fields.tm_hour)) {
		if (!take_field(&at, ":", 2, 59, &fields.tm_min))
			return false;
		if (take_field(&at, ":", 2, 60, &fields.tm_sec))
			take_fraction(&at, &moment->nanoseconds);
	}
	moment->seconds = *at ? timegm(&fields) : local_seconds(&fields);
	if (!*at || !strcasecmp(at, "Z"))
		return true;
	sign = *at == '-' ? -1 : 1;
	if (!take_field(&at, "+-", 2, 23, &hours))
		return false;
	if (!take_field(&at, ":", 2, 59, &minutes) && *at &&
	    !take_field(&at, NULL, 2, 59, &minutes))
		return false;
	moment->seconds -= (int64_t)sign * (hours * 60 + minutes) * 60;
	return !*at;
}

static bool parse_epoch(const char *at, struct moment *moment)
{
	at += *at == '@';
	if (!isdigit((unsigned char)*at))
		return false;
	moment->seconds = strtoll(at, (char **)&at, 10);
	take_fraction(&at, &moment->nanoseconds);
	return !*at;
}

/* As seconds, 20260301 is in 1970, and would keep all or nothing without a word. */
static bool is_bare_date(const char *text)
{
	return strlen(text) == 8 && strspn(text, "0123456789") == 8 &&
	       (!strncmp(text, "19", 2) || !strncmp(text, "20", 2));
}

static int parse_time(const char *flag, const char *text, int64_t *time_ns)
{
	struct moment moment = { 0 };

	if (is_bare_date(text))
		return fail("%s %s: write a date as %.4s-%.2s-%.2s, or seconds as @%s", flag, text,
			    text, text + 4, text + 6, text);
	if (!(strchr(text, '-') ? parse_calendar : parse_epoch)(text, &moment))
		return fail(
			"%s takes a time such as 2026-03-01, 2026-03-01T12:00:00Z or 1772366400, not '%s'",
			flag, text);
	if (__builtin_mul_overflow(moment.seconds, SECOND, time_ns) ||
	    __builtin_add_overflow(*time_ns, moment.nanoseconds, time_ns))
		return fail("%s %s is outside the years 1678 to 2261; a number counts seconds",
			    flag, text);
	return 0;
}

int window_read(const struct options *options, struct npf_reader_opts *opts)
{
	if ((options->since || options->until) && options->interfaces.count)
		return fail("%s is for files, and does not go with -i",
			    options->since ? "--since" : "--until");
	if ((options->since && parse_time("--since", options->since, &opts->since_ns)) ||
	    (options->until && parse_time("--until", options->until, &opts->until_ns)))
		return -1;
	if (options->since && options->until && opts->since_ns >= opts->until_ns)
		return fail("--since %s is not before --until %s, which is left out",
			    options->since, options->until);
	opts->flags |=
		(options->since ? NPF_READ_SINCE : 0) | (options->until ? NPF_READ_UNTIL : 0);
	return 0;
}
