#include "binaries.h"

#include "units.h"
#include <auxflow/source.h>
#include <stdlib.h>

/* A path, in the process that ran it. */
struct visit {
	const struct auxflow_space *space;
	const struct auxflow_map *map;
	struct binary *binary;
	uint64_t load_bias;
};

static bool is_system_library(struct auxflow_image *image)
{
	static const char *const folders[] = { "/lib/", "/lib32/", "/lib64/" };
	const char *name = auxflow_image_name(image);

	if (!strncmp(name, "/usr/", strlen("/usr/")))
		name += strlen("/usr");
	for (size_t i = 0; i < AUXFLOW_COUNT(folders); i++)
		if (!strncmp(name, folders[i], strlen(folders[i])))
			return !auxflow_image_is_kernel(image);
	return false;
}

static uint64_t load_bias_of(const struct auxflow_map *map)
{
	return map->start - auxflow_source_address(map, auxflow_map_offset(map, map->start));
}

static struct binary *binary_of(struct binaries *binaries, const struct visit *visit)
{
	struct auxflow_image *image = visit->map->image;
	struct binary *binary = auxflow_table_get(&binaries->by_image, (uintptr_t)image);

	if (binary)
		return binary;
	binary = auxflow_arena_alloc(&binaries->arena, sizeof(*binary));
	if (!binary || auxflow_table_put(&binaries->by_image, (uintptr_t)image, binary))
		return NULL;
	binary->is_left_out = !binaries->with_system && is_system_library(image);
	binaries->has_left_out_system |= binary->is_left_out;
	if (!binary->is_left_out &&
	    units_are_lacking(binaries->sources, visit->map, &binary->is_left_out))
		return NULL;
	if (!binary->is_left_out) {
		*binary = (struct binary){ .next = binaries->first,
					   .space = visit->space,
					   .map = visit->map,
					   .load_bias = load_bias_of(visit->map) };
		binaries->first = binary;
	}
	return binary;
}

static bool decode(const struct auxflow_space *space, const struct auxflow_map *map,
		   uint64_t address, struct auxflow_x86_instruction *instruction)
{
	uint8_t bytes[LONGEST_INSTRUCTION];
	int size = auxflow_space_read(space, map, address, bytes, sizeof(bytes));

	return size > 0 && auxflow_x86_decode(bytes, (size_t)size,
					      auxflow_image_is_64_bit(map->image), instruction);
}

static bool may_fall_through(const struct auxflow_x86_instruction *instruction)
{
	return instruction->branch == AUXFLOW_X86_NO_BRANCH ||
	       instruction->branch == AUXFLOW_X86_CONDITIONAL ||
	       (instruction->branch == AUXFLOW_X86_DIRECT && !instruction->displacement);
}

/*
 * Lists the instructions from @start up to @end, and returns their number or -1. Across a gap in
 * the trace the code does not lead from one to the other, and then none are known to have run.
 */
static ptrdiff_t trace_path(struct binaries *binaries, const struct visit *visit, uint64_t start,
			    uint64_t end)
{
	struct auxflow_x86_instruction instruction;
	size_t length = 0;

	if (start < visit->map->start)
		return 0;
	for (; start < end; start += instruction.length) {
		if (!decode(visit->space, visit->map, start, &instruction) ||
		    !may_fall_through(&instruction))
			return 0;
		if (auxflow_grow(&binaries->path, &binaries->path_capacity, length + 1,
				 sizeof(*binaries->path)))
			return -1;
		binaries->path[length++] = start;
	}
	return start == end ? (ptrdiff_t)length : 0;
}

static struct counts *counts_at(struct binaries *binaries, const struct visit *visit,
				uint64_t loaded)
{
	return auxflow_table_entry(&visit->binary->counts, loaded - visit->load_bias,
				   &binaries->arena, sizeof(struct counts));
}

/* NULL if out of memory. */
static struct counts *add_runs(struct binaries *binaries, const struct visit *visit,
			       uint64_t loaded, uint64_t end, uint64_t count)
{
	struct binary *binary = visit->binary;
	struct counts *counts = counts_at(binaries, visit, loaded);

	if (!counts || auxflow_grow(&binary->addresses, &binary->address_capacity,
				    binary->address_count + 1, sizeof(loaded)))
		return NULL;
	if (!counts->ran)
		binary->addresses[binary->address_count++] = loaded - visit->load_bias;
	counts->ran += count;
	counts->length = (uint8_t)(end - loaded);
	return counts;
}

static int add_jump(struct binaries *binaries, const struct visit *visit, struct counts *source,
		    const struct auxflow_edge *edge, uint64_t count)
{
	uint64_t from = edge->from - visit->load_bias, to = edge->to - visit->load_bias;
	uint64_t key = auxflow_hash(from, to);
	struct jump *jump;

	for (; (jump = auxflow_table_get(&visit->binary->jumps, key)); key++)
		if (jump->from == from && jump->to == to) {
			jump->count += count;
			return 0;
		}

	struct counts *target = counts_at(binaries, visit, edge->to);

	if (!target || !(jump = auxflow_table_entry(&visit->binary->jumps, key, &binaries->arena,
						    sizeof(*jump))))
		return -1;
	*jump = (struct jump){ from, to, count, source->jumps_out, target->jumps_in };
	source->jumps_out = target->jumps_in = jump;
	return 0;
}

