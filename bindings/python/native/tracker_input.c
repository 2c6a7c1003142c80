// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Giving a tracker packets and time, from files, captures and lists. */
#include "bindings/python/native/live.h"
#include "bindings/python/native/tracker.h"

static int feed_job(struct tracker *self)
{
	return npf_tracker_feed(self->tracker, &self->batch, self->times);
}

static int run(struct tracker *self, int (*job)(struct tracker *self), PyObject *capture)
{
	bool waits = job != feed_job || !self->lossy;

	if (tracker_run(self, job, waits) || tracker_check_running(self) || issue_stray_warnings())
		return -1;
	return check(self->result == -EINTR ? 0 : self->result, &self->diag, capture);
}

static int read_job(struct tracker *self)
{
	int ret = 1;

	for (int left = self->batches; left && ret > 0 && !self->stopped; left--)
		ret = npf_tracker_read(self->tracker, self->reader, &self->diag);
	return ret;
}

static int may_read(const struct tracker *self, const struct reader *from)
{
	struct capture *capture = from->capture;

	if (file_usable(&from->file) || (capture && !to_capture(&capture->head, &capture)))
		return -1;
	if (capture && capture->tracker && capture->tracker != self)
		return refuse(PyExc_ValueError, "the capture is for another tracker");
	/* Its queues deliver more than the filter keeps. */
	if (from->cursor)
		return refuse(PyExc_ValueError,
			      "the capture has a filter; give live() the tracker in its place");
	return 0;
}

PyObject *tracker_read(struct tracker *self, PyObject *object)
{
	struct reader *from = (struct reader *)object;
	int err;

	if (!PyObject_TypeCheck(object, reader_type))
		return PyErr_Format(PyExc_TypeError, "expected a reader");
	do {
		if (may_read(self, from) || tracker_usable(self))
			return NULL;
		self->reader = from->reader;
		self->batches = self->workers ? INT_MAX : file_batches(&from->file);
		from->file.busy = true;
		err = run(self, read_job, from->file.name);
		from->file.busy = false;
	} while (!err && self->result);
	return none_unless(err);
}

PyObject *tracker_capture(struct tracker *self, PyObject *args)
{
	struct capture *capture;
	PyObject *name;
	int err;

	if (!PyArg_ParseTuple(args, "O&U", to_capture, &capture, &name) || tracker_usable(self))
		return NULL;
	if (capture->tracker || (self->capture && self->capture->live))
		return PyErr_Format(PyExc_RuntimeError, "the tracker already has a capture");
	Py_XDECREF((PyObject *)self->capture);
	self->capture = (struct capture *)Py_NewRef(&capture->head);
	capture->tracker = self;
	self->busy = true;
	err = capture_start(capture, self->tracker, name);
	self->busy = false;
	return none_unless(err);
}

/* Take the packets from `start` on that make a batch. Returns -1 with an exception set, or 0. */
static int fill_batch(struct tracker *self, PyObject *packets, Py_ssize_t start)
{
	struct npf_batch *batch = &self->batch;
	Py_ssize_t count = Py_MIN(PyTuple_Size(packets) - start, NPF_BATCH_MAX);

	for (batch->count = 0; batch->count < count; batch->count++) {
		uint32_t i = batch->count;
		struct packet *packet = (struct packet *)PyTuple_GetItem(packets, start + i);

		/* The packets before a wrong one are fed first. */
		if (!Py_IS_TYPE(&packet->head, packet_type))
			return i ? 0 : refuse(PyExc_TypeError, "expected a Packet");
		if (!packet_time_ns(packet, &self->times[i]))
			return i ? 0
				 : refuse(PyExc_OverflowError,
					  "a packet's time is outside the years 1678 to 2262");
		if (i && packet->linktype != batch->linktype)
			break;
		batch->linktype = packet->linktype;
		batch->data[i] = (const uint8_t *)PyBytes_AsString(packet->data);
		batch->caplen[i] = (uint32_t)PyBytes_Size(packet->data);
		batch->len[i] = packet->length;
	}
	return 0;
}

PyObject *tracker_feed(struct tracker *self, PyObject *packets)
{
	for (Py_ssize_t done = 0; !tracker_usable(self);) {
		if (done == PyTuple_Size(packets))
			Py_RETURN_NONE;
		if (fill_batch(self, packets, done))
			break;
		done += self->batch.count;
		if (run(self, feed_job, NULL))
			break;
	}
	return NULL;
}

static int advance_job(struct tracker *self)
{
	return npf_tracker_advance(self->tracker, self->times[0]);
}

PyObject *tracker_advance(struct tracker *self, PyObject *time)
{
	long long time_ns = PyLong_AsLongLong(time);

	if (PyErr_Occurred() || tracker_usable(self))
		return NULL;
	self->times[0] = time_ns;
	return none_unless(run(self, advance_job, NULL));
}

static int finish_job(struct tracker *self)
{
	return npf_tracker_finish(self->tracker);
}

PyObject *tracker_finish(struct tracker *self, PyObject *unused)
{
	(void)unused;
	return none_unless(tracker_usable(self) || run(self, finish_job, NULL));
}
