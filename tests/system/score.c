/* Lines up printed branches with the true ones, CPU by CPU, and counts the differences. */
#include "system.h"
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* After a gap, this many branches must agree, and in about the right time. */
#define AGREEMENT 6
#define NEAR_NANOSECONDS 3000

struct branch {
	int cpu, pid, tid, machine_pid, vcpu;
	uint64_t time, from, to;
};

struct branches {
	struct branch *items;
	size_t count;
};

static bool parse_true(const char *line, struct branch *branch)
{
	char kind[32];

	return sscanf(line, "%d %" SCNu64 " %d %d %d %d %31s %" SCNx64 " %" SCNx64, &branch->cpu,
		      &branch->time, &branch->pid, &branch->tid, &branch->machine_pid,
		      &branch->vcpu, kind, &branch->from, &branch->to) == 9 &&
	       kind[0] != '+';
}

static bool parse_printed(const char *line, struct branch *branch)
{
	uint64_t seconds = 0;
	int used = 0;

	*branch = (struct branch){ .cpu = -1, .vcpu = -1 };
	if (sscanf(line, " VM:%d VCPU:%d%n", &branch->machine_pid, &branch->vcpu, &used) == 2)
		line += used;
	if (sscanf(line, "%d/%d [%d] %" SCNu64 ".%" SCNu64, &branch->pid, &branch->tid,
		   &branch->cpu, &seconds, &branch->time) < 2)
		return false;
	branch->time += seconds * 1000000000;
	line = strstr(line, " branches");
	return line && sscanf(line, "%*s %" SCNx64 " => %" SCNx64, &branch->from, &branch->to) == 2;
}

static struct branches parse(char *text, bool (*parse_line)(const char *, struct branch *))
{
	struct branches all = { test_alloc((test_count(text, "\n") + 1) * sizeof(*all.items)), 0 };

	for (char *line; (line = strsep(&text, "\n"));)
		all.count += parse_line(line, &all.items[all.count]);
	return all;
}

/* Without CPUs, each thread has a stream of its own. */
static int stream_of(const struct branch *branch)
{
	return branch->cpu < 0 ? branch->tid : branch->cpu;
}

/* Moves the branches of one stream out of @all. */
static struct branches take_stream(struct branches *all, int stream)
{
	struct branches taken = { test_alloc((all->count + 1) * sizeof(*all->items)), 0 };
	size_t kept = 0;

	for (size_t i = 0; i < all->count; i++) {
		if (stream_of(&all->items[i]) == stream)
			taken.items[taken.count++] = all->items[i];
		else
			all->items[kept++] = all->items[i];
	}
	all->count = kept;
	return taken;
}

static bool same_edge(const struct branch *a, const struct branch *b)
{
	return a->from == b->from && a->to == b->to;
}

static uint64_t time_error(const struct branch *real, const struct branch *seen)
{
	return seen->time ? (uint64_t)llabs((long long)(real->time - seen->time)) : 0;
}

static size_t find_place(struct branches truth, size_t from, struct branches seen, size_t index)
{
	for (size_t place = from; place < truth.count; place++) {
		size_t length = 0;

		if (time_error(&truth.items[place], &seen.items[index]) > NEAR_NANOSECONDS)
			continue;
		while (length < AGREEMENT && place + length < truth.count &&
		       index + length < seen.count &&
		       same_edge(&truth.items[place + length], &seen.items[index + length]))
			length++;
		if (length == AGREEMENT || index + length == seen.count)
			return place;
	}
	return truth.count;
}

/* Without guest sideband, the most that can be said of guest code is whose guest it is. */
static bool same_owner(const struct branch *real, const struct branch *seen)
{
	if (real->machine_pid && !seen->machine_pid)
		return seen->pid == real->machine_pid;
	return real->pid == seen->pid && real->tid == seen->tid &&
	       real->machine_pid == seen->machine_pid && real->vcpu == seen->vcpu;
}

static void count_found(struct score *score, const struct branch *real, const struct branch *seen)
{
	bool in_kernel = (real->from | real->to) >> 63;

	score->found++;
	score->in_guest += seen->machine_pid != 0;
	score->wrong_guest += seen->machine_pid && seen->machine_pid != real->machine_pid;
	if (!same_owner(real, seen))
		++*(in_kernel ? &score->wrong_kernel : &score->wrong_user);
	if (time_error(real, seen) > score->worst_time)
		score->worst_time = time_error(real, seen);
}

static void score_stream(struct score *score, struct branches truth, struct branches seen)
{
	size_t next = 0;

	for (size_t i = 0; i < seen.count; i++) {
		size_t place = next < truth.count && same_edge(&truth.items[next], &seen.items[i])
				       ? next
				       : find_place(truth, next, seen, i);

		if (place == truth.count) {
			score->invented++;
			continue;
		}
		count_found(score, &truth.items[place], &seen.items[i]);
		next = place + 1;
	}
}

static char *read_truth(const char *folder)
{
	return test_read_file(test_format("%s/truth.txt", folder), NULL);
}

struct score score_branches(const char *folder, const char *program, const char *arguments)
{
	struct branches truth = parse(read_truth(folder), parse_true), seen;
	struct score score = { .truth = truth.count };
	const char *all =
		test_format("--itrace=be --ns -G -F machine_pid,vcpu,pid,tid,event,ip,addr%s %s",
			    truth.items[0].cpu < 0 ? "" : ",cpu,time", arguments);
	char *printed = test_output(folder, "%s", script_command(folder, program, all));

	score.errors = test_count(printed, "instruction trace error");
	for (seen = parse(printed, parse_printed); seen.count;) {
		int stream = stream_of(seen.items);

		score_stream(&score, take_stream(&truth, stream), take_stream(&seen, stream));
	}
	return score;
}

size_t count_in_truth(const char *folder, const char *kind)
{
	return test_count(read_truth(folder), test_format(" %s ", kind));
}
