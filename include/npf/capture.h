/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Capture files. Include <npf/npf.h>. A reader or writer belongs to one thread at a time. */
#ifndef NPF_CAPTURE_H
#define NPF_CAPTURE_H

#include <npf/base.h>

struct npf_reader;
struct npf_writer;

enum npf_format {
	NPF_FORMAT_AUTO, /* for a writer: the format of its first input, or else pcap */
	NPF_FORMAT_PCAP,
	NPF_FORMAT_PCAPNG,
};

enum {
	/* Map a regular file instead of reading it. A SIGBUS handler is installed meanwhile. */
	NPF_READ_MAP = 1 << 0,
	NPF_READ_SINCE = 1 << 1, /* `since_ns` applies */
	NPF_READ_UNTIL = 1 << 2, /* `until_ns` applies */
	/*
	 * End at once if samples show that the whole capture is outside those times. This assumes
	 * that it is in the order of time, give or take a minute, and that a compressed file's
	 * modification time is not a day before its last packet.
	 */
	NPF_READ_SKIP = 1 << 3,
};

struct npf_reader_opts {
	size_t size;
	uint64_t flags;
	/*
	 * Unless 0, npf_reader_next() waits for input for at most this many milliseconds, or until
	 * a signal is handled. Then it returns -EINTR and can be called again. It still waits for
	 * the end of a block that it has begun to skip. A long run of packets that are outside the
	 * times below gives -EINTR too.
	 */
	uint64_t wait_ms;
	/* Deliver and number only the packets with since_ns <= time < until_ns, from 1970. */
	int64_t since_ns, until_ns;
};

struct npf_packet {
	size_t size;
	const uint8_t *data;
	uint32_t caplen;
	uint32_t len;
	uint64_t number; /* from 1, within its file */
	int64_t seconds; /* since 1970 */
	uint32_t nanoseconds;
	uint32_t interface; /* from 0, within its section */
	uint32_t linktype;
	uint32_t reserved;
};

struct npf_reader_info {
	size_t size;
	uint32_t format;      /* enum npf_format */
	uint32_t interfaces;  /* declared so far in the current section */
	uint64_t file_offset; /* bytes of the file consumed, before decompression */
	uint64_t file_size;   /* 0 for a pipe */
	uint32_t compressed;  /* 1 or 0 */
	uint32_t skipped;     /* 1 once NPF_READ_SKIP has ended it */
};

/*
 * Read pcap or pcapng, plain or compressed, from a descriptor, which stays the caller's and must
 * outlive the reader. Reads the file's header and the interfaces declared before its first packet.
 */
NPF_API int npf_reader_open(int fd, const struct npf_reader_opts *opts, struct npf_reader **reader,
			    struct npf_diag *diag);

/*
 * Point `batch` at the next packets, which stay valid until the next call. Returns their number,
 * or 0 at the end. All packets before any damage are delivered first. Does not wait on a pipe
 * while it holds a whole packet.
 *
 * Fails with -EBADMSG for a cut or damaged capture, -E2BIG past a limit, -ENOTSUP for an unknown
 * version, -EIO for a file that shrank, or as read(2) does. Later calls repeat the failure.
 */
NPF_API int npf_reader_next(struct npf_reader *reader, const struct npf_batch **batch,
			    struct npf_diag *diag);

/* Describe a packet of the current batch: -ENOENT past its end, -EIO if a mapped file lost it. */
NPF_API int npf_reader_packet(const struct npf_reader *reader, uint32_t index,
			      struct npf_packet *packet);

/* The format of the capture, and how far reading has come. */
NPF_API int npf_reader_get(const struct npf_reader *reader, struct npf_reader_info *info);

/* The link type of an interface of the current section, or -ENOENT. A pcap file has one. */
NPF_API int npf_reader_linktype(const struct npf_reader *reader, uint32_t interface);

/* Free the reader. Its descriptor stays open. A live capture's is left alone. */
NPF_API void npf_reader_close(struct npf_reader *reader);

enum {
	/* Write pcap with nanosecond times even if the first input has microseconds, or is live. */
	NPF_WRITE_NANO = 1 << 0,
};

struct npf_writer_opts {
	size_t size;
	uint64_t flags;
	uint32_t format;  /* enum npf_format */
	uint32_t snaplen; /* keep at most this many bytes of a packet; 0 keeps all */
};

/*
 * Start a capture on a descriptor, which stays the caller's, with the link types and time
 * precision of `like`. Packets may then come from any reader.
 */
NPF_API int npf_writer_open(int fd, const struct npf_reader *like,
			    const struct npf_writer_opts *opts, struct npf_writer **writer,
			    struct npf_diag *diag);

/* The same with no reader. Times are in nanoseconds, but in pcap only with NPF_WRITE_NANO. */
NPF_API int npf_writer_new(int fd, uint32_t linktype, const struct npf_writer_opts *opts,
			   struct npf_writer **writer, struct npf_diag *diag);

/*
 * Append the packets of the reader's current batch that `mask` selects, cut to `snaplen` bytes
 * unless that is 0. Fails rather than lose what the format cannot hold: in pcap, a second link
 * type (-EPROTOTYPE), finer or more distant times (-ERANGE), or more bytes than a pipe was told to
 * expect (-EMSGSIZE). The packets before such a one are kept. After a failed write, every call on
 * the writer fails.
 */
NPF_API int npf_writer_copy(struct npf_writer *writer, const struct npf_reader *reader,
			    uint64_t mask, uint32_t snaplen, struct npf_diag *diag);

/*
 * Append a packet of the caller's own to any writer. Its own number, interface and link type are
 * ignored, and a `len` of 0 stands for `caplen`. Fails as npf_writer_copy() does, and with -E2BIG
 * past 16 MiB.
 */
NPF_API int npf_writer_put(struct npf_writer *writer, uint32_t linktype,
			   const struct npf_packet *packet, struct npf_diag *diag);

/* The bytes written so far, buffered ones included. */
NPF_API uint64_t npf_writer_size(const struct npf_writer *writer);

/* Write all that is buffered. */
NPF_API int npf_writer_flush(struct npf_writer *writer, struct npf_diag *diag);

/* Flush, and free the writer whether or not that fails. */
NPF_API int npf_writer_close(struct npf_writer *writer, struct npf_diag *diag);

#endif
