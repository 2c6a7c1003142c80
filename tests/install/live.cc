// SPDX-License-Identifier: MIT OR GPL-2.0-only
/* Checks npf::live. Three packets come on vb before SIGINT, and it writes out the two of DNS. */
#include <npf/npf.hpp>

#include <csignal>
#include <err.h>
#include <unistd.h>

int main()
try {
	const char *interface = "vb";
	auto opts = npf::sized<npf_live_opts>();
	npf::filter filter("port 53");
	sigset_t interrupt;
	int number;

	opts.interfaces = &interface;
	opts.interface_count = 1;
	opts.flags = NPF_LIVE_NONBLOCK;

	npf::live opened(opts), live(std::move(opened));
	npf::writer writer(STDOUT_FILENO, live.reader());

	live.set_filter(&filter);
	live.start();
	if (live.reader().next()->count || live.fd() < 0)
		errx(1, "a reader that must not wait gives no empty batch");
	sigemptyset(&interrupt);
	sigaddset(&interrupt, SIGINT);
	pthread_sigmask(SIG_BLOCK, &interrupt, nullptr);
	fputs("listening\n", stderr);
	sigwait(&interrupt, &number);
	live.stop();
	while (live.reader().next())
		writer.copy(live.reader(), UINT64_MAX);
	writer.close();
	return live.get_stats().packets != 3;
} catch (const std::exception &error) {
	errx(1, "%s", error.what());
}
