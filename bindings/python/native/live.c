// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The owner of a live capture, and what a reader can do only on one of its queues. */
#include "bindings/python/native/live.h"

int to_capture(PyObject *object, void *capture)
{
	struct capture *self = (struct capture *)object;

	*(struct capture **)capture = self;
	if (!Py_IS_TYPE(object, capture_type))
		PyErr_SetString(PyExc_TypeError, "expected a capture");
	else if (!self->live)
		PyErr_SetString(PyExc_ValueError, "the capture is closed");
	else if (self->process != getpid())
		PyErr_SetString(PyExc_RuntimeError, "a capture does not outlast a fork");
	else if (self->busy)
		PyErr_SetString(PyExc_RuntimeError, "the capture is in use by another thread");
	else
		return 1;
	return 0;
}

static int to_names(PyObject *tuple, const char **names, uint32_t *count)
{
	if (PyTuple_Size(tuple) > NPF_INTERFACES_MAX) {
		PyErr_Format(PyExc_ValueError, "a capture takes at most %d interfaces",
			     NPF_INTERFACES_MAX);
		return 0;
	}
	for (*count = 0; *count < PyTuple_Size(tuple); ++*count) {
		if (!PyArg_Parse(PyTuple_GetItem(tuple, *count), "y", &names[*count]))
			return 0;
	}
	return 1;
}

static PyObject *capture_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	const char *names[NPF_INTERFACES_MAX], *profile;
	struct npf_live_opts opts = { .size = sizeof(opts),
				      .interfaces = names,
				      .wait_ms = SIGNAL_WAIT_MS,
				      .warn = keep_warning };
	PyObject *name, *interfaces, *cpus;
	struct capture *self;
	DIAG(diag);

	(void)keywords;
	if (!PyArg_ParseTuple(args, "UO!zzsySO&O&O&O&O&O&O&O&O&O&:live", &name, &PyTuple_Type,
			      &interfaces, &opts.source, &opts.offload, &profile, &opts.forward,
			      &cpus, to_u32, &opts.flags, to_u32, &opts.linktype, to_u32,
			      &opts.snaplen, to_u32, &opts.queues, to_u32, &opts.follow, to_u64,
			      &opts.pool_size, to_u32, &opts.chunk_size, to_u32, &opts.flush_ms,
			      to_u32, &opts.buddies, to_u32, &opts.threshold) ||
	    !to_names(interfaces, names, &opts.interface_count))
		return NULL;
	opts.forward = *opts.forward ? opts.forward : NULL;
	opts.cpus = packed_cpus(cpus, &opts.cpu_count);
	self = (struct capture *)PyType_GenericAlloc(type, 0);
	if (!self)
		return NULL;
	self->process = getpid();
	snprintf(self->nic_name, sizeof(self->nic_name), "%s", opts.interface_count ? *names : "");
	snprintf(self->profile, sizeof(self->profile), "%s", profile);
	self->queues = Py_MIN(opts.queues, NPF_QUEUES_MAX);
	self->last = calloc(self->queues + 1, sizeof(*self->last));
	if (check(self->last ? WITHOUT_GIL(npf_live_open(&opts, &self->live, &diag)) : -ENOMEM,
		  &diag, name))
		Py_CLEAR(self);
	return (PyObject *)self;
}

static int start_nic(struct capture *self, struct npf_filter *filter, struct npf_tracker *tracker,
		     struct npf_diag *diag)
{
	struct npf_nic_opts opts = { sizeof(opts), self->nic_name, self->profile, keep_warning };

	if (tracker)
		return npf_nic_offload_tracker(tracker, &opts, &self->nic, diag);
	return filter ? npf_nic_offload_filter(filter, &opts, &self->nic, diag) : 0;
}

static int start(struct capture *self, struct npf_filter *filter, struct npf_tracker *tracker,
		 struct npf_diag *diag)
{
	struct npf_live *live = self->live;
	int err = *self->profile ? start_nic(self, filter, tracker, diag) : 0;

	if (!err)
		err = tracker ? npf_live_set_tracker(live, tracker, diag)
			      : npf_live_set_filter(live, filter, diag);
	return err ? err : npf_live_start(live, diag);
}

int capture_start(struct capture *self, struct npf_tracker *tracker, PyObject *name)
{
	struct npf_filter *filter = self->handle ? ((struct handle *)self->handle)->filter : NULL;
	DIAG(diag);

	return check(WHILE_BUSY(self, start(self, filter, tracker, &diag)), &diag, name);
}

