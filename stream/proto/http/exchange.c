// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/proto/http/exchange.h"

/* Enough for a usual request and its response. */
#define EXCHANGE_ROOM 8192

static struct npf_http_field *fields_of(const struct npf_http_head *head)
{
	return (struct npf_http_field *)head->fields.data;
}

/* Returns how much of it there was room for. */
static size_t keep(struct npf_stream *stream, struct npf_http_head *head, struct npf_text text)
{
	size_t length = MIN(text.length, NPF_HTTP_HEAD_MAX - head->text.length);

	if (length && !npf_buffer_add(stream, &head->text, text.data, length))
		length = 0;
	if (length < text.length)
		head->message.flags |= NPF_HTTP_LIMIT;
	return length;
}

void npf_http_head_start(struct npf_stream *stream, struct npf_http_head *head,
			 const struct npf_http_message *line)
{
	head->message = *line;
	head->message.method.length = keep(stream, head, line->method);
	head->message.uri.length = keep(stream, head, line->uri);
}

void npf_http_head_add(struct npf_stream *stream, struct npf_http_head *head, bool value,
		       struct npf_text piece)
{
	static const struct npf_http_field empty;
	struct npf_http_message *message = &head->message;
	struct npf_http_field *field;

	if (message->flags & NPF_HTTP_LIMIT)
		return;
	if (!head->in_field) {
		if (message->field_count == NPF_HTTP_FIELDS_MAX ||
		    !npf_buffer_add(stream, &head->fields, &empty, sizeof(empty))) {
			message->flags |= NPF_HTTP_LIMIT;
			return;
		}
		message->field_count++;
		head->in_field = true;
	}
	field = &fields_of(head)[message->field_count - 1];
	(value ? &field->value : &field->name)->length += keep(stream, head, piece);
}

static void place(struct npf_text *text, const char **at)
{
	text->data = *at;
	*at += text->length;
	*text = npf_text_trim(*text);
}

void npf_http_head_seal(struct npf_http_head *head)
{
	const char *at = head->text.data ? head->text.data : "";
	struct npf_http_message *message = &head->message;

	place(&message->method, &at);
	place(&message->uri, &at);
	for (size_t i = 0; i < message->field_count; i++) {
		place(&fields_of(head)[i].name, &at);
		place(&fields_of(head)[i].value, &at);
	}
	message->fields = fields_of(head);
	message->size = sizeof(*message);
}

void npf_http_head_clear(struct npf_stream *stream, struct npf_http_head *head)
{
	npf_buffer_clear(stream, &head->text);
	npf_buffer_clear(stream, &head->fields);
	*head = (struct npf_http_head){ 0 };
}

const struct npf_text *npf_http_value(const struct npf_http_message *message, const char *name)
{
	for (size_t i = 0; message && i < message->field_count; i++) {
		if (npf_text_is(message->fields[i].name, name))
			return &message->fields[i].value;
	}
	return NULL;
}

static const struct npf_http_message *shown(const struct npf_http_head *head)
{
	return head->message.size ? &head->message : NULL;
}

void npf_http_emit(struct npf_http_queue *queue, const struct npf_http_exchange *exchange,
		   enum npf_http_kind kind, struct npf_text body)
{
	bool of_response = kind == NPF_HTTP_RESPONSE || kind == NPF_HTTP_RESPONSE_BODY;
	struct npf_http_event event = {
		.size = sizeof(event),
		.kind = kind,
		.exchange = exchange->number,
		.request = shown(&exchange->heads[NPF_HTTP_CLIENT]),
		.response = shown(&exchange->heads[NPF_HTTP_SERVER]),
		.body = body,
	};

	if (!queue->err && (event.request || event.response))
		queue->err = npf_stream_emit(queue->streams[of_response], &event);
}

static void retire_first(struct npf_http_queue *queue)
{
	struct npf_stream *stream = queue->streams[NPF_HTTP_CLIENT];
	struct npf_http_exchange *exchange = queue->first;

	npf_http_emit(queue, exchange, NPF_HTTP_DONE, (struct npf_text){ "", 0 });
	if (queue->waiting == exchange)
		queue->waiting = exchange->next;
	if (queue->unasked == exchange)
		queue->unasked = exchange->next;
	queue->first = exchange->next;
	queue->count--;
	npf_http_head_clear(stream, &exchange->heads[NPF_HTTP_CLIENT]);
	npf_http_head_clear(stream, &exchange->heads[NPF_HTTP_SERVER]);
	npf_charged_free(stream, exchange, sizeof(*exchange));
}

void npf_http_retire(struct npf_http_queue *queue, bool all)
{
	while (queue->first && (all || (queue->first->heads[NPF_HTTP_CLIENT].over &&
					queue->first->heads[NPF_HTTP_SERVER].over)))
		retire_first(queue);
}

static struct npf_http_exchange *new_exchange(struct npf_http_queue *queue)
{
	struct npf_http_exchange *exchange =
		npf_charged_alloc(queue->streams[NPF_HTTP_CLIENT], sizeof(*exchange));

	if (exchange) {
		exchange->number = ++queue->numbered;
		queue->count++;
	}
	return exchange;
}

static struct npf_http_exchange *append(struct npf_http_queue *queue)
{
	struct npf_http_exchange *exchange = new_exchange(queue);

	if (exchange) {
		*(queue->first ? &queue->last->next : &queue->first) = exchange;
		queue->last = exchange;
	}
	return exchange;
}

bool npf_http_is_full(const struct npf_http_queue *queue)
{
	struct npf_stream *stream = queue->streams[NPF_HTTP_CLIENT];

	if (!queue->count)
		return false;
	if (queue->count >= NPF_HTTP_WAITING_MAX || npf_stream_charge(stream, EXCHANGE_ROOM))
		return true;
	npf_stream_charge(stream, -EXCHANGE_ROOM);
	return false;
}

struct npf_http_exchange *npf_http_ask(struct npf_http_queue *queue)
{
	struct npf_http_exchange *exchange = queue->unasked;

	if (exchange) {
		queue->unasked = exchange->next;
		return exchange;
	}
	while (queue->first == queue->waiting && npf_http_is_full(queue)) {
		retire_first(queue);
		queue->owed++;
	}
	exchange = append(queue);
	if (!queue->waiting)
		queue->waiting = exchange;
	return exchange;
}

void npf_http_give_up(struct npf_http_queue *queue)
{
	for (; queue->unasked; queue->unasked = queue->unasked->next)
		queue->unasked->heads[NPF_HTTP_CLIENT].over = true;
	npf_http_retire(queue, false);
}

struct npf_http_exchange *npf_http_answer(struct npf_http_queue *queue, bool patient)
{
	struct npf_http_exchange *exchange = queue->waiting;

	if (exchange && !queue->owed) {
		queue->waiting = exchange->next;
		return exchange;
	}
	if (queue->owed) {
		queue->owed--;
		exchange = new_exchange(queue);
		if (!exchange)
			return NULL;
		exchange->heads[NPF_HTTP_CLIENT].over = true;
		exchange->next = queue->first;
		queue->first = exchange;
		queue->last = exchange->next ? queue->last : exchange;
		return exchange;
	}
	exchange = append(queue);
	if (!queue->unasked)
		queue->unasked = exchange;
	if (!patient)
		npf_http_give_up(queue);
	return exchange;
}
