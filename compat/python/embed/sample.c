/* The dictionary that describes a sample. Scripts print it whole, so its order is perf's. */
#include "script.h"

#include <inttypes.h>
#include <private/image.h>

/* The keys for a sample's ip, or for its addr. */
struct place_names {
	enum name image, build_id, map_start, map_end, map_offset, symbol, offset;
};

static const struct place_names ip_keys = {
	NAME_dso,	NAME_dso_bid, NAME_dso_map_start, NAME_dso_map_end,
	NAME_map_pgoff, NAME_symbol,  NAME_symoff,
};

static const struct place_names addr_keys = {
	NAME_addr_dso,	     NAME_addr_dso_bid, NAME_addr_dso_map_start, NAME_addr_dso_map_end,
	NAME_addr_map_pgoff, NAME_addr_symbol,	NAME_addr_symoff,
};

bool has_target(const struct auxflow_sample *sample)
{
	return (sample->event->attr->sample_type & PERF_SAMPLE_ADDR) &&
	       addr_is_code(sample->event->attr);
}

/* Once perf has read a module's file, the map begins at its .text section. */
static uint64_t page_offset_of(const struct auxflow_map *map)
{
	return auxflow_image_kind(map->image) == AUXFLOW_IMAGE_MODULE
		       ? auxflow_map_offset(map, map->start)
		       : map->page_offset;
}

static void put_map(struct builder *builder, const struct place_names *names,
		    const struct auxflow_map *map)
{
	put_number(builder, names->map_start, map->start);
	put_number(builder, names->map_end, map->end);
	if (builder->script->dialect->script_map_offsets)
		put_number(builder, names->map_offset, page_offset_of(map));
}

static void put_place_keys(struct builder *builder, const struct place_names *names,
			   struct auxflow_location place)
{
	struct script *script = builder->script;

	if (!place.map)
		return;
	put(builder, names->image, lasting_string(script, auxflow_image_name(place.map->image)));
	put(builder, names->build_id, build_id_object(script, place.map->image));
	put_map(builder, names, place.map);
	if (!place.symbol)
		return;
	put(builder, names->symbol, lasting_string(script, auxflow_symbol_name(place.symbol)));
	put_number(builder, names->offset, offset_in_symbol(&place));
}

/* Those of the keys above whose values depend on where the image is mapped. */
static void put_map_keys(struct builder *builder, const struct place_names *names,
			 struct auxflow_location place)
{
	if (!place.map)
		return;
	put_map(builder, names, place.map);
	if (place.symbol && place.offset >= place.symbol->end)
		put_number(builder, names->offset, offset_in_symbol(&place));
}

/* A sample that read no counter has one of zeroes, unless its event reads a group. */
static void put_counters(struct builder *builder, const struct auxflow_values *values,
			 uint64_t format)
{
	static const struct auxflow_counter unread;
	size_t count = format & PERF_FORMAT_GROUP ? values->counter_count : 1;
	PyObject *list = PyList_New(0);

	if (format & PERF_FORMAT_TOTAL_TIME_ENABLED)
		put_number(builder, NAME_time_enabled, values->time_enabled);
	if (format & PERF_FORMAT_TOTAL_TIME_RUNNING)
		put_number(builder, NAME_time_running, values->time_running);
	for (size_t i = 0; i < count; i++) {
		const struct auxflow_counter *counter =
			values->counter_count ? &values->counters[i] : &unread;

		append(&list, Py_BuildValue(format & PERF_FORMAT_LOST ? "(kkk)" : "(kk)",
					    counter->id, counter->value, counter->lost));
	}
	put(builder, NAME_values, list);
}

static PyObject *data_source_words(struct script *script, uint64_t value)
{
	PyObject *words = kept_find(script, KEPT_DATA_SOURCE, value);

	if (words)
		return words;
	script->host->put_data_source_words(&script->scratch, script->dialect, value);
	return keep(script, KEPT_DATA_SOURCE, value, scratch_object(script));
}

static PyObject *flags_object(struct script *script, enum kept form, uint32_t flags)
{
	const struct python_host *host = script->host;
	PyObject *object = kept_find(script, form, flags);

	if (object)
		return object;
	if (form == KEPT_FLAGS)
		host->put_flag_letters(&script->scratch, flags);
	else
		host->put_flags(&script->scratch, script->dialect, flags);
	return keep(script, form, flags, scratch_object(script));
}

