#include "endings.h"

#include <stdlib.h>

/* In a summary it comes before its steps. */
struct section {
	uint64_t key;
	uint32_t level, count;
	uint64_t size;
	struct auxflow_context context;
	uint64_t address, time;
	uint64_t order; /* of its last step */
};

static bool is_user_address(uint64_t address)
{
	return address && !(address >> 63);
}

/* Returns LEVELS for a step that is of no use. */
static enum level level_of(const struct endings *endings, const struct auxflow_step *step)
{
	const struct auxflow_edge *edge = step->edge;

	if (!(step->kinds & AUXFLOW_STEP_BRANCH) || !(edge->from | edge->to) ||
	    !auxflow_wants_time(endings->itrace, step->time))
		return LEVELS;
	return is_user_address(edge->from) || is_user_address(edge->to) ? LEVEL_USER : LEVEL_KERNEL;
}

static bool is_of(const struct auxflow_run *run, uint64_t key)
{
	return thread_key_of_context(&run->origin->context) == key;
}

static void note_last(struct section *section, const struct auxflow_run *run, uint32_t index)
{
	const struct auxflow_edge *edge = run->steps[index].edge;
	bool goes_on = section->level == LEVEL_USER ? is_user_address(edge->to) : edge->to;

	section->context = run->origin->context;
	section->address = goes_on ? edge->to : edge->from;
	section->time = run->steps[index].time;
	section->order = run->order + index;
}

/* Goes back from the end of *@run to the first step of @section, and returns its index. */
static uint32_t find_start(const struct endings *endings, const struct auxflow_flow *flow,
			   const struct auxflow_run **run, struct section *section)
{
	for (;; --*run) {
		for (uint32_t i = is_of(*run, section->key) ? (*run)->count : 0; i--;) {
			enum level level = level_of(endings, &(*run)->steps[i]);

			if (level < section->level)
				return i + 1;
			if (level == section->level && !section->count++)
				note_last(section, *run, i);
			if (section->count == endings->most_steps)
				return i;
		}
		if (*run == flow->runs)
			return 0;
	}
}

static void write_section(const struct endings *endings, struct step_writer *writer,
			  const struct auxflow_flow *flow, const struct auxflow_run *last,
			  struct section section, struct auxflow_text *summary)
{
	const struct auxflow_run *run = last;
	uint32_t first = find_start(endings, flow, &run, &section);
	size_t at = summary->length;

	if (!section.count)
		return;
	auxflow_text_append(summary, &section, sizeof(section));
	step_writer_begin(writer, summary, section.count);
	for (; run <= last; run++, first = 0)
		for (uint32_t end = first; is_of(run, section.key) && end <= run->count; end++)
			if (end == run->count ||
			    level_of(endings, &run->steps[end]) != section.level) {
				step_writer_add(writer, run, first, end);
				first = end + 1;
			}
	section.size = summary->length - at - sizeof(section);
	if (!summary->failed)
		memcpy(summary->data + at, &section, sizeof(section));
}

bool endings_summarize(const struct endings *endings, struct step_writer *writer,
		       const struct auxflow_flow *flow, struct auxflow_text *summary)
{
	struct auxflow_table seen = { 0 };
	uint64_t bounds[2] = { summary->length };
	bool failed = false;

	auxflow_text_repeat(summary, 0, -summary->length % 8);
	bounds[1] = summary->length;
	for (size_t i = flow->run_count; i-- && !failed;) {
		const struct auxflow_run *run = &flow->runs[i];
		uint64_t key = thread_key_of_context(&run->origin->context);

		if (auxflow_table_get(&seen, key) ||
		    !auxflow_wants_context(endings->session, &run->origin->context))
			continue;
		failed = auxflow_table_put(&seen, key, summary);
		for (uint32_t level = 0; level < LEVELS; level++)
			write_section(endings, writer, flow, run,
				      (struct section){ .key = key, .level = level }, summary);
	}
	auxflow_text_append(summary, bounds, sizeof(bounds));
	auxflow_table_free(&seen, NULL);
	return !failed && !summary->failed;
}

static struct ending *ending_of(struct endings *endings, uint64_t key)
{
	struct ending *ending =
		auxflow_table_entry(&endings->by_key, key, &endings->arena, sizeof(*ending));

	if (ending)
		ending->key = key;
	return ending;
}

static void drop_front(struct auxflow_text *text, size_t size)
{
	text->length -= size;
	if (size)
		memmove(text->data, text->data + size, text->length);
}

static bool add_section(struct last_steps *steps, const struct section *section, size_t most)
{
	const struct section *old = (const struct section *)steps->sections.data;
	size_t dropped = 0, size = 0;

	steps->count += section->count;
	for (; dropped < steps->sections.length / sizeof(*old) &&
	       steps->count - old[dropped].count >= most;
	     dropped++) {
		steps->count -= old[dropped].count;
		size += old[dropped].size;
	}
	drop_front(&steps->log, size);
	drop_front(&steps->sections, dropped * sizeof(*old));
	auxflow_text_append(&steps->log, section + 1, section->size);
	auxflow_text_append(&steps->sections, section, sizeof(*section));
	steps->context = section->context;
	steps->address = section->address;
	steps->time = section->time;
	return !steps->log.failed && !steps->sections.failed;
}

