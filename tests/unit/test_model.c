// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Random edits, made to a model and to a filter for each engine. See support/model.h. */
#include "tests/support/expressions.h"
#include "tests/support/keyed.h"
#include "tests/support/model.h"

#include <inttypes.h>

/* Make a call on each engine's filter `f`, of number `e`. All must give the same result. */
#define ON_ALL(run, call)                                                \
	({                                                               \
		int results[MODEL_ENGINES] = { 0 };                      \
		for (uint32_t e = 0; e < (run)->model->engines; e++) {   \
			struct npf_filter *f = (run)->model->filters[e]; \
			results[e] = (call);                             \
			assert_int_equal(results[e], results[0]);        \
		}                                                        \
		results[0];                                              \
	})
#define ALL_GIVE(run, call, want)               \
	do {                                    \
		int result = ON_ALL(run, call); \
		assert_int_equal(result, want); \
	} while (0)
#define HANDLE(rule) ((rule)->identity->handles[e])

struct search {
	uint32_t rounds, edits, check_every;
	uint32_t expressions, passes, sets; /* how often each is edited */
	uint32_t first_shape, shapes;	    /* of expressions; no shapes means all kinds */
	uint32_t rules;			    /* how many the filter tends to have */
	uint32_t indexed_percent;	    /* the least share of hits on indexed rules */
	bool jit, deep;
};

struct run {
	const struct search *search;
	struct rng *rng;
	struct model *model;
	struct state *state;
	uint32_t first_shape, shapes, links; /* in use so far */
	uint32_t serial, depth;
	bool drops, doomed;
};

static struct npf_actions random_actions(struct run *run)
{
	struct rng *rng = run->rng;

	return (struct npf_actions){
		.size = sizeof(struct npf_actions),
		.flags = (run->drops && one_in(rng, 3) ? NPF_ACTION_DROP : 0) |
			 PICK(rng, 0, NPF_ACTION_CUTOFF, NPF_ACTION_QUEUE),
		.snaplen = run->serial % 3,
		.cutoff = (uint64_t)run->serial << 30,
		.priority = run->serial % 5,
		.queue = run->serial % 7,
		.tag = 10000000 + run->serial++,
	};
}

static const char *random_text(struct run *run)
{
	const struct packets *packets = run->model->packets;
	struct rng *rng = run->rng;
	char *text, *kept;

	if (!run->search->shapes && one_in(rng, 10))
		text = random_expression(rng, NPF_LINK_ETHERNET, FLAVOUR_MIXED, 3);
	else if (rng_below(rng, 100) < run->search->sets)
		text = set_expression(rng, packets);
	else
		text = keyed_expression(
			rng, (run->first_shape + rng_below(rng, run->shapes)) % keyed_shapes,
			packets);
	kept = model_keep(run->model, text, strlen(text) + 1);
	free(text);
	return kept;
}

/* A copy, whose verdicts are not yet known. */
static struct model_rule *copy_rule(struct run *run, const struct model_rule *rule)
{
	struct model_rule *copy = model_keep(run->model, rule, sizeof(*rule));

	memset(copy->editions, 0, sizeof(copy->editions));
	return copy;
}

static struct model_rule *new_rule(struct run *run, const struct model_rule *like,
				   struct npf_rule_opts *opts)
{
	struct model_rule *rule = copy_rule(run, like);

	rule->identity = model_keep(run->model, &(struct identity){ .group = run->serial },
				    sizeof(struct identity));
	rule->actions = random_actions(run);
	*opts = (struct npf_rule_opts){ sizeof(*opts), one_in(run->rng, 4) ? NPF_RULE_FIRST : 0,
					NULL, &rule->actions };
	return rule;
}

static uint32_t insert(struct state *state, struct model_rule *rule,
		       const struct npf_rule_opts *opts, uint32_t place)
{
	place = opts->flags & NPF_RULE_FIRST ? 0 : place;
	assert_true(state->count < MODEL_RULES);
	memmove(state->rules + place + 1, state->rules + place,
		(state->count++ - place) * sizeof(void *));
	state->rules[place] = rule;
	return place;
}

/* Which expressions are refused is another test's matter. */
static bool accepted(int result)
{
	assert_true(!result || result == -EINVAL || result == -EPROTONOSUPPORT);
	return !result;
}

