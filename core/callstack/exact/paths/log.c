#include "callstack/exact/paths/log.h"

#include "callstack/exact/paths/partial.h"

#include <stdio.h>
#include <stdlib.h>

struct root {
	uint64_t id;
	uint64_t batch; /* in which it, or the first that was merged into it, began */
};

struct thread_path {
	struct root own; /* a thread's paths join the others' when it ends, and its name is known */
	struct root segments[2];
	uint32_t marker;       /* the depth of the upper segment's, or 0 */
	uint32_t *names;       /* by depth */
	struct work *own_work; /* likewise, with counts; modulo 2^64 until the frame ends */
	struct work last_count;
	size_t capacity, own_capacity;
};

bool log_init(struct path_log *log)
{
	return (log->latest_news = auxflow_arena_alloc(&log->arena, sizeof(struct news)));
}

void log_free(struct path_log *log)
{
	auxflow_text_free(&log->text);
	auxflow_text_free(&log->news);
	free(log->groups);
	auxflow_table_free(&log->group_numbers, NULL);
	auxflow_table_free(&log->threads, NULL);
	auxflow_arena_free(&log->arena);
}

void log_free_thread(void *data)
{
	struct thread_path *path = data;

	free(path->names);
	free(path->own_work);
	free(path);
}

void log_begin_batch(struct path_log *log)
{
	log->header =
		(struct log_header){ log->header.batch + 1, log->latest_news, log->latest_news };
	log->sought = NULL;
	log->news.length = log->text.length = 0;
	auxflow_text_append(&log->text, &log->header, sizeof(log->header));
}

bool log_end_batch(struct path_log *log)
{
	if (log->text.failed || log->news.failed)
		return false;
	if (log->news.length) {
		struct news *news =
			auxflow_arena_alloc(&log->arena, sizeof(*news) + log->news.length);

		if (!news)
			return false;
		news->size = log->news.length;
		memcpy(news->entries, log->news.data, news->size);
		log->header.after = log->latest_news = log->latest_news->next = news;
	}
	memcpy(log->text.data, &log->header, sizeof(log->header));
	return true;
}

static inline void add_entry(struct auxflow_text *text, struct entry entry)
{
	if (auxflow_text_reserve(text, sizeof(entry))) {
		*(struct entry *)(void *)(text->data + text->length) = entry;
		text->length += sizeof(entry);
	}
}

static uint32_t padded(size_t size)
{
	return (uint32_t)(size + -size % sizeof(uint64_t));
}

static void add_with_bytes(struct auxflow_text *text, struct entry entry, const void *bytes,
			   size_t size)
{
	entry.number = padded(size);
	add_entry(text, entry);
	auxflow_text_append(text, bytes, size);
	auxflow_text_repeat(text, 0, entry.number - size);
}

static void add_seek(struct auxflow_text *text, uint64_t root, const uint32_t *names,
		     uint32_t count)
{
	add_with_bytes(text, (struct entry){ ENTRY_SEEK, (uint16_t)count, 0, root }, names,
		       count * sizeof(*names));
}

/* Makes @root part of the node at the end of @names, below the root with the id @above. */
static void merge(struct path_log *log, const struct root *root, uint64_t above,
		  const uint32_t *names, uint32_t count)
{
	struct entry entry = { ENTRY_MERGE, (uint16_t)count,
			       (uint32_t)sizeof(entry) + padded(count * sizeof(*names)), root->id };

	add_entry(&log->text, entry);
	add_seek(&log->text, above, names, count);
	if (root->batch != log->header.batch) {
		add_entry(&log->news, entry);
		add_seek(&log->news, above, names, count);
	}
	log->sought = NULL;
}

/* Sees that the entries' path reaches the frame at @depth, and returns its depth in that. */
static inline uint16_t reach(struct path_log *log, const struct thread_path *path, uint32_t depth)
{
	uint32_t marker = depth >= path->marker ? path->marker : 0;
	const struct root *root = &path->segments[marker != 0];

	if (__builtin_expect(log->sought != root, false))
		add_seek(&log->text, root->id, path->names + marker + 1, depth - marker);
	log->sought = root;
	return (uint16_t)(depth - marker);
}

/* Returns 0 if out of memory. */
static uint32_t group_named(struct path_log *log, const char *text)
{
	uint64_t key = auxflow_hash_bytes(0, text, strlen(text));
	uint32_t *known;

	while ((known = auxflow_table_entry(&log->group_numbers, key++, &log->arena,
					    sizeof(*known))) &&
	       *known)
		if (!strcmp(log->groups[*known ^ AUXFLOW_PATH_GROUP], text))
			return *known;
	if (!known ||
	    auxflow_grow(&log->groups, &log->group_capacity, log->group_count + 1,
			 sizeof(*log->groups)) ||
	    !(log->groups[log->group_count] = auxflow_arena_string(&log->arena, text)))
		return 0;
	return *known = AUXFLOW_PATH_GROUP | (uint32_t)log->group_count++;
}

