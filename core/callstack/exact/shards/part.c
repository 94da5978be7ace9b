/* Stores a shard's moves in place of the plugin's taking them, and gives them to it in a merge. */
#include "callstack/exact/shards/shards.h"
#include "util/arena.h"

#include <stdlib.h>

/* A part is a series of these. */
enum {
	PART_END,    /* the totals follow */
	PART_RENAME, /* of the thread whose number follows, with its new name */
	PART_FORGET,
	PART_MOVES,
};

/* How a move names its thread. */
enum {
	SAME_THREAD,
	NO_THREAD,
	NEW_THREAD, /* or one with a new name; its members follow */
	KNOWN_THREAD,
};

static void forget_thread(struct calls_shards *shards, uint32_t number)
{
	struct auxflow_thread *thread = auxflow_table_remove(&shards->threads, number);

	if (thread && thread->data && shards->plugin.free_data)
		shards->plugin.free_data(thread->data);
	free(thread);
	shards->last = NULL;
}

static struct auxflow_thread *keep_thread(struct calls_shards *shards,
					  struct auxflow_archive *archive,
					  struct auxflow_thread thread)
{
	struct auxflow_thread *known = auxflow_table_get(&shards->threads, thread.number);

	thread.data = known ? known->data : NULL;
	if (!known && (known = malloc(sizeof(*known))) &&
	    auxflow_table_put(&shards->threads, thread.number, known)) {
		free(known);
		known = NULL;
	}
	if (auxflow_archive_need(archive, known))
		*known = thread;
	return known;
}

static void write_thread(struct calls_shards *shards, struct auxflow_thread *thread)
{
	struct auxflow_archive *part = shards->part;
	bool is_same = shards->last && thread && shards->last->number == thread->number;
	struct auxflow_thread *known =
		is_same || !thread ? shards->last
				   : auxflow_table_get(&shards->threads, thread->number);

	if (!thread) {
		auxflow_archive_number(part, NO_THREAD);
	} else if (known && known->comm == thread->comm) {
		auxflow_archive_number(part, is_same ? SAME_THREAD
						     : KNOWN_THREAD + (uint64_t)thread->number);
	} else {
		auxflow_archive_number(part, NEW_THREAD);
		archive_thread(part, thread);
		known = keep_thread(shards, part, *thread);
	}
	shards->last = known;
}

static struct auxflow_thread *read_thread(struct calls_shards *shards)
{
	struct auxflow_archive *part = shards->part;
	uint64_t which = auxflow_archive_number(part, 0);
	struct auxflow_thread thread = { 0 };

	if (which == NO_THREAD)
		return NULL;
	if (which == NEW_THREAD) {
		archive_thread(part, &thread);
		shards->last = keep_thread(shards, part, thread);
	} else if (which != SAME_THREAD) {
		shards->last = auxflow_table_get(&shards->threads, which - KNOWN_THREAD);
	}
	auxflow_archive_expect(part, shards->last);
	return shards->last;
}

/* Returns @given when writing, and otherwise memory that lasts until the moves have been taken. */
static void *place_for(struct calls_shards *shards, const void *given, size_t size)
{
	return auxflow_archive_is_reading(shards->part)
		       ? auxflow_archive_need(shards->part,
					      auxflow_arena_alloc(&shards->arena, size + 1))
		       : (void *)given;
}

static void archive_summary(struct calls_shards *shards, struct auxflow_move_detail *detail)
{
	struct auxflow_archive *part = shards->part;

	AUXFLOW_ARCHIVE(part, detail->size);

	void *bytes = place_for(shards, detail->summary, detail->size);

	if (!bytes)
		return;
	auxflow_archive_bytes(part, bytes, detail->size);
	detail->summary = bytes;
	if (auxflow_archive_is_reading(part) && !part->file->failed &&
	    auxflow_archive_expect(part, shards->plugin.renumber))
		shards->plugin.renumber(shards->plugin.self, bytes, detail->size,
					shards->numbers.own);
}

