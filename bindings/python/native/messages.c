// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* The events of <npf/protocols.h> as tuples, in the order that _protocols.py takes them. */
#include "bindings/python/native/tracker.h"

static PyObject *bytes_of(const void *data, size_t length)
{
	return PyBytes_FromStringAndSize(data, (Py_ssize_t)length);
}

static PyObject *text_of(struct npf_text text)
{
	return bytes_of(text.data, text.length);
}

static PyObject *http_fields(const struct npf_http_message *message)
{
	PyObject *fields = PyTuple_New((Py_ssize_t)message->field_count);

	for (size_t i = 0; fields && i < message->field_count; i++) {
		const struct npf_http_field *field = &message->fields[i];
		PyObject *pair = Py_BuildValue("(NN)", text_of(field->name), text_of(field->value));

		if (!pair || PyTuple_SetItem(fields, (Py_ssize_t)i, pair))
			Py_CLEAR(fields);
	}
	return fields;
}

static PyObject *http_message(const struct npf_http_message *message)
{
	if (!message)
		Py_RETURN_NONE;
	return Py_BuildValue("(IKLNNH(BB)NK)", message->flags, (unsigned long long)message->number,
			     (long long)message->time_ns, text_of(message->method),
			     text_of(message->uri), message->status, message->major, message->minor,
			     http_fields(message), (unsigned long long)message->body_bytes);
}

static PyObject *http_event(const struct npf_http_event *event)
{
	return Py_BuildValue("(IKNNN)", event->kind, (unsigned long long)event->exchange,
			     http_message(event->request), http_message(event->response),
			     text_of(event->body));
}

static PyObject *dns_message(const struct npf_dns_message *message)
{
	struct npf_dns_record record = { .size = sizeof(record) };
	PyObject *records = PyList_New(0);
	int ret = 0;

	while (records && (ret = npf_dns_next(message, &record)) > 0) {
		PyObject *one = Py_BuildValue("(IsHHINs)", record.section, record.name, record.type,
					      record.rclass, record.ttl,
					      bytes_of(record.data, record.length), record.text);

		if (!one || PyList_Append(records, one))
			Py_CLEAR(records);
		Py_XDECREF(one);
	}
	if (!records)
		return NULL;
	return Py_BuildValue("(NNHHNBBN)", records, bytes_of(message->data, message->length),
			     message->id, message->flags, PyBool_FromLong(message->response),
			     message->opcode, message->rcode, PyBool_FromLong(ret < 0));
}

static PyObject *ftp_event(const struct npf_ftp_event *event)
{
	PyObject *endpoint =
		event->version ? Py_BuildValue("(NH)", address_text(event->version, event->address),
					       event->port)
			       : Py_NewRef(Py_None);

	return Py_BuildValue(
		"(NINN)", bytes_of(event->command, strnlen(event->command, sizeof(event->command))),
		event->code, text_of(event->text), endpoint);
}

PyObject *message_object(enum detail kind, const void *detail)
{
	switch (kind) {
	case DETAIL_HTTP:
		return http_event(detail);
	case DETAIL_DNS:
		return dns_message(detail);
	case DETAIL_FTP:
		return ftp_event(detail);
	default:
		return Py_NewRef((PyObject *)detail);
	}
}
