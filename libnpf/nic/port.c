// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "libnpf/nic/port.h"

#include "libnpf/abi.h"

static struct npf_port *port_of(struct npf_fdir_port *table)
{
	return (struct npf_port *)table;
}

static void note_foreign(struct npf_port *port, u32 location, const struct npf_fdir_rule *rule)
{
	port->foreign[location] = true;
	port->values[location] = rule->value;
	port->foreign_mask = rule->mask;
	port->foreign_count++;
	port->table.room -= !port->journal->ours[location];
}

static bool is_taken(const struct npf_port *port, u32 location)
{
	return port->journal->ours[location] || port->foreign[location];
}

/* The driver would accept a duplicate, and the NIC then follow either. */
static bool has_value(const struct npf_port *port, const struct npf_fdir_bits *value, u32 except)
{
	for (u32 i = 0; i < NPF_FDIR_RULES; i++) {
		if ((port->foreign[i] && npf_fdir_equal(&port->values[i], value)) ||
		    (port->journal->ours[i] && i != except &&
		     npf_fdir_equal(&port->journal->rules[i].value, value)))
			return true;
	}
	return false;
}

/* The driver would refuse it too, but with a line in the kernel's log each time. */
static bool has_other_mask(const struct npf_port *port, const struct npf_fdir_rule *rule)
{
	return port->foreign_count && !npf_fdir_equal(&port->foreign_mask, &rule->mask);
}

/* The driver replaces a rule without a word, so ask it first. */
static int find_free(struct npf_port *port)
{
	for (u32 location = 0; location < NPF_FDIR_RULES; location++) {
		struct npf_fdir_rule rule;
		int err;

		if (is_taken(port, location))
			continue;
		err = npf_ethtool_get(&port->ethtool, location, &rule);
		if (err)
			return err == -ENOENT ? (int)location : err;
		note_foreign(port, location, &rule);
	}
	return -ENOSPC;
}

static int insert(struct npf_fdir_port *table, const struct npf_fdir_rule *rule)
{
	struct npf_port *port = port_of(table);
	int location = port->undone ? -ESHUTDOWN : find_free(port);
	int err = has_other_mask(port, rule) ? -EBUSY : location;

	if (has_value(port, &rule->value, ~0u))
		return -EEXIST;
	if (err >= 0) {
		port->journal->rules[location] = *rule;
		npf_release(&port->journal->ours[location], true);
		err = npf_ethtool_insert(&port->ethtool, location, rule);
		port->journal->ours[location] = !err;
	}
	if (err) {
		port->refused++;
		return port->error = err;
	}
	port->installed++;
	port->count++;
	table->room--;
	return location;
}

static bool is_ours(const struct npf_port *port, u32 location, const struct npf_fdir_rule *rule)
{
	return port->journal->ours[location] &&
	       !memcmp(rule, &port->journal->rules[location], sizeof(*rule));
}

/* Returns 1 if the rule was still there. It goes with the link, and others may replace it. */
static int withdraw(struct npf_port *port, u32 location)
{
	struct npf_fdir_rule rule;
	int err = npf_ethtool_get(&port->ethtool, location, &rule);
	bool there = !err && is_ours(port, location, &rule);

	if (there)
		err = npf_ethtool_delete(&port->ethtool, location);
	if (err && err != -ENOENT && err != -ENODEV)
		return port->error = err;
	port->journal->ours[location] = false;
	return there;
}

static int remove_rule(struct npf_fdir_port *table, u32 location)
{
	struct npf_port *port = port_of(table);
	int result = withdraw(port, location);

	port->stuck[location] = result < 0;
	if (result < 0)
		return result;
	port->count--;
	table->room += !port->foreign[location];
	return 0;
}

static void make_symmetric(u8 key[NPF_RSS_KEY_SIZE])
{
	for (u32 i = 0; i < NPF_RSS_KEY_SIZE; i++)
		key[i] = i % 2 ? NPF_RSS_PATTERN & 0xff : NPF_RSS_PATTERN >> 8;
}

int npf_port_set_key(struct npf_port *port, struct npf_rss *rss)
{
	u8 key[NPF_RSS_KEY_SIZE];
	int err = npf_ethtool_get_rss(&port->ethtool, rss);

	make_symmetric(key);
	if (err || !memcmp(key, rss->key, sizeof(key)))
		return err;
	memcpy(port->journal->key, rss->key, sizeof(key));
	npf_release(&port->journal->has_key, true);
	return npf_ethtool_set_key(&port->ethtool, key);
}

