/* The recordings that the fuzzers start from: scenarios, cut down so that a run is quick. */
#include "fuzz/fuzz.h"
#include "perfdata/format.h"
#include "scenario/scenario.h"
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const names[] = {
	"vmlinux",
	"kallsyms",
	"kcore-dir",
	"text-poke",
	"pipe",
	"switch-cpu-wide",
	"switch-per-task",
	"switch-tracepoint",
	"guest-sideband",
	"guest-raw",
	"guest-kallsyms",
	"guest-code",
	"tsx",
	"ptwrite",
	"ptwrite-fup",
	"power",
	"event-trace",
	"pebs",
	"32-bit",
	"filter",
	"snapshot",
	"aux-sample",
	"bts",
	"per-thread",
	"cycles",
	"counters-lost",
	"no-tsc",
	"bad-code",
	"bad-trace",
	"stored-errors",
};

size_t original_count(void)
{
	return AUXFLOW_COUNT(names);
}

uint8_t original_named(const char *name)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		if (!strcmp(names[i], name))
			return (uint8_t)i;
	fuzz_fail("no original is called %s", name);
}

static void write_original(const char *name, const char *folder)
{
	struct scenario scenario = *scenario_find(name);

	scenario.traits |= TRAIT(NO_TRUTH);
	scenario.branches = scenario.guests ? 500 : 250;
	scenario.cpus = 2;
	scenario.guests = !!scenario.guests;
	scenario.functions = 4;
	scenario.psb_period = 128;
	scenario.slice = 2000;
	scenario_write(&scenario, folder);
}

void originals_write(const char *folder)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++) {
		char path[4096];

		snprintf(path, sizeof(path), "%s/%s", folder, names[i]);
		write_original(names[i], path);
	}
}

static void change_to(const char *folder)
{
	if (chdir(folder))
		err(EXIT_FAILURE, "%s", folder);
}

static void make_original(struct sandbox *sandbox, struct original *original, const char *name)
{
	original->folder = sandbox_format(sandbox, "%s/%s", sandbox->folder, name);
	write_original(name, original->folder);
	change_to(original->folder);

	struct auxflow_text arguments = read_file("args");

	original->arguments = sandbox_format(sandbox, "%s", arguments.data);
	auxflow_text_free(&arguments);
	original->data_path = access("perf.data/data", F_OK) ? "perf.data" : "perf.data/data";
	original->data = read_file(original->data_path);
}

const struct original *original_enter(struct sandbox *sandbox, uint8_t choice)
{
	size_t index = choice % AUXFLOW_COUNT(names);
	struct original *original = &sandbox->originals[index];

	if (!original->folder)
		make_original(sandbox, original, names[index]);
	change_to(original->folder);
	return original;
}

static uint64_t word_at(const struct auxflow_text *text, size_t offset)
{
	uint64_t word;

	memcpy(&word, text->data + offset, sizeof(word));
	return word;
}

/* The AUX area is the last field of the samples that have one here, after its own size. */
static size_t aux_size_in_sample(const struct auxflow_text *recording, size_t start, size_t end)
{
	for (size_t at = start; at + sizeof(uint64_t) < end; at += sizeof(uint64_t))
		if (word_at(recording, at) == end - at - sizeof(uint64_t))
			return word_at(recording, at);
	return 0;
}

void visit_buffers(struct auxflow_text *recording, void (*visit)(void *, char *bytes, size_t size),
		   void *argument)
{
	enum {
		HEADER_SIZE_AT = 8,
		DATA_OFFSET_AT = 40,
		DATA_SIZE_AT = 48
	};
	bool is_pipe = word_at(recording, HEADER_SIZE_AT) == FORMAT_PIPE_HEADER_SIZE;
	size_t at = is_pipe ? FORMAT_PIPE_HEADER_SIZE : word_at(recording, DATA_OFFSET_AT);
	size_t end = is_pipe ? recording->length : at + word_at(recording, DATA_SIZE_AT);

	while (at < end) {
		struct perf_event_header header;
		size_t body = at + sizeof(header), size = 0;

		memcpy(&header, recording->data + at, sizeof(header));
		at += header.size;
		if (header.type == AUXFLOW_RECORD_AUXTRACE) {
			size = word_at(recording, body);
			at += size;
		} else if (header.type == PERF_RECORD_SAMPLE) {
			size = aux_size_in_sample(recording, body, at);
		}
		if (size)
			visit(argument, recording->data + at - size, size);
	}
}
