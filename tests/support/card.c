// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/card.h"

#include <ftw.h>

struct card card;

static int get_rss(struct ethtool_rxfh *request)
{
	if (request->indir_size == I82599_TABLE && request->key_size == I82599_KEY)
		memcpy(mempcpy(request->rss_config, card.chip.table, sizeof(card.chip.table)),
		       card.chip.key, I82599_KEY);
	else if (request->indir_size || request->key_size)
		return -EINVAL;
	request->indir_size = I82599_TABLE;
	request->key_size = I82599_KEY;
	return 0;
}

static int set_key(const struct ethtool_rxfh *request)
{
	if (request->indir_size != ETH_RXFH_INDIR_NO_CHANGE || request->key_size != I82599_KEY)
		return -EINVAL;
	memcpy(card.chip.key, request->rss_config, I82599_KEY);
	return 0;
}

static int call(struct npf_ethtool *ethtool, void *request)
{
	struct ethtool_rxnfc *rules = request;
	int err;

	(void)ethtool;
	switch (*(const u32 *)request) {
	case ETHTOOL_GWOL:
		return 0;
	case ETHTOOL_GDRVINFO:
		memcpy(((struct ethtool_drvinfo *)request)->driver, "ixgbe", sizeof("ixgbe"));
		return 0;
	case ETHTOOL_GFLAGS:
		((struct ethtool_value *)request)->data = card.chip.ntuple ? ETH_FLAG_NTUPLE : 0;
		return 0;
	case ETHTOOL_GLINK:
		((struct ethtool_value *)request)->data = !card.down;
		return 0;
	case ETHTOOL_GRSSH:
		return get_rss(request);
	case ETHTOOL_SRSSH:
		return set_key(request);
	case ETHTOOL_SRXCLSRLINS:
	case ETHTOOL_SRXCLSRLDEL:
		err = card.changing ? card.changing(rules) : 0;
		return err ? err : i82599_rxnfc(&card.chip, rules, rules->rule_locs);
	default:
		return i82599_rxnfc(&card.chip, rules, rules->rule_locs);
	}
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static void remove_folder(void)
{
	nftw(card.folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

void card_reset(u32 flex_offset, u32 queues)
{
	const char *temporary = getenv("TMPDIR");

	card.changing = NULL;
	card.down = false;
	card_close();
	i82599_init(&card.chip, flex_offset, queues);
	if (*card.folder)
		return;
	snprintf(card.folder, sizeof(card.folder), "%s/npf-card-XXXXXX",
		 temporary ? temporary : "/tmp");
	if (!mkdtemp(card.folder) || atexit(remove_folder))
		abort();
}

static void note_warning(void *context, const char *message)
{
	size_t used = strlen(card.warnings);

	(void)context;
	snprintf(card.warnings + used, sizeof(card.warnings) - used, "%s\n", message);
}

int card_offload(struct npf_filter *filter, struct npf_tracker *tracker)
{
	const struct npf_nic_model model = { call, card.folder };
	const struct npf_nic_opts opts = {
		.size = sizeof(opts),
		.profile = card.chip.flex_offset == I82599_TCP_FLAGS ? "flex" : "stock",
		.warn = note_warning,
	};

	*card.warnings = '\0';
	card.diag = (struct npf_diag){ .size = sizeof(card.diag) };
	return npf_nic_offload(filter, tracker, &opts, &model, &card.nic, &card.diag);
}

void card_close(void)
{
	npf_nic_close(card.nic);
	card.nic = NULL;
}

struct npf_nic_stats card_stats(void)
{
	struct npf_nic_stats stats = { .size = sizeof(stats) };

	if (npf_nic_get_stats(card.nic, &stats))
		abort();
	return stats;
}
