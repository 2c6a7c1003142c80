// SPDX-License-Identifier: MIT OR GPL-2.0-only
/*
 * libnpf for C++17. A method is the C call of the same name, which documents it, and throws
 * npf::error where that fails. For any other call, pass get() to it and its result to npf::check().
 */
#ifndef NPF_NPF_HPP
#define NPF_NPF_HPP

#include <npf/npf.h>

#include <cerrno>
#include <exception>
#include <memory>
#include <string>
#include <system_error>
#include <type_traits>
#include <utility>
#include <vector>

namespace npf
{

/* A struct of the C API, zeroed and with its size set: npf::sized<npf_rule_opts>(). */
template <class Struct> Struct sized() noexcept
{
	Struct value{};

	value.size = sizeof(value);
	return value;
}

/* code() is the errno. diag() has the position, and what() the message alone. */
class error : public std::system_error
{
      public:
	error(int errnum, const npf_diag &diag)
	    : std::system_error(errnum, std::generic_category()), diag_(diag)
	{
	}

	const char *what() const noexcept override
	{
		return diag_.message[0] ? diag_.message : std::system_error::what();
	}

	const npf_diag &diag() const noexcept
	{
		return diag_;
	}

      private:
	npf_diag diag_;
};

/* Return the result of a C call, unless it is a failure. */
inline int check(int result, const npf_diag *diag = nullptr)
{
	if (result < 0)
		throw error(-result, diag ? *diag : sized<npf_diag>());
	return result;
}

namespace detail
{

/* Call a C function whose last parameter is a diagnostic. */
template <class Function, class... Args> int call(Function function, Args... args)
{
	auto diag = sized<npf_diag>();

	return check(function(args..., &diag), &diag);
}

/* C would read up to the NUL, and so take a different expression or name for this one. */
inline const char *c_str(const std::string &text)
{
	if (size_t at = text.find('\0'); at != std::string::npos)
		throw error(EINVAL, { sizeof(npf_diag), at, 1, 0, 0, "the text holds a NUL byte" });
	return text.c_str();
}

/* Carries an exception around the C frames between a callback and its caller. */
template <class Callback, class Function, class... Args>
void relay(Callback &callback, Function function, Args... args)
{
	static_assert(std::is_void_v<std::invoke_result_t<Callback &, const npf_hit &>>,
		      "a callback returns nothing, and throws to stop");

	std::exception_ptr thrown;
	auto guarded = [&](const npf_hit &hit) noexcept {
		try {
			callback(hit);
			return 0;
		} catch (...) {
			thrown = std::current_exception();
			return 1;
		}
	};
	npf_hit_fn *on_hit = [](void *context, const npf_hit *hit) {
		return (*static_cast<decltype(guarded) *>(context))(*hit);
	};
	int result = function(args..., on_hit, &guarded);

	if (thrown)
		std::rethrow_exception(thrown);
	check(result);
}

struct deleter {
	void operator()(npf_filter *filter) const noexcept
	{
		npf_filter_free(filter);
	}

	void operator()(npf_live *live) const noexcept
	{
		npf_live_close(live);
	}

	void operator()(npf_reader *reader) const noexcept
	{
		npf_reader_close(reader);
	}

	void operator()(npf_writer *writer) const noexcept
	{
		npf_writer_close(writer, nullptr);
	}
};

/* Owns a C object. It can be moved but not copied. */
template <class Object> class handle
{
      public:
	Object *get() const noexcept
	{
		return object_.get();
	}

      protected:
	/* Call a C function whose last parameters are the new object and a diagnostic. */
	template <class Function, class... Args> void create(Function function, Args... args)
	{
		Object *object = nullptr;

		call(function, args..., &object);
		object_.reset(object);
	}

	void adopt(Object *object) noexcept
	{
		object_.reset(object);
	}

	Object *release() noexcept
	{
		return object_.release();
	}

      private:
	std::unique_ptr<Object, deleter> object_;
};

} // namespace detail

inline npf_member member_parse(const std::string &text)
{
	npf_member member{};

	detail::call(npf_member_parse, detail::c_str(text), &member);
	return member;
}

class filter : public detail::handle<npf_filter>
{
      public:
	explicit filter(const npf_compile_opts *opts = nullptr)
	{
		create(npf_filter_new, opts);
	}

	explicit filter(const std::string &text, const npf_compile_opts *opts = nullptr)
	{
		create(npf_compile, detail::c_str(text), opts);
	}

	bool match(uint32_t linktype, const void *data, uint32_t caplen, uint32_t len) const
	{
		return check(npf_match(get(), linktype, data, caplen, len));
	}

	uint64_t match_batch(const npf_batch &batch) const
	{
		uint64_t matches = 0;

		check(npf_match_batch(get(), &batch, &matches));
		return matches;
	}

	/* A callback takes a const npf_hit &. What it throws ends the call and passes on. */
	template <class Callback> void dispatch(const npf_batch &batch, Callback &&callback) const
	{
		detail::relay(callback, npf_dispatch, get(), &batch);
	}

	template <class Callback>
	void match_rules(const npf_batch &batch, uint32_t flags, Callback &&callback) const
	{
		detail::relay(callback, npf_match_rules, get(), &batch, flags);
	}

	npf_rule_t rule_add(const std::string &text, const npf_rule_opts *opts = nullptr)
	{
		npf_rule_t rule = 0;

		detail::call(npf_rule_add, get(), detail::c_str(text), opts, &rule);
		return rule;
	}

