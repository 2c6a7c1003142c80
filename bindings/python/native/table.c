// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * A table in the making: of a tracker's events, or of the packets that a filter keeps. It is one
 * generator's own, as its tracker and readers are, so no other thread calls any of them.
 */
#include "bindings/python/native/columns.h"
#include "bindings/python/native/file.h"
#include "bindings/python/native/tracker.h"

#include <npf/private/digest.h>

#include <netinet/in.h>

/* A batch ends at about this many rows, or this much text or data. */
#define BATCH_ROWS 65536
#define BATCH_BYTES (64u << 20)

struct kind {
	const char *name;
	const struct column *columns;
	int (*event)(void *rows, const struct npf_event *event);
	typeof(npf_http_attach) *parser;
};

struct table {
	PyObject head;
	const struct kind *kind;
	PyObject *tracker, *handle; /* or NULL */
	struct npf_filter *filter;
	uint32_t fields_flags;
	uint64_t packets; /* of all captures so far */
	struct rows rows;
};

/* clang-format off */
#define PACKET_COLUMNS \
	ENDS_COLUMNS, { "proto", COLUMN_U8 }, { "time", COLUMN_TIME }, { "number", COLUMN_COUNT }, \
	{ "length", COLUMN_COUNT }, { "captured", COLUMN_COUNT }, { "flags", COLUMN_TEXT }, \
	{ "vlan", COLUMN_U16 }, { "ethertype", COLUMN_U16 }, { "linktype", COLUMN_U16 }
/* clang-format on */

static const struct column packet_columns[] = { PACKET_COLUMNS, { 0 } };
static const struct column data_columns[] = { PACKET_COLUMNS, { "data", COLUMN_BYTES }, { 0 } };

static int on_flow(void *rows, const struct npf_event *event)
{
	flow_row(rows, event);
	return row_end(rows);
}

static int on_http(void *rows, const struct npf_event *event)
{
	struct npf_stream_info info = { .size = sizeof(info) };
	const struct npf_http_event *http = event->detail;

	if (http->kind != NPF_HTTP_DONE)
		return 0;
	npf_stream_get(event->stream, &info);
	http_row(rows, &info, http, "", "");
	return row_end(rows);
}

static int on_dns(void *rows, const struct npf_event *event)
{
	if (!dns_has_row(event))
		return 0;
	dns_row(rows, event);
	return row_end(rows);
}

static const struct kind kinds[] = {
	{ "flows", flow_columns, on_flow },
	{ "http", http_columns, on_http, npf_http_attach },
	{ "dns", dns_columns, on_dns, npf_dns_attach },
	{ "packets", packet_columns },
	{ "packets with data", data_columns },
};

static void end_cells(struct rows *rows, const struct npf_fields *fields, const uint8_t *address,
		      uint16_t port)
{
	if (address)
		row_address(rows, fields->version, address);
	else
		row_null(rows);
	row_number_if(rows, fields->has_ports, port);
}

static int packet_row(struct table *self, const struct npf_packet *packet, uint64_t number)
{
	struct npf_fields fields = { .size = sizeof(fields) };
	struct rows *rows = &self->rows;
	int64_t time_ns;

	npf_packet_fields(packet, self->fields_flags, &fields);
	end_cells(rows, &fields, fields.src, fields.sport);
	end_cells(rows, &fields, fields.dst, fields.dport);
	row_number_if(rows, fields.version, fields.protocol);
	if (__builtin_mul_overflow(packet->seconds, BILLION, &time_ns) ||
	    __builtin_add_overflow(time_ns, packet->nanoseconds, &time_ns))
		row_null(rows);
	else
		row_time(rows, time_ns);
	row_number(rows, number);
	row_number(rows, packet->len);
	row_number(rows, packet->caplen);
	if (fields.has_ports && fields.protocol == IPPROTO_TCP)
		row_tcp_flags(rows, fields.tcp_flags);
	else
		row_null(rows);
	row_number(rows, fields.vlan);
	row_number_if(rows, fields.ethertype, fields.ethertype);
	row_number(rows, (uint16_t)packet->linktype);
	if (self->kind->columns == data_columns)
		row_bytes(rows, packet->data, packet->caplen);
	return row_end(rows);
}

/* Returns as npf_reader_next() does. */
static int read_packets(struct table *self, struct npf_reader *reader, struct npf_diag *diag)
{
	struct npf_packet packet = { .size = sizeof(packet) };
	const struct npf_batch *batch;
	int count = npf_reader_next(reader, &batch, diag), err = 0;
	uint64_t mask;

	if (count <= 0)
		return count;
	mask = UINT64_MAX >> (NPF_BATCH_MAX - count);
	if (self->filter)
		err = npf_match_batch(self->filter, batch, &mask);
	for (; err >= 0 && mask; mask &= mask - 1) {
		uint32_t index = (uint32_t)__builtin_ctzll(mask);

		err = npf_reader_packet(reader, index, &packet);
		if (!err)
			err = packet_row(self, &packet, self->packets + index + 1);
	}
	self->packets += (uint64_t)count;
	return err < 0 ? err : count;
}

static bool is_full(const struct table *self)
{
	return self->rows.count >= BATCH_ROWS || self->rows.text_bytes >= BATCH_BYTES;
}

static struct npf_tracker *tracker_of(const struct table *self)
{
	return self->tracker ? ((struct tracker *)self->tracker)->tracker : NULL;
}

