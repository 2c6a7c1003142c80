// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/report/html.h"
#include "npfc/report/page.h"
#include "npfc/util.h"

/* The plot's edges, within a picture of WIDTH by HEIGHT. */
enum {
	WIDTH = 1180,
	HEIGHT = 260,
	LEFT = 84,
	RIGHT = WIDTH - 40,
	TOP = 12,
	BOTTOM = HEIGHT - 26,
	MOST_LINES = 5,
	MOST_TICKS = 8,
	LEAST_BARS = 20, /* a lone packet would otherwise fill the plot */
};

/* The least of 1, 2, 5, 10 and so on that is at least this. */
static double round_up(double least)
{
	double step = 1;

	while (step >= least)
		step /= 10;
	while (step * 10 < least)
		step *= 10;
	return step * (least <= 2 * step ? 2 : least <= 5 * step ? 5 : 10);
}

/* Clocks count in sixties. */
static double tick_ns(double least_ns)
{
	static const double seconds[] = { 15,	30,   60,   120,   300,	  600,	 900,
					  1800, 3600, 7200, 10800, 21600, 43200, 86400 };

	if (least_ns <= 10e9)
		return round_up(least_ns < 1e6 ? 1e6 : least_ns);
	for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
		if (seconds[i] * 1e9 >= least_ns)
			return seconds[i] * 1e9;
	}
	return round_up(least_ns / 86400e9) * 86400e9;
}

static void draw_times(FILE *out, int64_t start_ns, double span_ns)
{
	int64_t step = (int64_t)tick_ns(span_ns / MOST_TICKS), time = start_ns / step * step;
	const char *format = step >= 86400000000000 ? "%F"
			     : span_ns > 86400e9    ? "%m-%d %R"
			     : step >= 60000000000  ? "%R"
						    : "%T";

	do {
		double share = ((double)time - (double)start_ns) / span_ns;
		double x = LEFT + share * (RIGHT - LEFT);

		if (share > 1)
			break;
		if (share < 0)
			continue;
		fprintf(out, "<line x1='%.1f' x2='%.1f' y1='%d' y2='%d'/>", x, x, TOP, BOTTOM + 5);
		fprintf(out, "<text x='%.1f' y='%d' text-anchor='middle'>", x, HEIGHT - 6);
		html_time(out, time, format, step < 1000000000 ? 3 : 0);
		fputs("</text>\n", out);
	} while (!__builtin_add_overflow(time, step, &time));
}

/* Returns the rate at the top. */
static double draw_rates(FILE *out, double peak)
{
	double step = round_up(peak / MOST_LINES);
	int lines = 1;

	while (lines * step < peak)
		lines++;
	for (int i = 0; i <= lines; i++) {
		int y = BOTTOM - i * (BOTTOM - TOP) / lines;

		fprintf(out, "<line x1='%d' x2='%d' y1='%d' y2='%d'/>", LEFT, RIGHT, y, y);
		fprintf(out, "<text x='%d' y='%d' text-anchor='end'>", LEFT - 8, y + 4);
		html_amount(out, i * step, "bit/s");
		fputs("</text>\n", out);
	}
	return lines * step;
}

static int64_t start_of(const struct survey *survey, size_t slot)
{
	return (int64_t)((uint64_t)(survey->origin + (int64_t)slot) << survey->shift);
}

void chart_write(FILE *out, const struct survey *survey)
{
	size_t count = survey_slots(survey) < LEAST_BARS ? LEAST_BARS : survey_slots(survey);
	double slot_ns = (double)(1ull << survey->shift), to_rate = 8e9 / slot_ns, top;
	double width = (RIGHT - LEFT) / (double)count;
	uint64_t most = 1;

	for (size_t i = 0; i < count; i++)
		most = survey->slots[i].bytes > most ? survey->slots[i].bytes : most;
	fprintf(out, "<svg viewBox='0 0 %d %d' role='img' aria-label='Bit rate over time'>\n",
		WIDTH, HEIGHT);
	top = draw_rates(out, (double)most * to_rate);
	draw_times(out, start_of(survey, 0), slot_ns * (double)count);
	for (size_t i = 0; i < count; i++) {
		double rate = (double)survey->slots[i].bytes * to_rate;
		double height = rate / top * (BOTTOM - TOP);

		if (!survey->slots[i].packets)
			continue;
		height = height < 1 ? 1 : height;
		fprintf(out, "<rect x='%.1f' y='%.1f' width='%.1f' height='%.1f'><title>",
			LEFT + (double)i * width, BOTTOM - height, width - 1, height);
		html_time(out, start_of(survey, i), "%F %T", 3);
		fputs(": ", out);
		html_amount(out, rate, "bit/s; packets: ");
		html_count(out, survey->slots[i].packets);
		fputs("</title></rect>\n", out);
	}
	fputs("</svg>\n", out);
}