/* perf holds the ids without a sign, so that "none" is 4294967295. */
static void put_id(struct builder *builder, enum name name, int32_t id)
{
	put_number(builder, name, (uint32_t)id);
}

static void put_values(struct builder *builder, const struct auxflow_sample *sample)
{
	const struct auxflow_values *values = sample_values(sample);
	bool has_ids = builder->script->dialect->script_sample_ids;

	if (has_ids) {
		put_number(builder, NAME_id, sample_id(sample, values->id));
		put_number(builder, NAME_stream_id, sample_id(sample, values->stream_id));
	}
	put_id(builder, NAME_pid, sample->context->pid);
	put_id(builder, NAME_tid, sample->context->tid);
	put_id(builder, NAME_cpu, sample->context->cpu);
	put_number(builder, NAME_ip, sample->edge->from);
	put_number(builder, NAME_time, sample->time);
	put_number(builder, NAME_period, sample->period);
	put_number(builder, NAME_phys_addr, values->physical_address);
	put_number(builder, NAME_addr, sample->edge->to);
	put_counters(builder, values, sample->event->attr->read_format);
	put_number(builder, NAME_weight, values->weight);
	if (has_ids)
		put_number(builder, NAME_ins_lat, values->instruction_latency);
	put_number(builder, NAME_transaction, values->transaction);
	put_number(builder, NAME_datasrc, values->data_source);
	put(builder, NAME_datasrc_decode, data_source_words(builder->script, values->data_source));
}

static PyObject *inner_dictionary(struct script *script, const struct auxflow_sample *sample)
{
	const struct auxflow_edge *edge = sample->edge;
	struct builder builder = { script, PyDict_New() };

	put_values(&builder, sample);
	if (sample->context->machine_pid) {
		put_id(&builder, NAME_machine_pid, sample->context->machine_pid);
		put_id(&builder, NAME_vcpu, sample->context->vcpu);
	}
	put_number(&builder, NAME_cpumode, edge->cpumode);
	if (has_target(sample)) {
		put(&builder, NAME_addr_correlates_sym, PyBool_FromLong(true));
		put_place_keys(&builder, &addr_keys,
			       auxflow_locate_target(sample->context, edge->cpumode, edge->to));
	}
	if (edge->flags) {
		put(&builder, NAME_flags, flags_object(script, KEPT_FLAGS, edge->flags));
		put(&builder, NAME_flags_disp, flags_object(script, KEPT_FLAG_NAME, edge->flags));
	}
	if (sample->ipc_instructions && sample->ipc_cycles) {
		put_number(&builder, NAME_insn_cnt, sample->ipc_instructions);
		put_number(&builder, NAME_cyc_cnt, sample->ipc_cycles);
	}
	return builder.dict;
}

/* A quirk: perf makes room by the number of interrupt registers, and cuts the user's to fit. */
static PyObject *registers_text(struct script *script, const struct perf_event_attr *attr,
				const struct auxflow_registers *registers, uint64_t mask)
{
	size_t room = (size_t)__builtin_popcountll(attr->sample_regs_intr) *
			      script->dialect->script_register_room +
		      script->dialect->script_register_spare;
	const uint64_t *value = registers->values;

	for (int left = __builtin_popcountll(registers->mask); value && mask; mask &= mask - 1)
		auxflow_text_printf(
			&script->scratch, "%5s:0x%" PRIx64 " ",
			script->host->register_name(script->host->source->recording->arch,
						    (unsigned)__builtin_ctzll(mask)),
			left-- > 0 ? *value++ : 0);
	if (script->scratch.length >= room)
		script->scratch.length = room ? room - 1 : 0;
	return scratch_object(script);
}

static void put_registers(struct builder *builder, const struct auxflow_sample *sample)
{
	const struct perf_event_attr *attr = sample->event->attr;
	const struct auxflow_values *values = sample_values(sample);
	struct script *script = builder->script;
	uint64_t stated = sample_was_recorded(sample) ? attr->sample_type : 0;
	bool always = script->dialect->script_empty_registers;

	if (always || values->interrupt_registers.values || (stated & PERF_SAMPLE_REGS_INTR))
		put(builder, NAME_iregs,
		    registers_text(script, attr, &values->interrupt_registers,
				   attr->sample_regs_intr));
	if (always || (stated & PERF_SAMPLE_REGS_USER))
		put(builder, NAME_uregs,
		    registers_text(script, attr, &values->user_registers, attr->sample_regs_user));
}

