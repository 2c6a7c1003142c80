// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "bindings/python/native/columns.h"

#include "rows/address.h"
#include "rows/escape.h"
#include "rows/put.h"

#include <arpa/inet.h>

#define FIRST_ROOM 1024
#define WORD_MAX 64

static bool varies(const struct vector *vector)
{
	return vector->type == COLUMN_TEXT || vector->type == COLUMN_BYTES;
}

static int grow(struct rows *rows)
{
	size_t room = rows->room ? 2 * rows->room : FIRST_ROOM;

	for (struct vector *v = rows->vectors; v < rows->vectors + rows->columns; v++) {
		char *cells = realloc(v->cells, (room + 1) * v->width);
		uint8_t *nulls = cells ? realloc(v->nulls, room / 8) : NULL;

		v->cells = cells ? cells : v->cells;
		if (!nulls)
			return -ENOMEM;
		v->nulls = nulls;
		memset(nulls + rows->room / 8, 0, (room - rows->room) / 8);
		if (!rows->room)
			memset(cells, 0, v->width);
	}
	rows->room = room;
	return 0;
}

int rows_init(struct rows *rows, const struct column *columns)
{
	*rows = (struct rows){ .next = rows->vectors };
	for (; columns->name; columns++) {
		rows->vectors[rows->columns++] = (struct vector){
			.type = columns->type,
			.width = columns->type < COLUMN_COUNT ? 1u << columns->type : 8,
		};
	}
	return grow(rows);
}

void rows_free(struct rows *rows)
{
	for (struct vector *v = rows->vectors; v < rows->vectors + rows->columns; v++) {
		free(v->cells);
		free(v->nulls);
		free(v->text.bytes);
	}
	rows->columns = 0;
}

int row_end(struct rows *rows)
{
	rows->next = rows->vectors;
	/* There is always room for the next row, so a cell of fixed width needs no check. */
	if (!rows->failed && rows->count + 1 == rows->room)
		rows->failed = grow(rows);
	rows->count += !rows->failed;
	return rows->failed ? -ENOMEM : 0;
}

void row_number(struct rows *rows, uint64_t number)
{
	struct vector *vector = rows->next++;
	void *cells = vector->cells;

	if (vector->width == 8)
		((uint64_t *)cells)[rows->count] = number;
	else if (vector->width == 4)
		((uint32_t *)cells)[rows->count] = (uint32_t)number;
	else if (vector->width == 2)
		((uint16_t *)cells)[rows->count] = (uint16_t)number;
	else
		((uint8_t *)cells)[rows->count] = (uint8_t)number;
}

void row_time(struct rows *rows, int64_t time_ns)
{
	row_number(rows, (uint64_t)time_ns);
}

void row_seconds(struct rows *rows, uint64_t nanoseconds)
{
	((double *)rows->next++->cells)[rows->count] = (double)nanoseconds / BILLION;
}

/* Where to put at most `size` bytes of the next cell, or NULL. */
static char *begin_text(struct rows *rows, size_t size)
{
	struct buffer *text = &rows->next->text;

	if (text->used + size >= text->room) {
		size_t room = 2 * (text->used + size) + FIRST_ROOM;
		char *bytes = realloc(text->bytes, room);

		if (!bytes) {
			rows->failed = true;
			rows->next++;
			return NULL;
		}
		text->bytes = bytes;
		text->room = room;
	}
	return text->bytes + text->used;
}

static void end_text(struct rows *rows, const char *end)
{
	struct vector *vector = rows->next++;
	size_t used = (size_t)(end - vector->text.bytes);

	rows->text_bytes += used - vector->text.used;
	vector->text.used = used;
	((uint64_t *)vector->cells)[rows->count + 1] = used;
}

void row_bytes(struct rows *rows, const void *bytes, size_t length)
{
	char *at = begin_text(rows, length);

	if (at)
		end_text(rows, length ? mempcpy(at, bytes, length) : at);
}

void row_null(struct rows *rows)
{
	struct vector *vector = rows->next;

	vector->nulls[rows->count / 8] |= 1 << rows->count % 8;
	vector->has_nulls = true;
	if (varies(vector))
		row_bytes(rows, NULL, 0);
	else
		row_number(rows, 0);
}

void row_word(struct rows *rows, const char *word)
{
	char *at = begin_text(rows, WORD_MAX);

	if (!at)
		return;
	while (*word)
		*at++ = *word++;
	end_text(rows, at);
}

void row_address(struct rows *rows, uint8_t version, const uint8_t *address)
{
	char *at = begin_text(rows, INET6_ADDRSTRLEN);

	if (at)
		end_text(rows, put_address(at, version, address));
}

void row_text(struct rows *rows, const void *text, size_t length)
{
	char *at = begin_text(rows, length * strlen("\\xNN"));
	const char *from = text;

	if (!at)
		return;
	for (size_t i = 0; i < length;) {
		struct escaped escaped;

		if (from[i] >= ' ' && from[i] <= '~') {
			*at++ = from[i++];
			continue;
		}
		escaped = escape_within(from + i, length - i);
		at = put_text(at, escaped.text);
		i += escaped.consumed;
	}
	end_text(rows, at);
}

/* Arrow marks the cells that are there. */
static PyObject *take_validity(struct vector *vector, size_t count)
{
	size_t size = (count + 7) / 8;
	PyObject *bits;

	if (!vector->has_nulls)
		Py_RETURN_NONE;
	for (size_t i = 0; i < size; i++)
		vector->nulls[i] = ~vector->nulls[i];
	bits = PyBytes_FromStringAndSize((char *)vector->nulls, (Py_ssize_t)size);
	memset(vector->nulls, 0, size);
	vector->has_nulls = false;
	return bits;
}

static PyObject *take_vector(struct vector *vector, size_t count)
{
	size_t size = (count + varies(vector)) * vector->width, used = vector->text.used;
	PyObject *validity = take_validity(vector, count);
	PyObject *cells = PyBytes_FromStringAndSize(vector->cells, (Py_ssize_t)size);

	vector->text.used = 0;
	if (!varies(vector))
		return Py_BuildValue("[NN]", validity, cells);
	return Py_BuildValue("[NNN]", validity, cells,
			     PyBytes_FromStringAndSize(vector->text.bytes, (Py_ssize_t)used));
}

PyObject *rows_take(struct rows *rows)
{
	PyObject *columns = PyList_New((Py_ssize_t)rows->columns);
	size_t count = rows->count;

	for (size_t i = 0; columns && i < rows->columns; i++) {
		PyObject *buffers = take_vector(&rows->vectors[i], count);

		if (!buffers || PyList_SetItem(columns, (Py_ssize_t)i, buffers))
			Py_CLEAR(columns);
	}
	rows->count = rows->text_bytes = 0;
	rows->failed |= !columns;
	return columns ? Py_BuildValue("nN", (Py_ssize_t)count, columns) : NULL;
}