/* A thread that has run another program ends twice, and has a group for each name. */
static uint32_t group_of_thread(struct path_log *log, const struct auxflow_thread *thread)
{
	const char *name = *thread->comm ? thread->comm : "[unknown]";
	char text[96];

	if (!log->options.each_thread)
		return group_named(log, name);
	snprintf(text, sizeof(text), "%.48s %d/%d", name, thread->pid, thread->tid);

	uint32_t group = group_named(log, text);
	struct auxflow_thread *copy =
		group ? auxflow_table_entry(&log->threads, group, &log->arena, sizeof(*copy))
		      : NULL;

	if (!copy)
		return 0;
	*copy = *thread;
	copy->data = NULL;
	return group;
}

static bool end_thread(struct path_log *log, const struct auxflow_thread *thread)
{
	const struct thread_path *path = thread->data;
	char machine[32] = "[guest]";
	uint32_t names[2] = { 0 }, count = 0;

	if (thread->machine_pid)
		snprintf(machine, sizeof(machine), "[guest %d]", thread->machine_pid);
	if (log->options.by_thread && thread->in_guest &&
	    !(names[count++] = group_named(log, machine)))
		return false;
	if (log->options.by_thread && !(names[count++] = group_of_thread(log, thread)))
		return false;
	merge(log, &path->own, FINAL_ROOT, names, count);
	return true;
}

static bool grow(const struct path_log *log, struct thread_path *path, size_t depth)
{
	return !auxflow_grow(&path->names, &path->capacity, depth + 1, sizeof(*path->names)) &&
	       (!log->options.counts || !auxflow_grow(&path->own_work, &path->own_capacity,
						      path->capacity, sizeof(*path->own_work)));
}

static inline bool note_frame(const struct path_log *log, struct thread_path *path,
			      const struct auxflow_move *move)
{
	if (move->depth >= path->capacity && !grow(log, path, move->depth))
		return false;
	path->names[move->depth] = move->function;
	return true;
}

static struct root new_root(struct path_log *log)
{
	return (struct root){ ++log->last_id, log->header.batch };
}

static bool open_segment(struct path_log *log, const struct auxflow_move *move)
{
	struct thread_path *path = move->thread->data;

	if (!path && !(path = move->thread->data = calloc(1, sizeof(*path))))
		return false;
	if (!path->own.id)
		path->own = new_root(log);
	path->marker = move->depth;
	path->segments[move->depth != 0] = new_root(log);
	log->sought = NULL;
	return note_frame(log, path, move);
}

static bool take_rare(struct path_log *log, const struct auxflow_move *move)
{
	if (move->kind == AUXFLOW_MOVE_OPEN)
		return open_segment(log, move);
	if (move->kind == AUXFLOW_MOVE_END)
		return end_thread(log, move->thread);

	struct thread_path *path = move->thread->data;
	struct root *segment = &path->segments[path->marker != 0];

	if (move->kind == AUXFLOW_MOVE_SUMMARY) {
		const struct auxflow_move_detail *detail = auxflow_move_detail(move);

		log->left_out += partial_left_out(detail->summary);
		add_with_bytes(&log->text,
			       (struct entry){ .kind = ENTRY_ADD_PARTIAL,
					       .depth = reach(log, path, move->depth) },
			       detail->summary, detail->size);
	} else if (move->kind == AUXFLOW_MOVE_INFER) {
		merge(log, segment, ++log->last_id, &move->function, 1);
		segment->id = log->last_id;
		return note_frame(log, path, move);
	} else if (move->kind == AUXFLOW_MOVE_ATTACH) {
		merge(log, segment, path->segments[0].id, path->names + 1, move->depth);
		path->marker = 0;
	} else if (move->kind == AUXFLOW_MOVE_CLOSE) {
		merge(log, segment, path->own.id, NULL, 0);
		path->marker = 0;
	}
	return true;
}