/* Returns None if the sample is too short to hold it. */
static PyObject *field_value(const struct auxflow_field *field, const struct auxflow_values *values)
{
	const char *bytes = (const char *)auxflow_field_bytes(field, values);

	if (!bytes)
		return reference_to(Py_None);
	if (field->type == AUXFLOW_FIELD_STRING)
		return text_object(bytes, strnlen(bytes, field->size));
	if (field->type == AUXFLOW_FIELD_BYTES)
		return bytes_object(bytes, field->size);
	if (field->type == AUXFLOW_FIELD_SIGNED)
		return PyLong_FromLong((int64_t)auxflow_field_number(field, values));
	return PyLong_FromUnsignedLong(auxflow_field_number(field, values));
}

static PyObject *declared_fields(const struct auxflow_sample *sample)
{
	PyObject *dict = PyDict_New();

	for (size_t i = 0; i < sample->event->field_count; i++) {
		const struct auxflow_field *field = &sample->event->fields[i];

		put_named(&dict, field->name, field_value(field, sample_values(sample)));
	}
	return dict;
}

static void put_event(struct builder *builder, const struct auxflow_event *event)
{
	struct script *script = builder->script;
	PyObject *name = kept_find(script, KEPT_EVENT_NAME, event->index);
	PyObject *attr = kept_find(script, KEPT_ATTRIBUTE, event->index);

	if (!name)
		name = keep(script, KEPT_EVENT_NAME, event->index, string_object(event->name));
	if (!attr)
		attr = keep(script, KEPT_ATTRIBUTE, event->index,
			    bytes_object(event->attr, script->dialect->attribute_size));
	put(builder, NAME_ev_name, name);
	put(builder, NAME_attr, attr);
}

PyObject *sample_dictionary(struct script *script, const struct auxflow_sample *sample,
			    PyObject *callchain)
{
	const struct auxflow_values *values = sample_values(sample);
	const struct auxflow_context *context = sample->context;
	struct builder builder = { script, PyDict_New() };

	put_event(&builder, sample->event);
	put(&builder, NAME_sample, inner_dictionary(script, sample));
	put(&builder, NAME_raw_buf, bytes_object(values->raw, values->raw_size));
	put(&builder, NAME_comm, lasting_string(script, context->task ? context->task->comm : ""));
	put_place_keys(&builder, &ip_keys,
		       auxflow_locate(context, sample->edge->cpumode, sample->edge->from));
	put(&builder, NAME_callchain, callchain);
	put(&builder, NAME_brstack, branch_list(script, sample, false));
	put(&builder, NAME_brstacksym, branch_list(script, sample, true));
	put_registers(&builder, sample);
	if (auxflow_event_is_own(sample->event))
		put(&builder, NAME_fields, declared_fields(sample));
	return builder.dict;
}

/* Python keeps a key's place when its value is replaced. */
bool sample_dictionary_move(struct script *script, const struct auxflow_sample *sample,
			    PyObject *outer, PyObject *inner)
{
	const struct auxflow_context *context = sample->context;
	const struct auxflow_edge *edge = sample->edge;
	struct builder outside = { script, reference_to(outer) },
		       inside = { script, reference_to(inner) };

	put(&outside, NAME_comm, lasting_string(script, context->task->comm));
	put_map_keys(&outside, &ip_keys, auxflow_locate(context, edge->cpumode, edge->from));
	put_id(&inside, NAME_pid, context->pid);
	put_id(&inside, NAME_tid, context->tid);
	put_number(&inside, NAME_ip, edge->from);
	put_number(&inside, NAME_addr, edge->to);
	if (has_target(sample))
		put_map_keys(&inside, &addr_keys,
			     auxflow_locate_target(context, edge->cpumode, edge->to));
	Py_XDECREF(outside.dict);
	Py_XDECREF(inside.dict);
	return outside.dict && inside.dict;
}
