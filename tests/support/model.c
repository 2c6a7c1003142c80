// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "tests/support/model.h"

#include "tests/support/engines.h"
#include "tests/support/jit.h"
#include "tests/support/keyed.h"
#include "tests/support/wrapping.h"

#define each_lane(lane, mask)                                     \
	for (uint32_t lane = 0; (lane) < NPF_BATCH_MAX; (lane)++) \
		if ((mask) >> (lane)&1)

struct block {
	struct block *next;
	uint64_t data[];
};

void *model_keep(struct model *model, const void *data, size_t size)
{
	struct block *block = malloc(sizeof(*block) + size);

	assert_non_null(block);
	block->next = model->blocks;
	model->blocks = block;
	return memcpy(block->data, data, size);
}

static struct npf_filter *new_filter(const struct state *state, const char *engine, uint32_t flags)
{
	struct npf_filter *filter = filter_on(engine, NPF_LINK_ETHERNET, flags);

	for (uint32_t i = 0; state && i < PLAIN_SETS; i++)
		assert_int_equal(npf_set_assign(filter, set_names[i], state->sets[i].members,
						state->sets[i].count, NULL),
				 0);
	return filter;
}

static void add_engine(struct model *model, const char *name)
{
	assert_true(model->engines < MODEL_ENGINES);
	model->names[model->engines] = name;
	model->filters[model->engines++] = new_filter(&model->edited, name, model->flags);
}

static void wrap_some(struct rng *rng, struct packets *frames)
{
	for (struct packet *p = frames->at; p < frames->at + frames->count; p++) {
		struct parcel parcel = { rng, PARCEL_FRAME };

		if (p->caplen < 14 || p->caplen > 2000 || one_in(rng, 2))
			continue;
		prepend_bytes(&parcel, p->data, p->caplen);
		wrap(&parcel, rng_below(rng, WRAPPINGS), random_vlan_id(rng));
		free(p->data);
		*p = parcel_send(&parcel, frames->linktype);
	}
}

struct model *model_new(struct rng *rng, uint32_t flags, bool jit, struct model_coverage *coverage)
{
	static const uint32_t links[MODEL_LINKS] = { NPF_LINK_ETHERNET, NPF_LINK_LINUX_SLL,
						     NPF_LINK_RAW, NPF_LINK_LINUX_SLL2,
						     NPF_LINK_NULL };
	struct model *model = calloc(1, sizeof(*model));

	assert_non_null(model);
	model->flags = flags;
	model->coverage = coverage;
	model->published.edition = model->edited.edition = 1;
	for (const char *const *engine = test_engines(); *engine; engine++)
		add_engine(model, *engine);
	if (jit)
		add_engine(model, "jit");
	for (uint32_t i = 0; i < MODEL_LINKS; i++)
		model->packets[i] = packets_random(rng, links[i], MODEL_BATCHES * NPF_BATCH_MAX);
	if (flags & NPF_FILTER_DEEP)
		wrap_some(rng, &model->packets[0]);
	return model;
}

void model_free(struct model *model)
{
	for (uint32_t i = 0; i < model->engines; i++)
		npf_filter_free(model->filters[i]);
	for (uint32_t i = 0; i < MODEL_LINKS; i++)
		packets_free(&model->packets[i]);
	for (struct block *block = model->blocks, *next; block; block = next) {
		next = block->next;
		free(block);
	}
	free(model);
}

static bool names_set(const struct model_rule *rule)
{
	for (uint32_t i = 0; !rule->text && i < rule->count; i++) {
		if (rule->tests[i].test.set)
			return true;
	}
	return rule->text && strchr(rule->text, '@');
}

