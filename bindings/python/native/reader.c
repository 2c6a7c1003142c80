// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The iterator over the packets of a capture that a filter keeps. */
#include "bindings/python/native/live.h"

#include <poll.h>

/* What scan() finds, besides errors. */
enum {
	END,
	PACKET,
	NOTHING_YET,
};

/* Find the batch's next packet. Returns 1, 0 if there is none, or an error. */
static int step(struct reader *self)
{
	int before = self->index, ret;

	if (!self->batch)
		return 0;
	if (!self->cursor)
		return ++self->index < (int)self->batch->count;
	ret = npf_cursor_next(self->cursor, &self->hit);
	if (ret < 0 || (!ret && before == (int)self->batch->count))
		return ret;
	self->index = ret ? __builtin_ctzll(self->hit->packets) : (int)self->batch->count;
	if (self->capture && self->index > before + 1)
		self->capture->rejected[self->queue] += (uint64_t)(self->index - before - 1);
	return ret;
}

/* Runs without the GIL. */
static int scan(struct reader *self, struct npf_diag *diag)
{
	for (int left = file_batches(&self->file); left; left--) {
		const struct npf_batch *batch;
		int ret = npf_reader_next(self->reader, &batch, diag);

		self->batch = NULL;
		if (ret <= 0)
			return ret == -EINTR ? NOTHING_YET : ret;
		ret = self->cursor ? npf_cursor_start(self->cursor, batch) : 0;
		if (ret < 0)
			return ret;
		self->batch = batch;
		self->index = -1;
		self->forwarded = 0;
		ret = step(self);
		if (ret)
			return ret;
	}
	return NOTHING_YET;
}

static PyObject *deliver(struct reader *self)
{
	struct npf_packet from = { .size = sizeof(from) };
	uint32_t snaplen = self->hit ? self->hit->actions->snaplen : 0;
	int err = npf_reader_packet(self->reader, self->index, &from);
	struct packet *packet;

	if (err) {
		check(err, NULL, self->file.name);
		return NULL;
	}
	if (snaplen && snaplen < from.caplen)
		from.caplen = snaplen;
	if (self->snaplen && self->snaplen < from.caplen)
		from.caplen = self->snaplen;
	packet = packet_copy(&from);
	if (!packet)
		return NULL;
	packet->handle = Py_XNewRef(self->handle);
	packet->rule = self->hit ? self->hit->rule : 0;
	self->undelivered = false;
	return (PyObject *)packet;
}

/* Returns -1 with an exception set, or 0. */
static int refill(struct reader *self)
{
	DIAG(diag);
	struct capture *capture;
	int ret;

	if (self->capture && !to_capture(&self->capture->head, &capture))
		return -1;
	ret = WHILE_BUSY(&self->file, scan(self, &diag));
	self->undelivered = ret == PACKET;
	self->ended = ret == END;
	if (check(ret, &diag, self->file.name) || (self->capture && issue_stray_warnings()))
		return -1;
	return PyErr_CheckSignals();
}

int reader_usable(const struct reader *self)
{
	struct capture *capture;

	if (file_usable(&self->file))
		return -1;
	if (!self->capture || !self->capture->tracker)
		return 0;
	if (to_capture(&self->capture->head, &capture))
		PyErr_SetString(PyExc_ValueError,
				"the capture is for a tracker, which alone reads it");
	return -1;
}

/*
 * Handlers of warnings and signals may raise, which loses no packet, or use this reader, so each
 * round looks at its state anew.
 */
static PyObject *reader_next(struct reader *self)
{
	while (!reader_usable(self) && !self->ended) {
		int ret = self->undelivered ? PACKET : step(self);

		self->undelivered = ret == PACKET;
		if (ret == PACKET)
			return deliver(self);
		if (check(ret, NULL, NULL) || refill(self))
			break;
	}
	return NULL;
}

/* The next packet with the rest of its batch, or at the end an empty list. */
static PyObject *reader_batch(struct reader *self, PyObject *unused)
{
	PyObject *list = PyList_New(0), *packet = list ? reader_next(self) : NULL;

	(void)unused;
	while (packet) {
		int failed = PyList_Append(list, packet);

		Py_DECREF(packet);
		/* An error of the filter comes again in the next call. */
		self->undelivered = !failed && step(self) == PACKET;
		packet = self->undelivered ? deliver(self) : NULL;
	}
	if (PyErr_Occurred())
		Py_CLEAR(list);
	return list;
}

static PyObject *reader_fileno(struct reader *self, PyObject *unused)
{
	(void)unused;
	return !self->file.open && file_usable(&self->file) ? NULL : PyLong_FromLong(self->file.fd);
}

static void release(struct reader *self)
{
	if (self->cursor)
		npf_cursor_free(self->cursor);
	if (self->capture)
		self->capture->readers--;
	else
		npf_reader_close(self->reader);
	self->cursor = NULL;
	self->reader = NULL;
	file_close(&self->file);
	Py_CLEAR(self->capture);
	Py_CLEAR(self->handle);
}

