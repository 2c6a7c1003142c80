// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* NPF's three ways to hold a table, through its public calls. */
#include "bench/tables/table.hpp"

#include <cstring>
#include <err.h>
#include <netinet/in.h>

namespace
{

int check(int ret, const char *call)
{
	if (ret < 0)
		errx(1, "%s: %s", call, strerror(-ret));
	return ret;
}

#define CHECK(call) check(call, #call)

class Filter : public Table
{
      public:
	Filter()
	{
		CHECK(npf_filter_new(nullptr, &filter, nullptr));
	}

	~Filter() override
	{
		npf_filter_free(filter);
	}

	uint64_t match(const npf_batch &batch) final
	{
		uint64_t matches;

		CHECK(npf_match_batch(filter, &batch, &matches));
		return matches;
	}

	void idle() final
	{
		npf_filter_begin(filter);
		CHECK(npf_filter_commit(filter));
	}

      protected:
	npf_filter *filter;
};

class Rules : public Filter
{
      public:
	explicit Rules(size_t entries) : rules(entries)
	{
	}

	void remove(size_t entry) final
	{
		CHECK(npf_rule_remove(filter, rules[entry]));
	}

      protected:
	std::vector<npf_rule_t> rules;
};

class Passes final : public Rules
{
      public:
	Passes(const std::vector<Entry> &list, size_t loaded) : Rules(list.size()), entries(list)
	{
		npf_filter_begin(filter);
		CHECK(npf_pass_new(filter, NPF_LINK_ETHERNET, nullptr, &rules[0], nullptr));
		select(0, NPF_OP_ETHER_TYPE, 0x0800);
		select(1, NPF_OP_IP_PROTO, IPPROTO_TCP);
		select(2, NPF_OP_IP_FRAGMENT, 0);
		select(HOST, NPF_OP_IP_HOST, uint32_t(entries[0].address));
		select(PORT, NPF_OP_IP_PORT, entries[0].port);
		CHECK(npf_filter_commit(filter));
		for (size_t i = 1; i < loaded; i++)
			add(i);
	}

	void add(size_t entry) override
	{
		const Entry &session = entries[entry];
		npf_rule_t &pass = rules[entry];

		npf_filter_begin(filter);
		CHECK(npf_pass_duplicate(filter, rules[0], nullptr, &pass, nullptr));
		CHECK(npf_pass_poke(filter, pass, HOST, 0, uint32_t(session.address), nullptr));
		CHECK(npf_pass_poke(filter, pass, PORT, 0, session.port, nullptr));
		CHECK(npf_filter_commit(filter));
	}

      private:
	static constexpr uint32_t HOST = 3, PORT = 4;

	void select(uint32_t index, npf_op op, uint32_t value)
	{
		npf_test test = {};

		test.size = sizeof(test);
		test.op = op;
		test.count = 1;
		test.params = &value;
		CHECK(npf_pass_select(filter, rules[0], index, &test, nullptr));
	}

	const std::vector<Entry> &entries;
};

class Texts final : public Rules
{
      public:
	Texts(const std::vector<Entry> &entries, size_t loaded) : Rules(entries.size())
	{
		for (const Entry &entry : entries)
			texts.push_back(to_text(Kind::sessions, entry));
		for (size_t i = 0; i < loaded; i++)
			add(i);
	}

	void add(size_t entry) override
	{
		CHECK(npf_rule_add(filter, texts[entry].c_str(), nullptr, &rules[entry], nullptr));
	}

      private:
	std::vector<std::string> texts;
};

class Set final : public Filter
{
      public:
	Set(Kind kind, const std::vector<Entry> &entries, size_t loaded)
	{
		for (const Entry &entry : entries)
			members.push_back(to_member(kind, entry));
		CHECK(npf_set_assign(filter, "bad", members.data(), loaded, nullptr));
		CHECK(npf_rule_add(filter, "host @bad", nullptr, nullptr, nullptr));
	}

	void add(size_t entry) override
	{
		if (!CHECK(npf_set_add(filter, "bad", &members[entry])))
			errx(1, "npf_set_add: a new member is there already");
	}

	void remove(size_t entry) override
	{
		if (!CHECK(npf_set_remove(filter, "bad", &members[entry])))
			errx(1, "npf_set_remove: a member is missing");
	}

      private:
	std::vector<npf_member> members;
};

} // namespace

std::unique_ptr<Table> make_passes(Kind, const std::vector<Entry> &entries, size_t loaded)
{
	return std::make_unique<Passes>(entries, loaded);
}

std::unique_ptr<Table> make_texts(Kind, const std::vector<Entry> &entries, size_t loaded)
{
	return std::make_unique<Texts>(entries, loaded);
}

std::unique_ptr<Table> make_set(Kind kind, const std::vector<Entry> &entries, size_t loaded)
{
	return std::make_unique<Set>(kind, entries, loaded);
}
