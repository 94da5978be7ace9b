#include "step_log.h"

#define STEP_LOG_RUN_STEPS 256

enum {
	INSTRUCTION_BITS = 8,
	ELAPSED_BITS = 32 - STEP_LOG_SLOT_BITS - INSTRUCTION_BITS,
	/* No step has so many instructions. Such an item has a tag in place of a time. */
	TAGGED = (1 << INSTRUCTION_BITS) - 1,
};

/* The first three are followed by that struct, at the next multiple of 8 bytes. */
enum tag {
	TAG_ORIGIN,
	TAG_EDGE, /* it is now the one in the item's slot */
	TAG_WIDE, /* a step whose values are too large for an item */
	TAG_PADDING,
};

struct item {
	uint32_t slot : STEP_LOG_SLOT_BITS;
	uint32_t instructions : INSTRUCTION_BITS;
	uint32_t elapsed : ELAPSED_BITS;
};

struct wide {
	uint64_t time;
	uint32_t instructions, kinds;
};

#define MOST_FOR_A_STEP                                                                            \
	(4 * sizeof(struct item) + sizeof(struct auxflow_edge) + sizeof(struct wide))

static uint64_t key_of(int32_t machine_pid, bool in_guest, int32_t tid, int32_t cpu)
{
	uint32_t machine = in_guest ? ~(uint32_t)machine_pid : 0;

	return (uint64_t)machine << 32 | (tid > 0 ? (uint32_t)tid : ~(uint32_t)(cpu + 1));
}

uint64_t thread_key(const struct auxflow_thread *thread)
{
	return key_of(thread->machine_pid, thread->in_guest, thread->tid, thread->cpu);
}

uint64_t thread_key_of_context(const struct auxflow_context *context)
{
	return key_of(context->machine_pid, context->in_guest, context->tid,
		      context->machine_pid && context->in_guest ? context->vcpu : context->cpu);
}

void step_writer_begin(struct step_writer *writer, struct auxflow_text *log, size_t steps)
{
	writer->log = log;
	writer->origin = NULL;
	/* No step is close enough after this to do without its whole time. */
	writer->time = UINT64_C(1) << 63;
	for (writer->slots = 1; writer->slots < 2 * steps && writer->slots < STEP_LOG_SLOTS;)
		writer->slots *= 2;
	memset(writer->edge_ids, 0, writer->slots * sizeof(*writer->edge_ids));
}

static size_t padding_after(const struct item *item)
{
	return -(uintptr_t)(item + 1) % sizeof(uint64_t) / sizeof(*item);
}

static struct item *put(struct item *next, enum tag tag, uint32_t slot, const void *data,
			size_t size)
{
	next[0] = next[1] = (struct item){ slot, TAGGED, tag };
	next += 1 + padding_after(next);
	memcpy(next, data, size);
	return next + size / sizeof(*next);
}

static inline struct item *put_step(struct step_writer *writer, struct item *next,
				    const struct auxflow_step *step)
{
	uint64_t id = step->edge->id, elapsed = step->time - writer->time;
	uint32_t slot = (uint32_t)(id ^ id >> 32) & (writer->slots - 1);

	if (writer->edge_ids[slot] != id || !id) {
		writer->edge_ids[slot] = id;
		next = put(next, TAG_EDGE, slot, step->edge, sizeof(*step->edge));
	}
	writer->time = step->time;
	if (elapsed >> ELAPSED_BITS || step->instructions >= TAGGED ||
	    step->kinds != AUXFLOW_STEP_BRANCH)
		return put(next, TAG_WIDE, slot,
			   &(struct wide){ step->time, step->instructions, step->kinds },
			   sizeof(struct wide));
	*next = (struct item){ slot, step->instructions, (uint32_t)elapsed };
	return next + 1;
}

