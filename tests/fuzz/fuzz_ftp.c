// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* An FTP control connection. */
#include "tests/fuzz/dialogue.h"

static void note(struct notes *notes, const void *detail)
{
	const struct npf_ftp_event *event = detail;
	char head[64];

	assert_true(event->code ? event->code >= 100 && event->code <= 999 && !*event->command
				: strnlen(event->command, sizeof(event->command)) >= 3);
	assert_in_range(event->text.length, 0, NPF_FTP_TEXT_MAX);
	assert_true(event->version == 4 || event->version == 6 || !(event->version | event->port));
	notes_add(notes, head,
		  snprintf(head, sizeof(head), "\n%u %s %u %u ", event->code, event->command,
			   event->version, event->port));
	notes_add(notes, event->address, sizeof(event->address));
	notes_add(notes, event->text.data, event->text.length);
}

void fuzz_one(struct input input)
{
	play_dialogue(&(struct protocol){ npf_ftp_attach, 21, note }, input);
}

void fuzz_seeds(struct rng *rng)
{
	char line[NPF_FTP_TEXT_MAX + 32];

	(void)rng;
	seed_literal(SERVER_SAYS "220-Hello\r\n there\r\n220 Ready\r\n" CLIENT_SAYS "USER a\r\n");
	seed_literal("PASV\r\n" SERVER_SAYS "227 Entering Passive Mode (192,0,2,1,4,1)\r\n");
	seed_literal("EPSV\r\n" SERVER_SAYS "229 Extended (|||1025|)\r\n");
	seed_literal("PORT 10,0,0,1,4,1\r\nEPRT |2|2001:db8::1|1025|\r\nEPRT |1|10.0.0.1|9|\n");
	seed_literal("\xff\xf4\xff\xf2"
		     "ABOR\r\n" SERVER_SAYS "211-a\r\nb" SERVER_AFTER_GAP "211\r\n");
	seed_literal("AUTH TLS\r\n" SERVER_SAYS "234 Go on\r\n\x16\3\1");
	seed(line,
	     snprintf(line, sizeof(line), SERVER_SAYS "211-%*d\n211 a\n", NPF_FTP_TEXT_MAX, 1));
}