static void add_expression(struct run *run)
{
	struct npf_rule_opts opts;
	struct model_rule *rule =
		new_rule(run, &(struct model_rule){ .text = random_text(run) }, &opts);

	if (accepted(ON_ALL(run, npf_rule_add(f, rule->text, &opts, &HANDLE(rule), NULL))))
		insert(run->state, rule, &opts, run->state->count);
}

static void replace(struct run *run, uint32_t place)
{
	struct model_rule *rule = copy_rule(run, run->state->rules[place]);
	const char *text = one_in(run->rng, rule->text ? 2 : 8) ? random_text(run) : NULL;
	const struct npf_actions *actions = one_in(run->rng, 2) ? &rule->actions : NULL;

	rule->text = text ? text : rule->text;
	rule->actions = actions ? random_actions(run) : rule->actions;
	if (accepted(ON_ALL(run, npf_rule_replace(f, HANDLE(rule), text, actions, NULL))))
		run->state->rules[place] = rule;
}

static void remove_rule(struct run *run, uint32_t place)
{
	struct state *state = run->state;

	ALL_GIVE(run, npf_rule_remove(f, HANDLE(state->rules[place])), 0);
	ALL_GIVE(run, npf_rule_remove(f, HANDLE(state->rules[place])), -ESTALE);
	memmove(state->rules + place, state->rules + place + 1,
		(--state->count - place) * sizeof(void *));
}

static const struct packet *sample_for(struct run *run, const struct model_rule *pass)
{
	const struct packets *packets = &run->model->packets[pass->link];

	return &packets->at[rng_below(run->rng, packets->count)];
}

static uint32_t linktype_of(const struct run *run, const struct model_rule *pass)
{
	return run->model->packets[pass->link].linktype;
}

static int select_random(struct run *run, struct model_rule *pass, uint32_t index,
			 const struct packet *sample)
{
	pass->tests[index] = random_test(run->rng, linktype_of(run, pass), sample);
	pass->count += index == pass->count;
	return ON_ALL(run, select_test(f, HANDLE(pass), index, &pass->tests[index]));
}

static void add_pass(struct run *run)
{
	struct npf_rule_opts opts;
	struct model_rule like = { .link = one_in(run->rng, 4) * rng_below(run->rng, MODEL_LINKS) };
	struct model_rule *pass = new_rule(run, &like, &opts);
	const struct packet *sample = sample_for(run, pass);

	ALL_GIVE(run, npf_pass_new(f, linktype_of(run, pass), &opts, &HANDLE(pass), NULL), 0);
	for (uint32_t count = PICK(run->rng, 1, 2, 2, 3, 4); pass->count < count;)
		assert_int_equal(select_random(run, pass, pass->count, sample), 0);
	insert(run->state, pass, &opts, run->state->count);
}

static uint32_t duplicate(struct run *run, uint32_t place)
{
	struct state *state = run->state;
	const struct model_rule *original = state->rules[place];
	struct npf_rule_opts opts;
	struct model_rule *pass = new_rule(run, original, &opts);

	if (one_in(run->rng, 4)) {
		opts.actions = NULL;
		pass->actions = original->actions;
	}
	ALL_GIVE(run, npf_pass_duplicate(f, HANDLE(original), &opts, &HANDLE(pass), NULL), 0);
	if (!opts.flags)
		pass->identity->group = original->identity->group;
	while (place < state->count &&
	       state->rules[place]->identity->group == original->identity->group)
		place++;
	return insert(state, pass, &opts, place);
}

static int change_values(struct run *run, struct model_rule *pass, uint32_t index, bool add)
{
	struct pass_test *test = &pass->tests[index];
	uint32_t low, high;

	if (add)
		random_addition(run->rng, linktype_of(run, pass), sample_for(run, pass), test, &low,
				&high);
	else
		random_deletion(run->rng, test, &low, &high);
	return ON_ALL(run, (add ? npf_pass_add_param
				: npf_pass_delete_param)(f, HANDLE(pass), index, low, high, NULL));
}

