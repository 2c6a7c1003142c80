// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What goes into the image, and what is left for code. */
#include "compiler/backend/ebpf/ebpf.h"
#include "vm/rules/program.h"

#include <stdarg.h>

/* As in the scalar engine: a larger named set rejects a packet that is cut inside its fields. */
#define EXACT_MEMBERS 256

enum {
	KEY_SHAPE,
	KEY_HIGH,
	KEY_LOW,
	KEY_WORDS
};

int npf_ebpf_refuse(struct npf_ebpf_program *program, int err, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(program->why, sizeof(program->why), format, args);
	va_end(args);
	return err;
}

/* Read an indexed rule's keys back from its families, which is far quicker than finding them. */
static void recall_keys(struct npf_keys *keys, const struct npf_rule *rule)
{
	for (keys->count = 0; keys->count < rule->place_count; keys->count++) {
		const struct npf_place *place = &rule->places[keys->count];
		const struct npf_version *bucket =
			npf_table_find(npf_cell_entries(&place->family->table, NPF_NEWEST),
				       place->hash, NPF_NEWEST);
		struct npf_key *key = &keys->keys[keys->count];
		const struct npf_keyed *entry;
		u32 twins = 0, i = 0;

		/* Two of its keys may have one hash. */
		for (const struct npf_place *other = rule->places; other < place; other++)
			twins += other->family == place->family && other->hash == place->hash;
		key->shape = place->family->shape;
		do
			entry = npf_keyed_at(&key->shape, bucket, i++);
		while (entry->rule != rule || entry->hash != place->hash || twins--);
		key->exact = entry->exact;
		memcpy(key->words, entry->words, key->shape.count * sizeof(*key->words));
	}
}

/* Whether the rule has keys, and each decides alone. */
static bool find_exact_keys(struct npf_keys *keys, const struct npf_rule *rule)
{
	if (rule->indexed)
		recall_keys(keys, rule);
	else
		npf_keys_find(keys, rule->code, rule->program->selector);
	for (u32 i = 0; i < keys->count; i++) {
		const struct npf_key *key = &keys->keys[i];

		if (!key->exact ||
		    (key->shape.protocol_mask && !npf_ebpf_reaches(rule->program->selector)))
			return false;
		for (u32 n = 0; n < key->shape.count; n++) {
			if (!npf_ebpf_reaches(key->shape.parts[n].field))
				return false;
		}
	}
	return keys->count;
}

static u32 shape_number(const struct npf_ebpf_layout *layout, const struct npf_shape *shape)
{
	return npf_shape_find(layout->shapes, layout->shape_count, shape);
}

int npf_ebpf_choose_shapes(struct npf_ebpf_program *program)
{
	struct npf_ebpf_layout *layout = &program->layout;
	struct npf_keys *keys = calloc(1, sizeof(*keys));

	if (!keys)
		return -ENOMEM;
	for (u32 i = 0; i < program->listing->count; i++) {
		const struct npf_rule *rule = program->listing->rules[i].rule;

		if (!rule->indexed || !find_exact_keys(keys, rule))
			continue;
		for (u32 n = 0; n < keys->count && layout->shape_count < NPF_EBPF_SHAPES; n++) {
			if (shape_number(layout, &keys->keys[n].shape) == layout->shape_count)
				layout->shapes[layout->shape_count++] = keys->keys[n].shape;
		}
	}
	free(keys);
	return 0;
}

static bool fits_index(const struct npf_ebpf_layout *layout, struct npf_keys *keys,
		       const struct npf_rule *rule)
{
	bool fits = layout->shape_count && find_exact_keys(keys, rule);

	for (u32 i = 0; fits && i < keys->count; i++)
		fits = shape_number(layout, &keys->keys[i].shape) < layout->shape_count;
	return fits;
}

static int index_rule(struct npf_ebpf_program *program, const struct npf_keys *keys, u64 value)
{
	size_t most = program->key_words + NPF_KEYS_MAX * (KEY_WORDS + NPF_PARTS_MAX);

	if (most > program->key_capacity) {
		u32 *more = realloc(program->keys, 2 * most * sizeof(*more));

		if (!more)
			return -ENOMEM;
		program->keys = more;
		program->key_capacity = 2 * most;
	}
	for (u32 i = 0; i < keys->count; i++) {
		const struct npf_key *key = &keys->keys[i];
		u32 *words = program->keys + program->key_words;

		words[KEY_SHAPE] = shape_number(&program->layout, &key->shape);
		words[KEY_HIGH] = value >> 32;
		words[KEY_LOW] = value;
		memcpy(words + KEY_WORDS, key->words, key->shape.count * sizeof(*words));
		program->key_words += KEY_WORDS + key->shape.count;
	}
	return 0;
}

const struct npf_ebpf_set *npf_ebpf_set_of(const struct npf_ebpf_program *program,
					   const struct npf_members *members)
{
	for (u32 i = 0; i < program->set_count; i++) {
		if (program->sets[i].members == members)
			return &program->sets[i];
	}
	return NULL;
}

