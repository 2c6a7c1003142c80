// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/live/devices.h"

#include "npfc/message.h"
#include "npfc/util.h"
#include "rows/escape.h"

#include <npf/npf.h>

#include <inttypes.h>
#include <stdlib.h>

const char *link_text(uint32_t linktype, char text[LINK_TEXT])
{
	const char *name = npf_link_name(linktype);

	snprintf(text, LINK_TEXT, "%" PRIu32, linktype);
	return name ? name : text;
}

static void print_escaped(const char *text)
{
	while (*text) {
		struct escaped character = escape_character(text);

		fputs(character.text, stdout);
		text += character.consumed;
	}
}

static int print_device(void *context, const struct npf_device *device)
{
	/* In the order of NPF_DEVICE_. */
	static const char *const states[] = { "Up", "Running", "Loopback" };
	unsigned int *number = context, shown = 0;

	printf("%u.", ++*number);
	print_escaped(device->name);
	if (device->description) {
		fputs(" (", stdout);
		print_escaped(device->description);
		putchar(')');
	}
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		if (device->flags >> i & 1)
			printf("%s%s", shown++ ? ", " : " [", states[i]);
	}
	puts(shown ? "]" : " [none]");
	return 0;
}

static int print_linktypes(const char *word)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	char *name = device_name(word), text[LINK_TEXT];
	uint32_t linktypes[64];
	int count;

	if (!name)
		return -1;
	count = npf_live_linktypes(name, linktypes, ARRAY_SIZE(linktypes), &diag);
	if (count >= 0) {
		fputs("Data link types for ", stdout);
		print_escaped(name);
		puts(" (use option -y to set):");
	}
	for (int i = 0; i < count && i < (int)ARRAY_SIZE(linktypes); i++)
		printf("  %s\n", link_text(linktypes[i], text));
	free(name);
	return count < 0 ? fail("%s", diag.message) : 0;
}

int devices_list(const struct options *options)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	unsigned int number = 0;
	int err = 0;

	if (options->list_interfaces)
		return npf_live_devices(print_device, &number, &diag) ? fail("%s", diag.message)
								      : 0;
	for (size_t i = 0; i < options->interfaces.count && !err; i++)
		err = print_linktypes(options->interfaces.words[i]);
	return err;
}

struct search {
	unsigned long left;
	char *name;
};

static int count_down(void *context, const struct npf_device *device)
{
	struct search *search = context;

	if (--search->left)
		return 0;
	search->name = strdup(device->name);
	return 1;
}

char *device_name(const char *word)
{
	struct search search = { .left = strtoul(word, NULL, 10) };
	struct npf_diag diag = { .size = sizeof(diag) };
	int found = 1;

	if (word[strspn(word, "0123456789")])
		search.name = strdup(word);
	else
		found = search.left ? npf_live_devices(count_down, &search, &diag) : 0;

	if (found < 0)
		fail("%s", diag.message);
	else if (!found)
		fail("no interface has the number %s; 'npfc -D' lists them", word);
	else if (!search.name)
		fail_memory();
	return search.name;
}
