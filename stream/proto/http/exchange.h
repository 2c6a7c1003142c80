/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Keeps the heads of one connection's HTTP messages, pairs them, and tells the children. */
#ifndef NPF_STREAM_PROTO_HTTP_EXCHANGE_H
#define NPF_STREAM_PROTO_HTTP_EXCHANGE_H

#include "stream/proto/common.h"

enum npf_http_role {
	NPF_HTTP_CLIENT,
	NPF_HTTP_SERVER,
};

struct npf_http_head {
	struct npf_http_message message; /* its size is 0 until it has been sealed */
	struct npf_buffer text;		 /* method, uri, and each name and value, in a row */
	struct npf_buffer fields;	 /* until sealing, with lengths only */
	bool in_field;			 /* the last field's value has not ended */
	bool over;			 /* no more will come of this message */
};

struct npf_http_exchange {
	struct npf_http_exchange *next;
	uint64_t number;
	struct npf_http_head heads[2]; /* by role */
};

struct npf_http_queue {
	struct npf_stream *streams[2]; /* by role, for the present event */
	struct npf_http_exchange *first, *last;
	struct npf_http_exchange *waiting; /* the first whose response has not begun */
	struct npf_http_exchange *unasked; /* the first whose request is still to come */
	uint64_t numbered;
	uint64_t owed; /* responses to requests that were given up for want of room */
	uint32_t count;
	int err; /* a child's; no event follows it */
};

/* Start a head with what its first line says. */
void npf_http_head_start(struct npf_stream *stream, struct npf_http_head *head,
			 const struct npf_http_message *line);

/* Add to the name or value of the last field, or of a new one if that has ended. */
void npf_http_head_add(struct npf_stream *stream, struct npf_http_head *head, bool value,
		       struct npf_text piece);

/* Make `message` fit to be shown. */
void npf_http_head_seal(struct npf_http_head *head);

void npf_http_head_clear(struct npf_stream *stream, struct npf_http_head *head);

/* The exchange for a new request, or NULL if there is no memory. */
struct npf_http_exchange *npf_http_ask(struct npf_http_queue *queue);

/*
 * The same for a final response. If no request waits, its own may yet come when `patient`: a
 * tracker holds back what follows a hole, while the other direction goes on.
 */
struct npf_http_exchange *npf_http_answer(struct npf_http_queue *queue, bool patient);

/* The responses that lack a request will not get one. */
void npf_http_give_up(struct npf_http_queue *queue);

/* Where a capture has one direction only, every message waits. */
#define NPF_HTTP_WAITING_MAX 1024

/* That many wait, or the budget has no room for more. */
bool npf_http_is_full(const struct npf_http_queue *queue);

void npf_http_emit(struct npf_http_queue *queue, const struct npf_http_exchange *exchange,
		   enum npf_http_kind kind, struct npf_text body);

/* Report and free the oldest exchanges, as far as both their messages are over, or `all`. */
void npf_http_retire(struct npf_http_queue *queue, bool all);

#endif
