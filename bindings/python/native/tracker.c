// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The owner of a tracker, of its subscribers' callbacks and filters, and of their open streams. */
#include "bindings/python/native/tracker.h"

#include "bindings/python/native/live.h"

static int refuse(PyObject *type, const char *why)
{
	PyErr_SetString(type, why);
	return -1;
}

/* These return -1 with an exception set, or 0. */
static int raise_kept(struct tracker *self)
{
	PyObject *type = self->error[0], *value = self->error[1], *traceback = self->error[2];

	if (!type)
		return 0;
	memset(self->error, 0, sizeof(self->error));
	PyErr_Restore(type, value, traceback);
	return -1;
}

static int idle(const struct tracker *self)
{
	if (self->busy || tracker_served() == self)
		return refuse(PyExc_RuntimeError,
			      "the tracker is in use, by another thread or by this callback");
	return 0;
}

static int running(struct tracker *self)
{
	if (raise_kept(self))
		return -1;
	if (self->stopped)
		return refuse(PyExc_RuntimeError, "an exception has stopped the tracker");
	/* SystemExit ends a daemon thread with no traceback, which Python's exit would cut short.
	 */
	if (tracker_stranded(self))
		return refuse(thread_is_doomed() ? PyExc_SystemExit : PyExc_RuntimeError,
			      "workers do not outlast a fork or Python's exit");
	return 0;
}

static int usable(struct tracker *self)
{
	if (!self->tracker)
		return refuse(PyExc_ValueError, "the tracker is closed");
	return idle(self) || running(self) ? -1 : 0;
}

static int feed_job(struct tracker *self)
{
	return npf_tracker_feed(self->tracker, &self->batch, self->times);
}

static int run(struct tracker *self, int (*job)(struct tracker *self), PyObject *capture)
{
	bool waits = job != feed_job || !self->lossy;

	if (tracker_run(self, job, waits) || running(self) || issue_stray_warnings())
		return -1;
	return check(self->result == -EINTR ? 0 : self->result, &self->diag, capture);
}

static int check_setup(int result, const struct npf_diag *diag)
{
	if (result == -EBUSY)
		return refuse(PyExc_RuntimeError, "the tracker has already been given packets");
	if (result >= 0 || result == -ENOMEM || result == -EAGAIN)
		return check(result, diag, NULL);
	return refuse(PyExc_ValueError, *diag->message ? diag->message : strerror(-result));
}

static PyObject *none_unless(int failed)
{
	return failed ? NULL : Py_NewRef(Py_None);
}

static PyObject *tracker_open(struct tracker *self, PyObject *args)
{
	struct npf_tracker_opts opts = { .size = sizeof(opts) };
	PyObject *cpus;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "SO&O&O&O&O&O&", &cpus, to_u32, &opts.flags, to_u32,
			      &opts.workers, to_u64, &opts.memory, to_u32, &opts.base_threshold,
			      to_u32, &opts.priorities, to_u64, &opts.overload_cutoff))
		return NULL;
	if (self->process)
		return PyErr_Format(PyExc_RuntimeError, "a tracker cannot be opened twice");
	opts.cpus = packed_cpus(cpus, &opts.cpu_count);
	self->process = getpid();
	self->workers = opts.workers;
	self->lossy = opts.flags & NPF_TRACKER_LOSSY;
	self->flows = PySet_New(NULL);
	return none_unless(!self->flows ||
			   check_setup(npf_tracker_new(&opts, &self->tracker, &diag), &diag));
}

static int to_optional_filter(PyObject *object, void *filter)
{
	return object == Py_None || to_filter(object, filter);
}

/* Takes the result of attaching the module that was prepared in the next free place. */
static PyObject *attached(struct tracker *self, int number, const struct npf_diag *diag,
			  PyObject *handle, PyObject *callbacks)
{
	if (number > 0) {
		struct subscriber *module = &self->modules[self->count++];

		module->handle = Py_NewRef(handle);
		module->callbacks = Py_XNewRef(callbacks);
	}
	return check_setup(number, diag) ? NULL : PyLong_FromLong(number);
}

static PyObject *tracker_attach(struct tracker *self, PyObject *args)
{
	struct npf_module module = { .size = sizeof(module), .event = deliver_event };
	PyObject *handle, *callbacks;
	struct subscriber *next;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "OO!O&O&O&", &handle, &PyTuple_Type, &callbacks, to_u32,
			      &module.protocols, to_u32, &module.flags, to_u32, &module.parent) ||
	    !to_optional_filter(handle, &module.filter) || usable(self))
		return NULL;
	for (int bit = 0; bit < Py_MIN(EVENT_KINDS, PyTuple_Size(callbacks)); bit++)
		module.events |= (uint32_t)(PyTuple_GetItem(callbacks, bit) != Py_None) << bit;
	next = &self->modules[self->count];
	*next = (struct subscriber){ self, .events = module.events, .flags = module.flags };
	if (module.parent && module.parent <= (uint32_t)self->count)
		next->receives = self->modules[module.parent - 1].emits;
	module.events |= NPF_EVENT_CLOSE;
	module.context = next;
	return attached(self, npf_tracker_attach(self->tracker, &module, &diag), &diag, handle,
			callbacks);
}

