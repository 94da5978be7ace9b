/* Prints all that its host tells it, so that two hosts can be compared. Argument: "srcline". */
#include <perf/perf_dlfilter.h>
#include <stdio.h>
#include <string.h>

struct perf_dlfilter_fns perf_dlfilter_fns;

static const struct perf_dlfilter_fns *const host = &perf_dlfilter_fns;
static unsigned long seen;
static int wants_lines;

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

static void print_bytes(const char *label, const void *bytes, long size)
{
	printf(" %s[%ld]=", label, size);
	for (long i = 0; i < size; i++)
		printf("%02x", ((const unsigned char *)bytes)[i]);
}

static void print_place(const char *label, const struct perf_dlfilter_al *al)
{
	printf("  %s", label);
	if (al) {
		printf(" %llx %s+%x %llx-%llx binding=%d %s bits=%d kernel=%d filtered=%d %s",
		       al->addr, or_dash(al->sym), al->symoff, al->sym_start, al->sym_end,
		       al->sym_binding, or_dash(al->dso), al->is_64_bit, al->is_kernel_ip,
		       al->filtered, or_dash(al->comm));
		print_bytes("id", al->buildid, al->buildid_size);
	}
	putchar('\n');
}

static void print_address(void *ctx, __u64 address)
{
	struct perf_dlfilter_al al = { .size = sizeof(al) };
	unsigned char code[6];

	print_bytes("code", code, host->object_code(ctx, address, code, sizeof(code)));
	print_place("address", host->resolve_address(ctx, address, &al) ? NULL : &al);
}

static void print_values(const struct perf_dlfilter_sample *s)
{
	printf("%s size=%u %d/%d vm=%d/%d cpu=%d time=%llu %llx>%llx flags=%x mode=%d misc=%x\n",
	       s->event, s->size, s->pid, s->tid, s->machine_pid, s->vcpu, s->cpu, s->time, s->ip,
	       s->addr, s->flags, s->cpumode, s->misc);
	printf("  id=%llx/%llx period=%llu ipc=%llu/%llu weight=%llu/%u/%u tx=%llx source=%llx",
	       s->id, s->stream_id, s->period, s->insn_cnt, s->cyc_cnt, s->weight, s->ins_lat,
	       s->p_stage_cyc, s->transaction, s->data_src);
	printf(" physical=%llx pages=%llu/%llu cgroup=%llu code=%d", s->phys_addr,
	       s->data_page_size, s->code_page_size, s->cgroup, s->addr_correlates_sym);
	print_bytes("raw", s->raw_data, s->raw_size);
	printf(" chain(%d)", s->raw_callchain != NULL);
	for (__u64 i = 0; i < s->raw_callchain_nr; i++)
		printf(" %llx", s->raw_callchain[i]);
	printf(" branches(%d)", s->brstack != NULL);
	print_bytes("", s->brstack, (long)(s->brstack_nr * sizeof(*s->brstack)));
	putchar('\n');
}

static void print_code(void *ctx)
{
	const struct perf_event_attr *attr = host->attr(ctx);
	__u32 length = 99, line = 99;
	const __u8 *bytes = host->insn(ctx, &length);

	printf("  attr %x/%llx period=%llu samples=%llx/%llx", attr->type, attr->config,
	       attr->sample_period, attr->sample_type, attr->branch_sample_type);
	print_bytes(bytes ? "insn" : "none", bytes, length);
	if (wants_lines) {
		const char *file = host->srcline(ctx, &line);

		printf(" %s:%u", or_dash(file), line);
	}
	putchar('\n');
}

/* There is no sample to ask about. */
static void print_refusals(const char *when, void *ctx)
{
	struct perf_dlfilter_al al = { .size = sizeof(al) };
	__u32 number;

	printf("%s %d %d %d %d %d %d %d\n", when, !host->resolve_ip(ctx), !host->resolve_addr(ctx),
	       host->resolve_address(ctx, 1, &al), !host->insn(ctx, &number),
	       !host->srcline(ctx, &number), !host->attr(ctx),
	       host->object_code(ctx, 1, &number, 1));
}

int start(void **data, void *ctx)
{
	int count;
	char **words = host->args(ctx, &count);

	for (int i = 0; i < count; i++) {
		printf("argument '%s'\n", words[i]);
		wants_lines |= !strcmp(words[i], "srcline");
	}
	print_refusals("start", ctx);
	*data = &seen;
	return 0;
}

int filter_event_early(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
	print_values(sample);
	print_place("ip", host->resolve_ip(ctx));
	print_place("addr", host->resolve_addr(ctx));
	print_address(ctx, sample->ip + 3);
	print_address(ctx, sample->addr);
	print_code(ctx);
	return ++*(unsigned long *)data % 5 == 0;
}

/* It leaves its line open, for the host to finish. */
int filter_event(void *data, const struct perf_dlfilter_sample *sample, void *ctx)
{
	printf("late %lu: ", seen);
	return seen % 3 == 0;
}

int stop(void *data, void *ctx)
{
	print_refusals("stop", ctx);
	printf("%lu samples\n", *(unsigned long *)data);
	return 0;
}

const char *filter_description(const char **long_description)
{
	*long_description = "A first line,\nand a second.";
	return "Print everything";
}
