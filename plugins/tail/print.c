#include "print.h"

#include "../common/places.h"

#include <auxflow/output.h>
#include <inttypes.h>

#define BILLION 1000000000
#define DEEPEST_INDENT 40

static void print_place(struct auxflow_text *text, const char *before, struct place place)
{
	auxflow_text_string(text, before);
	if (place.map)
		place_print(text, place.map, place.offset);
	else
		auxflow_text_printf(text, "%#" PRIx64, place.offset);
}

static void print_heading(struct auxflow_text *text, const struct ending *ending)
{
	const struct auxflow_thread *thread = &ending->thread;
	const struct last_steps *last = very_last(ending);

	auxflow_text_plain(text, thread->comm, "");
	auxflow_text_printf(text, " %d/%d", thread->pid, thread->tid);
	if (thread->machine_pid)
		auxflow_text_printf(text, " in guest %d", thread->machine_pid);
	else if (thread->in_guest)
		auxflow_text_string(text, " in a guest");
	auxflow_text_string(text, ", last seen");
	if (last->context.cpu >= 0)
		auxflow_text_printf(text, " on CPU %d", last->context.cpu);
	if (last->time)
		auxflow_text_printf(text, " at %" PRIu64 ".%09" PRIu64, last->time / BILLION,
				    last->time % BILLION);
	auxflow_text_string(text,
			    last->time || last->context.cpu >= 0 ? "\n" : " at an unknown time\n");
	if (ending->error_batch) {
		auxflow_text_string(text, "  Its trace ends in an error, so it may have run on: ");
		auxflow_text_plain(text, ending->error.message, "");
		auxflow_text_string(text, "\n");
	}
}

/* Where the frame at @index has got to: at its pending call, or else at the thread's last step. */
static struct place place_in_frame(const struct ending *ending, const struct naming *naming,
				   size_t index)
{
	const struct final_frame *frame = &ending->frames[index];
	const struct auxflow_function *function =
		auxflow_calls_function(naming->frames, frame->function);
	const struct last_steps *last = &ending->steps[function->in_kernel];
	bool is_last =
		!index || (!function->in_kernel &&
			   auxflow_calls_function(naming->frames, frame[-1].function)->in_kernel);

	if (!last->count)
		last = very_last(ending);

	struct place place =
		place_of(&last->context, is_last ? last->address : frame[-1].called_from);

	if (place.map && place.map->image != function->image)
		return (struct place){ 0 };
	return place;
}

static void print_frame(struct auxflow_text *text, size_t number, const char *name,
			const struct auxflow_source_frame *source, const char *remark)
{
	auxflow_text_printf(text, "    #%-3zu", number);
	auxflow_text_plain(text, name, "");
	auxflow_text_string(text, remark);
	if (source && source->file && source->line) {
		auxflow_text_string(text, " at ");
		auxflow_text_plain(text, source->file, "");
		auxflow_text_printf(text, ":%" PRIu32, source->line);
	}
}

static void print_stack(struct auxflow_text *text, const struct ending *ending,
			const struct naming *naming)
{
	size_t number = 0;

	auxflow_text_string(text, ending->frame_count ? "\n  Stack, innermost first:\n" : "");
	for (size_t i = 0; i < ending->frame_count; i++) {
		const char *name = auxflow_calls_name(naming->frames, ending->frames[i].function);
		struct place place = place_in_frame(ending, naming, i);
		struct auxflow_source_frames source = { 0 };

		if (place.map)
			source = auxflow_source_frames(place.map, place.offset);
		for (; naming->inlines && source.count > 1; source.count--, source.frames++) {
			print_frame(text, number++, auxflow_source_name(place.map, source.frames),
				    source.frames, " (inlined)");
			auxflow_text_string(text, "\n");
		}

		const struct auxflow_source_frame *own =
			source.count ? &source.frames[source.count - 1] : NULL;

		print_frame(text, number++, name, own, "");
		if (place.map && !(own && own->file && own->line)) {
			auxflow_text_string(text, " in ");
			auxflow_text_plain(text, auxflow_image_short_name(place.map->image), "");
			auxflow_text_printf(text, " at 0x%" PRIx64,
					    auxflow_source_address(place.map, place.offset));
		} else if (!place.map && place.offset) {
			print_place(text, " at ", place);
		}
		auxflow_text_string(text, "\n");
	}
}

static void print_event(struct auxflow_text *text, const struct line *line)
{
	static const char *const words[] = {
		[LINE_SYSCALL] = "system call at ",
		[LINE_INTERRUPT] = "fault or interrupt at ",
		[LINE_NULL_CALL] = "call or jump to address 0 at ",
		[LINE_UNTRACED] = "left the trace at ",
	};

	if (line->kind == LINE_GAP) {
		auxflow_text_string(text, "[gap in the trace]");
		return;
	}
	print_place(text, words[line->kind], line->from);
	if (line->at_indirect_call)
		auxflow_text_string(text, ", in a call through a pointer");
}

static void print_line(struct auxflow_text *text, const struct line *line,
		       const struct naming *naming)
{
	if (line->kind == LINE_CALL || line->kind == LINE_INSIDE) {
		auxflow_text_string(text, line->kind == LINE_CALL ? "call " : "in ");
		auxflow_text_plain(text, auxflow_calls_name(naming->lines, line->function), "");
		if (line->kind == LINE_CALL && line->from.offset)
			print_place(text, " at ", line->from);
	} else if (line->kind == LINE_BRANCH) {
		if (line->rounds > 1)
			auxflow_text_printf(text, "loop, %" PRIu32 " times ", line->rounds);
		print_place(text, line->rounds > 1 ? "from " : "branch from ", line->from);
		print_place(text, line->rounds > 1 ? " back to " : " to ", line->to);
	} else {
		print_event(text, line);
	}
	auxflow_text_string(text, line->hides_inside ? " ...\n" : "\n");
}

static void indent(struct auxflow_text *text, int32_t depth)
{
	auxflow_text_repeat(text, ' ',
			    4 + 2 * (size_t)(depth < DEEPEST_INDENT ? depth : DEEPEST_INDENT));
}

static void print_tree(struct auxflow_text *text, const struct tree *tree, const char *where,
		       const struct naming *naming)
{
	int32_t least = INT32_MAX;

	if (tree->count)
		auxflow_text_printf(text, "\n  Last calls and taken branches%s, oldest first:\n",
				    where);
	for (size_t i = 0; i < tree->count; i++)
		least = tree->lines[i].depth < least ? tree->lines[i].depth : least;
	for (size_t i = 0; i < tree->count; i++) {
		const struct line *line = &tree->lines[i];

		if (line->follows_cut) {
			indent(text, line->depth - least);
			auxflow_text_string(text, "...\n");
		}
		indent(text, line->depth - least);
		print_line(text, line, naming);
	}
}

void print_view(struct view *view, const struct naming *naming)
{
	print_heading(&view->text, view->ending);
	print_stack(&view->text, view->ending, naming);
	print_tree(&view->text, &view->trees[LEVEL_USER],
		   naming->traces_kernel ? " in user space" : "", naming);
	print_tree(&view->text, &view->trees[LEVEL_KERNEL], " in the kernel", naming);
}