static PyObject *tracker_parse(struct tracker *self, PyObject *args)
{
	static typeof(npf_http_attach) *const attach[] = {
		[DETAIL_HTTP] = npf_http_attach,
		[DETAIL_DNS] = npf_dns_attach,
		[DETAIL_FTP] = npf_ftp_attach,
	};
	struct npf_parser_opts opts = { .size = sizeof(opts) };
	PyObject *handle;
	uint32_t kind;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "OO&O&", &handle, to_u32, &kind, to_u64, &opts.flags) ||
	    !to_optional_filter(handle, &opts.filter) || usable(self))
		return NULL;
	if (kind < DETAIL_HTTP || kind > DETAIL_FTP)
		return PyErr_Format(PyExc_ValueError, "unknown protocol");
	self->modules[self->count] = (struct subscriber){ .emits = kind };
	return attached(self, attach[kind](self->tracker, &opts, &diag), &diag, handle, NULL);
}

static PyObject *tracker_set(struct tracker *self, PyObject *args)
{
	uint32_t module, setting;
	uint64_t value;
	int err;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "O&O&O&", to_u32, &module, to_u32, &setting, to_u64, &value) ||
	    usable(self))
		return NULL;
	err = npf_tracker_set(self->tracker, module, setting, value, &diag);
	/* Its subscribe() fails, and a module cannot be detached. */
	if (err && module && module <= (uint32_t)self->count)
		Py_CLEAR(self->modules[module - 1].callbacks);
	return none_unless(check_setup(err, &diag));
}

