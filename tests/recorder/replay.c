/* Follows one thread through user space, telling the tracer and the truth file of each branch. */
#include "recorder/must.h"
#include "recorder/simulation.h"
#include <Zydis/Zydis.h>
#include <inttypes.h>

#define GAP_BLOCKS 300
#define PAGE_FAULT_CYCLES 1500

enum kind {
	UNDECODED,
	PLAIN,
	CONDITIONAL,
	JUMP,
	CALL,
	RETURN,
	SYSTEM_CALL
};

static enum kind kind_of(const ZydisDecodedInstruction *instruction)
{
	switch (instruction->meta.category) {
	case ZYDIS_CATEGORY_COND_BR:
		return CONDITIONAL;
	case ZYDIS_CATEGORY_UNCOND_BR:
		return JUMP;
	case ZYDIS_CATEGORY_CALL:
		return CALL;
	case ZYDIS_CATEGORY_RET:
		return RETURN;
	case ZYDIS_CATEGORY_SYSCALL:
		return SYSTEM_CALL;
	default:
		return PLAIN;
	}
}

/* With Zydis, so that the truth owes nothing to the product's own instruction decoder. */
static void classify(struct log_block *block)
{
	ZydisDecoder decoder;
	ZydisDecodedInstruction instruction;

	block->kind = PLAIN;
	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&decoder, NULL, block->last_bytes,
						      block->last_length, &instruction)))
		return;
	block->kind = kind_of(&instruction);
	block->last_length = instruction.length;
	if (instruction.raw.imm[0].is_relative)
		block->target = block->last + instruction.length + instruction.raw.imm[0].value.s;
}

static uint64_t end_of(const struct log_block *block)
{
	return block->last + block->last_length;
}

static uint64_t position_of(const struct thread *thread)
{
	return thread->only_last ? thread->block->last : thread->block->start;
}

static void tell_truth(struct simulation *simulation, struct queue *queue, const char *kind,
		       uint64_t from, uint64_t to)
{
	struct thread *thread = queue->thread;

	if (simulation->truth)
		fprintf(simulation->truth, "%d %d %s %" PRIx64 " %" PRIx64 " %" PRIu64 " %s\n",
			thread->pid, thread->tid, kind, from, to, thread->instructions,
			queue->in_gap ? "lost" : "traced");
	simulation->branches++;
	simulation->instructions += thread->instructions;
	thread->instructions = 0;
}

/* Returns the cycles that the block takes. */
static uint64_t retire(struct simulation *simulation, struct queue *queue, bool with_last)
{
	struct thread *thread = queue->thread;
	uint32_t count = (thread->only_last ? 1 : thread->block->instructions) - !with_last;
	uint64_t luck = random_below(simulation, 64);
	uint64_t cycles = count / 2 + luck % 2 + (luck ? 0 : 40); /* now and then a cache miss */

	thread->instructions += count;
	thread->only_last = false;
	if (!queue->in_gap)
		tracer_run(&queue->tracer, cycles);
	return cycles;
}

static void trace_branch(struct tracer *tracer, const struct log_block *block, uint64_t to)
{
	if (block->kind == CALL && block->target != end_of(block))
		tracer_call(tracer, end_of(block));
	if (block->kind == CONDITIONAL)
		tracer_conditional(tracer, to != end_of(block));
	else if (block->kind == RETURN)
		tracer_return(tracer, to);
	else if (block->kind != PLAIN && !block->target)
		tracer_indirect(tracer, to);
}

/* The block that the thread's current one leads to, or NULL if the kernel comes between. */
static struct log_block *successor(struct simulation *simulation, struct thread *thread)
{
	struct log_block *block = thread->block, *next = log_peek(simulation->log, &thread->cursor);

