/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * npfilter._native: libnpf's handles as Python objects. The package gives them their public shape.
 *
 * A thread with an open edit needs the GIL to end it. So a call that can wait for the filter is
 * made without the GIL.
 *
 * These objects refer only to a Handle, which refers to nothing, so they can be in no cycle.
 */
#ifndef NPF_PYTHON_NATIVE_H
#define NPF_PYTHON_NATIVE_H

/* Use no format with "#": what the headers of 3.13 make of one fails on earlier versions. */
#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <npf/npf.h>

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* Since 3.12 it takes no reference, and 3.11 needs one of an extension built with any version. */
#undef Py_RETURN_NONE
#define Py_RETURN_NONE return Py_NewRef(Py_None)

#define WITHOUT_GIL(call)                                    \
	({                                                   \
		PyThreadState *saved_ = PyEval_SaveThread(); \
		int result_ = (call);                        \
                                                             \
		PyEval_RestoreThread(saved_);                \
		result_;                                     \
	})

/* A signal may come just before a wait, or to another thread, so no wait is longer than this. */
#define SIGNAL_WAIT_MS 100

#define BILLION 1000000000LL

/* An entry of Py_tp_members, from <structmember.h>. */
#define MEMBER(object, name, type, doc)                                   \
	{                                                                 \
#name, type, offsetof(struct object, name), READONLY, doc \
	}

#define DIAG(name) struct npf_diag name = { .size = sizeof(name) }

struct handle {
	PyObject head;
	struct npf_filter *filter;
	uint32_t linktype;
};

struct packet {
	PyObject head;
	PyObject *data;
	PyObject *handle; /* of `rule`, or NULL */
	npf_rule_t rule;
	uint64_t number;
	int64_t seconds;
	uint32_t nanoseconds, length, linktype, interface;
};

extern PyTypeObject *handle_type, *packet_type, *reader_type;
extern PyType_Spec digest_spec, handle_spec, packet_spec, reader_spec, table_spec, writer_spec;
extern PyMethodDef batch_functions[], rule_functions[], set_functions[], sift_functions[],
	archive_functions[];

/* Converters for "O&". Unlike the format "I", they refuse a number that does not fit. */
int to_filter(PyObject *object, void *filter);
int to_member(PyObject *object, void *member);
int to_u32(PyObject *object, void *value);
int to_u64(PyObject *object, void *value);

/* The end of a type's tp_dealloc. */
void free_object(PyObject *self);

/*
 * Call one of libnpf's listings, as list(..., items, room), until all fit: another thread may add
 * some between two calls. Gives their number or an error. The caller frees `items`.
 */
#define LIST_ALL(items, list, ...)                                                                 \
	({                                                                                         \
		int count_ = 0, room_;                                                             \
                                                                                                   \
		do {                                                                               \
			room_ = count_ + count_ / 8 + 64;                                          \
			free(items);                                                               \
			(items) = calloc(room_, sizeof(*(items)));                                 \
			count_ = (items) ? WITHOUT_GIL(list(__VA_ARGS__, items, room_)) : -ENOMEM; \
		} while (count_ > room_);                                                          \
		count_;                                                                            \
	})

/*
 * A filter's `warn`. The message waits for this thread's next check(), or if the thread is not
 * Python's, for issue_stray_warnings() in any. That returns -1 with an exception set, or 0.
 */
void keep_warning(void *context, const char *message);
int issue_stray_warnings(void);

/*
 * Issue the warnings of a call, and raise its error if `result` is negative. `diag` may be NULL,
 * and `capture` names the file if the call was on one. Returns -1 with an exception set, or 0.
 */
int check(int result, const struct npf_diag *diag, PyObject *capture);

/* check(), then `result` as a Python number. */
PyObject *checked(int result, const struct npf_diag *diag);

/* A Packet of no rule. */
struct packet *packet_copy(const struct npf_packet *from);

/* False if 64 bits cannot hold it. */
bool packet_time_ns(const struct packet *packet, int64_t *time);

/* The package's object for a rule. */
PyObject *rule_object(PyObject *handle, npf_rule_t rule);

#endif
