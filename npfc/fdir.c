// SPDX-License-Identifier: MIT OR GPL-2.0-only
#include "npfc/commands.h"
#include "npfc/expression.h"
#include "npfc/guard.h"
#include "npfc/message.h"

#include <inttypes.h>
#include <signal.h>

static void tell(void *context, const char *message)
{
	(void)context;
	note("%s", message);
}

static int print(struct npf_filter *filter)
{
	struct npf_nic_opts opts = { .size = sizeof(opts), .warn = tell };
	struct npf_diag diag = { .size = sizeof(diag) };

	return npf_nic_print(filter, &opts, stdout, &diag) < 0 ? fail("%s", diag.message) : 0;
}

static int install(struct npf_filter *filter, const char *interface)
{
	static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
	struct npf_nic_opts opts = { .size = sizeof(opts),
				     .interface = interface,
				     .warn = pass_on_warning };
	struct npf_nic_stats stats = { .size = sizeof(stats) };
	struct npf_diag diag = { .size = sizeof(diag) };
	struct npf_nic *nic;
	sigset_t signals;
	int number;

	/* From here on, no signal that can be caught may end the process with rules in the NIC. */
	sigemptyset(&signals);
	for (size_t i = 0; i < sizeof(endings) / sizeof(*endings); i++)
		sigaddset(&signals, endings[i]);
	if (signal(SIGHUP, SIG_IGN) == SIG_IGN) /* as under nohup */
		sigdelset(&signals, SIGHUP);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	signal(SIGPIPE, SIG_IGN);

	if (npf_nic_offload_filter(filter, &opts, &nic, &diag))
		return fail("%s", diag.message);
	npf_nic_get_stats(nic, &stats);
	if (stats.rules) {
		note("%s: %" PRIu64 " rule%s installed; Ctrl-C ends this", interface, stats.rules,
		     stats.rules == 1 ? "" : "s");
		sigwait(&signals, &number);
	}
	npf_nic_close(nic);
	return stats.rules ? 0 : fail("%s: there is no rule to install", interface);
}

static int clear(const struct options *options, const char *interface)
{
	struct npf_diag diag = { .size = sizeof(diag) };
	int count;

	if (!interface)
		return fail("--clear needs -i IFACE");
	if (options->rules || options->expression_file || options->expression.count)
		return fail("--clear takes no filter");
	count = npf_nic_clear(interface, &diag);
	if (count < 0)
		return fail("%s", diag.message);
	note("%s: %d rule%s removed", interface, count, count == 1 ? "" : "s");
	return 0;
}

int command_fdir(const struct options *options)
{
	const char *interface = options->interfaces.count ? options->interfaces.words[0] : NULL;
	struct expression expression;
	int err;

	if (options->interfaces.count > 1)
		return fail("-i is given twice");
	if (options->clear)
		return clear(options, interface);
	if (!interface && guard_stdout())
		return -1;
	err = expression_read(&expression, options);
	if (!err)
		err = expression_compile(&expression, NULL);
	if (!err)
		err = interface ? install(expression.filter, interface) : print(expression.filter);
	expression_free(&expression);
	return err;
}
