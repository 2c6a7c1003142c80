// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* What the table benchmarks ask of each contestant. Any failure ends the process. */
#ifndef BENCH_TABLES_TABLE_HPP
#define BENCH_TABLES_TABLE_HPP

#include "bench/tables/workload.hpp"

#include <memory>

/* The status for "this contestant ran out of memory", which is a result and not a fault. */
constexpr int EXIT_NO_MEMORY = 3;

/*
 * A table starts with the first `loaded` of a list of entries, which outlives it. The list is known
 * beforehand so that an edit's arguments are ready before the clock starts.
 */
class Table
{
      public:
	virtual ~Table() = default;
	/* These take a place in the list, and return once matching sees the change. */
	virtual void add(size_t entry) = 0;
	virtual void remove(size_t entry) = 0; /* never entry 0, which Passes are copied from */
	virtual uint64_t match(const npf_batch &batch) = 0;

	/* An edit that changes nothing, as a floor. */
	virtual void idle()
	{
	}
};

using MakeTable = std::unique_ptr<Table>(Kind kind, const std::vector<Entry> &entries,
					 size_t loaded);

MakeTable make_passes, make_texts, make_set, make_libpcap, make_acl, make_acl_ends;

/* A table that can only be built as a whole. */
class RebuiltTable : public Table
{
      public:
	void add(size_t entry) final
	{
		live[entry] = true;
		rebuild();
	}

	void remove(size_t entry) final
	{
		live[entry] = false;
		rebuild();
	}

      protected:
	RebuiltTable(size_t entries, size_t loaded) : live(loaded, true)
	{
		live.resize(entries);
	}

	virtual void rebuild() = 0;

	std::vector<bool> live;
};

#endif
