// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The owner of a filter, which its rules, sets, readers and packets keep alive. */
#include "bindings/python/native/native.h"

int to_filter(PyObject *object, void *filter)
{
	if (!Py_IS_TYPE(object, handle_type)) {
		PyErr_SetString(PyExc_TypeError, "expected a filter");
		return 0;
	}
	*(struct npf_filter **)filter = ((struct handle *)object)->filter;
	return 1;
}

static PyObject *handle_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	struct npf_compile_opts opts = { .size = sizeof(opts), .warn = keep_warning };
	struct handle *self;
	int counters, deep, tunnels;
	DIAG(diag);

	(void)keywords;
	if (!PyArg_ParseTuple(args, "O&sppp:Filter", to_u32, &opts.linktype, &opts.engine,
			      &counters, &deep, &tunnels))
		return NULL;
	opts.flags = NPF_FILTER_LINKTYPE | (counters ? NPF_FILTER_COUNTERS : 0) |
		     (deep ? NPF_FILTER_DEEP : 0) | (tunnels ? 0 : NPF_FILTER_NO_TUNNELS);
	self = (struct handle *)PyType_GenericAlloc(type, 0);
	if (!self)
		return NULL;
	self->linktype = opts.linktype;
	if (check(npf_filter_new(&opts, &self->filter, &diag), &diag, NULL))
		Py_CLEAR(self);
	return (PyObject *)self;
}

static void handle_dealloc(struct handle *self)
{
	if (self->filter)
		npf_filter_free(self->filter);
	free_object(&self->head);
}

/* In C, so that no KeyboardInterrupt can come between opening the edit and the `with` block. */
static PyObject *handle_enter(struct handle *self, PyObject *unused)
{
	PyThreadState *saved = PyEval_SaveThread();

	(void)unused;
	npf_filter_begin(self->filter);
	PyEval_RestoreThread(saved);
	Py_RETURN_NONE;
}

static PyObject *handle_exit(struct handle *self, PyObject *args)
{
	PyObject *type, *value, *traceback;
	int err;

	if (!PyArg_ParseTuple(args, "OOO", &type, &value, &traceback))
		return NULL;
	err = WITHOUT_GIL(type == Py_None ? npf_filter_commit(self->filter)
					  : npf_filter_abort(self->filter));
	if (err == -EINVAL)
		return PyErr_Format(PyExc_RuntimeError, "this thread has no open edit to end");
	return check(err, NULL, NULL) ? NULL : Py_NewRef(Py_None);
}

/* The arguments (data, length, linktype) as a batch of one. The caller releases `view`. */
static int to_batch(const struct handle *self, PyObject *const *args, Py_ssize_t count,
		    Py_buffer *view, struct npf_batch *batch)
{
	bool whole;

	if (count != 3) {
		PyErr_SetString(PyExc_TypeError, "expected data, length and link type");
		return 0;
	}
	whole = args[1] == Py_None;
	batch->count = 1;
	batch->linktype = self->linktype;
	if ((!whole && !to_u32(args[1], batch->len)) ||
	    (args[2] != Py_None && !to_u32(args[2], &batch->linktype)) ||
	    PyObject_GetBuffer(args[0], view, PyBUF_SIMPLE))
		return 0;
	if ((uint64_t)view->len > UINT32_MAX) {
		PyBuffer_Release(view);
		PyErr_SetString(PyExc_ValueError, "a packet must be shorter than 4 GiB");
		return 0;
	}
	batch->data[0] = view->buf;
	batch->caplen[0] = (uint32_t)view->len;
	if (whole)
		batch->len[0] = batch->caplen[0];
	return 1;
}

static PyObject *handle_match(struct handle *self, PyObject *const *args, Py_ssize_t count)
{
	PyThreadState *saved;
	struct npf_batch one;
	Py_buffer view;
	int ret;

	if (!to_batch(self, args, count, &view, &one))
		return NULL;
	/* Only a further link type can take the lock, and the GIL costs more than a match. */
	saved = one.linktype == self->linktype ? NULL : PyEval_SaveThread();
	ret = npf_match(self->filter, one.linktype, one.data[0], one.caplen[0], one.len[0]);
	if (saved)
		PyEval_RestoreThread(saved);
	PyBuffer_Release(&view);
	return check(ret, NULL, NULL) ? NULL : PyBool_FromLong(ret);
}

static int append_hit(void *stream, const struct npf_hit *hit)
{
	return fwrite(&hit->rule, sizeof(hit->rule), 1, stream) ? 0 : -ENOMEM;
}

/* The rules' numbers, packed. */
static PyObject *handle_match_all(struct handle *self, PyObject *const *args, Py_ssize_t count)
{
	PyObject *result = NULL;
	struct npf_batch one;
	char *rules = NULL;
	int err = -ENOMEM;
	size_t size = 0;
	Py_buffer view;
	FILE *stream;

	if (!to_batch(self, args, count, &view, &one))
		return NULL;
	stream = open_memstream(&rules, &size);
	if (stream) {
		err = WITHOUT_GIL(
			npf_match_rules(self->filter, &one, NPF_MATCH_ALL, append_hit, stream));
		err = fclose(stream) ? -ENOMEM : err;
	}
	PyBuffer_Release(&view);
	if (!check(err, NULL, NULL))
		result = PyBytes_FromStringAndSize(rules, (Py_ssize_t)size);
	free(rules);
	return result;
}

static PyObject *handle_listing(struct handle *self, PyObject *unused)
{
	PyObject *result = NULL;
	char *text = NULL;
	int err = -ENOMEM;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);
	DIAG(diag);

	(void)unused;
	if (stream) {
		err = WITHOUT_GIL(
			npf_filter_emit(self->filter, self->linktype, "npf", stream, &diag));
		err = fclose(stream) ? -ENOMEM : err;
	}
	if (!check(err, &diag, NULL))
		result = PyUnicode_DecodeUTF8(text, (Py_ssize_t)size, "backslashreplace");
	free(text);
	return result;
}

static PyObject *handle_engine(struct handle *self, void *unused)
{
	(void)unused;
	return PyUnicode_FromString(npf_filter_engine(self->filter));
}

static PyObject *handle_linktype(struct handle *self, void *unused)
{
	(void)unused;
	return PyLong_FromUnsignedLong(self->linktype);
}

static PyMethodDef methods[] = {
	{ "__enter__", (PyCFunction)handle_enter, METH_NOARGS, NULL },
	{ "__exit__", (PyCFunction)handle_exit, METH_VARARGS, NULL },
	{ "listing", (PyCFunction)handle_listing, METH_NOARGS, NULL },
	{ "match", (PyCFunction)(void (*)(void))handle_match, METH_FASTCALL, NULL },
	{ "match_all", (PyCFunction)(void (*)(void))handle_match_all, METH_FASTCALL, NULL },
	{ 0 },
};

static PyGetSetDef properties[] = {
	{ .name = "engine", .get = (getter)handle_engine },
	{ .name = "linktype", .get = (getter)handle_linktype },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_new, handle_new },
	{ Py_tp_dealloc, handle_dealloc },
	{ Py_tp_methods, methods },
	{ Py_tp_getset, properties },
	{ 0 },
};

PyType_Spec handle_spec = {
	.name = "npfilter._native.Handle",
	.basicsize = sizeof(struct handle),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
	.slots = slots,
};
