#include "pt/cache.h"

#include "pt/stride.h"

#include <stdlib.h>

enum {
	LONGEST_BLOCK = 4096,
	LONGEST_CHAIN = 32, /* of direct branches */
	FIRST_JUMPS = 1 << 12,
	MOST_JUMPS = 1 << 20,
	MOST_MEMORY = 48 << 20,
};

void pt_cache_free(struct pt_cache *cache)
{
	free(cache->jumps);
	auxflow_table_free(&cache->blocks, NULL);
	auxflow_arena_free(&cache->memory);
	edge_pool_put(cache->edges);
	*cache = (struct pt_cache){ 0 };
}

/* Whether the fast path may branch here without anything else having to know. */
static bool is_quiet_target(const struct pt_decoder *d, uint64_t from, uint64_t address)
{
	const struct pt_config *config = d->config;

	return address && address != config->switch_ip && address != config->switch_hook &&
	       pt_domain_of(config, address, d->domain & PT_GUEST) == d->domain &&
	       (address >= config->kernel_start) == (from >= config->kernel_start);
}

static const struct auxflow_edge *intern(struct pt_decoder *d, uint64_t from, uint64_t to,
					 const struct pt_instruction *instruction)
{
	struct auxflow_edge edge = {
		.from = from,
		.to = to,
		.flags = instruction->flags | d->cache->mode_flags,
		.cpumode = pt_cpumode(d->domain),
		.length = (uint8_t)instruction->length,
	};

	memcpy(edge.bytes, instruction->bytes, sizeof(edge.bytes));
	return edge_pool_intern(d->cache->edges, &edge);
}

struct pt_instruction pt_block_branch(const struct pt_decoder *d, const struct pt_block *block)
{
	struct pt_instruction branch = { .flags = block->flags, .length = block->length };

	auxflow_space_read(d->space, auxflow_space_find(d->space, block->branch), block->branch,
			   branch.bytes, block->length);
	return branch;
}

/* Sets *@edge if the branch from @block to @target is wanted. False if out of memory. */
static bool make_edge(struct pt_decoder *d, const struct pt_block *block, uint64_t target,
		      const struct auxflow_edge **edge)
{
	if (!pt_wants_branch(d->config, block->flags) && !pt_samples_every_instruction(d->config))
		return true;

	struct pt_instruction branch = pt_block_branch(d, block);

	*edge = intern(d, block->branch, target, &branch);
	return *edge;
}

static bool make_instruction_edges(struct pt_decoder *d, struct pt_block *block)
{
	uint64_t address = block->address;
	struct pt_code code;

	block->instructions = auxflow_arena_alloc(&d->cache->memory, block->count * sizeof(void *));
	if (!block->instructions)
		return false;
	pt_code_open(&code, d->space);
	for (uint32_t i = 0; i < block->count; i++) {
		struct auxflow_x86_instruction decoded;

		if (pt_code_decode(&code, address, &decoded))
			return false;

		struct pt_instruction instruction = pt_code_copy(&code, address, &decoded);

		block->instructions[i] = intern(d, address, 0, &instruction);
		if (!block->instructions[i])
			return false;
		address += decoded.length;
	}
	return true;
}

static enum pt_block_kind kind_of(const struct auxflow_x86_instruction *branch)
{
	if (branch->branch == AUXFLOW_X86_CONDITIONAL)
		return PT_BLOCK_CONDITIONAL;
	if (branch->branch == AUXFLOW_X86_DIRECT)
		return pt_pushes_return(branch) ? PT_BLOCK_CALL : PT_BLOCK_JUMP;
	if (pt_is_return(branch->flags))
		return PT_BLOCK_RETURN;
	return pt_pushes_return(branch) ? PT_BLOCK_INDIRECT_CALL : PT_BLOCK_INDIRECT;
}

static enum pt_block_kind decode_block(struct pt_decoder *d, struct pt_block *block)
{
	struct auxflow_x86_instruction last = { 0 };
	struct pt_code code;

	pt_code_open(&code, d->space);
	for (block->branch = block->address; !last.branch; block->count++) {
		block->branch += last.length;
		if (pt_code_decode(&code, block->branch, &last))
			return PT_BLOCK_ODD;
		if (block->count == LONGEST_BLOCK)
			return PT_BLOCK_ODD_JUMP;
	}
	block->flags = last.flags;
	block->length = last.length;
	block->displacement = last.displacement;
	if (pt_code_emulates_ptwrite(&code, block->branch, &last) ||
	    pt_domain_of(d->config, block->branch, d->domain & PT_GUEST) != d->domain ||
	    (pt_samples_every_instruction(d->config) && !make_instruction_edges(d, block)))
		return PT_BLOCK_ODD_JUMP;
	return kind_of(&last);
}

static uint64_t successor(const struct pt_block *block, unsigned taken)
{
	return block->branch + block->length + (taken ? (uint64_t)(int64_t)block->displacement : 0);
}

