// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A tracker's options, subscribers and settings, before its first packet. */
#include "bindings/python/native/live.h"
#include "bindings/python/native/tracker.h"

static int check_setup(int result, const struct npf_diag *diag)
{
	if (result == -EBUSY)
		return refuse(PyExc_RuntimeError, "the tracker has already been given packets");
	if (result >= 0 || result == -ENOMEM || result == -EAGAIN)
		return check(result, diag, NULL);
	return refuse(PyExc_ValueError, *diag->message ? diag->message : strerror(-result));
}

PyObject *tracker_open(struct tracker *self, PyObject *args)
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

PyObject *tracker_attach(struct tracker *self, PyObject *args)
{
	struct npf_module module = { .size = sizeof(module), .event = deliver_event };
	PyObject *handle, *callbacks;
	struct subscriber *next;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "OO!O&O&O&", &handle, &PyTuple_Type, &callbacks, to_u32,
			      &module.protocols, to_u32, &module.flags, to_u32, &module.parent) ||
	    !to_optional_filter(handle, &module.filter) || tracker_usable(self))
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

PyObject *tracker_parse(struct tracker *self, PyObject *args)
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
	    !to_optional_filter(handle, &opts.filter) || tracker_usable(self))
		return NULL;
	if (kind < DETAIL_HTTP || kind > DETAIL_FTP)
		return PyErr_Format(PyExc_ValueError, "unknown protocol");
	self->modules[self->count] = (struct subscriber){ .emits = kind };
	return attached(self, attach[kind](self->tracker, &opts, &diag), &diag, handle, NULL);
}

PyObject *tracker_set(struct tracker *self, PyObject *args)
{
	uint32_t module, setting;
	uint64_t value;
	int err;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "O&O&O&", to_u32, &module, to_u32, &setting, to_u64, &value) ||
	    tracker_usable(self))
		return NULL;
	err = npf_tracker_set(self->tracker, module, setting, value, &diag);
	/* Its subscribe() fails, and a module cannot be detached. */
	if (err && module && module <= (uint32_t)self->count)
		Py_CLEAR(self->modules[module - 1].callbacks);
	return none_unless(check_setup(err, &diag));
}

PyObject *tracker_set_policy(struct tracker *self, PyObject *args)
{
	struct npf_member hosts;
	uint32_t policy;
	DIAG(diag);

	return none_unless(
		!PyArg_ParseTuple(args, "O&O&", to_member, &hosts, to_u32, &policy) ||
		tracker_usable(self) ||
		check_setup(npf_tracker_set_policy(self->tracker, &hosts, policy, &diag), &diag));
}
