// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* A capture's digest, which one task on a cluster makes. */
#include "bindings/python/native/file.h"

#include <npf/private/digest.h>

struct digest {
	PyObject head;
	PyObject *handle;
	struct npf_digest *digest;
};

/* Returns as npf_reader_next() does. */
static int read_batches(struct npf_digest *digest, struct npf_reader *reader, uint32_t batches,
			struct npf_diag *diag)
{
	int ret = 1;

	while (batches && (ret > 0 || ret == -EINTR)) {
		ret = npf_digest_read(digest, reader, diag);
		batches -= ret > 0;
	}
	return ret;
}

/* False at the end of the capture. */
static PyObject *digest_read(struct digest *self, PyObject *args)
{
	struct npf_reader *reader;
	const struct file *file;
	PyObject *object;
	uint32_t batches;
	int ret;
	DIAG(diag);

	if (!PyArg_ParseTuple(args, "OO&", &object, to_u32, &batches))
		return NULL;
	file = reader_parts(object, &reader);
	if (!file)
		return NULL;
	ret = WITHOUT_GIL(read_batches(self->digest, reader, batches, &diag));
	return check(ret, &diag, file->name) ? NULL : PyBool_FromLong(ret);
}

static PyObject *digest_take(struct digest *self, PyObject *number)
{
	const void *piece;
	uint32_t share;
	size_t size;

	if (!to_u32(number, &share) ||
	    check(npf_digest_take(self->digest, share, &piece, &size), NULL, NULL))
		return NULL;
	return PyBytes_FromStringAndSize(piece, (Py_ssize_t)size);
}

static void digest_dealloc(struct digest *self)
{
	npf_digest_free(self->digest);
	Py_XDECREF(self->handle);
	free_object(&self->head);
}

static PyObject *digest_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
	struct npf_digest_opts opts = { .size = sizeof(opts) };
	struct digest *self;
	PyObject *handle;
	int tunnels;
	DIAG(diag);

	(void)keywords;
	if (!PyArg_ParseTuple(args, "O&pO", to_u32, &opts.shares, &tunnels, &handle) ||
	    (handle != Py_None && !to_filter(handle, &opts.filter)))
		return NULL;
	opts.flags = tunnels ? 0 : NPF_TRACKER_NO_TUNNELS;
	self = (struct digest *)PyType_GenericAlloc(type, 0);
	if (!self)
		return NULL;
	self->handle = Py_NewRef(handle);
	if (!check(npf_digest_new(&opts, &self->digest, &diag), &diag, NULL))
		return &self->head;
	Py_DECREF(&self->head);
	return NULL;
}

static PyMethodDef methods[] = {
	{ "read", (PyCFunction)digest_read, METH_VARARGS, NULL },
	{ "take", (PyCFunction)digest_take, METH_O, NULL },
	{ 0 },
};

static PyType_Slot slots[] = {
	{ Py_tp_new, digest_new },
	{ Py_tp_dealloc, digest_dealloc },
	{ Py_tp_methods, methods },
	{ 0 },
};

PyType_Spec digest_spec = {
	.name = "npfilter._native.Digest",
	.basicsize = sizeof(struct digest),
	.flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
	.slots = slots,
};