static PyObject *capture_filter(struct capture *self, PyObject *args)
{
	struct npf_filter *filter;
	PyObject *handle, *name;

	if (!PyArg_ParseTuple(args, "OU", &handle, &name) || !to_capture(&self->head, &self) ||
	    (handle != Py_None && !to_filter(handle, &filter)))
		return NULL;
	if (self->handle || self->tracker)
		return PyErr_Format(PyExc_RuntimeError, "the capture has already started");
	self->handle = handle == Py_None ? NULL : Py_NewRef(handle);
	return capture_start(self, NULL, name) ? NULL : Py_NewRef(Py_None);
}

static PyObject *capture_stop(struct capture *self, PyObject *unused)
{
	(void)unused;
	if (self->live && self->process == getpid())
		npf_live_stop(self->live);
	Py_RETURN_NONE;
}

/* Bring an entry of `last` up to date. */
static void count(struct capture *self, uint32_t queue)
{
	struct npf_live_stats *stats = &self->last[queue];
	bool all = queue == self->queues;
	uint64_t rejected = 0;

	for (uint32_t i = 0; i < self->queues; i++)
		rejected += all || i == queue ? self->rejected[i] : 0;
	stats->size = sizeof(*stats);
	if (npf_live_get_stats(self->live, all ? NPF_ALL_QUEUES : queue, stats))
		return;
	stats->delivered -= rejected;
	stats->filtered += rejected;
}

/* The counters of struct npf_live_stats, packed. A number past the last queue stands for all. */
static PyObject *capture_stats(struct capture *self, PyObject *number)
{
	uint32_t queue;

	if (!to_u32(number, &queue))
		return NULL;
	queue = Py_MIN(queue, self->queues);
	if (self->live && self->process == getpid())
		count(self, queue);
	return PyBytes_FromStringAndSize((const char *)&self->last[queue].packets,
					 sizeof(*self->last) -
						 offsetof(struct npf_live_stats, packets));
}

static PyObject *capture_offload(struct capture *self, PyObject *unused)
{
	(void)unused;
	return to_capture(&self->head, &self) ? PyUnicode_FromString(npf_live_offload(self->live))
					      : NULL;
}

void capture_shut(struct capture *self)
{
	struct npf_live *live = self->live;

	/* After a fork, the threads and the kernel's side are the parent's. */
	if (!live || self->process != getpid())
		return;
	for (uint32_t queue = 0; queue <= self->queues; queue++)
		count(self, queue);
	self->live = NULL;
	WHILE_BUSY(self, (npf_nic_close(self->nic), npf_live_close(live), 0));
	Py_CLEAR(self->handle);
}

static PyObject *capture_close(struct capture *self, PyObject *unused)
{
	(void)unused;
	if (self->readers || self->busy)
		return PyErr_Format(PyExc_RuntimeError, "the capture is in use by another thread");
	capture_shut(self);
	Py_RETURN_NONE;
}

static void capture_dealloc(struct capture *self)
{
	capture_shut(self);
	free(self->last);
	free_object(&self->head);
}

/* Returns the link type. */
PyObject *queue_open(struct reader *self, PyObject *args)
{
	struct npf_reader *reader;
	struct capture *capture;
	uint32_t queue, snaplen;
	PyObject *name;

	if (!PyArg_ParseTuple(args, "O&O&O&U", to_capture, &capture, to_u32, &queue, to_u32,
			      &snaplen, &name))
		return NULL;
	reader = npf_live_reader(capture->live, queue);
	if (!reader)
		return PyErr_Format(PyExc_IndexError, "there is no queue %u", queue);
	if (file_open(&self->file, npf_live_fd(capture->live, queue), name))
		return NULL;
	self->reader = reader;
	self->capture = (struct capture *)Py_NewRef(&capture->head);
	self->queue = queue;
	self->snaplen = snaplen;
	capture->readers++;
	return PyLong_FromLong(npf_reader_linktype(reader, 0));
}

/* The place of a packet in the current batch, or -1 with an exception set. */
static int locate(const struct reader *self, PyObject *object)
{
	const struct packet *packet = (struct packet *)object;
	struct npf_packet held = { .size = sizeof(held) };
	uint64_t index;

	if (!Py_IS_TYPE(object, packet_type)) {
		PyErr_Format(PyExc_TypeError, "expected a Packet, not %R", Py_TYPE(object));
		return -1;
	}
	index = self->capture && self->batch && !npf_reader_packet(self->reader, 0, &held)
			? packet->number - held.number
			: NPF_BATCH_MAX;
	if (index >= NPF_BATCH_MAX || npf_reader_packet(self->reader, (uint32_t)index, &held) ||
	    held.seconds != packet->seconds || held.nanoseconds != packet->nanoseconds) {
		PyErr_SetString(PyExc_ValueError, "the packet is not of this queue's latest batch");
		return -1;
	}
	if (self->forwarded >> index & 1) {
		PyErr_SetString(PyExc_ValueError, "the packet has been forwarded");
		return -1;
	}
	return (int)index;
}

