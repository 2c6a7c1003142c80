// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/report/ranking.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ROOM (1u << 20)

static int by_key(const void *left, const void *right)
{
	return memcmp(left, right, sizeof(struct rank_key));
}

static int by_bytes(const void *left, const void *right)
{
	const struct rank *a = left, *b = right;

	return a->bytes == b->bytes ? by_key(a, b) : a->bytes < b->bytes ? 1 : -1;
}

static void merge(struct ranking *ranking)
{
	struct rank *last = ranking->ranks;

	qsort(last, ranking->count, sizeof(*last), by_key);
	for (struct rank *rank = last + 1; rank < ranking->ranks + ranking->count; rank++) {
		if (by_key(last, rank)) {
			*++last = *rank;
			continue;
		}
		last->flows += rank->flows;
		last->packets += rank->packets;
		last->bytes += rank->bytes;
	}
	ranking->count = (size_t)(last - ranking->ranks) + 1;
}

void ranking_sort(struct ranking *ranking)
{
	if (!ranking->count)
		return;
	merge(ranking);
	qsort(ranking->ranks, ranking->count, sizeof(*ranking->ranks), by_bytes);
}

int ranking_add(struct ranking *ranking, const struct rank *rank)
{
	if (!ranking->ranks)
		ranking->ranks = malloc(ROOM * sizeof(*rank));
	if (!ranking->ranks)
		return -ENOMEM;
	if (ranking->count == ROOM) {
		ranking_sort(ranking);
		ranking->thinned |= ranking->count > ROOM / 2;
		ranking->count = ranking->count < ROOM / 2 ? ranking->count : ROOM / 2;
	}
	ranking->ranks[ranking->count++] = *rank;
	return 0;
}
