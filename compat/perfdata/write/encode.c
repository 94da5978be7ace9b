#include "perfdata/write/encode.h"

#include <private/host.h>

enum {
	WORD = sizeof(uint64_t)
};

struct encoder {
	struct auxflow_text *out;
	uint64_t type;
};

void encode_string(struct auxflow_text *out, const char *string, size_t alignment)
{
	size_t length = strlen(string);

	auxflow_text_append(out, string, length);
	auxflow_text_repeat(out, 0, round_up_to(length + 1, alignment) - length);
}

size_t encode_begin(struct auxflow_text *out, uint32_t type, uint16_t misc)
{
	struct perf_event_header header = { .type = type, .misc = misc };
	size_t start = out->length;

	auxflow_text_append(out, &header, sizeof(header));
	return start;
}

bool encode_end(struct auxflow_text *out, size_t start)
{
	uint16_t size = (uint16_t)(out->length - start);

	if (out->failed)
		return true;
	if (out->length - start > FORMAT_MAX_RECORD_SIZE) {
		out->length = start;
		return false;
	}
	memcpy(out->data + start + offsetof(struct perf_event_header, size), &size, sizeof(size));
	return true;
}

static inline void put_if(const struct encoder *encoder, uint64_t bit, uint64_t value)
{
	if (encoder->type & bit)
		encode_u64(encoder->out, value);
}

static void put_identity(const struct encoder *encoder, const struct auxflow_values *values,
			 bool has_address)
{
	put_if(encoder, PERF_SAMPLE_TID, (uint32_t)values->pid | (uint64_t)values->tid << 32);
	put_if(encoder, PERF_SAMPLE_TIME, values->time);
	put_if(encoder, has_address ? PERF_SAMPLE_ADDR : 0, values->addr);
	put_if(encoder, PERF_SAMPLE_ID, values->id);
	put_if(encoder, PERF_SAMPLE_STREAM_ID, values->stream_id);
	put_if(encoder, PERF_SAMPLE_CPU, (uint32_t)values->cpu);
}

static void put_counters(struct auxflow_text *out, uint64_t format,
			 const struct auxflow_values *values)
{
	struct encoder encoder = { out, format };
	struct auxflow_counter own = { .id = values->id };
	const struct auxflow_counter *counters = values->counter_count ? values->counters : &own;
	size_t count = values->counter_count ? values->counter_count : 1;

	encode_u64(out, format & PERF_FORMAT_GROUP ? count : counters->value);
	put_if(&encoder, PERF_FORMAT_TOTAL_TIME_ENABLED, values->time_enabled);
	put_if(&encoder, PERF_FORMAT_TOTAL_TIME_RUNNING, values->time_running);
	for (size_t i = 0; i < count; i++) {
		put_if(&encoder, PERF_FORMAT_GROUP, counters[i].value);
		encode_u64(out, counters[i].id);
		put_if(&encoder, PERF_FORMAT_LOST, counters[i].lost);
	}
}

static void put_padded(struct auxflow_text *out, const void *bytes, size_t size, size_t room)
{
	auxflow_text_append(out, bytes, size);
	auxflow_text_repeat(out, 0, room - size);
}

static void put_raw(struct auxflow_text *out, const struct auxflow_values *values)
{
	size_t room = round_up_to(sizeof(uint32_t) + values->raw_size, WORD) - sizeof(uint32_t);

	encode_u32(out, (uint32_t)room);
	put_padded(out, values->raw, values->raw_size, room);
}