	if (block->kind == UNDECODED)
		classify(block);
	if (!next || next->type != LOG_BLOCK || block->kind == SYSTEM_CALL)
		return NULL;
	if (block->kind == PLAIN)
		return next->start == end_of(block) || next->start == block->last ? next : NULL;
	if (!block->target)
		return next->is_signal_handler ? NULL : next;
	if (block->kind == CONDITIONAL && next->start == end_of(block))
		return next;
	return next->start == block->target ? next : NULL;
}

/*
 * A block that starts at the last instruction of the one before is a REP prefix's next round, or
 * the emulator's second try at it. Either way that instruction counts once.
 */
static uint64_t run_block(struct simulation *simulation, struct queue *queue,
			  struct log_block *next)
{
	static const char *const names[] = {
		[CONDITIONAL] = "jcc", [JUMP] = "jmp", [CALL] = "call", [RETURN] = "return"
	};
	const struct log_block *block = queue->thread->block;
	uint64_t cycles =
		retire(simulation, queue, block->kind != PLAIN || next->start != block->last);

	if (!queue->in_gap)
		trace_branch(&queue->tracer, block, next->start);
	if (block->kind != PLAIN && (block->kind != CONDITIONAL || next->start != end_of(block)))
		tell_truth(simulation, queue, names[block->kind], block->last, next->start);
	queue->thread->block = next;
	queue->thread->cursor++;
	return cycles;
}

void replay_interrupt(struct simulation *simulation, struct queue *queue)
{
	tracer_interrupt(&queue->tracer, position_of(queue->thread), 0);
	tell_truth(simulation, queue, "interrupt", position_of(queue->thread), 0);
}

/*
 * Where a block's last branch went before a signal is known only once the handler returns. So the
 * signal is taken to arrive one instruction earlier.
 */
static void enter_kernel(struct simulation *simulation, struct queue *queue)
{
	struct thread *thread = queue->thread;
	bool is_system_call = thread->block->kind == SYSTEM_CALL;

	retire(simulation, queue, is_system_call);
	if (is_system_call) {
		tracer_disable(&queue->tracer, 0);
		tell_truth(simulation, queue, "syscall", thread->block->last, 0);
	} else {
		thread->stopped = thread->block;
		thread->only_last = true;
		replay_interrupt(simulation, queue);
	}
	thread->block = NULL;
	thread->only_last = false;
}

void replay_signal_return(struct thread *thread)
{
	thread->block = thread->under_signal[--thread->signal_depth % DEEPEST_SIGNAL];
	thread->only_last = thread->block != NULL;
	thread->entry_kind = "sigreturn";
}

static struct known_mapping *find_mapping(struct simulation *simulation,
					  const struct thread *thread)
{
	const struct auxflow_text *list = &thread->leader->mappings;
	struct known_mapping *known = (struct known_mapping *)list->data;
	const struct log_mapping *wanted = log_entry(simulation->log, thread->block->mapping);

	for (size_t i = list->length / sizeof(*known); i--;) {
		const struct log_mapping *mapping = known[i].mapping;

		if (mapping == wanted)
			return &known[i];
		if (mapping->start < wanted->start + wanted->size &&
		    wanted->start < mapping->start + mapping->size)
			break;
	}
	return NULL;
}

/* Trace time lags by up to an MTC period, so code runs only that long after its record. */
static uint64_t clock_lag(const struct simulation *simulation)
{
	return (uint64_t)TRACER_TSC_PER_CTC << simulation->settings.tracer.mtc_period;
}

static bool is_mapped(struct simulation *simulation, struct queue *queue)
{
	struct thread *thread = queue->thread;

	if (thread->block->mapping == thread->checked_mapping)
		return true;

	const struct known_mapping *known = find_mapping(simulation, thread);

	if (!known || known->tsc + clock_lag(simulation) >= tracer_tsc(&queue->tracer))
		return false;
	thread->checked_mapping = thread->block->mapping;
	return true;
}

