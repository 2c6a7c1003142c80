// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* An HTTP connection. llhttp parses it, but the pairing, the gaps and the codings are NPF's. */
#include "tests/fuzz/dialogue.h"

static void note_message(struct notes *notes, const struct npf_http_message *message)
{
	if (!message)
		return;
	assert_in_range(message->field_count, 0, NPF_HTTP_FIELDS_MAX);
	notes_add(notes, &message->status, sizeof(message->status));
	notes_add(notes, message->method.data, message->method.length);
	notes_add(notes, message->uri.data, message->uri.length);
	for (size_t i = 0; i < message->field_count; i++) {
		notes_add(notes, message->fields[i].name.data, message->fields[i].name.length);
		notes_add(notes, message->fields[i].value.data, message->fields[i].value.length);
	}
}

/* After damage the module looks for a start in each segment, so nothing is compared. */
static void note(struct notes *notes, const void *detail)
{
	const struct npf_http_event *event = detail;
	struct notes copy = { 0 };

	(void)notes;
	assert_true(event->exchange && (event->request || event->response));
	assert_true(event->request || event->kind > NPF_HTTP_REQUEST_BODY);
	assert_true(event->response || event->kind != NPF_HTTP_RESPONSE);
	note_message(&copy, event->request);
	note_message(&copy, event->response);
	notes_add(&copy, event->body.data, event->body.length);
	free(copy.text);
}

void fuzz_one(struct input input)
{
	play_dialogue(&(struct protocol){ npf_http_attach, 80, note }, input);
}

#define GET "GET /a HTTP/1.1\r\nHost: example\r\n\r\n"
#define OK "HTTP/1.1 200 OK\r\n"

void fuzz_seeds(struct rng *rng)
{
	(void)rng;
	seed_literal(GET GET SERVER_SAYS OK "Content-Length: 9\r\n\r\nab" SERVER_AFTER_GAP "cde" OK
					    "\r\nrest");
	seed_literal(
		"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\nA: b\r\n\r\n" SERVER_SAYS
		"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 None\r\n\r\n");
	seed_literal(GET SERVER_SAYS OK
		     "Content-Encoding: deflate\r\n\r\n\x78\1\1\1\0\xfe\xffx\0y\0y");
	seed_literal("HEAD / HTTP/1.0\r\n\r\n" SERVER_SAYS OK "Content-Length: 9\r\n\r\n");
	seed_literal("CONNECT example:443 HTTP/1.1\r\n\r\n" SERVER_SAYS OK "\r\n\x16\3\1");
	seed_literal(GET SERVER_SAYS
		     "HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: a\r\n\r\nb");
}
