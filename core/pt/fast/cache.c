#include "pt/fast/cache.h"

#include "util/table.h"

#include <stdlib.h>

enum {
	CACHE_LINE = 64,
	LONGEST_BLOCK = 4096, /* instructions, whose bytes can be counted in 16 bits */
	LONG_BLOCK = 32,
	DECODES_PER_ENTRY = 4,
	LONGEST_CHAIN = 32, /* of direct branches */
	FIRST_JUMPS = 1 << 13,
	MOST_JUMPS = 1 << 20,
	MOST_MEMORY = 48 << 20,
};

void pt_cache_free(struct pt_cache *cache)
{
	free(cache->jumps);
	free(cache->memo);
	auxflow_table_free(&cache->blocks, NULL);
	auxflow_arena_free(&cache->memory);
	edge_pool_put(cache->edges);
	*cache = (struct pt_cache){ 0 };
}

/* Whether the fast path may branch here without anything else having to know. */
static bool is_quiet_target(const struct pt_decoder *d, uint64_t from, uint64_t address)
{
	const struct pt_config *config = d->config;

	return address && address != config->aux->switch_ip &&
	       address != config->aux->switch_hook &&
	       aux_domain_of(config->aux, address, d->aux->domain & DOMAIN_GUEST) ==
		       d->aux->domain &&
	       (address >= config->aux->kernel_start) == (from >= config->aux->kernel_start);
}

static const struct auxflow_edge *intern(struct pt_decoder *d, uint64_t from, uint64_t to,
					 const struct code_instruction *instruction)
{
	struct auxflow_edge edge = {
		.from = from,
		.to = to,
		.flags = instruction->flags | d->cache->mode_flags,
		.cpumode = aux_cpumode(d->aux->domain),
		.length = (uint8_t)instruction->length,
	};

	memcpy(edge.bytes, instruction->bytes, sizeof(edge.bytes));
	return edge_pool_intern(d->cache->edges, &edge);
}

void pt_block_branch(const struct pt_decoder *d, const struct pt_block *block,
		     struct code_instruction *branch)
{
	const struct pt_block_facts *facts = pt_block_facts(block);
	uint64_t address = pt_branch_address(facts);

	*branch = (struct code_instruction){ .flags = facts->flags, .length = facts->length };
	if (facts->length <= sizeof(facts->bytes))
		memcpy(branch->bytes, facts->bytes, sizeof(facts->bytes));
	else
		auxflow_space_read(d->aux->space, auxflow_space_find(d->aux->space, address),
				   address, branch->bytes, facts->length);
}

/* Sets *@edge if the branch from @block to @target is wanted. False if out of memory. */
static bool make_edge(struct pt_decoder *d, const struct pt_block *block, uint64_t target,
		      const struct auxflow_edge **edge)
{
	const struct pt_block_facts *facts = pt_block_facts(block);

	if (!pt_wants_branch(d->config, facts->flags) && !pt_samples_every_instruction(d->config) &&
	    !pt_is_wanted_function_jump(d, pt_branch_address(facts), target))
		return true;

	struct code_instruction branch;

	pt_block_branch(d, block, &branch);
	*edge = intern(d, pt_branch_address(facts), target, &branch);
	return *edge;
}

