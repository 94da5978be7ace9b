/* The start of the export mode, and the rows of branch types, events and samples. */
#include "database.h"

#define FLAG(name) AUXFLOW_FLAG_##name
#define BRANCH(flags) (FLAG(BRANCH) | (flags))
#define MARKS (FLAG(IN_TX) | FLAG(INTERRUPTS_OFF) | FLAG(INTERRUPTS_TOGGLE))

#define SAMPLE_ROW "(LLLLLLLLLLiLLLLLLLLiiLLLi"

static const struct {
	const char *name;
	uint32_t flags;
	bool may_cross_gap; /* there are types for it with the trace's begin and its end */
} branch_types[] = {
	{ "no branch", 0, true },
	{ "call", BRANCH(FLAG(CALL)), true },
	{ "return", BRANCH(FLAG(RETURN)), true },
	{ "conditional jump", BRANCH(FLAG(CONDITIONAL)), true },
	{ "unconditional jump", BRANCH(0), false },
	{ "software interrupt", BRANCH(FLAG(CALL) | FLAG(INTERRUPT)), true },
	{ "return from interrupt", BRANCH(FLAG(RETURN) | FLAG(INTERRUPT)), true },
	{ "system call", BRANCH(FLAG(CALL) | FLAG(SYSCALL)), true },
	{ "return from system call", BRANCH(FLAG(RETURN) | FLAG(SYSCALL)), true },
	{ "asynchronous branch", BRANCH(FLAG(ASYNC)), true },
	{ "hardware interrupt", BRANCH(FLAG(CALL) | FLAG(ASYNC) | FLAG(INTERRUPT)), true },
	{ "transaction abort", BRANCH(FLAG(TX_ABORT)), true },
	{ "trace begin", BRANCH(FLAG(TRACE_BEGIN)), false },
	{ "trace end", BRANCH(FLAG(TRACE_END)), false },
	{ "vm entry", BRANCH(FLAG(CALL) | FLAG(VM_ENTRY)), true },
	{ "vm exit", BRANCH(FLAG(CALL) | FLAG(VM_EXIT)), true },
};

void database_out_of_memory(struct database *database)
{
	if (!database->failed)
		PyErr_NoMemory();
	database->failed = true;
}

void *database_alloc(struct database *database, size_t size)
{
	void *memory = auxflow_arena_alloc(&database->arena, size);

	if (!memory)
		database_out_of_memory(database);
	return memory;
}

void *database_entry(struct database *database, struct auxflow_table *table, uint64_t key,
		     size_t size)
{
	void *entry = auxflow_table_entry(table, key, &database->arena, size);

	if (!entry)
		database_out_of_memory(database);
	return entry;
}

static void put_branch_type(struct database *database, uint32_t flags, const char *prefix,
			    const char *name, const char *suffix)
{
	PUT_ROW(database, TABLE_BRANCH_TYPE, "(IN)", flags,
		PyUnicode_FromFormat("%s%s%s", prefix, name, suffix));
}

static void put_branch_types(struct database *database)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(branch_types); i++)
		put_branch_type(database, branch_types[i].flags, "", branch_types[i].name, "");
	for (size_t i = 0; i < AUXFLOW_COUNT(branch_types); i++) {
		const char *name = branch_types[i].name;
		uint32_t flags = branch_types[i].flags;

		if (!branch_types[i].may_cross_gap)
			continue;
		put_branch_type(database, flags | FLAG(TRACE_BEGIN), "trace begin / ", name, "");
		put_branch_type(database, flags | FLAG(TRACE_END), "", name, " / trace end");
	}
}

/* Returns 1, 0, or -1 with an exception. */
static int is_set(const struct script *script, const char *variable)
{
	PyObject *value = PyDict_GetItemString(script->globals, variable);

	return value ? PyObject_IsTrue(value) : 0;
}

