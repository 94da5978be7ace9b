#include "perfdata/sample.h"

#include "perfdata/swap.h"

#include <string.h>

#define UNKNOWN_DATA_SOURCE                                                                        \
	(PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) | \
	 PERF_MEM_S(TLB, NA) | PERF_MEM_S(LVLNUM, NA))

enum {
	WORD = sizeof(uint64_t)
};

struct parser {
	const uint8_t *at, *end;
	uint64_t type;
	bool failed;
	bool swapping; /* the record is writable, and each value is turned as it is taken */
};

static inline const void *take(struct parser *parser, uint64_t count, size_t size)
{
	const uint8_t *start = parser->at;

	if (count > (size_t)(parser->end - start) / size) {
		parser->failed = true;
		parser->at = parser->end;
		return NULL;
	}
	parser->at += count * size;
	if (parser->swapping)
		swap_numbers((void *)start, count, size);
	return start;
}

static inline uint64_t take_number(struct parser *parser, size_t size)
{
	const void *bytes = take(parser, 1, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline void take_if(struct parser *parser, uint64_t bit, uint64_t *value)
{
	if (parser->type & bit)
		*value = take_number(parser, WORD);
}

static inline void take_pair_if(struct parser *parser, uint64_t bit, int32_t *first,
				int32_t *second)
{
	if (parser->type & bit) {
		*first = (int32_t)take_number(parser, sizeof(*first));
		*second = (int32_t)take_number(parser, sizeof(*second));
	}
}

/* An array that is handed out in place, which raw data of an odd size would leave unaligned. */
static const uint64_t *take_words(struct parser *parser, uint64_t count)
{
	parser->failed |= (uintptr_t)parser->at % WORD != 0;
	return parser->failed ? NULL : take(parser, count, WORD);
}

static void take_identity(struct parser *parser, struct auxflow_values *values, bool has_address)
{
	int32_t reserved;

	take_pair_if(parser, PERF_SAMPLE_TID, &values->pid, &values->tid);
	take_if(parser, PERF_SAMPLE_TIME, &values->time);
	if (has_address)
		take_if(parser, PERF_SAMPLE_ADDR, &values->addr);
	take_if(parser, PERF_SAMPLE_ID, &values->id);
	take_if(parser, PERF_SAMPLE_STREAM_ID, &values->stream_id);
	take_pair_if(parser, PERF_SAMPLE_CPU, &values->cpu, &reserved);
}

static void take_counters(struct parser *parser, uint64_t format, struct auxflow_values *values,
			  struct auxflow_counter *counters)
{
	bool is_group = format & PERF_FORMAT_GROUP;
	uint64_t first = take_number(parser, WORD);
	uint64_t count = is_group ? first : 1;

	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		values->time_enabled = take_number(parser, WORD);
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		values->time_running = take_number(parser, WORD);
	parser->failed |= count > SAMPLE_MAX_COUNTERS;
	for (size_t i = 0; i < count && !parser->failed; i++) {
		counters[i].value = is_group ? take_number(parser, WORD) : first;
		counters[i].id = take_number(parser, WORD);
		counters[i].lost = format & PERF_FORMAT_LOST ? take_number(parser, WORD) : 0;
	}
	values->counters = counters;
	values->counter_count = count;
}

static void take_branches(struct parser *parser, const struct sample_layout *layout,
			  struct auxflow_values *values)
{
	uint64_t count = take_number(parser, WORD);

	if (layout->attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		values->branch_hardware_index = take_number(parser, WORD);
	parser->failed |= count > FORMAT_MAX_RECORD_SIZE;
	values->branch_count = count;
	values->branches = (const struct auxflow_branch *)take_words(parser, 3 * count);
	if (parser->swapping && values->branches)
		swap_branch_flags((struct auxflow_branch *)values->branches, count);
	if (layout->has_branch_counters)
		values->branch_counters = take_words(parser, count);
}

static void take_registers(struct parser *parser, uint64_t mask,
			   struct auxflow_registers *registers)
{
	registers->abi = take_number(parser, WORD);
	if (registers->abi) {
		registers->mask = mask;
		registers->values = take_words(parser, __builtin_popcountll(mask));
	}
}

static void take_user_stack(struct parser *parser, struct auxflow_values *values)
{
	uint64_t room = take_number(parser, WORD);

	values->user_stack = take(parser, room, 1);
	if (room)
		values->user_stack_size = take_number(parser, WORD);
	parser->failed |= values->user_stack_size > room;
}

static void take_weight(struct parser *parser, struct auxflow_values *values)
{
	values->weight = take_number(parser, WORD);
	if (parser->type & PERF_SAMPLE_WEIGHT)
		return;
	values->instruction_latency = (uint16_t)(values->weight >> 32);
	values->retire_latency = (uint16_t)(values->weight >> 48);
	values->weight &= UINT32_MAX;
}

static void take_lists(struct parser *parser, const struct sample_layout *layout,
		       struct auxflow_values *values)
{
	if (parser->type & PERF_SAMPLE_CALLCHAIN) {
		values->callchain_length = take_number(parser, WORD);
		values->callchain = take_words(parser, values->callchain_length);
	}
	if (parser->type & PERF_SAMPLE_RAW) {
		values->raw_size = take_number(parser, sizeof(uint32_t));
		values->raw = take(parser, values->raw_size, 1);
	}
	if (parser->type & PERF_SAMPLE_BRANCH_STACK)
		take_branches(parser, layout, values);
	if (parser->type & PERF_SAMPLE_REGS_USER)
		take_registers(parser, layout->attr->sample_regs_user, &values->user_registers);
	if (parser->type & PERF_SAMPLE_STACK_USER)
		take_user_stack(parser, values);
}

static void take_details(struct parser *parser, const struct perf_event_attr *attr,
			 struct auxflow_values *values)
{
	if (parser->type & PERF_SAMPLE_WEIGHT_TYPE)
		take_weight(parser, values);
	take_if(parser, PERF_SAMPLE_DATA_SRC, &values->data_source);
	take_if(parser, PERF_SAMPLE_TRANSACTION, &values->transaction);
	if (parser->type & PERF_SAMPLE_REGS_INTR)
		take_registers(parser, attr->sample_regs_intr, &values->interrupt_registers);
	take_if(parser, PERF_SAMPLE_PHYS_ADDR, &values->physical_address);
	take_if(parser, PERF_SAMPLE_CGROUP, &values->cgroup);
	take_if(parser, PERF_SAMPLE_DATA_PAGE_SIZE, &values->data_page_size);
	take_if(parser, PERF_SAMPLE_CODE_PAGE_SIZE, &values->code_page_size);
	if (parser->type & PERF_SAMPLE_AUX) {
		values->aux_size = take_number(parser, WORD);
		values->aux = take(parser, values->aux_size, 1);
	}
}

static void take_sample(struct parser *parser, const struct sample_layout *layout,
			struct auxflow_values *values, struct auxflow_counter *counters)
{
	take_if(parser, PERF_SAMPLE_IDENTIFIER, &values->id);
	take_if(parser, PERF_SAMPLE_IP, &values->ip);
	take_identity(parser, values, true);
	take_if(parser, PERF_SAMPLE_PERIOD, &values->period);
	if (parser->type & PERF_SAMPLE_READ)
		take_counters(parser, layout->attr->read_format, values, counters);
	take_lists(parser, layout, values);
	take_details(parser, layout->attr, values);
}

/*
 * Like perf, it counts back from the last whole word. Returns NULL if there is no room for a
 * trailer.
 */
static const uint8_t *find_trailer(const struct perf_event_attr *attr,
				   const struct perf_event_header *record)
{
	size_t whole = record->size - record->size % WORD;
	size_t size = sample_trailer_size(attr);

	if (!size || whole < sizeof(*record) + size)
		return NULL;
	return (const uint8_t *)record + whole - size;
}

static bool parse(const struct sample_layout *layout, const struct perf_event_header *record,
		  struct auxflow_values *values, struct auxflow_counter *counters, bool swapping)
{
	struct parser parser = {
		.at = (const uint8_t *)(record + 1),
		.end = (const uint8_t *)record + record->size,
		.type = layout->attr->sample_type,
		.swapping = swapping,
	};

	sample_clear(values, record->misc);
	values->period = layout->attr->sample_period;
	if (record->type == PERF_RECORD_SAMPLE) {
		take_sample(&parser, layout, values, counters);
		return !parser.failed;
	}
	if (record->type == FORMAT_RECORD_CALLCHAIN_DEFERRED && !swapping) {
		values->callchain = ((const struct deferred_chain_record *)record)->frames;
		values->callchain_length = ((const struct deferred_chain_record *)record)->count;
	}
	parser.at = find_trailer(layout->attr, record);
	if (parser.at) {
		take_identity(&parser, values, false);
		take_if(&parser, PERF_SAMPLE_IDENTIFIER, &values->id);
	}
	return true;
}

bool sample_parse(const struct sample_layout *layout, const struct perf_event_header *record,
		  struct auxflow_values *values, struct auxflow_counter *counters)
{
	return parse(layout, record, values, counters, false);
}

void sample_swap(const struct sample_layout *layout, struct perf_event_header *record,
		 struct auxflow_counter *counters)
{
	struct auxflow_values unused;

	parse(layout, record, &unused, counters, true);
}

void sample_clear(struct auxflow_values *values, uint16_t misc)
{
	static const struct auxflow_values none = {
		.time = UINT64_MAX,
		.id = UINT64_MAX,
		.stream_id = UINT64_MAX,
		.pid = -1,
		.tid = -1,
		.cpu = -1,
		.vcpu = -1,
		.data_source = UNKNOWN_DATA_SOURCE,
	};

	*values = none;
	values->misc = misc;
	values->cpumode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

uint64_t sample_time(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
	uint64_t type = attr->sample_type;
	const uint64_t *words = (const uint64_t *)(record + 1);
	size_t index = !!(type & PERF_SAMPLE_TID);

	if (!(type & PERF_SAMPLE_TIME))
		return 0;
	if (record->type != PERF_RECORD_SAMPLE) {
		words = (const uint64_t *)find_trailer(attr, record);
		return words ? words[index] : 0;
	}
	index += !!(type & PERF_SAMPLE_IDENTIFIER) + !!(type & PERF_SAMPLE_IP);
	return sizeof(*record) + (index + 1) * WORD <= record->size ? words[index] : 0;
}

int sample_id_position(uint64_t sample_type)
{
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

	if (sample_type & PERF_SAMPLE_IDENTIFIER)
		return 0;
	return sample_type & PERF_SAMPLE_ID ? __builtin_popcountll(sample_type & before) : -1;
}

int sample_trailer_id_position(uint64_t sample_type)
{
	uint64_t onwards = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;

	if (sample_type & PERF_SAMPLE_IDENTIFIER)
		return 1;
	return sample_type & PERF_SAMPLE_ID ? __builtin_popcountll(sample_type & onwards) : -1;
}