PyObject *queue_forward(struct reader *self, PyObject *packets)
{
	uint64_t mask = 0;
	DIAG(diag);

	if (reader_usable(self))
		return NULL;
	for (Py_ssize_t i = 0; i < PyTuple_Size(packets); i++) {
		int index = locate(self, PyTuple_GetItem(packets, i));

		if (index < 0)
			return NULL;
		mask |= 1ull << index;
	}
	self->forwarded |= mask;
	if (mask && check(WHILE_BUSY(&self->file, npf_live_forward(self->reader, mask, &diag)),
			  &diag, self->file.name))
		return NULL;
	Py_RETURN_NONE;
}

static int modify(struct reader *self, PyObject *packet, uint64_t offset, const Py_buffer *data)
{
	int index = reader_usable(self) ? -1 : locate(self, packet);
	uint8_t *bytes;

	if (index < 0)
		return -1;
	if (offset > self->batch->caplen[index] ||
	    (uint64_t)data->len > self->batch->caplen[index] - offset) {
		PyErr_SetString(PyExc_ValueError, "the change would go past the end of the packet");
		return -1;
	}
	bytes = npf_live_modify(self->reader, (uint32_t)index);
	if (!bytes) {
		PyErr_SetString(PyExc_ValueError, "the packets of this capture cannot be changed");
		return -1;
	}
	memcpy(bytes + offset, data->buf, (size_t)data->len);
	return 0;
}

PyObject *queue_modify(struct reader *self, PyObject *args)
{
	PyObject *packet;
	uint64_t offset;
	Py_buffer data;
	int err;

	if (!PyArg_ParseTuple(args, "OO&y*:modify", &packet, to_u64, &offset, &data))
		return NULL;
	err = modify(self, packet, offset, &data);
	PyBuffer_Release(&data);
	return err ? NULL : Py_NewRef(Py_None);
}

static int append_device(void *list, const struct npf_device *device)
{
	PyObject *entry = Py_BuildValue("yyI", device->name, device->description, device->flags);
	int failed = !entry || PyList_Append(list, entry);

	Py_XDECREF(entry);
	return failed;
}

static PyObject *list_devices(PyObject *module, PyObject *name)
{
	PyObject *list = PyList_New(0);
	DIAG(diag);
	int ret = list ? npf_live_devices(append_device, list, &diag) : 1;

	(void)module;
	if (ret > 0 || check(ret, &diag, name))
		Py_CLEAR(list);
	return list;
}

/* Packed. */
static PyObject *list_linktypes(PyObject *module, PyObject *args)
{
	uint32_t linktypes[64];
	const char *device;
	PyObject *name;
	DIAG(diag);
	int found;

	(void)module;
	if (!PyArg_ParseTuple(args, "yU", &device, &name))
		return NULL;
	found = WITHOUT_GIL(
		npf_live_linktypes(device, linktypes, Py_ARRAY_LENGTH(linktypes), &diag));
	if (check(found, &diag, name))
		return NULL;
	return PyBytes_FromStringAndSize(
		(const char *)linktypes,
		(Py_ssize_t)Py_MIN(found * sizeof(*linktypes), sizeof(linktypes)));
}

static PyObject *drop_name(PyObject *module, PyObject *number)
{
	uint32_t place;

	(void)module;
	return to_u32(number, &place) ? Py_BuildValue("s", npf_drop_name(place)) : NULL;
}

PyMethodDef live_functions[] = {
	{ "list_devices", list_devices, METH_O, NULL },
	{ "list_linktypes", list_linktypes, METH_VARARGS, NULL },
	{ "drop_name", drop_name, METH_O, NULL },
	{ 0 },
};

static PyMethodDef methods[] = {
	{ "start", (PyCFunction)capture_filter, METH_VARARGS, NULL },
	{ "stop", (PyCFunction)capture_stop, METH_NOARGS, NULL },
	{ "stats", (PyCFunction)capture_stats, METH_O, NULL },
	{ "offload", (PyCFunction)capture_offload, METH_NOARGS, NULL },
	{ "close", (PyCFunction)capture_close, METH_NOARGS, NULL },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_new, capture_new },
	{ Py_tp_dealloc, capture_dealloc },
	{ Py_tp_methods, methods },
	{ 0 },
};

PyType_Spec capture_spec = {
	.name = "npfilter._native.Capture",
	.basicsize = sizeof(struct capture),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
	.slots = slots,
};