static int code_rule(struct npf_ebpf_program *program, const struct npf_rule *rule)
{
	const struct npf_tree *tree = &rule->code->tree;

	if (program->coded_count == NPF_EBPF_CODED_MAX)
		return npf_ebpf_refuse(program, -E2BIG,
				       "eBPF takes %d rules that the index does not decide",
				       NPF_EBPF_CODED_MAX);
	program->coded[program->coded_count++] = rule;
	for (u32 i = 0; i < tree->set_count; i++) {
		struct npf_ebpf_set *sets;

		if (npf_ebpf_set_of(program, tree->sets[i]))
			continue;
		if (program->set_count == NPF_EBPF_BRANCHES)
			return npf_ebpf_refuse(program, -E2BIG, "eBPF takes %d sets and lists",
					       NPF_EBPF_BRANCHES);
		sets = realloc(program->sets, (program->set_count + 1) * sizeof(*sets));
		if (!sets)
			return -ENOMEM;
		program->sets = sets;
		sets[program->set_count++] =
			(struct npf_ebpf_set){ tree->sets[i], program->layout.tables };
		program->layout.tables += npf_ebpf_cuts(tree->sets[i]) + 1;
	}
	return 0;
}

/* Neighbours with one verdict share a value, so that adding or removing one changes no other. */
int npf_ebpf_plan(struct npf_ebpf_program *program)
{
	struct npf_keys *keys = calloc(1, sizeof(*keys));
	int err = keys ? 0 : -ENOMEM;
	u32 verdict = ~0u;
	u64 changes = 0;

	program->layout.tables = 0;
	for (u32 i = 0; i < program->listing->count && !err; i++) {
		const struct npf_rule *rule = program->listing->rules[i].rule;
		u64 coded = (u64)program->coded_count << NPF_EBPF_CODED_AT;

		if (!fits_index(&program->layout, keys, rule)) {
			err = code_rule(program, rule);
			changes = 0;
			continue;
		}
		changes += verdict != npf_ebpf_verdict(rule);
		verdict = npf_ebpf_verdict(rule);
		if (changes <= NPF_EBPF_CHANGES_MAX)
			err = index_rule(program, keys, coded | changes << 32 | ~verdict);
		else
			err = npf_ebpf_refuse(
				program, -E2BIG,
				"eBPF takes %d indexed rules whose action differs from the one before",
				NPF_EBPF_CHANGES_MAX);
	}
	free(keys);
	return err;
}

/* Into the table for keys of which a packet holds `cut` words, or else into that for whole ones. */
static int add_member(struct npf_ebpf_image *image, const struct npf_ebpf_set *set, u32 cut,
		      const struct npf_prefix *prefix, u64 rank)
{
	bool whole = cut == npf_ebpf_cuts(set->members);
	u32 bits = npf_prefix_bits(prefix->bits);

	return npf_ebpf_image_add_prefix(
		image, set->first_table + cut, prefix->word, npf_key_words(set->members->width),
		whole || bits < 32 * cut ? bits : 32 * cut, 2 * rank + !whole);
}

/* A list's first member to match, or to need a word that is cut off, decides. */
static int add_list(struct npf_ebpf_image *image, const struct npf_ebpf_set *set)
{
	const struct npf_members *list = set->members;
	int err = 0;

	for (u32 i = 0; i < list->ordered_count && !err; i++) {
		for (u32 cut = !!i; cut <= npf_ebpf_cuts(list) && !err; cut++)
			err = add_member(image, set, cut, &list->ordered[i], i);
	}
	return err;
}

/* In a named set a match comes before any fault. */
static int add_named(struct npf_ebpf_image *image, const struct npf_ebpf_set *set, u64 generation)
{
	const struct npf_set_state *state = npf_members_at(set->members, generation);
	struct npf_table_walk walk = { &state->table, generation };
	u32 cuts = npf_ebpf_cuts(set->members);
	bool exact = cuts > 1 && state->members <= EXACT_MEMBERS;
	const struct npf_prefix *prefix;
	int err = 0;

	for (u32 cut = 0; !exact && state->levels && cut < cuts && !err; cut++)
		err = add_member(image, set, cut, &(struct npf_prefix){ 0 }, 0);
	while (!err && (prefix = npf_table_next(&walk))) {
		for (u32 cut = exact ? 0 : cuts; cut <= cuts && !err; cut++)
			err = add_member(image, set, cut, prefix, 0);
	}
	return err;
}

static int add_index(struct npf_ebpf_image *image, const struct npf_ebpf_program *program)
{
	int err = 0;

	for (size_t at = 0; at < program->key_words && !err;) {
		const u32 *key = program->keys + at;
		u32 words = program->layout.shapes[key[KEY_SHAPE]].count;

		err = npf_ebpf_image_add(
			image, key[KEY_SHAPE] << NPF_EBPF_TAG_SHIFT | NPF_EBPF_SHAPE,
			key + KEY_WORDS, words, (u64)key[KEY_HIGH] << 32 | key[KEY_LOW]);
		at += KEY_WORDS + words;
	}
	return err;
}

int npf_ebpf_add_share(const struct npf_ebpf_program *program, u32 share,
		       struct npf_ebpf_image *image)
{
	if (share == program->set_count)
		return add_index(image, program);
	if (program->sets[share].members->ordered)
		return add_list(image, &program->sets[share]);
	return add_named(image, &program->sets[share], program->listing->generation);
}

void npf_ebpf_program_free(struct npf_ebpf_program *program)
{
	for (u32 i = 0; i < NPF_EBPF_FUNCTIONS; i++)
		npf_ebpf_function_free(&program->functions[i]);
	free(program->sets);
	free(program->keys);
}
