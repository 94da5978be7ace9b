/* The findings of --explain, for people and as JSON. */
#include "../common/places.h"
#include "explain.h"
#include "report.h"

#include <inttypes.h>

#define LONGEST_PATH_SHOWN 11
#define INDENT "            "

static const struct {
	const char *key, *words;
} kinds[] = {
	[ACTIVITY_CODE] = { "path", "more code ran" },
	[ACTIVITY_SYSCALL] = { "syscall", "a system call" },
	[ACTIVITY_ASLEEP] = { "asleep", "asleep" },
	[ACTIVITY_UNTRACED] = { "untraced", "code that was not traced" },
	[ACTIVITY_PAGE_FAULT] = { "page_fault", "a page fault" },
	[ACTIVITY_INTERRUPT] = { "interrupt", "an interrupt" },
	[ACTIVITY_PREEMPTED] = { "preempted", "preempted" },
	[CAUSE_SLOWER] = { "slower", "the same instructions ran slower" },
};

static const char *const verdicts[] = {
	[VERDICT_EXPLAINED] = "explained",	   [VERDICT_NO_CAUSE] = "no_cause",
	[VERDICT_TOO_FEW_CALLS] = "too_few_calls", [VERDICT_NO_CLOCK] = "no_clock",
	[VERDICT_COARSE_CLOCK] = "coarse_clock",   [VERDICT_NOT_KEPT] = "not_kept",
};

static uint64_t rounded(double value)
{
	return value > 0 ? (uint64_t)(value + 0.5) : 0;
}

static const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

static size_t length_of(const struct path *path)
{
	size_t length = 0;

	for (; path; path = path->parent)
		length += path->function != 0;
	return length;
}

/* The name of the function that lies so many calls above the end of @path. */
static const char *name_above(const struct explanation *explanation, const struct path *path,
			      size_t calls)
{
	for (path = path->function ? path : path->parent; calls; calls--)
		path = path->parent;
	return auxflow_calls_name(explanation->profile.calls, path->function);
}

static void add_verdict(struct auxflow_text *text, const struct report *report)
{
	const struct explanation *explanation = report->explanation;
	uint64_t whole = explanation->record->durations.count;

	if (explanation->verdict == VERDICT_NO_CAUSE)
		auxflow_text_string(text, "No cause stands out: no part of them took clearly "
					  "longer than it does in a "
					  "typical call.\n");
	else if (explanation->verdict == VERDICT_TOO_FEW_CALLS)
		auxflow_text_printf(text,
				    "It ran too seldom to compare: %" PRIu64
				    " call%s seen from start "
				    "to end, and it takes %d.\n",
				    whole, whole == 1 ? " was" : "s were", FEWEST_TO_COMPARE);
	else if (explanation->verdict == VERDICT_NO_CLOCK)
		auxflow_text_string(text,
				    "The trace has no clock, so no call is known to be slow.\n");
	else if (explanation->verdict == VERDICT_COARSE_CLOCK)
		auxflow_text_string(
			text, "The trace's clock is too coarse to tell slow calls from typical "
			      "ones, so no cause is named.\n");
	else if (explanation->verdict == VERDICT_NOT_KEPT)
		auxflow_text_printf(text,
				    "None of the %s calls can be followed, so no cause is named.\n",
				    explanation->slow_count ? "typical" : "slow");
}

static void add_left_out(struct auxflow_text *text, size_t count, const char *reason)
{
	if (count)
		auxflow_text_printf(text, "%zu slow call%s left out, because %s.\n", count,
				    count == 1 ? " is" : "s are", reason);
}

static bool has_kernel_time(const struct explanation *explanation)
{
	for (size_t i = 0; i < explanation->causes.count; i++) {
		unsigned kind = explanation->causes.items[i].kind;

		if (kind != ACTIVITY_CODE && kind != CAUSE_SLOWER)
			return true;
	}
	return false;
}