/* A new direct branch counts as odd until it is known to lead somewhere. *@direct is its kind. */
static struct pt_block *find_or_decode(struct pt_decoder *d, uint64_t address, uint8_t *direct)
{
	struct pt_cache *cache = d->cache;
	uint64_t key = auxflow_hash(cache->view, address);
	struct pt_block *block = auxflow_table_get(&cache->blocks, key);

	*direct = 0;
	if (block)
		return block->address == address ? block : NULL;
	block = auxflow_arena_alloc(&cache->memory, sizeof(*block));
	if (!block || auxflow_table_put(&cache->blocks, key, block))
		return NULL;
	block->address = address;
	block->kind = (uint8_t)decode_block(d, block);
	if (block->kind == PT_BLOCK_JUMP || block->kind == PT_BLOCK_CALL) {
		*direct = block->kind;
		block->kind = PT_BLOCK_ODD_JUMP;
	}
	return block;
}

/*
 * Direct branches are followed to their end at once. The fast path then needs no check for a loop
 * that uses no trace.
 */
static struct pt_block *block_at(struct pt_decoder *d, uint64_t address)
{
	struct pt_block *chain[LONGEST_CHAIN + 1];
	uint8_t kinds[LONGEST_CHAIN + 1];
	size_t end = 0;

	chain[0] = find_or_decode(d, address, &kinds[0]);
	while (kinds[end] && end < LONGEST_CHAIN &&
	       is_quiet_target(d, chain[end]->branch, successor(chain[end], 1))) {
		chain[end + 1] = find_or_decode(d, successor(chain[end], 1), &kinds[end + 1]);
		end++;
	}
	for (; end && chain[end] && chain[end]->kind != PT_BLOCK_ODD_JUMP; end--) {
		struct pt_block *block = chain[end - 1];

		if (!make_edge(d, block, chain[end]->address, &block->edge))
			break;
		block->next[1] = chain[end];
		block->kind = kinds[end - 1];
	}
	return chain[0];
}

static bool renew(struct pt_cache *cache, struct edge_pool *edges)
{
	pt_cache_free(cache);
	cache->jumps = calloc(FIRST_JUMPS, sizeof(*cache->jumps));
	if (!cache->jumps)
		return false;
	cache->jump_mask = FIRST_JUMPS - 1;
	cache->edges = edge_pool_get(edges);
	return true;
}

struct pt_block *pt_cache_enter(struct pt_decoder *d)
{
	const struct pt_flow *flow = &d->state->v.flow;
	struct pt_cache *cache = d->cache;
	bool stale = cache->edges != d->tape->edges || cache->memory.allocated > MOST_MEMORY ||
		     cache->jump_count >= MOST_JUMPS / 2;

	if (stale && !renew(cache, d->tape->edges))
		return NULL;
	cache->mode_flags = d->config->settings.has_interrupt_flag && !flow->interrupts_after
				    ? AUXFLOW_FLAG_INTERRUPTS_OFF
				    : 0;
	cache->view = auxflow_hash(auxflow_space_id(d->space), cache->mode_flags | d->domain);
	return block_at(d, flow->ip);
}

struct pt_block *pt_cache_link(struct pt_decoder *d, struct pt_block *block, unsigned taken)
{
	uint64_t address = successor(block, taken);

	if (!is_quiet_target(d, block->branch, address) ||
	    (taken && !make_edge(d, block, address, &block->edge)))
		return NULL;
	block->next[taken] = block_at(d, address);
	return block->next[taken];
}

static struct pt_jump *probe(struct pt_cache *cache, const struct pt_block *from, uint64_t target)
{
	for (size_t slot = pt_jump_slot(cache, from, target);; slot++) {
		struct pt_jump *jump = &cache->jumps[slot & cache->jump_mask];

		if (!jump->from || (jump->from == from && jump->target == target))
			return jump;
	}
}

static bool enlarge_jumps(struct pt_cache *cache)
{
	struct pt_jump *old = cache->jumps;
	size_t old_size = cache->jump_mask + 1;
	struct pt_jump *larger = old_size < MOST_JUMPS ? calloc(4 * old_size, sizeof(*old)) : NULL;

	if (!larger)
		return false;
	cache->jumps = larger;
	cache->jump_mask = 4 * old_size - 1;
	for (size_t i = 0; i < old_size; i++)
		if (old[i].from)
			*probe(cache, old[i].from, old[i].target) = old[i];
	free(old);
	return true;
}

const struct pt_jump *pt_cache_add_jump(struct pt_decoder *d, const struct pt_block *from,
					uint64_t target)
{
	struct pt_cache *cache = d->cache;
	struct pt_jump *slot = probe(cache, from, target);
	struct pt_jump jump = { .from = from, .target = target };

	if (slot->from)
		return slot;
	/* A sparse table keeps nearly all jumps in the first slot tried. */
	if (4 * cache->jump_count > cache->jump_mask && !enlarge_jumps(cache) &&
	    2 * cache->jump_count > cache->jump_mask)
		return NULL;
	if (!is_quiet_target(d, from->branch, target) || !make_edge(d, from, target, &jump.edge) ||
	    !(jump.to = block_at(d, target)))
		return NULL;
	slot = probe(cache, from, target);
	*slot = jump;
	cache->jump_count++;
	return slot;
}