/* A file's record comes at the page fault that first runs it, rather than at its mmap call. */
static void fault_in(struct simulation *simulation, struct queue *queue)
{
	struct thread *thread = queue->thread;

	if (!find_mapping(simulation, thread)) {
		struct known_mapping added = { .mapping = log_entry(simulation->log,
								    thread->block->mapping) };

		output_mapping(simulation, queue, added.mapping);
		added.tsc = tracer_tsc(&queue->tracer);
		must_append(&thread->leader->mappings, &added, sizeof(added));
	}
	while (!is_mapped(simulation, queue))
		tracer_run(&queue->tracer, PAGE_FAULT_CYCLES);
}

static void take_block_from_log(struct simulation *simulation, struct thread *thread)
{
	thread->block = log_peek(simulation->log, &thread->cursor);
	thread->cursor++;
	if (thread->block->is_signal_handler) {
		thread->under_signal[thread->signal_depth++ % DEEPEST_SIGNAL] = thread->stopped;
		thread->entry_kind = "signal";
	}
	thread->stopped = NULL;
}

void replay_resume(struct simulation *simulation, struct queue *queue)
{
	struct thread *thread = queue->thread;

	if (!thread->block)
		take_block_from_log(simulation, thread);
	fault_in(simulation, queue);
	/* Two cycles for each tick outlast the lag at any frequency. */
	tracer_run(&queue->tracer, 2 * clock_lag(simulation) + random_below(simulation, 1000));
	if (!simulation->settings.tracer.mtc)
		tracer_timestamp(&queue->tracer);
	tracer_enable(&queue->tracer, position_of(thread));
	tell_truth(simulation, queue, thread->entry_kind ? thread->entry_kind : "resume", 0,
		   position_of(thread));
	thread->entry_kind = NULL;
}

/* Runs code that leaves no packets. */
static void run_unseen(struct simulation *simulation, struct queue *queue)
{
	uint64_t blocks = random_interval(simulation, GAP_BLOCKS), cycles = 0;
	struct log_block *next;

	queue->in_gap = true;
	while (blocks-- && (next = successor(simulation, queue->thread)) &&
	       next->mapping == queue->thread->checked_mapping)
		cycles += run_block(simulation, queue, next);
	tell_truth(simulation, queue, "gap", 0, 0);
	queue->in_gap = false;
	tracer_run(&queue->tracer, cycles);
}

static void overflow(struct simulation *simulation, struct queue *queue)
{
	queue->blocks_to_overflow =
		random_interval(simulation, simulation->settings.overflow_every);
	run_unseen(simulation, queue);
	tracer_overflow(&queue->tracer, position_of(queue->thread));
	tell_truth(simulation, queue, "resume", 0, position_of(queue->thread));
}

/* The buffer is full, so the kernel stops the trace until perf record has made room. */
static void lose_data(struct simulation *simulation, struct queue *queue)
{
	queue->blocks_to_loss = random_interval(simulation, simulation->settings.lose_every);
	replay_interrupt(simulation, queue);
	output_loss(simulation, queue);
	run_unseen(simulation, queue);
	tracer_psb(&queue->tracer, 0);
}

void replay_step(struct simulation *simulation, struct queue *queue)
{
	struct thread *thread = queue->thread;
	struct log_block *next = successor(simulation, thread);

	if (!next) {
		enter_kernel(simulation, queue);
		return;
	}

	/* Only just after a packet is it certain how far a decoder gets before a gap. */
	bool leaves_packet =
		thread->block->kind == CONDITIONAL && next->start != end_of(thread->block);

	run_block(simulation, queue, next);
	queue->blocks_to_overflow -= queue->blocks_to_overflow > 0;
	queue->blocks_to_loss -= queue->blocks_to_loss > 0;
	if (!is_mapped(simulation, queue))
		replay_interrupt(simulation, queue);
	else if (!queue->blocks_to_overflow && leaves_packet)
		overflow(simulation, queue);
	else if (!queue->blocks_to_loss)
		lose_data(simulation, queue);
	else if (tracer_psb_due(&queue->tracer))
		tracer_psb(&queue->tracer, next->start);
}
