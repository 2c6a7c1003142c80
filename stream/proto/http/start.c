// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "stream/proto/http/start.h"

#include <llhttp.h>

#define VERSION "HTTP/1."

enum {
	VERSION_SIZE = sizeof(VERSION), /* with its last digit */
	STATUS_SIZE = VERSION_SIZE + 4,
};

static bool read_version(const char *at, struct npf_http_message *message)
{
	if (memcmp(at, VERSION, VERSION_SIZE - 1) || !npf_is_digit(at[VERSION_SIZE - 1]))
		return false;
	message->major = 1;
	message->minor = at[VERSION_SIZE - 1] - '0';
	return true;
}

bool npf_http_status_line(struct npf_text line, struct npf_http_message *message)
{
	const char *at = line.data, *end = at + line.length;

	for (; (at = memmem(at, end - at, VERSION, VERSION_SIZE - 1)); at++) {
		int status;

		if (end - at <= STATUS_SIZE)
			break;
		status = npf_three_digits(at + VERSION_SIZE + 1);
		if (status >= 100 && at[VERSION_SIZE] == ' ' && (uint8_t)at[STATUS_SIZE] <= ' ' &&
		    read_version(at, message)) {
			message->status = status;
			return true;
		}
	}
	return false;
}

/* The capitals that start a line, if a space follows them. */
static struct npf_text leading_method(struct npf_text line)
{
	size_t length = 0;

	while (length < line.length &&
	       ((line.data[length] >= 'A' && line.data[length] <= 'Z') ||
		(length && (line.data[length] == '-' || line.data[length] == '_'))))
		length++;
	line.length = length < line.length && line.data[length] == ' ' ? length : 0;
	return line;
}

/* The longest known method that ends at the last space. */
static struct npf_text last_method(struct npf_text line)
{
#define NAME(number, name, text) #text,
	static const char *const methods[] = { HTTP_METHOD_MAP(NAME) };
#undef NAME
	const char *space = memrchr(line.data, ' ', line.length);
	struct npf_text found = { line.data, 0 };

	for (size_t i = 0; space && i < sizeof(methods) / sizeof(*methods); i++) {
		size_t length = strlen(methods[i]);

		if (length > found.length && length <= (size_t)(space - line.data) &&
		    !memcmp(space - length, methods[i], length))
			found = (struct npf_text){ space - length, length };
	}
	return found;
}

bool npf_http_request_line(struct npf_text line, bool aligned, struct npf_http_message *message)
{
	struct npf_text method = { 0 };
	const char *target, *end;

	line = npf_text_trim(line);
	if (line.length <= VERSION_SIZE)
		return false;
	line.length -= VERSION_SIZE + 1;
	end = line.data + line.length;
	if (*end != ' ' || !read_version(end + 1, message))
		return false;
	if (aligned)
		method = leading_method(line);
	if (!method.length)
		method = last_method(line);
	if (!method.length)
		return false;
	target = method.data + method.length;
	message->method = method;
	message->uri = npf_text_trim((struct npf_text){ target, end - target });
	return true;
}