static char *equivalent(const struct model *model, const struct model_rule *rule, bool negated)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fputs(negated ? "not (" : "", out);
	print_expanded(out, rule->text ? rule->text : "len > 0", model->published.sets);
	for (uint32_t i = 0; !rule->text && i < rule->count; i++) {
		fputs(" and ", out);
		print_test(out, model->packets[rule->link].linktype, &rule->tests[i],
			   model->published.sets);
	}
	fputs(negated ? ")" : "", out);
	assert_int_equal(fclose(out), 0);
	return text;
}

static struct npf_filter *alone(const struct model *model, const struct model_rule *rule)
{
	struct npf_filter *filter =
		new_filter(names_set(rule) ? &model->published : NULL, "scalar", model->flags);
	npf_rule_t pass;

	if (rule->text) {
		assert_int_equal(npf_rule_add(filter, rule->text, NULL, NULL, NULL), 0);
		return filter;
	}
	assert_int_equal(
		npf_pass_new(filter, model->packets[rule->link].linktype, NULL, &pass, NULL), 0);
	for (uint32_t i = 0; i < rule->count; i++)
		assert_int_equal(select_test(filter, pass, i, &rule->tests[i]), 0);
	return filter;
}

/* A set has no order, so where a list of its members meets a short load, either verdict is right.
 */
static void judge(struct model *model, struct model_rule *rule, uint32_t link)
{
	const struct packets *packets = &model->packets[link];
	bool set = names_set(rule), deep = rule->text && model->flags & NPF_FILTER_DEEP;
	char *text = equivalent(model, rule, false), *opposite = equivalent(model, rule, true);
	struct oracle oracle =
		(set || !rule->text ? oracle_new_plain : oracle_new)(text, packets->linktype);
	struct oracle other = oracle_new_plain(set ? opposite : "", packets->linktype);
	struct npf_filter *filter = alone(model, rule);

	assert_true(rule->text || oracle.validity != ORACLE_REFUSES);
	for (uint32_t i = 0; i < packets->count; i++) {
		const struct packet *p = &packets->at[i];
		int got = npf_match(filter, packets->linktype, p->data, p->caplen, p->len);
		enum verdict want = oracle_verdict(&oracle, p);

		if (!deep && oracle.validity == ORACLE_REFUSES)
			want = VERDICT_NO;
		else if (deep || (set && !want && !oracle_verdict(&other, p)))
			want = VERDICT_DISPUTED;
		if (want != VERDICT_DISPUTED && got != (int)want)
			fail_msg("%s\nlink type %u, packet %u: %d\n%.600s",
				 rule->text ? rule->text : "a Pass", packets->linktype, i, got,
				 text);
		++*(want == VERDICT_DISPUTED ? &model->coverage->disputed
					     : &model->coverage->agreed);
		rule->verdicts[link][i / NPF_BATCH_MAX] |= (uint64_t)got << i % NPF_BATCH_MAX;
	}
	npf_filter_free(filter);
	oracle_free(&oracle);
	oracle_free(&other);
	free(text);
	free(opposite);
}

static void update_verdicts(struct model *model, struct model_rule *rule, uint32_t link)
{
	uint64_t edition = names_set(rule) ? model->published.edition : 1;

	if (rule->editions[link] == edition)
		return;
	rule->editions[link] = edition;
	memset(rule->verdicts[link], 0, sizeof(rule->verdicts[link]));
	if (rule->text || rule->link == link)
		judge(model, rule, link);
}

/* One batch on one engine. */
struct trial {
	const struct state *state;
	const char *name;
	uint32_t engine, link, number;
	struct npf_batch batch;
	uint64_t kept;
	const struct model_rule *first[NPF_BATCH_MAX];
	/* How far the callbacks have come. */
	uint32_t next;
	uint64_t left;
	bool all;
};

static void add_to_counters(const struct trial *trial, const struct model_rule *rule, uint64_t mask)
{
	each_lane(lane, mask)
	{
		rule->identity->packets[trial->engine]++;
		rule->identity->bytes[trial->engine] += trial->batch.len[lane];
	}
}

