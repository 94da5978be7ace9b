/* auxflow prints what perf does on each scenario, damaged ones too, at every speed setting. */
#include "system.h"

#define SWITCHES "--itrace=ce --ns --show-switch-events -F+machine_pid,+vcpu,+addr,+pid,+tid"
#define RECORDS "--no-itrace --show-mmap-events --show-task-events --show-text-poke-events"
#define STACKS "--itrace=i1usgle -F+brstacksym"

/* Beyond the arguments that every scenario gets. */
static const struct {
	const char *name, *arguments[4];
} cases[] = {
	{ "vmlinux", { "--call-ret-trace", STACKS, RECORDS, "--itrace=bieq" } },
	{ "kallsyms", { "--insn-trace", "--itrace=ieqq" } },
	{ "kcore-dir", { "--call-trace" } },
	{ "text-poke", { "--insn-trace", "--itrace=be --show-text-poke-events" } },
	{ "pipe", { SWITCHES } },
	{ "switch-cpu-wide", { SWITCHES, "--insn-trace -F+ipc,+flags", "--itrace=bAe -F+ipc" } },
	{ "switch-workload", { SWITCHES, STACKS } },
	{ "switch-per-task", { SWITCHES } },
	{ "switch-tracepoint", { "--itrace=ce" } },
	{ "switch-unsynchronised", { SWITCHES } },
	{ "switch-without-in", { SWITCHES } },
	{ "switch-overflow", { SWITCHES } },
	{ "guest-sideband", { SWITCHES, "--call-ret-trace", STACKS, RECORDS } },
	{ "guest-sideband-dir", { SWITCHES, "--itrace=Ie -F+machine_pid,+vcpu" } },
	{ "guest-raw", { "--itrace=e" } },
	{ "guest-mount", { "--call-trace", RECORDS } },
	{ "guest-kallsyms", { "--insn-trace" } },
	{ "guest-vmlinux", { "--itrace=c" } },
	{ "guest-code", { SWITCHES, STACKS } },
	{ "guest-stray", { SWITCHES } },
	{ "tsx", { "--itrace=xe -F+flags,+addr", "--itrace=i1usl -F+brstack" } },
	{ "ptwrite", { "--itrace=we" } },
	{ "ptwrite-fup", { "--itrace=we -F+flags" } },
	{ "power", { "--itrace=pe" } },
	{ "event-trace", { "--itrace=Ie -F+flags", "--insn-trace -F+flags" } },
	{ "pebs", { "--itrace=oe", "--itrace=oe -F raw:event,ip,iregs,brstack" } },
	{ "32-bit", { "--itrace=i1ie -F+insn" } },
	{ "filter", { "--call-ret-trace" } },
	{ "trace-stop", { "--call-ret-trace" } },
	{ "snapshot", { STACKS } },
	{ "aux-sample", { "--itrace=i100ie" } },
	{ "per-thread", { STACKS } },
	{ "per-thread-guest", { "--insn-trace" } },
	{ "cycles", { "--itrace=Ge", "--itrace=L4e -F+brstacksym" } },
	{ "counters", { "--itrace=e" } },
	{ "counters-lost", { "--itrace=e", "--no-itrace -D" } },
	{ "bad-code", { "--itrace=e", "--itrace=i200ie" } },
	{ "bad-trace", { "--itrace=e-o", "--itrace=e-o-l", "--itrace=beq", STACKS } },
	{ "no-thread", { SWITCHES } },
	{ "no-guest-machine", { SWITCHES } },
	{ "no-guest-thread", { SWITCHES } },
	{ "stored-errors", { "--itrace=e" } },
};

/* One line is all that a failure of both programs would leave. */
static void check(const char *folder, const char *arguments)
{
	ck_assert_msg(assert_like_perf(folder, arguments) > 1, "%s prints next to nothing",
		      arguments);
	assert_same_at_any_speed(folder, arguments);
}

START_TEST(prints_what_perf_does)
{
	const char *folder = scenario_folder(cases[_i].name);

	check(folder, "--itrace=be --ns -F+flags,+pid,+addr");
	check(folder, "--itrace=i1usbxwpeI -F+flags");
	for (size_t i = 0; i < AUXFLOW_COUNT(cases[_i].arguments) && cases[_i].arguments[i]; i++)
		check(folder, cases[_i].arguments[i]);
}

LOOP_SUITE("system like perf", prints_what_perf_does, AUXFLOW_COUNT(cases))