static PyObject *tracker_set_policy(struct tracker *self, PyObject *args)
{
	struct npf_member hosts;
	uint32_t policy;
	DIAG(diag);

	return none_unless(
		!PyArg_ParseTuple(args, "O&O&", to_member, &hosts, to_u32, &policy) ||
		usable(self) ||
		check_setup(npf_tracker_set_policy(self->tracker, &hosts, policy, &diag), &diag));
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

static PyObject *tracker_read(struct tracker *self, PyObject *object)
{
	struct reader *from = (struct reader *)object;
	int err;

	if (!PyObject_TypeCheck(object, reader_type))
		return PyErr_Format(PyExc_TypeError, "expected a reader");
	do {
		if (may_read(self, from) || usable(self))
			return NULL;
		self->reader = from->reader;
		self->batches = self->workers ? INT_MAX : file_batches(&from->file);
		from->file.busy = true;
		err = run(self, read_job, from->file.name);
		from->file.busy = false;
	} while (!err && self->result);
	return none_unless(err);
}

static PyObject *tracker_capture(struct tracker *self, PyObject *args)
{
	struct capture *capture;
	PyObject *name;
	int err;

	if (!PyArg_ParseTuple(args, "O&U", to_capture, &capture, &name) || usable(self))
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

static PyObject *tracker_feed(struct tracker *self, PyObject *packets)
{
	for (Py_ssize_t done = 0; !usable(self);) {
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

static PyObject *tracker_advance(struct tracker *self, PyObject *time)
{
	long long time_ns = PyLong_AsLongLong(time);

	if (PyErr_Occurred() || usable(self))
		return NULL;
	self->times[0] = time_ns;
	return none_unless(run(self, advance_job, NULL));
}

static int finish_job(struct tracker *self)
{
	return npf_tracker_finish(self->tracker);
}

static PyObject *tracker_finish(struct tracker *self, PyObject *unused)
{
	(void)unused;
	return none_unless(usable(self) || run(self, finish_job, NULL));
}

/* The counters of struct npf_tracker_stats, packed. */
static PyObject *tracker_stats(struct tracker *self, PyObject *number)
{
	struct npf_tracker_stats stats = { .size = sizeof(stats) };
	uint32_t worker;

	if (!to_u32(number, &worker))
		return NULL;
	if (!self->tracker)
		Py_RETURN_NONE;
	if (check(npf_tracker_get_stats(self->tracker, worker, &stats), NULL, NULL))
		return NULL;
	return PyBytes_FromStringAndSize((const char *)&stats.packets,
					 sizeof(stats) - offsetof(typeof(stats), packets));
}

static PyObject *tracker_running(struct tracker *self, void *unused)
{
	(void)unused;
	return PyBool_FromLong(self->tracker && !self->stopped);
}

/* Waits for the callbacks that have begun. */
static void shut(struct tracker *self)
{
	struct npf_tracker *tracker = self->tracker;

	if (!tracker)
		return;
	self->stopped = true;
	self->tracker = NULL;
	if (tracker_stranded(self)) {
		/* The workers may go on using this memory, and the filters. */
		Py_INCREF(&self->head);
	} else {
		if (self->capture)
			capture_shut(self->capture);
		Py_CLEAR(self->capture);
		WITHOUT_GIL((npf_tracker_free(tracker), 0));
		for (int i = 0; i < self->count; i++)
			Py_CLEAR(self->modules[i].handle);
	}
	for (int i = 0; i < self->count; i++)
		Py_CLEAR(self->modules[i].callbacks);
	while (PySet_Size(self->flows))
		stream_drop_pair((struct stream *)PySet_Pop(self->flows));
}

static PyObject *tracker_close(struct tracker *self, PyObject *unused)
{
	(void)unused;
	if (idle(self))
		return NULL;
	shut(self);
	return none_unless(raise_kept(self) || issue_stray_warnings());
}

static void shut_aside(void *context)
{
	struct tracker *self = context;
	PyGILState_STATE gil;

	if (!enter_python(&gil, self))
		return;
	shut(self);
	Py_DECREF(&self->head);
	PyGILState_Release(gil);
}

/*
 * This runs wherever the last reference goes or the collector starts: perhaps in a worker, or under
 * a lock that a callback waits for. So if one may be running, a new thread waits for it.
 */
static void tracker_finalize(struct tracker *self)
{
	PyObject *type, *value, *traceback;

	PyErr_Fetch(&type, &value, &traceback);
	self->stopped = true;
	if (self->tracker && (self->callbacks || tracker_served()) && !tracker_stranded(self))
		PyThread_start_new_thread(shut_aside, Py_NewRef(&self->head));
	else
		shut(self);
	if (raise_kept(self))
		PyErr_WriteUnraisable(&self->head);
	PyErr_Restore(type, value, traceback);
}

static int tracker_traverse(struct tracker *self, visitproc visit, void *arg)
{
	Py_VISIT(Py_TYPE(&self->head));
	Py_VISIT(self->flows);
	for (int i = 0; i < 3; i++)
		Py_VISIT(self->error[i]);
	for (int i = 0; i < self->count; i++)
		Py_VISIT(self->modules[i].callbacks);
	return 0;
}

/* Python finalizes the package's subclass before this, which also breaks any cycle. */
static void tracker_dealloc(struct tracker *self)
{
	PyObject_GC_UnTrack(self);
	self->stopped = true;
	/* A user's __del__ has replaced the finalizer, and workers may still use this memory. */
	if (self->tracker)
		return;
	Py_XDECREF(self->flows);
	free_object(&self->head);
}

static PyMethodDef methods[] = {
	{ "_open", (PyCFunction)tracker_open, METH_VARARGS, NULL },
	{ "_attach", (PyCFunction)tracker_attach, METH_VARARGS, NULL },
	{ "_parse", (PyCFunction)tracker_parse, METH_VARARGS, NULL },
	{ "_set", (PyCFunction)tracker_set, METH_VARARGS, NULL },
	{ "_set_policy", (PyCFunction)tracker_set_policy, METH_VARARGS, NULL },
	{ "_read", (PyCFunction)tracker_read, METH_O, NULL },
	{ "_capture", (PyCFunction)tracker_capture, METH_VARARGS, NULL },
	{ "_feed", (PyCFunction)tracker_feed, METH_VARARGS, NULL },
	{ "_stats", (PyCFunction)tracker_stats, METH_O, NULL },
	{ "_close", (PyCFunction)tracker_close, METH_NOARGS, NULL },
	{ "advance", (PyCFunction)tracker_advance, METH_O,
	  "advance($self, time_ns, /)\n--\n\nLet time pass with no packet, so that timeouts run." },
	{ "finish", (PyCFunction)tracker_finish, METH_NOARGS,
	  "finish($self, /)\n--\n\n"
	  "Deliver all that is held, close every flow and wait for the workers." },
	{ 0 },
};

static PyGetSetDef properties[] = {
	{ .name = "_running", .get = (getter)tracker_running },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_finalize, tracker_finalize }, { Py_tp_dealloc, tracker_dealloc },
	{ Py_tp_traverse, tracker_traverse }, { Py_tp_methods, methods },
	{ Py_tp_getset, properties },	      { 0 },
};

PyType_Spec tracker_spec = {
	.name = "npfilter._native.Tracker",
	.basicsize = sizeof(struct tracker),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_BASETYPE |
		 Py_TPFLAGS_HAVE_GC,
	.slots = slots,
};
