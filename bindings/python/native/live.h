/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A live capture, and the reader that serves a file or one of its queues. */
#ifndef NPF_PYTHON_LIVE_H
#define NPF_PYTHON_LIVE_H

#include "bindings/python/native/file.h"

#include <net/if.h>

/* Its readers keep it alive, and so does a tracker that it captures for. */
struct capture {
	PyObject head;
	struct npf_live *live;			/* NULL once it is closed */
	PyObject *handle;			/* of its filter, or NULL */
	const void *tracker;			/* only this one may read it, unless NULL */
	char nic_name[IF_NAMESIZE], profile[8]; /* empty unless the NIC is to drop too */
	struct npf_nic *nic;
	pid_t process;
	int readers; /* that are open */
	bool busy;
	uint32_t queues;
	struct npf_live_stats *last; /* once it is closed: of each queue, and then of all */
	/* What its readers' filters have passed over. */
	_Atomic uint64_t rejected[NPF_QUEUES_MAX];
};

struct reader {
	PyObject head;
	struct file file;
	struct npf_reader *reader;
	const struct npf_batch *batch; /* NULL before the first and after the last */
	/* Without a filter these three are NULL. */
	PyObject *handle;
	struct npf_cursor *cursor;
	const struct npf_hit *hit;
	int index; /* of the packet that step() found last */
	bool undelivered, ended;

	/* Of a queue. */
	struct capture *capture;
	uint32_t queue, snaplen;
	uint64_t forwarded; /* a mask of the batch */
};

extern PyTypeObject *capture_type;
extern PyType_Spec capture_spec;
extern PyMethodDef live_functions[];

/* From the bytes of an array of 32-bit numbers. NULL if it is empty. */
static inline const uint32_t *packed_cpus(PyObject *bytes, uint32_t *count)
{
	*count = (uint32_t)(PyBytes_Size(bytes) / (Py_ssize_t)sizeof(uint32_t));
	return *count ? (const uint32_t *)PyBytes_AsString(bytes) : NULL;
}

/* file_usable(), and that no tracker has the reader for itself. */
int reader_usable(const struct reader *self);

/* A converter for "O&", to a capture that is open and that no other thread is starting. */
int to_capture(PyObject *object, void *capture);

/* No reader may be in use. */
void capture_shut(struct capture *self);

/* Methods of a reader. */
PyObject *queue_open(struct reader *self, PyObject *args);
PyObject *queue_forward(struct reader *self, PyObject *packets);
PyObject *queue_modify(struct reader *self, PyObject *args);

/* Start it, for a tracker if that is not NULL. Returns -1 with an exception set, or 0. */
int capture_start(struct capture *self, struct npf_tracker *tracker, PyObject *name);

#endif