static bool note_errors(struct endings *endings, const struct auxflow_flow *flow)
{
	for (size_t i = 0; i < flow->notice_count; i++) {
		const struct auxflow_trace_error *error = flow->notices[i].error;

		if (!error)
			continue;

		struct auxflow_context context = { .tid = error->tid,
						   .cpu = error->cpu,
						   .machine_pid = error->machine_pid,
						   .vcpu = error->vcpu,
						   .in_guest = error->machine_pid };
		struct ending *ending = ending_of(endings, thread_key_of_context(&context));

		if (!ending)
			return false;
		ending->error = *error;
		ending->error_order = flow->notices[i].order;
		ending->error_batch = endings->batch;
	}
	return true;
}

bool endings_combine(struct endings *endings, const struct auxflow_flow *flow,
		     struct auxflow_text *summary)
{
	const uint64_t *bounds = (const uint64_t *)(summary->data + summary->length) - 2;

	endings->batch++;
	if (!note_errors(endings, flow))
		return false;
	for (const char *next = summary->data + bounds[1]; next < (const char *)bounds;) {
		const struct section *section = (const struct section *)next;
		struct ending *ending = ending_of(endings, section->key);

		if (!ending ||
		    !add_section(&ending->steps[section->level], section, endings->most_steps))
			return false;
		if (section->level == LEVEL_USER) {
			struct last_steps *kernel = &ending->steps[LEVEL_KERNEL];

			kernel->count = kernel->log.length = kernel->sections.length = 0;
		}
		if (ending->error_batch != endings->batch || section->order >= ending->error_order)
			ending->error_batch = 0;
		next += sizeof(*section) + section->size;
	}
	summary->length = bounds[0];
	return true;
}

/* What a thread has while its trace lasts. */
struct open_frames {
	uint64_t *called_from; /* by depth */
	size_t capacity;
	struct final_frame *left; /* the frames that its end has left unfinished */
	size_t left_count, left_capacity;
};

void endings_free_thread(void *data)
{
	struct open_frames *open = data;

	free(open->called_from);
	free(open->left);
	free(open);
}

static bool enter(struct open_frames *open, const struct auxflow_move *move)
{
	if (auxflow_grow(&open->called_from, &open->capacity, (size_t)move->depth + 1,
			 sizeof(*open->called_from)))
		return false;
	open->called_from[move->depth] =
		move->flags & AUXFLOW_MOVE_CALLED ? auxflow_move_detail(move)->address : 0;
	return true;
}

static bool leave(struct open_frames *open, const struct auxflow_move *move)
{
	if (!(move->flags & AUXFLOW_MOVE_UNFINISHED))
		return true;
	if (auxflow_grow(&open->left, &open->left_capacity, open->left_count + 1,
			 sizeof(*open->left)))
		return false;
	open->left[open->left_count++] =
		(struct final_frame){ move->function, move->depth, open->called_from[move->depth] };
	return true;
}

static bool end(struct endings *endings, struct open_frames *open, const struct auxflow_move *move)
{
	struct ending *ending = ending_of(endings, thread_key(move->thread));

	if (!ending)
		return false;
	free(ending->frames);
	ending->thread = *move->thread;
	ending->frames = open->left;
	ending->frame_count = open->left_count;
	open->left = NULL;
	open->left_count = open->left_capacity = 0;
	return true;
}

static bool take(struct endings *endings, const struct auxflow_move *move)
{
	struct open_frames *open = move->thread->data;

	if (!open && !(open = move->thread->data = calloc(1, sizeof(*open))))
		return false;
	if (move->kind == AUXFLOW_MOVE_ENTER || move->kind == AUXFLOW_MOVE_INFER)
		return enter(open, move);
	if (move->kind == AUXFLOW_MOVE_LEAVE)
		return leave(open, move);
	return move->kind != AUXFLOW_MOVE_END || end(endings, open, move);
}

int endings_take(void *self, const struct auxflow_move *moves, size_t count,
		 struct auxflow_error *error)
{
	for (size_t i = 0; i < count; i++)
		if (!take(self, &moves[i]))
			return auxflow_out_of_memory(error);
	return 0;
}

static void free_ending(void *value)
{
	struct ending *ending = value;

	for (size_t i = 0; i < LEVELS; i++) {
		auxflow_text_free(&ending->steps[i].log);
		auxflow_text_free(&ending->steps[i].sections);
	}
	free(ending->frames);
}

void endings_free(struct endings *endings)
{
	auxflow_table_free(&endings->by_key, free_ending);
	auxflow_arena_free(&endings->arena);
}
