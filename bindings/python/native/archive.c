// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The files of a folder or pattern. */
#include "bindings/python/native/native.h"

static int write_path(void *stream, const char *path)
{
	return fwrite(path, strlen(path) + 1, 1, stream) ? 0 : -ENOMEM;
}

/* list_archive(name as bytes) gives the paths, each with a zero after it, or raises OSError. */
static PyObject *list_archive(PyObject *module, PyObject *args)
{
	PyObject *result = NULL;
	const char *name;
	char *paths;
	FILE *stream;
	size_t size;
	int err;
	DIAG(diag);

	(void)module;
	if (!PyArg_ParseTuple(args, "y", &name))
		return NULL;
	stream = open_memstream(&paths, &size);
	if (!stream)
		return PyErr_NoMemory();
	err = WITHOUT_GIL(npf_archive_list(name, write_path, stream, &diag));
	if (fclose(stream) || err == -ENOMEM) {
		PyErr_NoMemory();
	} else if (!err) {
		result = PyBytes_FromStringAndSize(paths, (Py_ssize_t)size);
	} else {
		PyObject *details =
			Py_BuildValue("iNN", -err, PyUnicode_DecodeFSDefault(diag.message),
				      PyUnicode_DecodeFSDefault(name));

		if (details)
			PyErr_SetObject(PyExc_OSError, details);
		Py_XDECREF(details);
	}
	free(paths);
	return result;
}

PyMethodDef archive_functions[] = {
	{ "list_archive", list_archive, METH_VARARGS, NULL },
	{ 0 },
};