static void put_branches(struct auxflow_text *out, const struct sample_layout *layout,
			 const struct auxflow_values *values)
{
	size_t counter_bytes = values->branch_count * WORD;

	encode_u64(out, values->branch_count);
	if (layout->attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
		encode_u64(out, values->branch_hardware_index);
	auxflow_text_append(out, values->branches,
			    values->branch_count * sizeof(*values->branches));
	if (layout->has_branch_counters)
		put_padded(out, values->branch_counters,
			   values->branch_counters ? counter_bytes : 0, counter_bytes);
}

/* A reader expects one for each bit of the attribute's mask, whichever the trace gave. */
static void put_registers(struct auxflow_text *out, uint64_t mask,
			  const struct auxflow_registers *registers)
{
	uint64_t abi = registers->values ? registers->abi : 0;

	encode_u64(out, abi);
	for (; abi && mask; mask &= mask - 1) {
		uint64_t bit = mask & -mask;
		int index = __builtin_popcountll(registers->mask & (bit - 1));

		encode_u64(out, registers->mask & bit ? registers->values[index] : 0);
	}
}

static void put_user_stack(struct auxflow_text *out, const struct auxflow_values *values)
{
	size_t room = round_up_to(values->user_stack_size, WORD);

	encode_u64(out, room);
	put_padded(out, values->user_stack, values->user_stack_size, room);
	if (room)
		encode_u64(out, values->user_stack_size);
}

static void put_lists(const struct encoder *encoder, const struct sample_layout *layout,
		      const struct auxflow_values *values)
{
	struct auxflow_text *out = encoder->out;

	if (encoder->type & PERF_SAMPLE_READ)
		put_counters(out, layout->attr->read_format, values);
	if (encoder->type & PERF_SAMPLE_CALLCHAIN) {
		encode_u64(out, values->callchain_length);
		auxflow_text_append(out, values->callchain, values->callchain_length * WORD);
	}
	if (encoder->type & PERF_SAMPLE_RAW)
		put_raw(out, values);
	if (encoder->type & PERF_SAMPLE_BRANCH_STACK)
		put_branches(out, layout, values);
	if (encoder->type & PERF_SAMPLE_REGS_USER)
		put_registers(out, layout->attr->sample_regs_user, &values->user_registers);
	if (encoder->type & PERF_SAMPLE_STACK_USER)
		put_user_stack(out, values);
}

static void put_details(const struct encoder *encoder, const struct perf_event_attr *attr,
			const struct auxflow_values *values)
{
	uint64_t weights = (uint32_t)values->weight | (uint64_t)values->instruction_latency << 32 |
			   (uint64_t)values->retire_latency << 48;

	put_if(encoder, PERF_SAMPLE_WEIGHT_TYPE,
	       encoder->type & PERF_SAMPLE_WEIGHT ? values->weight : weights);
	put_if(encoder, PERF_SAMPLE_DATA_SRC, values->data_source);
	put_if(encoder, PERF_SAMPLE_TRANSACTION, values->transaction);
	if (encoder->type & PERF_SAMPLE_REGS_INTR)
		put_registers(encoder->out, attr->sample_regs_intr, &values->interrupt_registers);
	put_if(encoder, PERF_SAMPLE_PHYS_ADDR, values->physical_address);
	put_if(encoder, PERF_SAMPLE_CGROUP, values->cgroup);
	put_if(encoder, PERF_SAMPLE_DATA_PAGE_SIZE, values->data_page_size);
	put_if(encoder, PERF_SAMPLE_CODE_PAGE_SIZE, values->code_page_size);
	put_if(encoder, PERF_SAMPLE_AUX, 0);
}

bool encode_sample(struct auxflow_text *out, const struct sample_layout *layout,
		   const struct auxflow_values *values)
{
	struct encoder encoder = { out, layout->attr->sample_type };
	size_t start = encode_begin(out, PERF_RECORD_SAMPLE, values->misc);

	put_if(&encoder, PERF_SAMPLE_IDENTIFIER, values->id);
	put_if(&encoder, PERF_SAMPLE_IP, values->ip);
	put_identity(&encoder, values, true);
	put_if(&encoder, PERF_SAMPLE_PERIOD, values->period);
	put_lists(&encoder, layout, values);
	put_details(&encoder, layout->attr, values);
	return encode_end(out, start);
}

void encode_trailer(struct auxflow_text *out, const struct perf_event_attr *attr,
		    const struct auxflow_values *values)
{
	struct encoder encoder = { out, attr->sample_id_all ? attr->sample_type : 0 };

	put_identity(&encoder, values, false);
	put_if(&encoder, PERF_SAMPLE_IDENTIFIER, values->id);
}

/* The newest layout is used only when it is needed, since older readers do not know it. */
void encode_trace_error(struct auxflow_text *out, const struct auxflow_trace_error *trace_error)
{
	struct aux_error_record stored = {
		.header = { .type = AUXFLOW_RECORD_AUXTRACE_ERROR, .size = sizeof(stored) },
		.type = trace_error->type,
		.code = trace_error->code,
		.cpu = trace_error->cpu,
		.pid = trace_error->pid,
		.tid = trace_error->tid,
		.layout = trace_error->machine_pid ? 2 : 1,
		.ip = trace_error->ip,
		.time = trace_error->time,
		.machine_pid = trace_error->machine_pid,
		.vcpu = trace_error->vcpu,
	};
	size_t length = strnlen(trace_error->message, sizeof(stored.message) - 1);

	memcpy(stored.message, trace_error->message, length);
	if (stored.layout == 1)
		stored.header.size =
			offsetof(struct aux_error_record, message) + round_up_to(length + 1, WORD);
	auxflow_text_append(out, &stored, stored.header.size);
}

void encode_own_fields(const struct auxflow_event *event, struct auxflow_text *out)
{
	if (!auxflow_event_is_own(event) || !event->field_count || !event->id_count)
		return;

	size_t start = encode_begin(out, AUXFLOW_RECORD_EVENT_UPDATE, 0);

	encode_u64(out, EVENT_UPDATE_OWN_FIELDS);
	encode_u64(out, event->ids[0]);
	encode_u64(out, event->field_count);
	for (size_t i = 0; i < event->field_count; i++) {
		encode_u64(out, event->fields[i].type);
		encode_u32(out, event->fields[i].offset);
		encode_u32(out, event->fields[i].size);
		encode_string(out, event->fields[i].name, OWN_FIELD_NAME_SIZE);
	}
	encode_end(out, start);
}