static int change_test(struct run *run, struct model_rule *pass)
{
	uint32_t choice = rng_below(run->rng, 20), index = rng_below(run->rng, pass->count), value;
	struct pass_test *test = &pass->tests[index];
	int part;

	if (!pass->count || (choice == 0 && pass->count < MODEL_TESTS))
		return select_random(run, pass, pass->count, sample_for(run, pass));
	if (choice == 1)
		return select_random(run, pass, index, sample_for(run, pass));
	if (choice == 2) {
		memmove(test, test + 1, (--pass->count - index) * sizeof(*test));
		return ON_ALL(run, npf_pass_select(f, HANDLE(pass), index, NULL, NULL));
	}
	if (choice < 8 && has_values(&test->test))
		return change_values(run, pass, index, choice < 6 || !test->test.count);
	part = random_poke(run->rng, linktype_of(run, pass), sample_for(run, pass), test, &value);
	return ON_ALL(run, npf_pass_poke(f, HANDLE(pass), index, part, value, NULL));
}

static void change_pass(struct run *run, uint32_t place)
{
	struct model_rule *pass = copy_rule(run, run->state->rules[place]);
	int result = change_test(run, pass);

	if (result != -ENOSPC) {
		assert_int_equal(result, 0);
		run->state->rules[place] = pass;
	}
}

static void edit_passes(struct run *run, uint32_t place)
{
	if (!run->state->count || run->state->rules[place]->text || one_in(run->rng, 16)) {
		add_pass(run);
		return;
	}
	if (!one_in(run->rng, 4))
		place = duplicate(run, place);
	if (!one_in(run->rng, 8))
		change_pass(run, place);
}

static void assign(struct run *run, uint32_t number)
{
	struct plain_set *set = &run->state->sets[number];
	struct npf_member members[PLAIN_MEMBERS];
	uint32_t count = rng_below(run->rng, PICK(run->rng, 2, 20, PLAIN_MEMBERS));

	set->count = 0;
	for (uint32_t i = 0; i < count; i++) {
		members[i] = random_member(run->rng);
		if (plain_find(set, &members[i]) == set->count)
			set->members[set->count++] = members[i];
	}
	ALL_GIVE(run, npf_set_assign(f, set_names[number], members, count, NULL), 0);
}

static void edit_set(struct run *run)
{
	uint32_t number = rng_below(run->rng, PLAIN_SETS), place;
	struct plain_set *set = &run->state->sets[number];
	struct npf_member member = random_member(run->rng);
	bool add = set->count < PLAIN_MEMBERS && one_in(run->rng, 2), there;

	run->state->edition = 2 + run->serial++;
	if (one_in(run->rng, 30)) {
		assign(run, number);
		return;
	}
	if (set->count && one_in(run->rng, add ? 8 : 2))
		member = set->members[rng_below(run->rng, set->count)];
	place = plain_find(set, &member);
	there = place < set->count;
	ALL_GIVE(run, (add ? npf_set_add : npf_set_remove)(f, set_names[number], &member),
		 add != there);
	ALL_GIVE(run, npf_set_has(f, set_names[number], &member), add);
	if (add && !there)
		set->members[set->count++] = member;
	else if (!add && there)
		set->members[place] = set->members[--set->count];
}

static void edit(struct run *run, uint32_t wanted_rules)
{
	const struct search *search = run->search;
	uint32_t choice = rng_below(run->rng, search->expressions + search->passes + search->sets);
	uint32_t count = run->state->count, place = rng_below(run->rng, count);

	if (choice < search->sets)
		edit_set(run);
	else if (count && one_in(run->rng, count > wanted_rules ? 1 : 12))
		remove_rule(run, place);
	else if (count && one_in(run->rng, 10))
		replace(run, place);
	else if (choice < search->sets + search->passes)
		edit_passes(run, place);
	else
		add_expression(run);
}

static int begin(struct npf_filter *filter)
{
	npf_filter_begin(filter);
	return 0;
}

static void end(struct run *run)
{
	bool abort = one_in(run->rng, 6);

	ALL_GIVE(run, abort ? npf_filter_abort(f) : npf_filter_commit(f),
		 run->doomed && !abort ? -ECANCELED : 0);
	run->doomed |= abort;
	if (--run->depth)
		return;
	if (run->doomed)
		*run->state = run->model->published;
	run->doomed = false;
}

/* A filter meets a link type when it is first checked on it, which may be inside an open edit. */
static void check(struct run *run)
{
	if (run->links < MODEL_LINKS && one_in(run->rng, 4))
		model_check_matching(run->model, run->links++);
	model_check_matching(run->model, one_in(run->rng, 2) * rng_below(run->rng, run->links));
	model_check_contents(run->model);
}

