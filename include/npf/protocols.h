/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * HTTP, DNS and FTP modules for a tracker. Include <npf/npf.h>.
 *
 * Each attach call returns a module's number. A module with that `parent` gets an NPF_EVENT_MODULE
 * whose `detail` is the struct that the call names. All that it points to is valid during the
 * callback only, and may hold any bytes that a packet can.
 */
#ifndef NPF_PROTOCOLS_H
#define NPF_PROTOCOLS_H

#include <npf/stream.h>

/* Bytes from a packet, with no NUL after them. */
struct npf_text {
	const char *data;
	size_t length;
};

enum {
	/* Decode HTTP bodies, and deliver them. */
	NPF_PARSE_BODIES = 1 << 0,
};

struct npf_parser_opts {
	size_t size;
	uint64_t flags;		   /* NPF_PARSE_ */
	struct npf_filter *filter; /* as in struct npf_module */
};

/* The longest head of an HTTP message, in bytes, and the most fields in it. */
#define NPF_HTTP_HEAD_MAX 65536
#define NPF_HTTP_FIELDS_MAX 256

/* A compressed body is decoded to at most this many times the size that has come, plus 1 MiB. */
#define NPF_HTTP_RATIO_MAX 100

enum {
	NPF_HTTP_INCOMPLETE = 1 << 0, /* its end was not seen */
	NPF_HTTP_GAP = 1 << 1,	      /* the capture lacks some of it */
	NPF_HTTP_MALFORMED = 1 << 2,
	NPF_HTTP_LIMIT = 1 << 3,      /* cut at one of the limits above, or by the memory budget */
	NPF_HTTP_BAD_CODING = 1 << 4, /* decoding stopped at damage */
	NPF_HTTP_ENCODED = 1 << 5,    /* in a coding that is not undone here, and left so */
	NPF_HTTP_UNSURE = 1 << 6,     /* after a gap, this response may answer another request */
};

struct npf_http_field {
	struct npf_text name, value;
};

struct npf_http_message {
	size_t size;
	uint64_t number; /* of the packet with which it began to be delivered */
	int64_t time_ns;
	struct npf_text method, uri; /* of a request */
	uint16_t status;	     /* of a response */
	uint8_t major, minor;
	uint32_t flags; /* NPF_HTTP_ */
	const struct npf_http_field *fields;
	size_t field_count;
	uint64_t body_bytes; /* so far, as sent, with gaps and without the framing of chunks */
};

enum npf_http_kind {
	NPF_HTTP_REQUEST, /* its head is whole; in a disordered capture, after its response */
	NPF_HTTP_REQUEST_BODY,
	NPF_HTTP_RESPONSE, /* the final one: 101 is the only status below 200 that is reported */
	NPF_HTTP_RESPONSE_BODY,
	/* Once for each exchange, last, in the order of the requests, with the client's stream. */
	NPF_HTTP_DONE,
};

struct npf_http_event {
	size_t size;
	uint32_t kind; /* enum npf_http_kind */
	uint32_t reserved;
	uint64_t exchange; /* a request and its response; from 1 in each flow */
	const struct npf_http_message *request, *response; /* NULL for one that has not been seen */
	struct npf_text body;				   /* the next piece */
};

/* HTTP/1.0 and 1.1 on any TCP port. The detail is a struct npf_http_event. */
NPF_API int npf_http_attach(struct npf_tracker *tracker, const struct npf_parser_opts *opts,
			    struct npf_diag *diag);

/* The value of the first field with this name, in any case. NULL if it or the message is absent. */
NPF_API const struct npf_text *npf_http_value(const struct npf_http_message *message,
					      const char *name);

enum npf_dns_section {
	NPF_DNS_QUESTION,
	NPF_DNS_ANSWER,
	NPF_DNS_AUTHORITY,
	NPF_DNS_ADDITIONAL,
};

/* It may be cut short. With less than a header, 12 bytes, all after `length` is 0. */
struct npf_dns_message {
	size_t size;
	const uint8_t *data; /* from its header on */
	uint32_t length;
	uint16_t id;
	uint16_t flags;	    /* the header's second word */
	uint16_t counts[4]; /* by enum npf_dns_section, as the header claims */
	uint8_t response, opcode, rcode;
	uint8_t reserved[5];
};

/* Names are written as in a zone file, with no final dot except for the root. */
struct npf_dns_record {
	size_t size;
	uint32_t index, next; /* where npf_dns_next() goes on; both 0 at first */
	uint32_t section;     /* enum npf_dns_section */
	uint16_t type, rclass;
	uint32_t ttl;
	uint32_t length;
	const uint8_t *data;
	char name[1024];
	char text[1040]; /* the data of an A, AAAA, NS, CNAME, PTR, DNAME, MX or SRV; or empty */
};

/*
 * DNS over UDP and TCP, on port 53. With a filter, also on other ports, in the flows that start
 * with a sound message. The detail is a struct npf_dns_message.
 */
NPF_API int npf_dns_attach(struct npf_tracker *tracker, const struct npf_parser_opts *opts,
			   struct npf_diag *diag);

/*
 * Read the next question or record. Returns 1, 0 after the last, -EBADMSG at damage, or -EINVAL if
 * a size is not set.
 */
NPF_API int npf_dns_next(const struct npf_dns_message *message, struct npf_dns_record *record);

/* The most text of an FTP command or reply, in bytes. The rest is left out. */
#define NPF_FTP_TEXT_MAX 4096

struct npf_ftp_event {
	size_t size;
	struct npf_text text; /* after the command or code, with LF between the lines of a reply */
	char command[8];      /* in capitals; empty for a reply */
	uint32_t code;	      /* of a reply; 0 for a command */
	/* For PORT, EPRT and the replies to PASV and EPSV: where a data connection will go. */
	uint8_t address[16];
	uint16_t port;
	uint8_t version; /* of IP; 0 for any other event */
	uint8_t reserved;
};

/*
 * FTP's control connections, on port 21. With a filter, also on other ports, from the first reply
 * on. The detail is a struct npf_ftp_event.
 */
NPF_API int npf_ftp_attach(struct npf_tracker *tracker, const struct npf_parser_opts *opts,
			   struct npf_diag *diag);

#endif
