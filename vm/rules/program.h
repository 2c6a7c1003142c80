/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A filter's rules for one link type.
 *
 * Rules whose keys have one shape are a family. Once a family has a few members, further ones go
 * into its hash table, and cost a packet nothing. All other rules are in a list, and are tried in
 * turn. Readers and the editor meet through cells: see vm/store/clock.h.
 */
#ifndef NPF_VM_RULES_PROGRAM_H
#define NPF_VM_RULES_PROGRAM_H

#include "vm/rules/keys.h"
#include "vm/rules/rule.h"
#include "vm/store/table.h"

/* Rules that a key does not tell apart gain nothing from the index. */
#define NPF_NAMESAKES_MAX 8

/* An entry of a family's table. */
struct npf_keyed {
	const struct npf_rule *rule;
	u32 hash;
	u32 exact;
	u32 words[];
};

struct npf_family {
	struct npf_cell table; /* one struct npf_table, once a member is indexed */
	uintptr_t members;     /* the editor's count, indexed or not */
	uintptr_t heaviest;    /* for an editor that bounds the work of the members' code */
	struct npf_shape shape;
};

struct npf_program {
	struct npf_cell list;	  /* of rule pointers, in order */
	struct npf_cell families; /* of pointers to those that have a table */
	struct npf_field selector;
	u32 network; /* a hint: where the network header usually starts, up to NPF_NETWORK_MAX */
	bool deep;   /* each packet is walked, so its rules may use NPF_MODE_WALK */
	u16 walk;    /* what npf_walk() takes as `link` */
	u32 drops;   /* set for good before a rule that drops is published */

	/* The editor's. */
	struct npf_cell known; /* all the families */
	struct npf_keys keys;
};

NPF_INLINE u32 npf_key_hash(const struct npf_hash_key *secret, const u32 *words, u32 count)
{
	u32 hash = secret->start;

	for (u32 i = 0; i < count; i++)
		NPF_HASH_STEP(hash, words[i], secret);
	return hash;
}

NPF_INLINE size_t npf_keyed_size(const struct npf_shape *shape)
{
	return sizeof(struct npf_keyed) + (shape->count + 1) / 2 * sizeof(u64);
}

NPF_INLINE const struct npf_keyed *npf_keyed_at(const struct npf_shape *shape,
						const struct npf_version *bucket, size_t i)
{
	return (const void *)((const char *)bucket->entries + i * npf_keyed_size(shape));
}

/* The pointers in one of a program's cells. Returns how many there are. */
NPF_INLINE u32 npf_program_read(const struct npf_cell *cell, u64 generation,
				const void *const **pointers)
{
	const struct npf_version *version = npf_cell_read(cell, generation);

	*pointers = version ? (const void *)version->entries : NULL;
	return version ? version->count : 0;
}

/*
 * Add a rule like `model`, which takes over the model's code even if this fails. After a failure
 * the edit must be aborted, or with no clock the program destroyed.
 */
int npf_program_add(struct npf_clock *clock, struct npf_program *program,
		    const struct npf_rule *model, struct npf_rule **added);

/* The clock frees the rule. */
int npf_program_remove(struct npf_clock *clock, struct npf_rule *rule);

/* A program starts zeroed. Destroying it leaves its rules to the caller. */
void npf_program_destroy(struct npf_program *program);

/* Takes a struct npf_rule. */
void npf_rule_free(void *rule);

#endif
