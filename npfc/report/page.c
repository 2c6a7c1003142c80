// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/report/page.h"

#include "npfc/report/html.h"
#include "npfc/util.h"
#include "rows/address.h"

#include <netdb.h>
#include <netinet/in.h>

#define TOP_ROWS 10
#define RULE_ROWS 20
#define MOST_NAMES 5

/* `heading` is the cells' names, with <th> between them. */
static void begin_table(FILE *out, const char *title, const char *about, const char *heading)
{
	fprintf(out, "<section>\n<h2>%s</h2>\n<p>%s</p>\n", title, about);
	fprintf(out, "<table>\n<thead><tr><th>%s</thead>\n<tbody>", heading);
}

static void end_table(FILE *out)
{
	fputs("\n</table>\n</section>\n", out);
}

static void write_words(FILE *out, const char *label, const struct word_list *list, size_t most,
			const char *between)
{
	for (size_t i = 0; i < list->count && i < most; i++) {
		fprintf(out, "%s<code>", i ? between : label);
		html_text(out, list->words[i]);
		fputs("</code>", out);
	}
	if (list->count > most)
		fprintf(out, " and %zu more", list->count - most);
}

static void write_word(FILE *out, const char *label, const char *word)
{
	write_words(out, label, &(struct word_list){ &word, !!word }, 1, "");
}

static void write_origin(FILE *out, const struct options *options)
{
	fputs("<p>", out);
	write_words(out, "Read from ", &options->inputs, MOST_NAMES, ", ");
	write_word(out, "Read from the captures in ", options->input_list);
	write_words(out, ", with the filter ", &options->expression, SIZE_MAX, " ");
	write_word(out, ", with the filter in ", options->expression_file);
	write_word(out, ", with the rules in ", options->rules);
	fputs(". Times are in UTC.</p>\n", out);
}

static void write_totals(FILE *out, const struct survey *survey)
{
	fputs("<section class=wide>\n<dl>\n<div><dt>Packets<dd>", out);
	html_count(out, survey->packets);
	fputs("</div>\n<div><dt>On the wire<dd>", out);
	html_amount(out, (double)survey->bytes, "B");
	fputs("</div>\n<div><dt>Flows<dd>", out);
	html_count(out, survey->flows);
	fprintf(out, "</div>\n<div><dt>Hosts<dd>%s", survey->hosts.thinned ? "over " : "");
	html_count(out, survey->hosts.count);
	if (survey->packets) {
		fputs("</div>\n<div><dt>First packet<dd>", out);
		html_time(out, survey->first_ns, "%F %T", 0);
		fputs("</div>\n<div><dt>Duration<dd>", out);
		html_duration(out,
			      (double)((uint64_t)survey->last_ns - (uint64_t)survey->first_ns) /
				      1e9);
	}
	fputs("</div>\n</dl>\n</section>\n", out);
}

static void write_traffic(FILE *out, const struct survey *survey)
{
	fputs("<section class=wide>\n<h2>Traffic over time</h2>\n<p>Each bar is ", out);
	html_duration(out, (double)(1ull << survey->shift) / 1e9);
	fputs(".</p>\n", out);
	chart_write(out, survey);
	fputs("</section>\n", out);
}

static void write_host(FILE *out, const struct rank_key *key)
{
	char text[INET6_ADDRSTRLEN];

	*put_address(text, key->version, key->address) = '\0';
	/* A long address wraps between its groups. */
	for (const char *at = text; *at; at++)
		fprintf(out, "%c%s", *at, *at == ':' && at[1] != ':' ? "<wbr>" : "");
}

static void write_port(FILE *out, const struct rank_key *key)
{
	const struct protoent *protocol = getprotobynumber(key->protocol);
	const struct servent *service;

	if (protocol)
		html_text(out, protocol->p_name);
	else
		fprintf(out, "protocol %u", key->protocol);
	if (!key->port)
		return;
	fprintf(out, " %u", key->port);
	service = protocol ? getservbyport(htons(key->port), protocol->p_name) : NULL;
	if (!service)
		return;
	fputs(" (", out);
	html_text(out, service->s_name);
	fputs(")", out);
}

static void write_ranks(FILE *out, const struct ranking *ranking, uint64_t whole,
			void (*write_key)(FILE *out, const struct rank_key *key))
{
	for (size_t i = 0; i < ranking->count && i < TOP_ROWS; i++) {
		const struct rank *rank = &ranking->ranks[i];

		fputs("\n<tr><th>", out);
		write_key(out, &rank->key);
		html_count_cell(out, rank->flows);
		html_count_cell(out, rank->packets);
		html_bytes_cell(out, rank->bytes);
		html_share_cell(out, rank->bytes, whole);
	}
	if (ranking->thinned)
		fputs("\n<tr><th colspan=5>There were too many to count all. These sums may be low.",
		      out);
	end_table(out);
}