/* It comes back as a run of its own. */
static void archive_lone_step(struct calls_shards *shards, struct auxflow_move_detail *detail)
{
	struct lone_step {
		struct auxflow_run run;
		struct auxflow_origin origin;
		struct auxflow_step step;
	} copy = { 0 }, *lone = place_for(shards, &copy, sizeof(copy));
	struct auxflow_edge edge;

	if (!lone)
		return;
	if (lone == &copy)
		copy = (struct lone_step){ *detail->run, *detail->run->origin,
					   detail->run->steps[detail->index] };
	archive_origin(shards->part, &lone->origin);
	archive_step(shards->part, &lone->step, &edge);
	lone->run.detail = archive_detail(shards->part, lone->run.detail, &shards->arena);
	if (lone == &copy)
		return;
	if (!(lone->step.edge = auxflow_intern_edge(shards->calls->session, &edge)))
		auxflow_archive_need(shards->part, NULL);
	lone->run =
		(struct auxflow_run){ &lone->origin, &lone->step, lone->run.detail, .count = 1 };
	detail->run = &lone->run;
}

static void archive_move_detail(struct calls_shards *shards, uint8_t kind,
				struct auxflow_move_detail *detail)
{
	struct auxflow_archive *part = shards->part;
	void *what;

	AUXFLOW_ARCHIVE(part, detail->instructions);
	AUXFLOW_ARCHIVE(part, detail->cycles);
	AUXFLOW_ARCHIVE(part, detail->cpu);
	if (kind < AUXFLOW_MOVE_SUMMARY)
		AUXFLOW_ARCHIVE(part, detail->address);
	else if (kind == AUXFLOW_MOVE_SUMMARY)
		archive_summary(shards, detail);
	else if (kind == AUXFLOW_MOVE_STEP)
		archive_lone_step(shards, detail);
	else if (kind == AUXFLOW_MOVE_SWITCH &&
		 (detail->change = what =
			  place_for(shards, detail->change, sizeof(*detail->change))))
		archive_switch(part, what);
	else if (kind == AUXFLOW_MOVE_ERROR &&
		 (detail->error = what = place_for(shards, detail->error, sizeof(*detail->error))))
		archive_trace_error(part, what);
}

/* Times are stored as differences, which are short. The thread has been dealt with. */
static void archive_move(struct calls_shards *shards, struct auxflow_move *move)
{
	struct auxflow_archive *part = shards->part;
	uint64_t form =
		auxflow_archive_number(part, move->flags << 5 | move->kind << 1 | !move->start);

	move->flags = (uint8_t)(form >> 5);
	move->kind = form >> 1 & 15;
	shards->time = move->time =
		shards->time + auxflow_archive_number(part, move->time - shards->time);
	if (!(form & 1))
		move->start = move->time - auxflow_archive_number(part, move->time - move->start);
	AUXFLOW_ARCHIVE(part, move->self);
	AUXFLOW_ARCHIVE(part, move->depth);
	move->function = archive_function(shards, part, move->function);
	auxflow_archive_expect(part, move->kind <= AUXFLOW_MOVE_STEP &&
					     move->depth < AUXFLOW_MAX_INLINED_DEPTH);
	if (shards->plugin.details || move->kind >= AUXFLOW_MOVE_SUMMARY)
		archive_move_detail(shards, move->kind, detail_of(move));
}

/* The moves lie in the tracker, and are stored just as it delivers them. */
static int store(void *self, const struct auxflow_move *moves, size_t count,
		 struct auxflow_error *error)
{
	struct calls_shards *shards = self;

	if (!shards->part)
		return 0;
	auxflow_archive_number(shards->part, PART_MOVES);
	archive_new_functions(shards, shards->part);
	auxflow_archive_number(shards->part, count);
	for (size_t i = 0; i < count; i++) {
		write_thread(shards, moves[i].thread);
		archive_move(shards, (struct auxflow_move *)&moves[i]);
	}
	return auxflow_archive_check(shards->part, error);
}

static void note_thread(void *self, const struct auxflow_thread *thread, bool is_gone)
{
	struct calls_shards *shards = self;

	if (!shards->part)
		return;
	auxflow_archive_number(shards->part, is_gone ? PART_FORGET : PART_RENAME);
	auxflow_archive_number(shards->part, thread->number);
	if (is_gone)
		forget_thread(shards, thread->number);
	else
		auxflow_archive_string(shards->part, thread->comm);
}