static void expect_hit(const struct trial *trial, const struct npf_hit *hit,
		       const struct model_rule *rule, uint64_t packets)
{
	if (hit->rule != rule->identity->handles[trial->engine] || hit->packets != packets)
		fail_msg("%s\n%s on link %u, batch %u: %s rule has %#llx for %#llx",
			 rule->text ? rule->text : "a Pass", trial->name, trial->link,
			 trial->number,
			 hit->rule == rule->identity->handles[trial->engine] ? "this" : "another",
			 (unsigned long long)hit->packets, (unsigned long long)packets);
	assert_memory_equal(hit->actions, &rule->actions, sizeof(rule->actions));
}

/* The next rule that should be reported, or NULL. */
static const struct model_rule *next_hit(struct trial *trial, uint64_t *packets)
{
	while (trial->next < trial->state->count) {
		const struct model_rule *rule = trial->state->rules[trial->next++];

		*packets = rule->verdicts[trial->link][trial->number] & trial->left;
		trial->left &= trial->all ? ~0ull : ~*packets;
		if (*packets)
			return rule;
	}
	return NULL;
}

static void restart(struct trial *trial, bool all)
{
	trial->next = 0;
	trial->left = ~0ull >> (NPF_BATCH_MAX - trial->batch.count);
	trial->all = all;
}

static int on_rule(void *trial, const struct npf_hit *hit)
{
	uint64_t packets = 0;
	const struct model_rule *rule = next_hit(trial, &packets);

	assert_non_null(rule);
	expect_hit(trial, hit, rule, packets);
	add_to_counters(trial, rule, packets);
	return 0;
}

static int on_packet(void *context, const struct npf_hit *hit)
{
	struct trial *trial = context;

	assert_true(trial->left);
	expect_hit(trial, hit, trial->first[__builtin_ctzll(trial->left)],
		   trial->left & -trial->left);
	trial->left &= trial->left - 1;
	return 0;
}

static void try_packets(struct npf_filter *filter, struct trial *trial)
{
	const struct npf_batch *batch = &trial->batch;
	const struct npf_hit *hit;
	struct npf_cursor *cursor;
	uint64_t kept;

	assert_int_equal(npf_match_batch(filter, batch, &kept), 0);
	assert_int_equal(kept, trial->kept);
	for (uint32_t i = 0; i < batch->count; i++)
		assert_int_equal(npf_match(filter, batch->linktype, batch->data[i],
					   batch->caplen[i], batch->len[i]),
				 kept >> i & 1);
	trial->left = kept;
	assert_int_equal(npf_dispatch(filter, batch, on_packet, trial), 0);
	assert_int_equal(trial->left, 0);
	trial->left = kept;
	assert_int_equal(npf_cursor_new(filter, &cursor), 0);
	assert_int_equal(npf_cursor_start(cursor, batch), 0);
	while (npf_cursor_next(cursor, &hit))
		on_packet(trial, hit);
	assert_int_equal(trial->left, 0);
	npf_cursor_free(cursor);
}

static void try_batch(struct npf_filter *filter, struct trial *trial)
{
	const struct model_rule *rule;
	uint64_t packets;

	for (int all = 1; all >= 0; all--) {
		restart(trial, all);
		assert_int_equal(npf_match_rules(filter, &trial->batch, all ? NPF_MATCH_ALL : 0,
						 on_rule, trial),
				 0);
		if ((rule = next_hit(trial, &packets)))
			expect_hit(trial, &(struct npf_hit){ 0 }, rule, packets);
	}
	for (restart(trial, false); (rule = next_hit(trial, &packets));) {
		each_lane(lane, packets) trial->first[lane] = rule;
		trial->kept |= rule->actions.flags & NPF_ACTION_DROP ? 0 : packets;
		/* Once for each of the ways that follow. */
		for (int i = 0; i < 4; i++)
			add_to_counters(trial, rule, packets);
	}
	try_packets(filter, trial);
}

