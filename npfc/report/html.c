// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/report/html.h"

#include "npfc/util.h"
#include "rows/escape.h"

#include <inttypes.h>
#include <time.h>

#define BILLION 1000000000

static const char head[] =
	"<!doctype html>\n<html lang=en>\n<meta charset=utf-8>\n"
	"<meta name=viewport content='width=device-width, initial-scale=1'>\n"
	"<meta http-equiv=Content-Security-Policy"
	" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<style>\n"
	":root { color-scheme: light dark; --ink: #1b2430; --faint: #5b6676; --line: #dde2e9;\n"
	"  --page: #f5f7fa; --card: #fff; --bar: #2f6fd0 }\n"
	"@media (prefers-color-scheme: dark) { :root { --ink: #e6eaf0; --faint: #9aa5b4;\n"
	"  --line: #333c49; --page: #14181e; --card: #1c222a; --bar: #5c9bf5 } }\n"
	"body { font: 15px/1.45 system-ui, sans-serif; color: var(--ink); background: var(--page);\n"
	"  max-width: 76rem; margin: auto; padding: 1rem }\n"
	"h1 { font-size: 1.5rem; margin: .5rem 0 } h2 { font-size: 1.1rem; margin: 0 }\n"
	"h1, p, tbody th { overflow-wrap: anywhere } p { color: var(--faint); margin: .2rem 0 .7rem }\n"
	"main { display: grid; gap: 1rem; align-items: start;\n"
	"  grid-template-columns: repeat(auto-fit, minmax(min(34rem, 100%), 1fr)) }\n"
	"section { background: var(--card); border: 1px solid var(--line); border-radius: 8px;\n"
	"  padding: 1rem; overflow-x: auto } .wide { grid-column: 1 / -1 }\n"
	"dl { display: flex; flex-wrap: wrap; gap: .5rem 3rem; margin: 0 }\n"
	"dt { color: var(--faint) } dd { margin: 0; font-size: 1.35rem; font-weight: 600 }\n"
	"table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
	"th, td { padding: .25rem .5rem; text-align: right; font-weight: 400 }\n"
	"td { white-space: nowrap } tr > :first-child { text-align: left; padding-left: 0; min-width: 7rem }\n"
	"thead { color: var(--faint) } tbody tr { border-top: 1px solid var(--line) }\n"
	".share b { display: inline-block; width: 4.2rem; font-weight: 400 }\n"
	".share span { display: inline-block; width: 5rem; height: .55rem; background: var(--line) }\n"
	".share i { display: block; height: 100%; background: var(--bar) }\n"
	"summary { color: var(--faint); margin-top: .5rem; cursor: pointer }\n"
	"svg { display: block; width: 100%; min-width: 44rem } rect { fill: var(--bar) }\n"
	"rect:hover { fill: var(--ink) } line { stroke: var(--line) }\n"
	"text { fill: var(--faint); font-size: 13px }\n"
	"</style>\n";

void html_begin(FILE *out, const char *title)
{
	fprintf(out, "%s<title>", head);
	html_text(out, title);
	fputs("</title>\n<h1>", out);
	html_text(out, title);
	fputs("</h1>\n", out);
}

void html_end(FILE *out)
{
	fputs("</html>\n", out);
}

void html_text(FILE *out, const char *text)
{
	while (*text) {
		struct escaped escaped = escape_character(text);

		if (strchr("<>&\"'\n\t", *text))
			fprintf(out, "&#%d;", *text);
		else
			fputs(escaped.text, out);
		text += escaped.consumed;
	}
}

void html_count(FILE *out, uint64_t count)
{
	char digits[24];
	int length = sprintf(digits, "%" PRIu64, count);

	for (int i = 0; i < length; i++)
		fprintf(out, "%s%c", i && (length - i) % 3 == 0 ? "," : "", digits[i]);
}

void html_amount(FILE *out, double amount, const char *unit)
{
	static const char *const prefixes[] = { "", "k", "M", "G", "T", "P", "E" };
	size_t i = 0;

	for (; amount >= 999.5 && i < ARRAY_SIZE(prefixes) - 1; i++)
		amount /= 1000;
	fprintf(out, "%.3g %s%s", amount, prefixes[i], unit);
}

void html_duration(FILE *out, double seconds)
{
	static const struct {
		const char *name;
		double seconds, limit;
	} units[] = {
		{ "ns", 1e-9, 999.5 },	{ "&micro;s", 1e-6, 999.5 }, { "ms", 1e-3, 999.5 },
		{ "s", 1, 120 },	{ "min", 60, 120 },	     { "h", 3600, 72 },
		{ "days", 86400, 730 }, { "years", 31557600, 1e9 },
	};
	size_t i = 0;

	while (i < ARRAY_SIZE(units) - 1 && seconds / units[i].seconds >= units[i].limit)
		i++;
	fprintf(out, "%.3g %s", seconds / units[i].seconds, units[i].name);
}

void html_time(FILE *out, int64_t time_ns, const char *format, int digits)
{
	int64_t rest = time_ns % BILLION;
	time_t seconds = time_ns / BILLION - (rest < 0);
	char text[64], fraction[24];
	struct tm date;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
	strftime(text, sizeof(text), format, gmtime_r(&seconds, &date));
#pragma GCC diagnostic pop
	sprintf(fraction, ".%09" PRId64, rest < 0 ? rest + BILLION : rest);
	fprintf(out, "%s%.*s", text, digits ? digits + 1 : 0, fraction);
}

void html_count_cell(FILE *out, uint64_t count)
{
	fputs("<td>", out);
	html_count(out, count);
}

void html_bytes_cell(FILE *out, uint64_t bytes)
{
	fprintf(out, "<td title='%" PRIu64 "'>", bytes);
	html_amount(out, (double)bytes, "B");
}

void html_share_cell(FILE *out, uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;

	/* One long stream among thousands must not be rounded away. */
	fputs("<td class=share><b>", out);
	if (part && percent < 0.05)
		fputs("&lt;0.1%", out);
	else if (part < whole && percent >= 99.95)
		fputs("&gt;99.9%", out);
	else
		fprintf(out, "%.1f%%", percent);
	fprintf(out, "</b> <span><i style='width:%.1f%%'></i></span>", percent);
}
