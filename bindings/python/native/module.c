// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The module, and how its calls report errors and warnings. */
#include "bindings/python/native/live.h"
#include "bindings/python/native/tracker.h"

PyTypeObject *handle_type, *packet_type, *reader_type, *chunk_type, *stream_class, *capture_type;

/* What the package has given to connect(). */
static PyObject *make_error, *issue_warning, *make_rule;

/* Messages end to end, each with its NUL. */
struct warnings {
	char *text;
	size_t size;
};

static _Thread_local struct warnings kept;
static struct warnings stray;
static pthread_mutex_t stray_lock = PTHREAD_MUTEX_INITIALIZER;

static void append_warning(struct warnings *list, const char *message)
{
	size_t size = strlen(message) + 1;
	char *text = realloc(list->text, list->size + size);

	if (!text)
		return;
	memcpy(text + list->size, message, size);
	list->text = text;
	list->size += size;
}

void keep_warning(void *context, const char *message)
{
	(void)context;
	if (!tracker_served() && PyGILState_GetThisThreadState()) {
		append_warning(&kept, message);
		return;
	}
	pthread_mutex_lock(&stray_lock);
	append_warning(&stray, message);
	pthread_mutex_unlock(&stray_lock);
}

/* A handler of warnings may call a filter, and so start another list. */
static struct warnings take_warnings(struct warnings *list)
{
	struct warnings taken = *list;

	*list = (struct warnings){ 0 };
	return taken;
}

static int issue_warnings(struct warnings list)
{
	int ret = 0;

	for (size_t at = 0; at < list.size && !ret; at += strlen(list.text + at) + 1) {
		PyObject *none = PyObject_CallFunction(issue_warning, "y", list.text + at);

		ret = none ? 0 : -1;
		Py_XDECREF(none);
	}
	free(list.text);
	return ret;
}

int issue_stray_warnings(void)
{
	struct warnings taken;

	pthread_mutex_lock(&stray_lock);
	taken = take_warnings(&stray);
	pthread_mutex_unlock(&stray_lock);
	return issue_warnings(taken);
}

int check(int result, const struct npf_diag *diag, PyObject *capture)
{
	static const struct npf_diag blank;
	PyObject *error;

	if (kept.text && issue_warnings(take_warnings(&kept)))
		return -1;
	if (result >= 0)
		return 0;
	diag = diag ? diag : &blank;
	error = PyObject_CallFunction(make_error, "iyIIKO", -result, diag->message, diag->line,
				      diag->column, (unsigned long long)diag->offset,
				      capture ? capture : Py_None);
	if (error) {
		PyErr_SetObject((PyObject *)Py_TYPE(error), error);
		Py_DECREF(error);
	}
	return -1;
}

PyObject *checked(int result, const struct npf_diag *diag)
{
	return check(result, diag, NULL) ? NULL : PyLong_FromLong(result);
}

PyObject *rule_object(PyObject *handle, npf_rule_t rule)
{
	return PyObject_CallFunction(make_rule, "OK", handle, (unsigned long long)rule);
}

static int to_unsigned(PyObject *object, uint64_t limit, uint64_t *value)
{
	PyObject *number = PyNumber_Index(object);

	if (!number)
		return 0;
	*value = PyLong_AsUnsignedLongLong(number);
	Py_DECREF(number);
	if (*value <= limit && (*value != UINT64_MAX || !PyErr_Occurred()))
		return 1;
	PyErr_Clear();
	PyErr_Format(PyExc_OverflowError, "%R is not between 0 and %llu", object,
		     (unsigned long long)limit);
	return 0;
}

int to_u64(PyObject *object, void *value)
{
	return to_unsigned(object, UINT64_MAX, value);
}

int to_u32(PyObject *object, void *value)
{
	uint64_t wide;

	if (!to_unsigned(object, UINT32_MAX, &wide))
		return 0;
	*(uint32_t *)value = (uint32_t)wide;
	return 1;
}

void free_object(PyObject *self)
{
	PyTypeObject *type = Py_TYPE(self);

	((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
	Py_DECREF(type);
}

static PyObject *connect_package(PyObject *module, PyObject *args)
{
	(void)module;
	if (!PyArg_ParseTuple(args, "OOOO!", &make_error, &issue_warning, &make_rule, &PyType_Type,
			      &stream_class))
		return NULL;
	/* That keeps them all for good. */
	Py_INCREF(args);
	Py_RETURN_NONE;
}

static PyObject *link_by_name(PyObject *module, PyObject *args)
{
	const char *name;

	(void)module;
	return PyArg_ParseTuple(args, "s", &name) ? PyLong_FromLong(npf_link_by_name(name)) : NULL;
}

static PyMethodDef functions[] = {
	{ "connect", connect_package, METH_VARARGS, NULL },
	{ "link_by_name", link_by_name, METH_VARARGS, NULL },
	{ 0 },
};

static struct PyModuleDef definition = {
	PyModuleDef_HEAD_INIT,
	.m_name = "npfilter._native",
	.m_size = -1,
	.m_methods = functions,
};

/* The reference is never dropped, since the module cannot be unloaded. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
	PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);

	return type && !PyModule_AddType(module, type) ? type : NULL;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
	PyObject *module = PyModule_Create(&definition);

	if (!module)
		return NULL;
	handle_type = add_type(module, &handle_spec);
	packet_type = handle_type ? add_type(module, &packet_spec) : NULL;
	reader_type = packet_type ? add_type(module, &reader_spec) : NULL;
	chunk_type = reader_type ? add_type(module, &chunk_spec) : NULL;
	capture_type = chunk_type ? add_type(module, &capture_spec) : NULL;
	if (!capture_type || PyModule_AddFunctions(module, live_functions) ||
	    !add_type(module, &writer_spec) || !add_type(module, &stream_spec) ||
	    !add_type(module, &tracker_spec) || !add_type(module, &table_spec) ||
	    !add_type(module, &digest_spec) || PyModule_AddFunctions(module, sift_functions) ||
	    PyModule_AddFunctions(module, archive_functions) ||
	    PyModule_AddFunctions(module, thread_functions) ||
	    PyModule_AddFunctions(module, batch_functions) ||
	    PyModule_AddFunctions(module, rule_functions) ||
	    PyModule_AddFunctions(module, set_functions) ||
	    PyModule_AddStringConstant(module, "version", npf_version()))
		Py_CLEAR(module);
	return module;
}