	void rule_replace(npf_rule_t rule, const std::string &text,
			  const npf_actions *actions = nullptr)
	{
		detail::call(npf_rule_replace, get(), rule, detail::c_str(text), actions);
	}

	void rule_remove(npf_rule_t rule)
	{
		check(npf_rule_remove(get(), rule));
	}

	npf_rule_info rule_get(npf_rule_t rule, npf_actions *actions = nullptr) const
	{
		auto info = sized<npf_rule_info>();

		check(npf_rule_get(get(), rule, &info, actions));
		return info;
	}

	npf_rule_t pass_new(uint32_t linktype, const npf_rule_opts *opts = nullptr)
	{
		npf_rule_t pass = 0;

		detail::call(npf_pass_new, get(), linktype, opts, &pass);
		return pass;
	}

	npf_rule_t pass_duplicate(npf_rule_t original, const npf_rule_opts *opts = nullptr)
	{
		npf_rule_t pass = 0;

		detail::call(npf_pass_duplicate, get(), original, opts, &pass);
		return pass;
	}

	void pass_select(npf_rule_t pass, uint32_t index, const npf_test *test)
	{
		detail::call(npf_pass_select, get(), pass, index, test);
	}

	void pass_poke(npf_rule_t pass, uint32_t index, int part, uint32_t value)
	{
		detail::call(npf_pass_poke, get(), pass, index, part, value);
	}

	void set_assign(const std::string &name, const std::vector<npf_member> &members)
	{
		detail::call(npf_set_assign, get(), detail::c_str(name), members.data(),
			     members.size());
	}

	bool set_add(const std::string &name, const npf_member &member)
	{
		return check(npf_set_add(get(), detail::c_str(name), &member));
	}

	bool set_remove(const std::string &name, const npf_member &member)
	{
		return check(npf_set_remove(get(), detail::c_str(name), &member));
	}
};

/* The edits in its scope are published as one by commit(), and undone if that is not reached. */
class edit
{
      public:
	explicit edit(filter &target) noexcept : filter_(target.get())
	{
		npf_filter_begin(filter_);
	}

	edit(const edit &) = delete;
	edit &operator=(const edit &) = delete;

	~edit()
	{
		if (filter_)
			npf_filter_abort(filter_);
	}

	void commit()
	{
		check(filter_ ? npf_filter_commit(std::exchange(filter_, nullptr)) : -EINVAL);
	}

      private:
	npf_filter *filter_;
};

class reader : public detail::handle<npf_reader>
{
      public:
	explicit reader(int fd, const npf_reader_opts *opts = nullptr)
	{
		create(npf_reader_open, fd, opts);
	}

	/* Null at the end, and an empty batch in place of -EAGAIN or -EINTR. */
	const npf_batch *next()
	{
		const npf_batch *batch = nullptr;
		auto diag = sized<npf_diag>();
		int result = npf_reader_next(get(), &batch, &diag);

		return result == -EAGAIN || result == -EINTR || check(result, &diag) ? batch
										     : nullptr;
	}

	npf_packet packet(uint32_t index) const
	{
		auto found = sized<npf_packet>();

		check(npf_reader_packet(get(), index, &found));
		return found;
	}

      private:
	friend class live;

	explicit reader(npf_reader *queue) noexcept
	{
		adopt(queue);
	}
};

class live : public detail::handle<npf_live>
{
      public:
	explicit live(const npf_live_opts &opts)
	{
		create(npf_live_open, &opts);
		while (npf_reader *queue = npf_live_reader(get(), readers_.size()))
			readers_.push_back(npf::reader(queue));
	}

	live(live &&) = default;

	/* The filter must outlast the capture, or its place in it. */
	void set_filter(const filter *source)
	{
		detail::call(npf_live_set_filter, get(), source ? source->get() : nullptr);
	}

	void start()
	{
		detail::call(npf_live_start, get());
	}

	void stop() noexcept
	{
		npf_live_stop(get());
	}

	npf::reader &reader(uint32_t queue = 0)
	{
		check(queue < readers_.size() ? 0 : -ENOENT);
		return readers_[queue];
	}

	int fd(uint32_t queue = 0) const
	{
		return check(npf_live_fd(get(), queue));
	}

	npf_live_stats get_stats(uint32_t queue = NPF_ALL_QUEUES) const
	{
		auto stats = sized<npf_live_stats>();

		check(npf_live_get_stats(get(), queue, &stats));
		return stats;
	}

      private:
	/* They look at their queues as they go, so they go first: hence no assignment. */
	std::vector<npf::reader> readers_;
};

class writer : public detail::handle<npf_writer>
{
      public:
	writer(int fd, const reader &like, const npf_writer_opts *opts = nullptr)
	{
		create(npf_writer_open, fd, like.get(), opts);
	}

	void copy(const reader &from, uint64_t mask, uint32_t snaplen = 0)
	{
		detail::call(npf_writer_copy, open(), from.get(), mask, snaplen);
	}

	/* The destructor closes too, but cannot report a failed write. */
	void close()
	{
		if (get())
			detail::call(npf_writer_close, release());
	}

      private:
	npf_writer *open() const
	{
		check(get() ? 0 : -EBADF);
		return get();
	}
};

} // namespace npf

#endif