static void write_tops(FILE *out, const struct survey *survey)
{
	begin_table(out, "Top talkers", "What each host sent and received, from the IP header on.",
		    "Host<th>Flows<th>Packets<th>Bytes<th>Share of bytes");
	write_ranks(out, &survey->hosts, survey->flow_bytes, write_host);
	begin_table(out, "Top ports", "By the port that a flow was opened to.",
		    "Port<th>Flows<th>Packets<th>Bytes<th>Share of bytes");
	write_ranks(out, &survey->ports, survey->flow_bytes, write_port);
}

static void write_sizes(FILE *out, const struct survey *survey)
{
	size_t count = SIZE_CLASSES;
	double limit = 100;

	while (count && !survey->sizes[count - 1].flows)
		count--;
	begin_table(out, "Flow sizes", "Both directions together.",
		    "Size<th>Flows<th>Share of flows<th>Share of bytes");
	for (size_t i = 0; i < count; i++) {
		fputs("\n<tr><th>", out);
		if (i)
			html_amount(out, limit / 10, "B");
		fputs(!i ? "under " : i < SIZE_CLASSES - 1 ? " to " : " or more", out);
		if (i < SIZE_CLASSES - 1)
			html_amount(out, limit, "B");
		html_count_cell(out, survey->sizes[i].flows);
		html_share_cell(out, survey->sizes[i].flows, survey->flows);
		html_share_cell(out, survey->sizes[i].bytes, survey->flow_bytes);
		limit *= 10;
	}
	end_table(out);
}

static void write_cutoffs(FILE *out, const struct survey *survey)
{
	begin_table(out, "What a cutoff would save",
		    "Of the data in streams. A cutoff applies to each direction.",
		    "--cutoff<th>Saved<th>Share of data<th>Streams left whole");
	for (size_t i = 0; i < CUTOFFS && (!i || survey->cuts[i - 1].saved); i++) {
		fprintf(out, "\n<tr><th>%s", cutoffs[i].name);
		html_bytes_cell(out, survey->cuts[i].saved);
		html_share_cell(out, survey->cuts[i].saved, survey->stream_bytes);
		html_share_cell(out, survey->cuts[i].whole, survey->streams);
	}
	end_table(out);
}

static void write_rule(FILE *out, const struct rule *rule, uint64_t seen)
{
	fputs("\n<tr><th>", out);
	html_text(out, rule->name);
	fputs(rule->drops ? " (drop)" : "", out);
	html_count_cell(out, rule->packets);
	html_bytes_cell(out, rule->bytes);
	html_share_cell(out, rule->packets, seen);
}

/* The busiest rule after `previous`, which may be NULL. Equals keep the file's order. */
static const struct rule *next_busiest(const struct rules *rules, const struct rule *previous)
{
	const struct rule *best = NULL;

	for (const struct rule *rule = rules->all; rule < rules->all + rules->count; rule++) {
		bool after = !previous || rule->packets < previous->packets ||
			     (rule->packets == previous->packets && rule > previous);

		if (after && (!best || rule->packets > best->packets))
			best = rule;
	}
	return best;
}

static void write_rules(FILE *out, const struct rules *rules, uint64_t seen)
{
	static const char heading[] = "Rule<th>Packets<th>Bytes<th>Share of packets";
	bool many = rules->count > RULE_ROWS;
	const struct rule *busy = NULL;
	uint64_t left = seen;

	begin_table(out, many ? "Hits of the busiest rules" : "Hits per rule",
		    "Of all packets read. Each counts for the first rule that it matches.",
		    heading);
	for (uint32_t i = 0; i < rules->count && i < RULE_ROWS; i++) {
		busy = next_busiest(rules, busy);
		write_rule(out, many ? busy : &rules->all[i], seen);
	}
	for (uint32_t i = 0; i < rules->count; i++)
		left -= rules->all[i].packets;
	fputs("\n<tr><th><em>no rule</em>", out);
	html_count_cell(out, left);
	fputs("<td>", out);
	html_share_cell(out, left, seen);
	if (!many) {
		end_table(out);
		return;
	}
	fputs("\n</table>\n<details><summary>All ", out);
	html_count(out, rules->count);
	fprintf(out, " rules, in order</summary>\n<table>\n<thead><tr><th>%s</thead>\n<tbody>",
		heading);
	for (uint32_t i = 0; i < rules->count; i++)
		write_rule(out, &rules->all[i], seen);
	fputs("\n</table>\n</details>\n</section>\n", out);
}

void page_write(FILE *out, const struct options *options, const struct survey *survey,
		const struct rules *rules, uint64_t seen)
{
	const char *path = options->inputs.count ? *options->inputs.words : options->input_list;

	html_begin(out, *basename(path) ? basename(input_name(path)) : path);
	write_origin(out, options);
	fputs("<main>\n", out);
	write_totals(out, survey);
	if (survey->packets)
		write_traffic(out, survey);
	if (survey->flows) {
		write_tops(out, survey);
		write_sizes(out, survey);
	}
	if (survey->streams)
		write_cutoffs(out, survey);
	if (rules)
		write_rules(out, rules, seen);
	fputs("</main>\n", out);
	html_end(out);
}