/* A sentence on each line: why there is no cause, and what the causes do not cover. */
static void add_notes(struct auxflow_text *text, const struct report *report)
{
	const struct explanation *explanation = report->explanation;
	const struct function_times *record = explanation->record;

	add_verdict(text, report);
	if (report->has_clock && record->broken &&
	    (report->totals.gaps || (double)record->longest_broken > explanation->typical))
		auxflow_text_printf(
			text,
			"%" PRIu64 " call%s cannot be explained, because of a gap in the "
			"trace or an end that was not seen. The longest took at least %s.\n",
			record->broken, plural(record->broken),
			in_words(record->longest_broken, "").text);
	add_left_out(text, explanation->left_out[STEPS_SCATTERED], "a coroutine was suspended");
	add_left_out(text, explanation->left_out[STEPS_TOO_MANY],
		     "there were too many branches to keep; try a callee, or a lower --slowest");
	add_left_out(text, explanation->left_out[STEPS_KEPT],
		     "the trace's times are out of order there");
	if (!explanation->keeper.switch_count && has_kernel_time(explanation))
		auxflow_text_string(text,
				    "The recording has no context switches, so this may include "
				    "time off the CPU; record with --switch-events.\n");
}

static void print_path(struct auxflow_text *text, const struct explanation *explanation,
		       const struct path *path)
{
	size_t length = length_of(path);

	auxflow_text_string(text, INDENT "in ");
	for (size_t i = 0; i < length; i++) {
		if (length > LONGEST_PATH_SHOWN && i == LONGEST_PATH_SHOWN / 2) {
			auxflow_text_string(text, "... > ");
			i = length - LONGEST_PATH_SHOWN / 2;
		}
		auxflow_text_plain(text, name_above(explanation, path, length - 1 - i), "");
		auxflow_text_string(text, i + 1 < length ? " > " : "\n");
	}
}

static void print_turning(struct auxflow_text *text, const struct turning *turning)
{
	uint64_t count = rounded(turning->count.now);

	auxflow_text_printf(text, INDENT "the %s at ", turning->is_loop ? "loop" : "branch");
	place_print(text, turning->map, turning->offset);
	auxflow_text_printf(text, " %s %" PRIu64 " time%s, against %.*f in a typical call\n",
			    turning->is_loop ? "ran" : "went this way", count, plural(count),
			    turning->count.typical > 0 && turning->count.typical < 1,
			    turning->count.typical);
}

static void print_stand_in(struct auxflow_text *text, const struct kept_switch *change)
{
	if (!change->tid) {
		auxflow_text_string(text, ", while the CPU was idle");
		return;
	}
	auxflow_text_string(text, ", while ");
	auxflow_text_plain(text, change->comm ? change->comm : "another thread", "");
	auxflow_text_printf(text, " (tid %d) ran", change->tid);
}

static void print_cause(struct auxflow_text *text, const struct explanation *explanation,
			const struct cause *cause)
{
	auxflow_text_printf(
		text, "%10s  %s",
		in_words(rounded(cause->extra / (double)explanation->slow_count), "+").text,
		kinds[cause->kind].words);
	/* Only the kernel's handler tells the two apart. */
	if (cause->kind == ACTIVITY_INTERRUPT && !explanation->traces_kernel)
		auxflow_text_string(text, " or a page fault");
	if (cause->stand_in.time)
		print_stand_in(text, cause->stand_in.change);
	if (cause->calls < explanation->slow_count)
		auxflow_text_printf(
			text, ", in %zu of the %zu calls (%s%s)", cause->calls,
			explanation->slow_count,
			in_words(rounded(cause->extra / (double)cause->calls), "+").text,
			cause->calls > 1 ? " each" : "");
	auxflow_text_string(text, "\n");
	print_path(text, explanation, cause->path);
	if (cause->turning.map)
		print_turning(text, &cause->turning);
}

