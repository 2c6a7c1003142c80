// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The owner of a tracker, of its subscribers' callbacks and filters, and of their open streams. */
#include "bindings/python/native/tracker.h"

#include "bindings/python/native/live.h"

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

int tracker_check_running(struct tracker *self)
{
	if (raise_kept(self))
		return -1;
	if (self->stopped)
		return refuse(PyExc_RuntimeError, "an exception has stopped the tracker");
	/* SystemExit ends a daemon thread with no traceback, which the exit would cut short. */
	if (tracker_stranded(self))
		return refuse(thread_is_doomed() ? PyExc_SystemExit : PyExc_RuntimeError,
			      "workers do not outlast a fork or Python's exit");
	return 0;
}

int tracker_usable(struct tracker *self)
{
	if (!self->tracker)
		return refuse(PyExc_ValueError, "the tracker is closed");
	return idle(self) || tracker_check_running(self) ? -1 : 0;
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
