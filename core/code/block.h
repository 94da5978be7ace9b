/*
 * A block is a run of instructions up to a branch. It knows its place only as an offset in its
 * region, so all processes that map that part of a file share it, and so do all workers.
 *
 * A block points at its successors, so that following a branch is one load. Each link is filled in
 * when it is first needed. Workers that race to do so store the same value, and readers take no
 * lock.
 */
#ifndef CODE_BLOCK_H
#define CODE_BLOCK_H

#include "code/reader.h"

#include <stdatomic.h>
#include <string.h>

enum code_block_kind {
	BLOCK_CONDITIONAL,
	BLOCK_JUMP, /* direct, and so always linked */
	BLOCK_CALL,
	BLOCK_RETURN,
	BLOCK_INDIRECT,
	BLOCK_INDIRECT_CALL,
	/* What follows these depends on the address space. */
	BLOCK_JUMP_OUT, /* direct, to another region */
	BLOCK_CALL_OUT,
	BLOCK_PATCHED, /* the kernel has changed its bytes at some time */
	/* These cannot be followed. */
	BLOCK_ODD, /* unreadable, unusual, or the start of direct branches that might never end */
	BLOCK_UNLINKED, /* direct, and some worker is about to find out where it leads */
};

/* A large program's blocks outgrow the processor's caches, so this is only what every walk reads.
 */
struct code_block {
	struct code_block *_Atomic next[2]; /* what follows the branch in memory, and its target */
	const struct auxflow_edge *_Atomic edge; /* to next[1]; NULL if no step is wanted for it */
	uint32_t count;				 /* of instructions */
	_Atomic uint8_t kind;			 /* it can become BLOCK_PATCHED at any time */
	_Atomic uint8_t chain;			 /* how many linked direct branches start here */
};

struct code_block_facts {
	struct code_block *neighbour; /* the next in the same bucket of the region's index */
	uint32_t region;	      /* its number */
	uint32_t offset;
	int32_t displacement;
	uint16_t lead; /* bytes before the branch */
	uint16_t flags;
	uint8_t length;	  /* of the branch */
	uint8_t bytes[7]; /* all of it, if it is no longer */
};

/* A return that has come back to a call. Each is written once, @from last. */
struct code_return {
	const struct code_block *_Atomic from;
	const struct auxflow_edge *edge;
};

#define BLOCK_RETURNS 2
#define BLOCK_PAGE_SLOTS 512

/*
 * A block's facts lie half a page after it. A call has a second slot in each half, and so does a
 * long branch, and every block if each instruction is a step.
 */
struct block_page {
	union block_slot {
		struct code_block block;
		struct code_return returns[BLOCK_RETURNS];
		struct code_block_facts facts;
		struct {
			const struct auxflow_edge *instructions; /* with the branch as not taken */
			uint8_t bytes[16];
		} more;
	} slots[2 * BLOCK_PAGE_SLOTS];
};

#define code_load(shared) atomic_load_explicit(&(shared), memory_order_acquire)
#define code_store(shared, value) atomic_store_explicit(&(shared), value, memory_order_release)

static inline struct code_block_facts *code_block_facts(const struct code_block *block)
{
	return &((union block_slot *)block)[BLOCK_PAGE_SLOTS].facts;
}

static inline struct code_return *code_call_returns(const struct code_block *call)
{
	return ((union block_slot *)call)[1].returns;
}

static inline const struct auxflow_edge *code_block_instructions(const struct code_block *block)
{
	return ((const union block_slot *)block)[BLOCK_PAGE_SLOTS + 1].more.instructions;
}

/* Describes the branch that ends the block. */
static inline void code_block_branch(const struct code_block *block,
				     struct code_instruction *branch)
{
	const struct code_block_facts *facts = code_block_facts(block);

	*branch = (struct code_instruction){ .flags = facts->flags, .length = facts->length };
	if (facts->length <= sizeof(facts->bytes))
		memcpy(branch->bytes, facts->bytes, sizeof(facts->bytes));
	else
		memcpy(branch->bytes, ((const union block_slot *)facts)[1].more.bytes,
		       sizeof(branch->bytes));
}

/* These offsets count from the start of the block's region, and wrap round below it. */
static inline uint64_t code_branch_offset(const struct code_block *block)
{
	return (uint64_t)code_block_facts(block)->offset + code_block_facts(block)->lead;
}

static inline uint64_t code_successor_offset(const struct code_block *block, bool taken)
{
	const struct code_block_facts *facts = code_block_facts(block);

	return code_branch_offset(block) + facts->length +
	       (taken ? (uint64_t)(int64_t)facts->displacement : 0);
}

#endif
