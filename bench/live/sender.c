// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "bench/live/sender.h"

#include "libnpf/clock.h"

#include <err.h>
#include <linux/if_packet.h>
#include <net/if.h>

uint64_t now_ns(void)
{
	return npf_now_ns(CLOCK_MONOTONIC);
}

void sleep_until(uint64_t ns)
{
	struct timespec until = npf_timespec_of(ns);

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

void sender_open(struct sender *sender, const char *interface, uint64_t rate)
{
	struct sockaddr_ll address = { AF_PACKET, .sll_ifindex = (int)if_nametoindex(interface) };

	*sender = (struct sender){ .fd = socket(AF_PACKET, SOCK_RAW, 0), .rate = rate };
	if (sender->fd < 0 || !address.sll_ifindex ||
	    bind(sender->fd, (struct sockaddr *)&address, sizeof(address)))
		err(1, "cannot send on %s", interface);
	for (int i = 0; i < SENDER_GROUP; i++)
		sender->messages[i].msg_hdr =
			(struct msghdr){ .msg_iov = &sender->frames[i], .msg_iovlen = 1 };
}

void sender_flush(struct sender *sender)
{
	if (!sender->sent)
		sender->started_ns = now_ns();
	if (sender->rate)
		sleep_until(sender->started_ns + sender->sent * NPF_SECOND / sender->rate);
	for (unsigned int done = 0; done < sender->count;) {
		int sent = sendmmsg(sender->fd, sender->messages + done, sender->count - done, 0);

		if (sent < 0)
			err(1, "cannot send");
		done += (unsigned int)sent;
	}
	sender->sent += sender->count;
	sender->count = 0;
}

void sender_put(struct sender *sender, const void *frame, size_t size)
{
	sender->frames[sender->count++] = (struct iovec){ (void *)frame, size };
	if (sender->count == SENDER_GROUP)
		sender_flush(sender);
}