void step_writer_add(struct step_writer *writer, const struct auxflow_run *run, uint32_t first,
		     uint32_t end)
{
	struct auxflow_text *log = writer->log;

	while (first < end &&
	       auxflow_text_reserve(log, 3 * sizeof(struct item) + sizeof(*run->origin) +
						 STEP_LOG_RUN_STEPS * MOST_FOR_A_STEP)) {
		struct item *next = (struct item *)(log->data + log->length);
		uint32_t stop = end - first < STEP_LOG_RUN_STEPS ? end : first + STEP_LOG_RUN_STEPS;

		if (writer->origin != run->origin)
			next = put(next, TAG_ORIGIN, 0, run->origin, sizeof(*run->origin));
		writer->origin = run->origin;
		while (first < stop)
			next = put_step(writer, next, &run->steps[first++]);
		*next = (struct item){ 0, TAGGED, TAG_PADDING };
		next += !padding_after(next);
		log->length = (size_t)((char *)next - log->data);
	}
}

struct step_reader {
	const struct item *next, *end;
	struct auxflow_origin origin;
	uint64_t time;
	struct auxflow_step steps[STEP_LOG_RUN_STEPS];
	const struct auxflow_edge *edges[STEP_LOG_SLOTS];
};

/* Returns the number of steps that the item has given @step. */
static uint32_t read_tagged(struct step_reader *reader, const struct item *item,
			    struct auxflow_step *step)
{
	const void *data = item + 1 + padding_after(item);
	const struct wide *wide = data;

	switch (item->elapsed) {
	case TAG_ORIGIN:
		reader->origin = *(const struct auxflow_origin *)data;
		reader->next = (const void *)((const struct auxflow_origin *)data + 1);
		return 0;
	case TAG_EDGE:
		reader->edges[item->slot] = data;
		reader->next = (const void *)(reader->edges[item->slot] + 1);
		return 0;
	case TAG_WIDE:
		reader->time = wide->time;
		*step = (struct auxflow_step){ reader->edges[item->slot], wide->time, 0,
					       wide->instructions, wide->kinds };
		reader->next = (const void *)(wide + 1);
		return 1;
	default:
		return 0;
	}
}

/* Returns the number of steps that it has read, which all have one origin. */
static uint32_t read_steps(struct step_reader *reader)
{
	uint32_t count = 0;

	while (reader->next < reader->end && count < STEP_LOG_RUN_STEPS) {
		const struct item *item = reader->next;

		if (count && item->instructions == TAGGED && item->elapsed == TAG_ORIGIN)
			break;
		reader->next++;
		if (item->instructions == TAGGED) {
			count += read_tagged(reader, item, &reader->steps[count]);
			continue;
		}
		reader->time += item->elapsed;
		reader->steps[count++] =
			(struct auxflow_step){ reader->edges[item->slot], reader->time, 0,
					       item->instructions, AUXFLOW_STEP_BRANCH };
	}
	return count;
}

static int follow(struct auxflow_calls *calls, const struct auxflow_origin *origin,
		  const struct auxflow_step *steps, uint32_t count, struct auxflow_error *error)
{
	struct auxflow_run run = { .origin = origin, .steps = steps, .count = count };
	struct auxflow_flow flow = { .runs = &run,
				     .run_count = 1,
				     .step_count = count,
				     .queue_count = origin->queue + 1,
				     .in_order = true };

	return auxflow_calls_follow(calls, &flow, error);
}

int replay_follow(struct replay *replay, const struct auxflow_text *log,
		  struct auxflow_error *error)
{
	/* Each section fills the slots that it uses. */
	struct step_reader reader;

	reader.next = (const void *)log->data;
	reader.end = log->length ? (const void *)(log->data + log->length) : reader.next;
	reader.time = 0;
	reader.origin = (struct auxflow_origin){ 0 };
	for (uint32_t count; !*replay->done && (count = read_steps(&reader));) {
		uint32_t first = replay->skip < count ? (uint32_t)replay->skip : count;

		replay->skip -= first;
		for (; first < count && reader.steps[first].time < replay->since; first++) {
			replay->earlier = reader.steps[first];
			replay->origin = reader.origin;
		}
		if (first == count)
			continue;
		if (replay->since && replay->earlier.edge &&
		    follow(replay->calls, &replay->origin, &replay->earlier, 1, error))
			return -1;
		replay->since = 0;
		if (follow(replay->calls, &reader.origin, reader.steps + first, count - first,
			   error))
			return -1;
	}
	return 0;
}

int replay_finish(const struct replay *replay, struct auxflow_error *error)
{
	*replay->done = true;
	return auxflow_calls_finish(replay->calls, error);
}