int database_open(struct script *script)
{
	static const char *const handlers[TABLE_COUNT] = {
		[TABLE_EVENT] = "evsel_table",
		[TABLE_MACHINE] = "machine_table",
		[TABLE_THREAD] = "thread_table",
		[TABLE_COMM] = "comm_table",
		[TABLE_COMM_THREAD] = "comm_thread_table",
		[TABLE_IMAGE] = "dso_table",
		[TABLE_SYMBOL] = "symbol_table",
		[TABLE_BRANCH_TYPE] = "branch_type_table",
		[TABLE_SAMPLE] = "sample_table",
		[TABLE_CALL_PATH] = "call_path_table",
		[TABLE_CALL] = "call_return_table",
		[TABLE_SWITCH] = "context_switch_table",
		[TABLE_SYNTH] = "synth_data",
	};
	int wanted = is_set(script, "perf_db_export_mode");

	if (wanted <= 0)
		return wanted;

	int calls = is_set(script, "perf_db_export_calls");
	int callchains = calls < 0 ? -1 : is_set(script, "perf_db_export_callchains");

	if (callchains < 0)
		return -1;

	struct database *database = script->database = calloc(1, sizeof(*database));

	if (!database) {
		PyErr_NoMemory();
		return -1;
	}
	database->script = script;
	database->has_calls = calls;
	database->has_callchains = callchains;
	for (size_t i = 0; i < TABLE_COUNT; i++)
		database->handlers[i] = reference_to(find_handler(script, handlers[i]));
	put_branch_types(database);
	return database->failed ? -1 : 0;
}

void database_close(struct database *database)
{
	if (!database)
		return;
	for (size_t i = 0; i < TABLE_COUNT; i++)
		Py_XDECREF(database->handlers[i]);
	auxflow_table_free(&database->threads, calls_free);
	auxflow_table_free(&database->events, NULL);
	auxflow_table_free(&database->machines, NULL);
	auxflow_table_free(&database->images, NULL);
	auxflow_table_free(&database->symbols, NULL);
	auxflow_table_free(&database->unknown_symbols, NULL);
	auxflow_table_free(&database->paths, NULL);
	auxflow_table_free(&database->queues, NULL);
	auxflow_arena_free(&database->arena);
	free(database->chain);
	free(database->frames);
	free(database);
}

static int64_t event_id(struct database *database, const struct auxflow_event *event)
{
	int64_t *id = database_entry(database, &database->events, event->index, sizeof(*id));

	if (id && !*id) {
		*id = new_id(database, TABLE_EVENT);
		PUT_ROW(database, TABLE_EVENT, "(LN)", *id, string_object(event->name));
	}
	return id ? *id : 0;
}

static int64_t symbol_id(const struct db_place *place)
{
	return place->symbol ? place->symbol->id : 0;
}

/* Databases have no unsigned numbers, so kernel addresses are negative. */
static void put_sample(struct database *database, const struct db_sample *row, int64_t event,
		       int64_t path)
{
	const struct auxflow_sample *sample = row->sample;
	const struct auxflow_values *values = sample_values(sample);
	const struct auxflow_edge *edge = sample->edge;

	PUT_ROW(database, TABLE_SAMPLE,
		database->script->dialect->script_sample_ids ? SAMPLE_ROW "LLi)" : SAMPLE_ROW ")",
		row->id, event, row->machine->id, row->thread->id,
		row->program ? row->program->id : 0, row->from.image_id, symbol_id(&row->from),
		row->from.offset, edge->from, sample->time, sample->context->cpu, row->to.image_id,
		symbol_id(&row->to), row->to.offset, edge->to, sample->period, values->weight,
		values->transaction, values->data_source, edge->flags & ~(uint32_t)MARKS,
		(edge->flags & FLAG(IN_TX)) != 0, path, sample->ipc_instructions,
		sample->ipc_cycles, edge->flags, sample_id(sample, values->id),
		sample_id(sample, values->stream_id), values->instruction_latency);
	if (database->handlers[TABLE_SAMPLE] && sample->event->attr->type == AUXFLOW_TYPE_SYNTH)
		PUT_ROW(database, TABLE_SYNTH, "(LLN)", row->id, sample->event->attr->config,
			bytes_object(values->raw, values->raw_size));
}

int database_add_sample(struct database *database, struct auxflow_machines *machines,
			const struct auxflow_sample *sample)
{
	const struct auxflow_edge *edge = sample->edge;
	struct db_sample row = { .sample = sample };
	bool is_branch = has_target(sample);
	int64_t event = event_id(database, sample->event);

	if (!database_name_owner(database, machines, &row))
		return database->failed ? -1 : 0;

	struct db_lookup to = { 0 };
	struct db_lookup from = database_look_up(
		database, auxflow_locate(sample->context, edge->cpumode, edge->from));

	if (is_branch)
		to = database_look_up(
			database, auxflow_locate_target(sample->context, edge->cpumode, edge->to));
	row.id = new_id(database, TABLE_SAMPLE);
	row.from = database_place(database, row.machine, &from);

	int64_t path = database->has_callchains ? callchain_path_id(database, &row) : 0;

	row.to = database_place(database, row.machine, &to);
	if (is_branch && database->has_calls)
		calls_follow_branch(database, &row);
	put_sample(database, &row, event, path);
	return database->failed ? -1 : 0;
}
