// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Counting and copying a whole capture's matches, with no object for any packet. */
#include "bindings/python/native/file.h"

struct sifting {
	struct npf_reader *reader;
	struct npf_filter *filter; /* or NULL */
	struct npf_writer *writer; /* or NULL */
	uint64_t packets, matches;
	int read_err;
	struct npf_diag read_diag, diag;
};

static int copy_matches(struct sifting *job)
{
	int err = 0;

	while (err >= 0) {
		const struct npf_batch *batch;
		int count = npf_reader_next(job->reader, &batch, &job->read_diag);
		uint64_t mask;

		if (count == -EINTR)
			continue;
		if (count <= 0) {
			job->read_err = count;
			return 0;
		}
		mask = UINT64_MAX >> (NPF_BATCH_MAX - count);
		err = job->filter ? npf_match_batch(job->filter, batch, &mask) : 0;
		if (err >= 0 && job->writer && mask)
			err = npf_writer_copy(job->writer, job->reader, mask, 0, &job->diag);
		job->packets += (uint64_t)count;
		job->matches += (uint64_t)__builtin_popcountll(mask);
	}
	return err;
}

/* Runs without the GIL. */
static int run(struct sifting *job, int fd)
{
	int err = fd < 0 ? 0 : npf_writer_open(fd, job->reader, NULL, &job->writer, &job->diag);

	if (!err)
		err = copy_matches(job);
	if (job->writer) {
		int closed = npf_writer_close(job->writer, err ? NULL : &job->diag);

		err = err ? err : closed;
	}
	return err;
}

/*
 * sift(reader, handle, fd or -1, the output's name, counts). The packets and the matches are
 * appended to `counts`, also before the reader's failure is raised.
 */
static PyObject *sift(PyObject *module, PyObject *args)
{
	struct sifting job = { .read_diag.size = sizeof(job.diag), .diag.size = sizeof(job.diag) };
	PyObject *reader, *handle, *name, *counts, *done;
	const struct file *file;
	int fd;

	(void)module;
	if (!PyArg_ParseTuple(args, "OOiUO", &reader, &handle, &fd, &name, &counts) ||
	    (handle != Py_None && !to_filter(handle, &job.filter)))
		return NULL;
	file = reader_parts(reader, &job.reader);
	if (!file || check(WITHOUT_GIL(run(&job, fd)), &job.diag, name))
		return NULL;
	done = PyObject_CallMethod(counts, "extend", "((KK))", (unsigned long long)job.packets,
				   (unsigned long long)job.matches);
	if (done && check(job.read_err, &job.read_diag, file->name))
		Py_CLEAR(done);
	return done;
}

PyMethodDef sift_functions[] = {
	{ "sift", sift, METH_VARARGS, NULL },
	{ 0 },
};