/* libnpf's wait for a header cannot be interrupted. Returns -1 with an exception set, or 0. */
static int await_start(int fd)
{
	struct pollfd wait = { .fd = fd, .events = POLLIN };
	bool waiting = (fcntl(fd, F_GETFL) & O_ACCMODE) != O_WRONLY;

	while (waiting) {
		int ready = WITHOUT_GIL(poll(&wait, 1, SIGNAL_WAIT_MS));

		waiting = !ready || (ready < 0 && errno == EINTR);
		if (PyErr_CheckSignals())
			return -1;
	}
	return 0;
}

/* Returns -1 with an exception set, or 0. */
static int set_bound(PyObject *time, uint64_t flag, struct npf_reader_opts *opts, int64_t *field)
{
	if (time == Py_None)
		return 0;
	opts->flags |= flag;
	*field = PyLong_AsLongLong(time);
	return PyErr_Occurred() ? -1 : 0;
}

static PyObject *reader_open(struct reader *self, PyObject *args)
{
	struct npf_reader_opts opts = { .size = sizeof(opts), .wait_ms = SIGNAL_WAIT_MS };
	struct npf_reader_info info = { .size = sizeof(info) };
	PyObject *name, *since, *until, *linktypes;
	int fd, skips, err;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "iUOOp", &fd, &name, &since, &until, &skips) ||
	    set_bound(since, NPF_READ_SINCE, &opts, &opts.since_ns) ||
	    set_bound(until, NPF_READ_UNTIL, &opts, &opts.until_ns) || await_start(fd) ||
	    file_open(&self->file, fd, name))
		return NULL;
	opts.flags |= skips ? NPF_READ_SKIP : 0;
	err = WHILE_BUSY(&self->file, npf_reader_open(self->file.fd, &opts, &self->reader, &diag));
	if (!err)
		err = npf_reader_get(self->reader, &info);
	if (err) {
		release(self);
		check(err, &diag, name);
		return NULL;
	}
	linktypes = PyList_New(info.interfaces);
	for (uint32_t i = 0; linktypes && i < info.interfaces; i++) {
		PyObject *linktype = PyLong_FromLong(npf_reader_linktype(self->reader, i));

		if (!linktype || PyList_SetItem(linktypes, i, linktype))
			Py_CLEAR(linktypes);
	}
	return linktypes;
}

static PyObject *reader_attach(struct reader *self, PyObject *handle)
{
	struct npf_filter *filter;

	if (!to_filter(handle, &filter) || file_usable(&self->file))
		return NULL;
	if (self->handle || self->batch)
		return PyErr_Format(PyExc_RuntimeError, "the reader has already started");
	if (check(WHILE_BUSY(&self->file, npf_cursor_new(filter, &self->cursor)), NULL, NULL))
		return NULL;
	self->handle = Py_NewRef(handle);
	Py_RETURN_NONE;
}

static PyObject *reader_skipped(struct reader *self, PyObject *unused)
{
	struct npf_reader_info info = { .size = sizeof(info) };

	(void)unused;
	if (file_usable(&self->file) || check(npf_reader_get(self->reader, &info), NULL, NULL))
		return NULL;
	return PyBool_FromLong(info.skipped);
}

const struct file *reader_parts(PyObject *object, struct npf_reader **reader)
{
	const struct reader *self = (struct reader *)object;

	if (!PyObject_TypeCheck(object, reader_type)) {
		PyErr_SetString(PyExc_TypeError, "expected a reader");
		return NULL;
	}
	*reader = self->reader;
	return reader_usable(self) ? NULL : &self->file;
}

static PyObject *reader_close(struct reader *self, PyObject *unused)
{
	(void)unused;
	if (file_idle(&self->file))
		return NULL;
	release(self);
	Py_RETURN_NONE;
}

static void reader_dealloc(struct reader *self)
{
	release(self);
	Py_XDECREF(self->file.name);
	free_object(&self->head);
}

static PyMethodDef methods[] = {
	{ "_open", (PyCFunction)reader_open, METH_VARARGS, NULL },
	{ "_attach", (PyCFunction)reader_attach, METH_O, NULL },
	{ "_open_queue", (PyCFunction)queue_open, METH_VARARGS, NULL },
	{ "_skipped", (PyCFunction)reader_skipped, METH_NOARGS, NULL },
	{ "_batch", (PyCFunction)reader_batch, METH_NOARGS, NULL },
	{ "_fileno", (PyCFunction)reader_fileno, METH_NOARGS, NULL },
	{ "_forward", (PyCFunction)queue_forward, METH_VARARGS, NULL },
	{ "_modify", (PyCFunction)queue_modify, METH_VARARGS, NULL },
	{ "close", (PyCFunction)reader_close, METH_NOARGS,
	  "close($self, /)\n--\n\nLet go of the file. Packets that were read stay valid." },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_dealloc, reader_dealloc },
	{ Py_tp_iter, PyObject_SelfIter },
	{ Py_tp_iternext, reader_next },
	{ Py_tp_methods, methods },
	{ 0 },
};

PyType_Spec reader_spec = {
	.name = "npfilter._native.Reader",
	.basicsize = sizeof(struct reader),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE,
	.slots = slots,
};