static bool make_instruction_edges(struct pt_decoder *d, struct pt_block_facts *facts,
				   uint32_t count)
{
	uint64_t address = facts->address;
	struct code_reader code;

	facts->instructions = auxflow_arena_alloc(&d->cache->memory, count * sizeof(void *));
	if (!facts->instructions)
		return false;
	code_reader_open(&code, d->aux->space);
	for (uint32_t i = 0; i < count; i++) {
		struct auxflow_x86_instruction decoded;

		if (code_reader_decode(&code, address, &decoded))
			return false;

		struct code_instruction instruction = code_reader_copy(&code, address, &decoded);

		facts->instructions[i] = intern(d, address, 0, &instruction);
		if (!facts->instructions[i])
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
		return code_pushes_return(branch) ? PT_BLOCK_CALL : PT_BLOCK_JUMP;
	if (code_is_return(branch->flags))
		return PT_BLOCK_RETURN;
	return code_pushes_return(branch) ? PT_BLOCK_INDIRECT_CALL : PT_BLOCK_INDIRECT;
}

static enum pt_block_kind decode_block(struct pt_decoder *d, struct pt_block_facts *facts,
				       uint32_t *count)
{
	struct auxflow_x86_instruction last = { 0 };
	uint64_t address = facts->address;
	struct code_reader code;

	code_reader_open(&code, d->aux->space);
	for (; !last.branch; ++*count) {
		address += last.length;
		if (code_reader_decode(&code, address, &last))
			return PT_BLOCK_ODD;
		if (*count == LONGEST_BLOCK)
			return PT_BLOCK_ODD_JUMP;
	}
	facts->lead = (uint16_t)(address - facts->address);
	facts->flags = last.flags;
	facts->length = last.length;
	facts->displacement = last.displacement;
	memcpy(facts->bytes, code_reader_copy(&code, address, &last).bytes, sizeof(facts->bytes));
	if (code_emulates_ptwrite(&code, address, &last) ||
	    (last.flags & AUXFLOW_FLAG_INTERRUPT && code_is_int1(&code, address, &last)) ||
	    aux_domain_of(d->config->aux, address, d->aux->domain & DOMAIN_GUEST) !=
		    d->aux->domain ||
	    (pt_samples_every_instruction(d->config) && !make_instruction_edges(d, facts, *count)))
		return PT_BLOCK_ODD_JUMP;
	return kind_of(&last);
}

static uint64_t successor(const struct pt_block *block, unsigned taken)
{
	const struct pt_block_facts *facts = pt_block_facts(block);

	return pt_branch_address(facts) + facts->length +
	       (taken ? (uint64_t)(int64_t)facts->displacement : 0);
}

static union block_slot *take_slots(struct pt_cache *cache, size_t count)
{
	if (cache->free_slots < count) {
		char *memory =
			auxflow_arena_alloc(&cache->memory, sizeof(*cache->page) + CACHE_LINE);

		if (!memory)
			return NULL;
		cache->page =
			(struct block_page *)(memory + (-(uintptr_t)memory & (CACHE_LINE - 1)));
		cache->free_slots = BLOCK_PAGE_SLOTS;
	}
	cache->free_slots -= count;
	return &cache->page->slots[BLOCK_PAGE_SLOTS - cache->free_slots - count];
}

static struct pt_block *make_block(struct pt_decoder *d, uint64_t address)
{
	struct pt_block_facts facts = { .address = address };
	struct pt_block block = { 0 };

	block.kind = (uint8_t)decode_block(d, &facts, &block.count);

	bool calls = block.kind == PT_BLOCK_CALL || block.kind == PT_BLOCK_INDIRECT_CALL;
	union block_slot *slots = take_slots(d->cache, 1 + calls);

	if (!slots)
		return NULL;
	slots[0].block = block;
	slots[BLOCK_PAGE_SLOTS].facts = facts;
	if (calls)
		slots[1].last_return.target = pt_branch_address(&facts) + facts.length;
	return &slots[0].block;
}

static uint64_t key_of(const struct pt_cache *cache, uint64_t address)
{
	return auxflow_hash(cache->view, address);
}

/* A new direct branch counts as odd until it is known to lead somewhere. *@direct is its kind. */
static struct pt_block *find_or_decode(struct pt_decoder *d, uint64_t address, uint8_t *direct)
{
	struct pt_cache *cache = d->cache;
	uint64_t key = key_of(cache, address);
	struct pt_block *block = auxflow_table_get(&cache->blocks, key);

	*direct = 0;
	if (block)
		return pt_block_facts(block)->address == address ? block : NULL;
	block = make_block(d, address);
	if (!block || auxflow_table_put(&cache->blocks, key, block))
		return NULL;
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
	       is_quiet_target(d, pt_branch_address(pt_block_facts(chain[end])),
			       successor(chain[end], 1))) {
		chain[end + 1] = find_or_decode(d, successor(chain[end], 1), &kinds[end + 1]);
		end++;
	}
	for (; end && chain[end] && chain[end]->kind != PT_BLOCK_ODD_JUMP; end--) {
		struct pt_block *block = chain[end - 1];

		if (!make_edge(d, block, pt_block_facts(chain[end])->address, &block->edge))
			break;
		block->next[1] = chain[end];
		block->kind = kinds[end - 1];
	}
	return chain[0];
}

static bool renew(struct pt_cache *cache, struct edge_pool *edges)
{
	pt_cache_free(cache);
	cache->jumps = auxflow_alloc_written(FIRST_JUMPS, sizeof(*cache->jumps));
	cache->memo = auxflow_alloc_written(1, sizeof(*cache->memo));
	if (!cache->jumps || !cache->memo) {
		pt_cache_free(cache);
		return false;
	}
	cache->jump_mask = FIRST_JUMPS - 1;
	cache->edges = edge_pool_get(edges);
	return true;
}

