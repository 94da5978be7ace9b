#include "step_log.h"

#define STEP_LOG_RUN_STEPS 256

/* An item with one of these in place of an edge is followed by that struct. */
enum {
	ITEM_ORIGIN,
	ITEM_EDGE,
	ITEM_WIDE, /* for the next step, if its own item cannot hold its values */
};

/* Otherwise it is a step, whose edge lies so many items before it. */
struct item {
	uint32_t edge;
	uint16_t instructions, elapsed;
};

struct wide {
	uint64_t time;
	uint32_t instructions, kinds;
};

#define MOST_FOR_A_STEP                                                                            \
	(3 * sizeof(struct item) + sizeof(struct auxflow_edge) + sizeof(struct wide))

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

void step_writer_begin(struct step_writer *writer, struct auxflow_text *log)
{
	writer->log = log;
	writer->origin = NULL;
	/* No step is close enough after this to do without its whole time. */
	writer->time = UINT64_C(1) << 63;
	writer->section++;
}

static struct item *put(struct item *next, uint32_t tag, const void *data, size_t size)
{
	*next++ = (struct item){ .edge = tag };
	memcpy(next, data, size);
	return next + size / sizeof(*next);
}

static inline struct item *put_step(struct step_writer *writer, struct item *next,
				    const struct auxflow_step *step)
{
	const struct item *first = (const struct item *)writer->log->data;
	uint64_t id = step->edge->id, elapsed = step->time - writer->time;
	struct written_edge *known = &writer->edges[(id ^ id >> 32) % STEP_LOG_EDGE_SLOTS];

	if (known->id != id || known->section != writer->section || !id) {
		*known = (struct written_edge){ id, writer->section, (uint32_t)(next + 1 - first) };
		next = put(next, ITEM_EDGE, step->edge, sizeof(*step->edge));
	}
	if ((elapsed | step->instructions) > UINT16_MAX || step->kinds != AUXFLOW_STEP_BRANCH)
		next = put(next, ITEM_WIDE,
			   &(struct wide){ step->time, step->instructions, step->kinds },
			   sizeof(struct wide));
	*next = (struct item){ (uint32_t)(next - first) - known->at, (uint16_t)step->instructions,
			       (uint16_t)elapsed };
	writer->time = step->time;
	return next + 1;
}

void step_writer_add(struct step_writer *writer, const struct auxflow_run *run, uint32_t first,
		     uint32_t end)
{
	struct auxflow_text *log = writer->log;

	while (first < end &&
	       auxflow_text_reserve(log, sizeof(struct item) + sizeof(*run->origin) +
						 STEP_LOG_RUN_STEPS * MOST_FOR_A_STEP)) {
		struct item *next = (struct item *)(log->data + log->length);
		uint32_t stop = end - first < STEP_LOG_RUN_STEPS ? end : first + STEP_LOG_RUN_STEPS;

		if (writer->origin != run->origin)
			next = put(next, ITEM_ORIGIN, run->origin, sizeof(*run->origin));
		writer->origin = run->origin;
		while (first < stop)
			next = put_step(writer, next, &run->steps[first++]);
		log->length = (size_t)((char *)next - log->data);
	}
}

struct step_reader {
	const char *next, *end;
	struct auxflow_origin origin;
	uint64_t time;
	struct auxflow_step steps[STEP_LOG_RUN_STEPS];
};

/* Returns the number of steps that it has read, which all have one origin. */
static uint32_t read_steps(struct step_reader *reader)
{
	const struct wide *wide = NULL;
	uint32_t count = 0;

	while (reader->next < reader->end && count < STEP_LOG_RUN_STEPS) {
		const struct item *item = (const struct item *)reader->next;

		if (item->edge == ITEM_ORIGIN && count)
			break;
		reader->next += sizeof(*item);
		if (item->edge == ITEM_ORIGIN) {
			reader->origin = *(const struct auxflow_origin *)reader->next;
			reader->next += sizeof(reader->origin);
		} else if (item->edge == ITEM_EDGE) {
			reader->next += sizeof(struct auxflow_edge);
		} else if (item->edge == ITEM_WIDE) {
			wide = (const struct wide *)reader->next;
			reader->next += sizeof(*wide);
		} else {
			reader->time = wide ? wide->time : reader->time + item->elapsed;
			reader->steps[count++] = (struct auxflow_step){
				.edge = (const struct auxflow_edge *)(item - item->edge),
				.time = reader->time,
				.instructions = wide ? wide->instructions : item->instructions,
				.kinds = wide ? wide->kinds : AUXFLOW_STEP_BRANCH,
			};
			wide = NULL;
		}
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
	struct step_reader reader = { .next = log->data,
				      .end = log->length ? log->data + log->length : log->data };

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