/* Rules are tagged, and the listing shows the tag just before the mark. */
static void note_coverage(struct model *model, uint32_t link)
{
	char *listing, mark[40];
	size_t size;
	FILE *out = open_memstream(&listing, &size);
	const char *at;

	npf_filter_emit(model->filters[0], model->packets[link].linktype, "npf", out, NULL);
	assert_int_equal(fclose(out), 0);
	at = listing;
	for (uint32_t i = 0; i < model->published.count; i++) {
		const struct model_rule *rule = model->published.rules[i];
		int length = sprintf(mark, "tag %08u", (unsigned)rule->actions.tag);
		const char *found = memmem(at, listing + size - at, mark, length);
		bool indexed = found && !memcmp(found + length, " (indexed)", 2);

		at = found ? found + length : at;
		model->coverage->rules += !!found;
		model->coverage->indexed += indexed;
		for (uint32_t n = 0; n < MODEL_BATCHES; n++) {
			uint32_t hits = __builtin_popcountll(rule->verdicts[link][n]);

			model->coverage->hits += hits;
			model->coverage->indexed_hits += indexed * hits;
		}
	}
	free(listing);
}

/* After an edit, the engine itself would wait for more packets than a check has. */
static void compile_now(struct model *model, struct npf_filter *filter, uint32_t linktype)
{
	assert_int_equal(npf_jit_compile(filter, npf_target_for(filter, linktype), NULL), 0);
	model->coverage->checks++;
	model->coverage->native += !!native_of(filter, linktype);
}

void model_check_matching(struct model *model, uint32_t link)
{
	const struct state *state = &model->published;

	for (uint32_t i = 0; i < state->count; i++)
		update_verdicts(model, state->rules[i], link);
	if (!strcmp(model->names[model->engines - 1], "jit"))
		compile_now(model, model->filters[model->engines - 1],
			    model->packets[link].linktype);
	for (uint32_t i = 0; i < model->engines * MODEL_BATCHES; i++) {
		struct trial trial = { state, model->names[i / MODEL_BATCHES], i / MODEL_BATCHES,
				       link, i % MODEL_BATCHES };
		uint32_t count = NPF_BATCH_MAX - (trial.number == 1) * state->count % NPF_BATCH_MAX;

		trial.batch =
			packets_batch(&model->packets[link], trial.number * NPF_BATCH_MAX, count);
		try_batch(model->filters[trial.engine], &trial);
	}
	note_coverage(model, link);
}

static void check_rule(const struct model *model, uint32_t engine, const struct model_rule *rule)
{
	struct npf_actions actions = { sizeof(actions) };
	struct npf_rule_info info = { sizeof(info) };
	bool counts = model->flags & NPF_FILTER_COUNTERS;

	assert_int_equal(npf_rule_get(model->filters[engine], rule->identity->handles[engine],
				      &info, &actions),
			 0);
	assert_memory_equal(&actions, &rule->actions, sizeof(actions));
	assert_int_equal(info.tests, rule->text ? -1 : (int)rule->count);
	assert_int_equal(info.packets, counts ? rule->identity->packets[engine] : 0);
	assert_int_equal(info.bytes, counts ? rule->identity->bytes[engine] : 0);
}

void model_check_contents(const struct model *model)
{
	const struct state *state = &model->edited;
	npf_rule_t handles[MODEL_RULES];

	for (uint32_t engine = 0; engine < model->engines; engine++) {
		struct npf_filter *filter = model->filters[engine];

		assert_int_equal(npf_rule_list(filter, handles, MODEL_RULES), state->count);
		for (uint32_t i = 0; i < state->count; i++) {
			assert_int_equal(handles[i], state->rules[i]->identity->handles[engine]);
			check_rule(model, engine, state->rules[i]);
		}
		for (uint32_t i = 0; i < PLAIN_SETS; i++)
			expect_members(filter, set_names[i], &state->sets[i]);
	}
}