/*
 * Samples and interrupts can make every instruction of a long run an entry, and a block for each
 * would decode the rest of the run again. So after a long block, the plain walk gets the next new
 * entries, until that block has cost only a few instructions for each of them.
 */
static struct pt_block *block_to_enter(struct pt_decoder *d, uint64_t address)
{
	struct pt_cache *cache = d->cache;
	size_t known = cache->blocks.count;

	if (cache->entries_to_skip && !auxflow_table_get(&cache->blocks, key_of(cache, address))) {
		cache->entries_to_skip--;
		return NULL;
	}

	struct pt_block *block = block_at(d, address);

	if (block && block->count > LONG_BLOCK && cache->blocks.count != known)
		cache->entries_to_skip = block->count / DECODES_PER_ENTRY;
	return block;
}

struct pt_block *pt_cache_enter(struct pt_decoder *d)
{
	const struct pt_flow *flow = &d->state->v.flow;
	struct pt_cache *cache = d->cache;
	bool stale = cache->edges != d->buffer->edges || cache->memory.allocated > MOST_MEMORY ||
		     cache->jump_count >= MOST_JUMPS / 2;

	if (stale && !renew(cache, d->buffer->edges))
		return NULL;
	cache->mode_flags = d->config->settings.has_interrupt_flag && !flow->interrupts_after
				    ? AUXFLOW_FLAG_INTERRUPTS_OFF
				    : 0;
	cache->view =
		auxflow_hash(auxflow_space_id(d->aux->space), cache->mode_flags | d->aux->domain);

	struct pt_known_entry *entry = pt_memo_entry(cache->memo, cache->view, flow->ip);

	if (!entry->block || entry->view != cache->view || entry->address != flow->ip)
		*entry = (struct pt_known_entry){ cache->view, flow->ip,
						  block_to_enter(d, flow->ip) };
	return entry->block;
}

struct pt_block *pt_cache_link(struct pt_decoder *d, struct pt_block *block, unsigned taken)
{
	const struct pt_block_facts *facts = pt_block_facts(block);
	uint64_t address = successor(block, taken);

	table_prefetch(&d->cache->blocks, key_of(d->cache, address));
	/* Unless all are wanted, the fast path makes no step for a conditional branch. */
	if (taken && !pt_wants_branch(d->config, facts->flags) &&
	    pt_is_wanted_function_jump(d, pt_branch_address(facts), address))
		return NULL;
	if (!is_quiet_target(d, pt_branch_address(facts), address) ||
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
	struct pt_jump *larger =
		old_size < MOST_JUMPS ? auxflow_alloc_written(2 * old_size, sizeof(*old)) : NULL;

	if (!larger)
		return false;
	cache->jumps = larger;
	cache->jump_mask = 2 * old_size - 1;
	for (size_t i = 0; i < old_size; i++)
		if (old[i].from)
			*probe(cache, old[i].from, old[i].target) = old[i];
	free(old);
	return true;
}

/* The fast path tries only the first slot, so the jump that was used last is moved there. */
static const struct pt_jump *move_home(struct pt_cache *cache, struct pt_jump *slot)
{
	struct pt_jump *home = &cache->jumps[pt_jump_slot(cache, slot->from, slot->target)];
	struct pt_jump displaced = *home;

	*home = *slot;
	*slot = displaced;
	return home;
}

const struct pt_jump *pt_cache_add_jump(struct pt_decoder *d, const struct pt_block *from,
					uint64_t target)
{
	struct pt_cache *cache = d->cache;
	struct pt_jump *slot = probe(cache, from, target);
	struct pt_jump jump = { .from = from, .target = target };

	if (slot->from)
		return move_home(cache, slot);
	table_prefetch(&cache->blocks, key_of(cache, target));
	if (2 * cache->jump_count > cache->jump_mask && !enlarge_jumps(cache))
		return NULL;
	if (!is_quiet_target(d, pt_branch_address(pt_block_facts(from)), target) ||
	    !make_edge(d, from, target, &jump.edge) || !(jump.to = block_at(d, target)))
		return NULL;
	slot = probe(cache, from, target);
	*slot = jump;
	cache->jump_count++;
	return move_home(cache, slot);
}