/* Before the shard only the stacks matter. */
static int summarize(void *self, void **worker, const struct auxflow_move *moves, size_t count,
		     struct auxflow_text *out, struct auxflow_error *error)
{
	const struct calls_shards *shards = self;

	return shards->part ? shards->plugin.summarize(shards->plugin.self, worker, moves, count,
						       out, error)
			    : 0;
}

static void free_worker(void *self, void *worker)
{
	const struct auxflow_calls_options *plugin = &((struct calls_shards *)self)->plugin;

	if (plugin->free_worker)
		plugin->free_worker(plugin->self, worker);
}

static void begin_part(void *self, struct auxflow_archive *part)
{
	((struct calls_shards *)self)->part = part;
}

static void end_part(void *self, struct auxflow_archive *part, bool is_last)
{
	struct calls_shards *shards = self;
	struct auxflow_error error;

	if (is_last && auxflow_calls_finish(shards->calls, &error))
		archive_file_fail(part->file, "%s", error.message);
	auxflow_archive_number(part, PART_END);
	archive_new_functions(shards, part);
	archive_totals(shards->calls, part);
}

/* A thread that has had no move yet is not known, and will be described with its first. */
static void change_thread(struct calls_shards *shards, bool is_gone)
{
	uint32_t number = (uint32_t)auxflow_archive_number(shards->part, 0);
	struct auxflow_thread *thread = auxflow_table_get(&shards->threads, number);
	const char *comm = is_gone ? NULL : auxflow_archive_string(shards->part, NULL);

	if (is_gone)
		forget_thread(shards, number);
	else if (thread && auxflow_archive_expect(shards->part, comm))
		thread->comm = comm;
}

/* They wait in the tracker, which delivers them at the end of the empty flow. */
static void read_moves(struct calls_shards *shards)
{
	struct tracker *tracker = &shards->calls->tracker;
	size_t count = auxflow_archive_number(shards->part, 0);

	arena_reuse(&shards->arena);
	auxflow_archive_expect(shards->part, count <= (size_t)(tracker->end - tracker->moves));
	for (size_t i = 0; i < count && !shards->part->file->failed; i++) {
		*detail_of(tracker->next) = (struct auxflow_move_detail){ 0 };
		*tracker->next = (struct auxflow_move){ .thread = read_thread(shards) };
		archive_move(shards, tracker->next++);
	}
}

static bool add_part(void *self, struct auxflow_archive *part)
{
	struct calls_shards *shards = self;
	uint64_t kind;

	shards->part = part;
	while ((kind = auxflow_archive_number(part, 0)) == PART_RENAME || kind == PART_FORGET)
		change_thread(shards, kind == PART_FORGET);
	archive_new_functions(shards, part);
	if (kind == PART_MOVES) {
		read_moves(shards);
		return true;
	}
	archive_totals(shards->calls, part);
	shards->numbers.count = shards->time = 0;
	return false;
}

int calls_join_shards(struct auxflow_calls *calls, struct auxflow_error *error)
{
	struct auxflow_calls_options *options = &calls->tracker.options;
	struct calls_shards *shards = calls->shards = calloc(1, sizeof(*shards));
	const struct auxflow_shard_ops ops = { sizeof(ops), shards,   calls_checkpoint,
					       begin_part,  end_part, add_part };

	if (!shards)
		return auxflow_out_of_memory(error);
	*shards = (struct calls_shards){ calls, .plugin = *options };
	if (!auxflow_is_writing_report(calls->session)) {
		options->self = shards;
		options->take = store;
		options->summarize = options->summarize && options->renumber ? summarize : NULL;
		options->free_worker = free_worker;
		calls->tracker.note_thread = note_thread;
	}
	return auxflow_shards_join(calls->session, &ops, error);
}

void calls_shards_free(struct calls_shards *shards)
{
	if (!shards)
		return;
	for (size_t i = 0; i < shards->threads.capacity; i++) {
		struct auxflow_thread *thread = shards->threads.slots[i].value;

		if (thread && thread->data && shards->plugin.free_data)
			shards->plugin.free_data(thread->data);
	}
	auxflow_table_free(&shards->threads, free);
	auxflow_arena_free(&shards->arena);
	free(shards->numbers.own);
	free(shards);
}