/* Near the end the filter shrinks, so that families and tables empty again. */
static void run_edits(struct run *run)
{
	const struct search *search = run->search;

	for (uint32_t i = 0; i < search->edits || run->depth; i++) {
		if (run->depth < 3 && i < search->edits && one_in(run->rng, 16)) {
			ALL_GIVE(run, begin(f), 0);
			run->depth++;
		}
		edit(run, i * 10 / search->edits == 7 ? 0 : search->rules);
		if (run->depth && one_in(run->rng, 5))
			end(run);
		if (!run->depth)
			run->model->published = *run->state;
		if (one_in(run->rng, search->check_every))
			check(run);
	}
	check(run);
}

static void search_with(struct search search)
{
	struct model_coverage seen = { 0 };
	struct rng rng = rng_start();

	rng.state += (uint64_t)search.first_shape << 32;
	/* A shape that few packets have gets more rounds. */
	for (uint64_t round = 0;
	     round < test_rounds(search.rounds) || (seen.indexed_hits < 20 && round < 100);
	     round++) {
		/* With neither counters nor drops, engines need not find the first rule. */
		uint32_t flags =
			(round % 2 ? 0 : NPF_FILTER_COUNTERS) | (search.deep ? NPF_FILTER_DEEP : 0);
		struct model *model = model_new(&rng, flags, search.jit, &seen);
		struct run run = { &search, &rng, model, &model->edited, .links = 1 };

		run.drops = round % 4 != 1;
		run.shapes = search.shapes ? search.shapes : 5;
		run.first_shape = search.shapes ? search.first_shape : round * run.shapes;
		run_edits(&run);
		model_free(model);
	}
	print_message("%" PRIu64 " of %" PRIu64 " rules and %" PRIu64 " of %" PRIu64
		      " hits indexed; %" PRIu64 " verdicts agreed, %" PRIu64 " disputed\n",
		      seen.indexed, seen.rules, seen.indexed_hits, seen.hits, seen.agreed,
		      seen.disputed);
	assert_true(100 * seen.indexed_hits > search.indexed_percent * seen.hits);
	assert_true(search.deep || seen.agreed > 4 * seen.disputed);
	assert_true(search.deep || 2 * seen.native >= seen.checks);
}

static void expressions(void **state)
{
	(void)state;
	search_with((struct search){ .rounds = 8,
				     .edits = 300,
				     .check_every = 30,
				     .expressions = 1,
				     .rules = 150,
				     .indexed_percent = 10 });
}

/* So that no shape goes untested in the index. */
static void each_shape(void **state)
{
	(void)state;
	for (uint32_t shape = 1; shape < keyed_shapes; shape++) {
		print_message("shape %u: ", shape);
		search_with((struct search){ .rounds = 2,
					     .edits = 50,
					     .check_every = 25,
					     .expressions = 1,
					     .first_shape = shape,
					     .shapes = 1,
					     .rules = 40,
					     .indexed_percent = 10 });
	}
}

static void passes(void **state)
{
	(void)state;
	search_with((struct search){ .rounds = 12,
				     .edits = 300,
				     .check_every = 30,
				     .passes = 1,
				     .rules = 120,
				     .indexed_percent = 5 });
}

static void everything(void **state)
{
	struct search search = { .rounds = 8,
				 .edits = 300,
				 .check_every = 25,
				 .expressions = 40,
				 .passes = 25,
				 .sets = 30,
				 .rules = 60,
				 .indexed_percent = 1 };

	(void)state;
	search_with(search);
	/* Fewer, since LLVM runs at each check. */
	search.jit = true;
	search.rounds = 2;
	search.edits = 200;
	search.indexed_percent = 0;
	search_with(search);
	search.deep = true;
	search_with(search);
}

/* The 378 pairs of offsets are more families than a program keeps. */
static void many_families(void **state)
{
	(void)state;
	search_with((struct search){ .rounds = 1,
				     .edits = 5000,
				     .check_every = 1000,
				     .expressions = 1,
				     .shapes = 1,
				     .rules = 1400 });
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(expressions),	 cmocka_unit_test(each_shape),
		cmocka_unit_test(passes),	 cmocka_unit_test(everything),
		cmocka_unit_test(many_families),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