static int add_branch(struct binaries *binaries, const struct visit *visit,
		      const struct auxflow_edge *edge, uint64_t count)
{
	/* An address filter can end the trace at a branch that is not taken. */
	bool fell_out =
		edge->flags & AUXFLOW_FLAG_TRACE_END && edge->to == edge->from + edge->length;

	/* An interrupt names the instruction that has not run yet. */
	if (edge->flags & (AUXFLOW_FLAG_ASYNC | AUXFLOW_FLAG_TX_ABORT))
		return 0;

	struct counts *counts =
		add_runs(binaries, visit, edge->from, edge->from + edge->length, count);

	if (!counts)
		return -1;
	counts->taken += fell_out ? 0 : count;
	counts->is_conditional = edge->flags & AUXFLOW_FLAG_CONDITIONAL;
	counts->is_call = edge->flags & AUXFLOW_FLAG_CALL;
	if (fell_out || edge->flags & (AUXFLOW_FLAG_CALL | AUXFLOW_FLAG_RETURN) ||
	    edge->to < visit->map->start || edge->to >= visit->map->end)
		return 0;
	return add_jump(binaries, visit, counts, edge, count);
}

static const struct auxflow_space *space_of(const struct auxflow_context *context, uint8_t cpumode)
{
	if (cpumode == PERF_RECORD_MISC_KERNEL || cpumode == PERF_RECORD_MISC_GUEST_KERNEL)
		return context->kernel;
	return context->task ? context->task->space : NULL;
}

int binaries_add(struct binaries *binaries, const struct auxflow_context *context, uint64_t start,
		 const struct auxflow_edge *edge, uint64_t count)
{
	struct visit visit = { .space = space_of(context, edge->cpumode) };

	visit.map = visit.space ? auxflow_space_find(visit.space, edge->from) : NULL;
	if (!visit.map)
		return 0;
	visit.binary = binary_of(binaries, &visit);
	if (!visit.binary || visit.binary->is_left_out)
		return visit.binary ? 0 : -1;
	visit.load_bias = load_bias_of(visit.map);

	ptrdiff_t length = trace_path(binaries, &visit, start, edge->from);

	for (ptrdiff_t i = 0; i < length; i++)
		if (!add_runs(binaries, &visit, binaries->path[i],
			      i + 1 < length ? binaries->path[i + 1] : edge->from, count))
			return -1;
	return length < 0 ? -1 : add_branch(binaries, &visit, edge, count);
}

static int by_address(const void *left, const void *right)
{
	return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

void binaries_sort(struct binaries *binaries)
{
	for (struct binary *binary = binaries->first; binary; binary = binary->next)
		if (binary->address_count)
			qsort(binary->addresses, binary->address_count, sizeof(uint64_t),
			      by_address);
}

uint64_t binary_next_run(const struct binary *binary, uint64_t address)
{
	size_t index = first_address_from(binary->addresses, binary->address_count, sizeof(address),
					  address);

	return index < binary->address_count ? binary->addresses[index] : UINT64_MAX;
}

size_t first_address_from(const void *items, size_t count, size_t size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) < address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

void binaries_free(struct binaries *binaries)
{
	for (struct binary *binary = binaries->first; binary; binary = binary->next) {
		auxflow_table_free(&binary->counts, NULL);
		auxflow_table_free(&binary->jumps, NULL);
		free(binary->addresses);
	}
	auxflow_table_free(&binaries->by_image, NULL);
	auxflow_arena_free(&binaries->arena);
	free(binaries->path);
}

struct counts binary_counts(const struct binary *binary, uint64_t address)
{
	const struct counts *counts = auxflow_table_get(&binary->counts, address);

	return counts ? *counts : (struct counts){ 0 };
}

/* A kernel has several maps. Code that a process never mapped is read as if its map went on. */
static const struct auxflow_map *map_at(const struct binary *binary, uint64_t loaded)
{
	const struct auxflow_map *map = binary->map;

	if (loaded < map->start || loaded >= map->end)
		map = auxflow_space_find(binary->space, loaded);
	return map && map->image == binary->map->image ? map : binary->map;
}

bool binary_instruction(const struct binary *binary, uint64_t address,
			struct auxflow_x86_instruction *instruction)
{
	uint64_t loaded = address + binary->load_bias;

	return decode(binary->space, map_at(binary, loaded), loaded, instruction);
}

const struct auxflow_symbol *binary_symbol(const struct binary *binary, uint64_t address)
{
	uint64_t loaded = address + binary->load_bias;
	const struct auxflow_map *map = map_at(binary, loaded);

	return auxflow_image_symbol_at(map->image, auxflow_map_offset(map, loaded));
}
