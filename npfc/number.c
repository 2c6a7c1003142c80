// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/number.h"

#include "npfc/message.h"

#include <npf/npf.h>

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

int parse_bytes(const char *flag, const char *text, uint64_t *bytes)
{
	static const char units[] = "kmg";
	unsigned int shift = 0;
	const char *unit;
	char *end;

	errno = 0;
	*bytes = strtoull(text, &end, 10);
	unit = *end ? strchr(units, tolower((unsigned char)*end)) : NULL;
	if (unit) {
		shift = 10 * (unsigned int)(unit - units + 1);
		end++;
		if (!strcasecmp(end, "b") || !strcasecmp(end, "ib"))
			end += strlen(end);
	}
	if (!isdigit((unsigned char)*text) || *end)
		return fail(
			"%s takes a whole number of bytes, which may end in k, m or g, not '%s'",
			flag, text);
	if (errno || *bytes > UINT64_MAX >> shift)
		return fail("%s %s is too large", flag, text);
	*bytes <<= shift;
	return 0;
}

int parse_linktype(const char *text, uint32_t *linktype)
{
	int number = npf_link_by_name(text);

	if (number < 0)
		return fail(
			"unknown link type '%s'; give a name such as EN10MB or RAW, or a number",
			text);
	*linktype = (uint32_t)number;
	return 0;
}

/* Move past a number. Where there is none, returns one too large for any use. */
static uint64_t take_number(const char **at)
{
	return isdigit((unsigned char)**at) ? strtoull(*at, (char **)at, 10) : UINT64_MAX;
}

int parse_cpus(const char *text, uint32_t cpus[CPUS_MAX], uint32_t *count)
{
	const char *at = text;

	*count = 0;
	do {
		uint64_t low = take_number(&at), high = low;

		if (*at == '-') {
			at++;
			high = take_number(&at);
		}
		if (low > high || high >= CPUS_MAX || high - low >= CPUS_MAX - *count ||
		    (*at && *at != ','))
			return fail(
				"--cpus takes numbers and ranges below %d, such as 0,4-7, not '%s'",
				CPUS_MAX, text);
		while (low <= high)
			cpus[(*count)++] = (uint32_t)low++;
	} while (*at++);
	return 0;
}
