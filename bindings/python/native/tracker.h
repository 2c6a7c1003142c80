/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What a tracker, its subscribers and their streams share. The GIL guards all of it, but for
 * `stopped`.
 *
 * A worker needs the GIL for each callback, so every call that can wait for one is made without.
 * Workers hold no reference to their tracker, whose finalizer ends them before its memory goes.
 * Unlike the objects of native.h, these refer to the user's, and so take part in garbage
 * collection.
 */
#ifndef NPF_PYTHON_TRACKER_H
#define NPF_PYTHON_TRACKER_H

#include "bindings/python/native/native.h"

#include <pthread.h>
#include <stdatomic.h>

#define EVENT_KINDS 8

/* What a module's children find in an event's `detail`. */
enum detail {
	DETAIL_OBJECT,
	DETAIL_HTTP,
	DETAIL_DNS,
	DETAIL_FTP,
};

struct subscriber {
	struct tracker *tracker;
	PyObject *handle;    /* of its filter, or NULL */
	PyObject *callbacks; /* a tuple by the bit of the event's kind; NULL once it is deaf */
	uint32_t events;     /* those that have a callback */
	uint32_t flags;
	enum detail emits, receives;
};

struct tracker {
	PyObject head;
	struct npf_tracker *tracker;			/* NULL once it is closed */
	struct subscriber modules[NPF_MODULES_MAX + 1]; /* the last is for the one too many */
	int count;
	uint32_t workers;
	bool lossy;
	pid_t process;
	struct capture *capture; /* that captures for it, or NULL */
	PyObject *flows;	 /* a set of the initiators' streams of all open flows */
	PyObject *error[3];	 /* the first exception of a callback, until it is raised */
	atomic_bool stopped;	 /* no further callback may begin */
	int callbacks;		 /* that have begun and not ended */
	bool busy;

	/* The call in progress. A stack could vanish: Python ends daemon threads at its exit. */
	int (*job)(struct tracker *self);
	int result;
	struct npf_diag diag;
	struct npf_reader *reader;
	int batches; /* to read between two looks for a signal */
	struct npf_batch batch;
	int64_t times[NPF_BATCH_MAX];
};

struct stream {
	PyObject head;
	struct stream *opposite;
	PyObject *state; /* of the flow, in the initiator's stream */
	struct npf_stream_info info;
	/* During a callback for its flow, in `thread`; else NULL. */
	struct npf_stream *live;
	pthread_t thread;
};

extern PyTypeObject *chunk_type, *stream_class;
extern PyType_Spec chunk_spec, stream_spec, tracker_spec;
extern PyMethodDef thread_functions[];

static inline int refuse(PyObject *type, const char *why)
{
	PyErr_SetString(type, why);
	return -1;
}

static inline PyObject *none_unless(int failed)
{
	return failed ? NULL : Py_NewRef(Py_None);
}

/* tracker.c. These return -1 with an exception set, or 0. */

/* That no exception, fork or exit has stopped it. */
int tracker_check_running(struct tracker *self);

/* The same, and that it is open and not in use. */
int tracker_usable(struct tracker *self);

/* Methods, in tracker_setup.c */

PyObject *tracker_open(struct tracker *self, PyObject *args);
PyObject *tracker_attach(struct tracker *self, PyObject *args);
PyObject *tracker_parse(struct tracker *self, PyObject *args);
PyObject *tracker_set(struct tracker *self, PyObject *args);
PyObject *tracker_set_policy(struct tracker *self, PyObject *args);

/* Methods, in tracker_input.c */

PyObject *tracker_read(struct tracker *self, PyObject *object);
PyObject *tracker_capture(struct tracker *self, PyObject *args);
PyObject *tracker_feed(struct tracker *self, PyObject *packets);
PyObject *tracker_advance(struct tracker *self, PyObject *time);
PyObject *tracker_finish(struct tracker *self, PyObject *unused);

/* threads.c */

/* Take the GIL in any thread. A thread that is not Python's is refused once Python is exiting. */
bool enter_python(PyGILState_STATE *gil, const struct tracker *tracker);

/* The tracker whose callbacks this thread runs, if the thread is not Python's. */
const struct tracker *tracker_served(void);

/* Its workers can no longer be waited for: Python is exiting, or they are in another process. */
bool tracker_stranded(const struct tracker *tracker);

/* Python is exiting in another thread, and is about to end this one. */
bool thread_is_doomed(void);

/*
 * Run `job` without the GIL, into `result`, and handle signals, also while it `waits` for workers.
 * If a handler raises, this stops the tracker and returns -1.
 */
int tracker_run(struct tracker *tracker, int (*job)(struct tracker *self), bool waits);

/* events.c */

/* The `event` of a module whose context is a struct subscriber. */
int deliver_event(void *subscriber, const struct npf_event *event);

/* messages.c */

/* What on_message gets, or for a protocol the arguments of the package's class. */
PyObject *message_object(enum detail kind, const void *detail);

/* stream.c */

/* Both directions of a flow. Returns the initiator's. */
struct stream *stream_new_pair(void);

/* Drop a reference to an initiator's stream, and free the pair at once if that was the last. */
void stream_drop_pair(struct stream *first);

/* Copy the values of a live stream and its opposite. */
void stream_refresh(struct stream *stream);

PyObject *address_text(uint8_t version, const uint8_t *address);

#endif
