// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/stream/table.h"

#include "npfc/message.h"
#include "npfc/stream/cells.h"
#include "npfc/stream/run.h"
#include "npfc/stream/sink.h"
#include "rows/put.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#define FLUSH_AT (64u << 10)

struct table {
	struct sink sink;
	struct prefix prefixes[COLUMNS_MAX];
	size_t columns;
	size_t flush_at;
	uint32_t workers;
	struct rows rows[];
};

static bool wants_json(const struct options *options)
{
	return options->format && !strcmp(options->format, "json");
}

int table_check(const struct options *options, bool has_ipfix)
{
	if (options->format && strcmp(options->format, "csv") && !wants_json(options))
		return fail("unknown format '%s'; there are %s", options->format,
			    has_ipfix ? "csv, json and ipfix" : "csv and json");
	return 0;
}

static void make_prefixes(struct table *table, const struct column *columns, bool json)
{
	for (const struct column *column = columns; column->name; column++) {
		struct prefix *prefix = &table->prefixes[table->columns++];
		char *at = prefix->text;

		assert(table->columns <= COLUMNS_MAX && strlen(column->name) + 4 <= PREFIX_MAX);
		if (column != columns || json)
			*at++ = column == columns ? '{' : ',';
		if (json)
			at = put_text(put_text(put_text(at, "\""), column->name), "\":");
		prefix->length = (size_t)(at - prefix->text);
	}
}

static char *put_heading(char *at, const struct column *columns)
{
	for (; columns->name; columns++)
		at = put_text(put_text(at, columns->name), columns[1].name ? "," : "\n");
	return at;
}

static int start_rows(struct table *table, const struct options *options)
{
	for (; table->workers < stream_workers(options); table->workers++) {
		char *buffer = malloc(FLUSH_AT + ROW_MAX);

		if (!buffer)
			return fail_memory();
		table->rows[table->workers] = (struct rows){
			.table = table,
			.next = table->prefixes,
			.start = buffer,
			.at = buffer,
			.capacity = FLUSH_AT + ROW_MAX,
			.json = wants_json(options),
			.nano = options->nano,
			.day = INT64_MIN,
		};
	}
	return 0;
}

static int flush(struct rows *rows)
{
	size_t size = (size_t)(rows->at - rows->start);

	rows->at = rows->start;
	return rows->failed ? -1 : sink_write(&rows->table->sink, rows->start, size);
}

/* On an interface, the rows that would fill the buffer may never come. */
static bool is_eager(const struct options *options, int fd)
{
	return options->flush_batches || options->flush_lines || options->interfaces.count ||
	       isatty(fd);
}

struct table *table_open(const struct options *options, const char *path,
			 const struct column *columns)
{
	size_t size = sizeof(struct table) + stream_workers(options) * sizeof(struct rows);
	struct table *table = aligned_alloc(_Alignof(struct table), size);

	if (!table) {
		fail_memory();
		return NULL;
	}
	memset(table, 0, size);
	make_prefixes(table, columns, wants_json(options));
	if (!start_rows(table, options) && !sink_open(&table->sink, path)) {
		table->flush_at = is_eager(options, table->sink.fd) ? 0 : FLUSH_AT;
		if (wants_json(options))
			return table;
		table->rows->at = put_heading(table->rows->at, columns);
		if (!flush(table->rows))
			return table;
	}
	table_close(table);
	return NULL;
}

struct rows *table_rows(struct table *table, uint32_t worker)
{
	return &table->rows[worker];
}

int table_close(struct table *table)
{
	int err = 0;

	if (!table)
		return 0;
	for (struct rows *rows = table->rows; rows < table->rows + table->workers; rows++) {
		if (table->sink.name)
			err |= flush(rows);
		free(rows->start);
	}
	err |= sink_close(&table->sink);
	free(table);
	return err;
}

int row_end(struct rows *rows)
{
	const struct table *table = rows->table;

	assert(rows->next == table->prefixes + table->columns);
	rows->next = table->prefixes;
	if (rows->json)
		*rows->at++ = '}';
	*rows->at++ = '\n';
	if ((size_t)(rows->at - rows->start) < table->flush_at && !rows->failed)
		return 0;
	return flush(rows) ? STREAM_STOP : 0;
}