/* Runs without the GIL. */
static int scan(struct table *self, struct npf_reader *reader, int batches, struct npf_diag *diag)
{
	struct npf_tracker *tracker = tracker_of(self);
	int ret = 1;

	while (ret > 0 && batches-- && !is_full(self))
		ret = tracker ? npf_tracker_read(tracker, reader, diag)
			      : read_packets(self, reader, diag);
	return ret == -EINTR ? 1 : ret;
}

/* True once there is a batch of rows, and False at the end of the capture. */
static PyObject *table_read(struct table *self, PyObject *object)
{
	int ret;

	do {
		struct npf_reader *reader;
		const struct file *file = reader_parts(object, &reader);
		DIAG(diag);

		if (!file)
			return NULL;
		ret = WITHOUT_GIL(scan(self, reader, file_batches(file), &diag));
		if (check(ret, &diag, file->name) || PyErr_CheckSignals())
			return NULL;
	} while (ret && !is_full(self));
	return PyBool_FromLong(ret);
}

/* Take a piece of a digest, from the file of this name. True once there are many rows. */
static PyObject *table_merge(struct table *self, PyObject *args)
{
	PyObject *piece, *name;
	const char *bytes;
	size_t size;
	int err;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "SU", &piece, &name))
		return NULL;
	bytes = PyBytes_AsString(piece);
	size = (size_t)PyBytes_Size(piece);
	err = WITHOUT_GIL(npf_tracker_merge(tracker_of(self), bytes, size, &diag));
	return check(err, &diag, name) ? NULL : PyBool_FromLong(is_full(self));
}

static int keep_filter(struct table *self, PyObject *handle)
{
	if (handle != Py_None && !to_filter(handle, &self->filter))
		return -1;
	Py_XDECREF(self->handle);
	self->handle = Py_NewRef(handle);
	return 0;
}

static PyObject *table_select(struct table *self, PyObject *args)
{
	PyObject *handle;
	int tunnels;

	if (!PyArg_ParseTuple(args, "Op", &handle, &tunnels) || keep_filter(self, handle))
		return NULL;
	self->fields_flags = tunnels ? 0 : NPF_FIELDS_NO_TUNNELS;
	Py_RETURN_NONE;
}

static int attach(struct table *self, struct npf_tracker *tracker, struct npf_diag *diag)
{
	struct npf_parser_opts opts = { .size = sizeof(opts), .filter = self->filter };
	struct npf_module module = { .size = sizeof(module),
				     .events = NPF_EVENT_CLOSE,
				     .filter = self->filter,
				     .event = self->kind->event,
				     .context = &self->rows };

	if (self->kind->parser) {
		int parent = self->kind->parser(tracker, &opts, diag);

		if (parent < 0)
			return parent;
		module.events = NPF_EVENT_MODULE;
		module.parent = (uint32_t)parent;
		module.filter = NULL;
	}
	return npf_tracker_attach(tracker, &module, diag);
}

/* The tracker is new, has no workers, and is closed before the table goes. */
static PyObject *table_track(struct table *self, PyObject *args)
{
	PyObject *tracker, *handle;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "OO", &tracker, &handle) || keep_filter(self, handle))
		return NULL;
	self->tracker = Py_NewRef(tracker);
	if (check(attach(self, tracker_of(self), &diag), &diag, NULL))
		return NULL;
	Py_RETURN_NONE;
}

static PyObject *table_columns(struct table *self, PyObject *unused)
{
	PyObject *list = PyList_New((Py_ssize_t)self->rows.columns);

	(void)unused;
	for (Py_ssize_t i = 0; list && self->kind->columns[i].name; i++) {
		const struct column *column = &self->kind->columns[i];
		PyObject *pair = Py_BuildValue("si", column->name, (int)column->type);

		if (!pair || PyList_SetItem(list, i, pair))
			Py_CLEAR(list);
	}
	return list;
}

static PyObject *table_take(struct table *self, PyObject *unused)
{
	(void)unused;
	return rows_take(&self->rows);
}

static void table_dealloc(struct table *self)
{
	Py_XDECREF(self->tracker);
	Py_XDECREF(self->handle);
	rows_free(&self->rows);
	free_object(&self->head);
}

static PyObject *table_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	const struct kind *kind = kinds;
	struct table *self;
	const char *name;

	(void)keywords;
	if (!PyArg_ParseTuple(args, "s", &name))
		return NULL;
	while (strcmp(kind->name, name)) {
		if (++kind == kinds + sizeof(kinds) / sizeof(*kinds))
			return PyErr_Format(PyExc_ValueError, "there is no table of %s", name);
	}
	self = (struct table *)PyType_GenericAlloc(type, 0);
	if (!self)
		return NULL;
	self->kind = kind;
	if (!rows_init(&self->rows, kind->columns))
		return &self->head;
	Py_DECREF(&self->head);
	return PyErr_NoMemory();
}

static PyMethodDef methods[] = {
	{ "track", (PyCFunction)table_track, METH_VARARGS, NULL },
	{ "select", (PyCFunction)table_select, METH_VARARGS, NULL },
	{ "columns", (PyCFunction)table_columns, METH_NOARGS, NULL },
	{ "read", (PyCFunction)table_read, METH_O, NULL },
	{ "merge", (PyCFunction)table_merge, METH_VARARGS, NULL },
	{ "take", (PyCFunction)table_take, METH_NOARGS, NULL },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_new, table_new },
	{ Py_tp_dealloc, table_dealloc },
	{ Py_tp_methods, methods },
	{ 0 },
};

PyType_Spec table_spec = {
	.name = "npfilter._native.Table",
	.basicsize = sizeof(struct table),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
	.slots = slots,
};