/* A key that somebody has set since then stays. */
static int restore_key(struct npf_port *port)
{
	u8 key[NPF_RSS_KEY_SIZE];
	struct npf_rss rss;
	int err = npf_ethtool_get_rss(&port->ethtool, &rss);

	make_symmetric(key);
	if (!err && !memcmp(key, rss.key, sizeof(key)))
		err = npf_ethtool_set_key(&port->ethtool, port->journal->key);
	if (err && err != -ENODEV)
		return err;
	port->journal->has_key = false;
	return 0;
}

int npf_port_undo(struct npf_port *port)
{
	int err = port->journal->has_key ? restore_key(port) : 0;

	for (u32 location = 0; location < NPF_FDIR_RULES; location++) {
		int result = port->journal->ours[location] ? withdraw(port, location) : 0;

		if (result < 0)
			err = result;
		port->cleared += result > 0;
	}
	port->count = 0;
	return err;
}

int npf_port_open(struct npf_port *port, const char *folder, struct npf_diag *diag)
{
	int err = npf_ethtool_check(&port->ethtool, diag);

	port->table = (struct npf_fdir_port){ insert, remove_rule, NPF_FDIR_RULES };
	if (err)
		return err;
	port->journal_fd = npf_journal_open(folder, &port->ethtool, &port->journal, diag);
	if (port->journal_fd < 0)
		return port->journal_fd;
	err = npf_port_undo(port);
	return err ? npf_fail(diag, err, 0, "%s: cannot undo what an earlier run left: %s",
			      port->ethtool.name, strerror(-err))
		   : 0;
}

/* Whether a rule of ours is known not to be in its place. Another's may then be in any of them. */
static bool is_disturbed(const struct npf_port *port, const bool taken[NPF_FDIR_RULES])
{
	for (u32 location = 0; location < NPF_FDIR_RULES; location++) {
		if (port->journal->ours[location] && (!taken[location] || port->foreign[location]))
			return true;
	}
	return false;
}

/* Marks in `taken` the locations that hold anybody's rule. */
static int read_table(struct npf_port *port, bool taken[NPF_FDIR_RULES], bool thorough)
{
	int result = npf_ethtool_queues(&port->ethtool);

	if (result < 0)
		return result;
	port->queues = result;
	result = npf_ethtool_list(&port->ethtool, taken);
	if (result < 0)
		return result;
	thorough |= is_disturbed(port, taken);
	memset(port->foreign, 0, sizeof(port->foreign));
	port->table.room = NPF_FDIR_RULES - port->count;
	port->foreign_count = 0;
	for (u32 location = 0; location < NPF_FDIR_RULES; location++) {
		struct npf_fdir_rule rule;

		if (taken[location] && (thorough || !port->journal->ours[location]) &&
		    !npf_ethtool_get(&port->ethtool, location, &rule) &&
		    !is_ours(port, location, &rule))
			note_foreign(port, location, &rule);
	}
	return result;
}

static int put_back(struct npf_port *port, u32 location)
{
	const struct npf_fdir_rule *rule = &port->journal->rules[location];
	struct npf_fdir_rule other;

	if (has_other_mask(port, rule) || has_value(port, &rule->value, location) ||
	    (rule->action != NPF_FDIR_DROP && rule->action >= port->queues) ||
	    npf_ethtool_get(&port->ethtool, location, &other) != -ENOENT)
		return 0;
	return npf_ethtool_insert(&port->ethtool, location, rule);
}

void npf_port_mend(struct npf_port *port, bool thorough)
{
	bool taken[NPF_FDIR_RULES] = { false }, ready;

	if (port->undone || read_table(port, taken, thorough) < 0)
		return;
	/* The NIC's table is set up only when the interface comes up. */
	ready = npf_ethtool_link(&port->ethtool) > 0;
	for (u32 location = 0; location < NPF_FDIR_RULES; location++) {
		int err = 0;

		if (port->stuck[location])
			remove_rule(&port->table, location);
		else if (ready && port->journal->ours[location] && !taken[location])
			err = put_back(port, location);
		if (err) {
			port->refused++;
			port->error = err;
			ready = false;
		}
	}
}

int npf_port_survey(struct npf_port *port, struct npf_diag *diag)
{
	const char *name = port->ethtool.name;
	bool taken[NPF_FDIR_RULES] = { false };
	int result = npf_ethtool_ntuple(&port->ethtool);

	if (!result)
		return npf_fail(
			diag, -ENOTSUP, 0,
			"%s: ntuple is off; 'ethtool -K %s ntuple on' turns it on, and resets the port",
			name, name);
	if (result > 0)
		result = read_table(port, taken, true);
	return result < 0 ? npf_fail(diag, result, 0, "%s: cannot read its rules: %s", name,
				     strerror(-result))
			  : 0;
}

void npf_port_close(struct npf_port *port)
{
	if (port->journal)
		npf_journal_close(port->journal, port->journal_fd);
	npf_ethtool_close(&port->ethtool);
}