void print_causes(struct auxflow_text *text, const struct report *report)
{
	const struct explanation *explanation = report->explanation;

	auxflow_text_string(text, "\n");
	if (explanation->verdict <= VERDICT_NO_CAUSE) {
		auxflow_text_printf(text, "The %zu slowest call%s of ", explanation->slow_count,
				    plural(explanation->slow_count));
		auxflow_text_plain(text, explanation->label, "");
		auxflow_text_printf(text, " took %s on average, and typical ones %s.\n",
				    in_words(rounded(explanation->slow), "").text,
				    in_words(rounded(explanation->typical), "").text);
	}
	if (explanation->causes.count)
		auxflow_text_printf(text, "\n%10s  %s\n", "extra", "cause");
	for (size_t i = 0; i < explanation->causes.count; i++)
		print_cause(text, explanation, &explanation->causes.items[i]);

	size_t length = text->length + 1;

	auxflow_text_string(text, explanation->causes.count ? "\n" : "");
	add_notes(text, report);
	text->length -= explanation->causes.count && text->length == length;
}

static void add_turning(struct auxflow_text *text, const struct turning *turning)
{
	auxflow_text_string(text, ", \"branch\": ");
	if (!turning->map) {
		auxflow_text_string(text, "null");
		return;
	}
	auxflow_text_string(text, "{");
	place_json(text, turning->map, turning->offset);
	auxflow_text_printf(text,
			    ", \"loop\": %s, \"slow_count\": %" PRIu64
			    ", \"typical_count\": %" PRIu64 "}",
			    turning->is_loop ? "true" : "false", rounded(turning->count.now),
			    rounded(turning->count.typical));
}

static void add_cause(struct auxflow_text *text, const struct explanation *explanation,
		      const struct cause *cause)
{
	auxflow_text_string(text, "\n {\"path\": [");
	for (size_t i = length_of(cause->path); i--;) {
		auxflow_text_json(text, name_above(explanation, cause->path, i));
		auxflow_text_string(text, i ? ", " : "]");
	}
	auxflow_text_printf(text,
			    ", \"kind\": \"%s\", \"extra_ns\": %" PRIu64 ", \"calls\": %zu"
			    ", \"slow_instructions\": %" PRIu64
			    ", \"typical_instructions\": %" PRIu64,
			    kinds[cause->kind].key,
			    rounded(cause->extra / (double)explanation->slow_count), cause->calls,
			    rounded(cause->instructions.now), rounded(cause->instructions.typical));
	add_turning(text, &cause->turning);
	if (!cause->stand_in.time) {
		auxflow_text_string(text, ", \"ran_instead\": null}");
		return;
	}
	auxflow_text_printf(
		text, ", \"ran_instead\": {\"tid\": %d, \"comm\": ", cause->stand_in.change->tid);
	auxflow_text_json(text, cause->stand_in.change->comm);
	auxflow_text_string(text, "}}");
}

static void add_notes_as_list(struct auxflow_text *text, const struct report *report)
{
	struct auxflow_text notes = { 0 };

	add_notes(&notes, report);
	text->failed |= notes.failed;
	for (size_t at = 0; !notes.failed && at < notes.length; at += strlen(notes.data + at) + 1) {
		*(char *)memchr(notes.data + at, '\n', notes.length - at) = '\0';
		auxflow_text_string(text, at ? ", " : "");
		auxflow_text_json(text, notes.data + at);
	}
	auxflow_text_free(&notes);
}

void print_causes_json(struct auxflow_text *text, const struct report *report)
{
	const struct explanation *explanation = report->explanation;

	auxflow_text_printf(text, ",\n\"comparison\": {\"verdict\": \"%s\", \"label\": ",
			    verdicts[explanation->verdict]);
	auxflow_text_json(text, explanation->label);
	add_number(text, "slow_calls", true, explanation->slow_count);
	add_number(text, "slow_ns", explanation->slow_count, rounded(explanation->slow));
	add_number(text, "typical_calls", true, explanation->typical_count);
	add_number(text, "typical_ns", explanation->typical_count, rounded(explanation->typical));
	add_number(text, "broken_calls", true, explanation->record->broken);
	auxflow_text_string(text, ", \"notes\": [");
	add_notes_as_list(text, report);
	auxflow_text_string(text, "]},\n\"causes\": [");
	for (size_t i = 0; i < explanation->causes.count; i++) {
		auxflow_text_string(text, i ? "," : "");
		add_cause(text, explanation, &explanation->causes.items[i]);
	}
	auxflow_text_string(text, "]");
}