/* What a thread runs between two moves is the top frame's own. This follows the move's taking. */
static void count_move(struct path_log *log, const struct auxflow_move *move)
{
	struct thread_path *path = move->thread->data;
	struct work *own = &path->own_work[move->depth];
	struct work since = work_minus(work_at(move), path->last_count);

	path->last_count = work_at(move);
	if (move->kind == AUXFLOW_MOVE_SUMMARY) {
		const struct partial_header *partial = auxflow_move_detail(move)->summary;

		*own = work_plus(*own, work_minus(since, partial->work));
	} else if (move->kind == AUXFLOW_MOVE_LEAVE && move->flags & AUXFLOW_MOVE_WANTED) {
		struct work all = work_plus(*own, since);
		uint16_t depth = reach(log, path, move->depth);

		add_entry(&log->text,
			  (struct entry){ ENTRY_COUNT, depth, move->flags & AUXFLOW_MOVE_CALLED,
					  all.instructions });
		if (all.cycles)
			add_entry(&log->text, (struct entry){ ENTRY_CYCLES, depth, 0, all.cycles });
	} else if (move->kind == AUXFLOW_MOVE_ENTER || move->kind == AUXFLOW_MOVE_INFER ||
		   move->kind == AUXFLOW_MOVE_OPEN) {
		*own = (struct work){ 0 };
		if (move->depth)
			own[-1] = work_plus(own[-1], since);
	}
}

static bool take_move(struct path_log *log, const struct auxflow_move *move)
{
	struct thread_path *path = move->thread->data;

	if (move->kind == AUXFLOW_MOVE_LEAVE) {
		if (move->flags & AUXFLOW_MOVE_WANTED)
			add_entry(&log->text,
				  (struct entry){ ENTRY_WEIGH, reach(log, path, move->depth), 0,
						  move->self });
		else
			log->left_out += move->self;
	} else if (move->kind == AUXFLOW_MOVE_ENTER) {
		if (!note_frame(log, path, move))
			return false;
		add_entry(&log->text,
			  (struct entry){ ENTRY_ENTER, reach(log, path, move->depth - 1U) + 1,
					  move->function, 0 });
	} else if (!take_rare(log, move)) {
		return false;
	}
	if (log->options.counts)
		count_move(log, move);
	return !log->text.failed;
}

static inline void count_call(struct auxflow_path_counts *counts, const struct auxflow_move *leave,
			      struct work own)
{
	path_counts_add(counts, &(struct auxflow_path_counts){ leave->flags & AUXFLOW_MOVE_CALLED,
							       own.instructions, own.cycles });
}

/* Does without entries for as long as the moves are calls on the path that the forest is on. */
static inline __attribute__((always_inline)) const struct auxflow_move *
take_directly(struct path_log *log, const struct auxflow_move *move, const struct auxflow_move *end,
	      bool has_counts)
{
	const struct auxflow_thread *thread = move->thread;
	struct thread_path *path = thread->data;

	if (!path || log->sought != &path->segments[path->marker != 0])
		return move;

	struct tree *tree = &log->direct->tree;
	uint32_t *nodes = log->direct->path, *names = path->names;
	size_t marker = path->marker, capacity = path->capacity;
	struct work *own = path->own_work, last = path->last_count;

	for (; move < end && move->thread == thread && move->depth > marker; move++) {
		size_t depth = move->depth;
		uint32_t *node = &nodes[depth - marker];

		if (move->kind == AUXFLOW_MOVE_LEAVE) {
			if (move->flags & AUXFLOW_MOVE_WANTED)
				tree->nodes[*node].weight += move->self;
			else
				log->left_out += move->self;
			if (has_counts && move->flags & AUXFLOW_MOVE_WANTED)
				count_call(&tree->counts[*node], move,
					   work_plus(own[depth], work_minus(work_at(move), last)));
		} else if (move->kind == AUXFLOW_MOVE_ENTER && depth < capacity &&
			   (*node = tree_child(tree, node[-1], move->function))) {
			names[depth] = move->function;
			if (has_counts) {
				own[depth] = (struct work){ 0 };
				own[depth - 1] =
					work_plus(own[depth - 1], work_minus(work_at(move), last));
			}
		} else {
			break;
		}
		if (has_counts)
			last = work_at(move);
	}
	path->last_count = last;
	return move;
}

static bool replay_directly(struct path_log *log)
{
	bool replayed = !log->direct || forest_replay(log->direct, &log->text);

	if (log->direct)
		log->text.length = sizeof(log->header);
	return replayed;
}

bool log_take(struct path_log *log, const struct auxflow_move *moves, size_t count)
{
	const struct auxflow_move *end = moves + count;

	for (const struct auxflow_move *move = moves; move < end; move++) {
		if (log->direct)
			move = log->options.counts ? take_directly(log, move, end, true)
						   : take_directly(log, move, end, false);
		if (move < end && (!take_move(log, move) || !replay_directly(log)))
			return false;
	}
	return true;
}
