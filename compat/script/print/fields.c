#include "script/print/fields.h"

#include "options/dialect.h"
#include "options/parser.h"
#include <string.h>

#define WHO_AND_WHEN (FIELD(COMM) | FIELD(TID) | FIELD(CPU) | FIELD(TIME) | FIELD(EVENT))
#define WHERE (FIELD(IP) | FIELD(SYM) | FIELD(SYMOFF) | FIELD(DSO))
#define USUAL (WHO_AND_WHEN | WHERE | FIELD(PERIOD))
#define MEMORY_ACCESS                                                                              \
	(FIELD(ADDR) | FIELD(DATA_SRC) | FIELD(WEIGHT) | FIELD(PHYS_ADDR) |                        \
	 FIELD(DATA_PAGE_SIZE) | FIELD(CODE_PAGE_SIZE) | FIELD(INS_LAT) | FIELD(RETIRE_LAT))
#define RAW_DATA (FIELD(TRACE) | FIELD(BPF_OUTPUT))

static const char *const field_names[FIELD_COUNT] = {
	[FIELD_COMM] = "comm",
	[FIELD_TID] = "tid",
	[FIELD_PID] = "pid",
	[FIELD_TIME] = "time",
	[FIELD_CPU] = "cpu",
	[FIELD_EVENT] = "event",
	[FIELD_TRACE] = "trace",
	[FIELD_IP] = "ip",
	[FIELD_SYM] = "sym",
	[FIELD_DSO] = "dso",
	[FIELD_DSOFF] = "dsoff",
	[FIELD_ADDR] = "addr",
	[FIELD_SYMOFF] = "symoff",
	[FIELD_SRCLINE] = "srcline",
	[FIELD_PERIOD] = "period",
	[FIELD_IREGS] = "iregs",
	[FIELD_UREGS] = "uregs",
	[FIELD_BRSTACK] = "brstack",
	[FIELD_BRSTACKSYM] = "brstacksym",
	[FIELD_DATA_SRC] = "data_src",
	[FIELD_WEIGHT] = "weight",
	[FIELD_BPF_OUTPUT] = "bpf-output",
	[FIELD_CALLINDENT] = "callindent",
	[FIELD_INSN] = "insn",
	[FIELD_DISASM] = "disasm",
	[FIELD_INSNLEN] = "insnlen",
	[FIELD_BRSTACKINSN] = "brstackinsn",
	[FIELD_BRSTACKOFF] = "brstackoff",
	[FIELD_SYNTH] = "synth",
	[FIELD_PHYS_ADDR] = "phys_addr",
	[FIELD_METRIC] = "metric",
	[FIELD_MISC] = "misc",
	[FIELD_SRCCODE] = "srccode",
	[FIELD_IPC] = "ipc",
	[FIELD_TOD] = "tod",
	[FIELD_DATA_PAGE_SIZE] = "data_page_size",
	[FIELD_CODE_PAGE_SIZE] = "code_page_size",
	[FIELD_INS_LAT] = "ins_lat",
	[FIELD_BRSTACKINSNLEN] = "brstackinsnlen",
	[FIELD_MACHINE_PID] = "machine_pid",
	[FIELD_VCPU] = "vcpu",
	[FIELD_CGROUP] = "cgroup",
	[FIELD_RETIRE_LAT] = "retire_lat",
	[FIELD_BRSTACKDISASM] = "brstackdisasm",
	[FIELD_BRCNTR] = "brcntr",
	[FIELD_FLAGS] = "flags",
};

static const struct {
	const char *name; /* as a prefix in -F, if it can be one */
	uint64_t defaults, impossible;
} types[EVENT_TYPE_COUNT] = {
	[PERF_TYPE_HARDWARE] = { "hw", USUAL, RAW_DATA },
	[PERF_TYPE_SOFTWARE] = { "sw", USUAL | FIELD(BPF_OUTPUT), FIELD(TRACE) },
	[PERF_TYPE_TRACEPOINT] = { "trace", WHO_AND_WHEN | FIELD(TRACE), 0 },
	[PERF_TYPE_HW_CACHE] = { NULL, USUAL, RAW_DATA },
	[PERF_TYPE_RAW] = { "raw", USUAL | MEMORY_ACCESS, RAW_DATA },
	[PERF_TYPE_BREAKPOINT] = { "break", USUAL, RAW_DATA },
	[EVENT_TYPE_SYNTH] = { "synth", WHO_AND_WHEN | WHERE | FIELD(SYNTH), RAW_DATA },
	[EVENT_TYPE_OTHER] = { NULL, USUAL, RAW_DATA },
};

/* One word of a list. */
struct change {
	enum field field;
	char sign; /* '+', '-' or 0 */
};

const char *field_name(enum field field)
{
	return field_names[field];
}

const char *event_type_name(unsigned type)
{
	return types[type].name;
}

unsigned event_type(const struct auxflow_event *event)
{
	if (event->attr->type == AUXFLOW_TYPE_SYNTH)
		return EVENT_TYPE_SYNTH;
	return event->attr->type < EVENT_TYPE_SYNTH ? event->attr->type : EVENT_TYPE_OTHER;
}

void fields_init(struct fields *fields)
{
	*fields = (struct fields){ 0 };
	for (size_t type = 0; type < EVENT_TYPE_COUNT; type++)
		fields->types[type].shown = types[type].defaults;
}

uint64_t fields_anywhere(const struct fields *fields)
{
	uint64_t shown = 0;

	for (size_t type = 0; type < EVENT_TYPE_COUNT; type++)
		shown |= fields->types[type].shown;
	return shown;
}

static bool is_word(const char *name, const char *word, size_t length)
{
	return name && !strncmp(name, word, length) && !name[length];
}

/* Returns 1 with the next word of the list, 0 at its end, or -1. */
static int read_change(const char **list, struct change *change, struct auxflow_error *error)
{
	*list += strspn(*list, ",");
	if (!**list)
		return 0;
	change->sign = **list == '+' || **list == '-' ? *(*list)++ : 0;

	struct near_miss miss = { .word = *list, .length = strcspn(*list, ",") };

	*list += miss.length;
	for (change->field = 0; change->field < FIELD_COUNT; change->field++) {
		if (is_word(field_names[change->field], miss.word, miss.length))
			return 1;
		near_miss_consider(&miss, field_names[change->field]);
	}
	if (!miss.best)
		return auxflow_fail(error, "unknown field '%.*s'", (int)miss.length, miss.word);
	return auxflow_fail(error, "unknown field '%.*s'; did you mean '%s'?", (int)miss.length,
			    miss.word, miss.best);
}

static void assign(uint64_t *set, uint64_t bit, bool on)
{
	*set = on ? *set | bit : *set & ~bit;
}

/* @only is a type, or EVENT_TYPE_COUNT for all. */
static int make_change(struct fields *fields, size_t only, struct change change,
		       struct auxflow_error *error)
{
	uint64_t bit = UINT64_C(1) << change.field;
	bool on = change.sign != '-', everywhere = only == EVENT_TYPE_COUNT;

	fields->named |= bit;
	if (change.field == FIELD_FLAGS) {
		fields->flags = on;
		return 0;
	}
	if (!everywhere && (types[only].impossible & bit))
		return auxflow_fail(error, "'%s' events have no field '%s'", types[only].name,
				    field_names[change.field]);
	for (size_t i = 0; i < EVENT_TYPE_COUNT; i++) {
		struct type_fields *type = &fields->types[i];

		if ((!everywhere && i != only) || (types[i].impossible & bit))
			continue;
		assign(&type->shown, bit, on);
		type->changed = true;
		type->emptied = false;
		if (everywhere) {
			assign(&type->asked, bit, on);
			assign(&type->declined, bit, !on);
		}
	}
	return 0;
}

static void start_afresh(struct fields *fields, size_t only)
{
	for (size_t i = 0; i < EVENT_TYPE_COUNT; i++) {
		if (only != EVENT_TYPE_COUNT && i != only)
			continue;
		fields->types[i].shown = 0;
		fields->types[i].changed = true;
		fields->types[i].emptied = i == only;
	}
}

static int apply_list(struct fields *fields, size_t only, const char *list,
		      struct auxflow_error *error)
{
	bool seen_signed = false, seen_plain = false;
	struct change change;
	int result;

	/* Any dash keeps the earlier fields, even the one in "bpf-output". */
	if (!strpbrk(list, "+-"))
		start_afresh(fields, only);
	while ((result = read_change(&list, &change, error)) > 0) {
		*(change.sign ? &seen_signed : &seen_plain) = true;
		if (seen_signed && seen_plain)
			return auxflow_fail(error,
					    "give + or - to all fields of a list, or to none");
		if (make_change(fields, only, change, error))
			return -1;
	}
	return result;
}

int fields_apply(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	const char *colon = strchr(value, ':');

	if (!*value)
		return auxflow_fail(error, "the list of fields is empty");
	if (!colon)
		return apply_list(target, EVENT_TYPE_COUNT, value, error);
	for (size_t type = 0; type < EVENT_TYPE_COUNT; type++)
		if (is_word(types[type].name, value, (size_t)(colon - value)))
			return apply_list(target, type, colon + 1, error);
	return auxflow_fail(error,
			    "unknown event type '%.*s'; choose hw, sw, trace, raw, break or synth",
			    (int)(colon - value), value);
}

int fields_finish(struct fields *fields, const struct dialect *dialect, struct auxflow_error *error)
{
	const char *list = dialect->missing_fields;
	struct change missing;

	while (read_change(&list, &missing, error) > 0) {
		uint64_t bit = UINT64_C(1) << missing.field;

		if (fields->named & bit)
			return auxflow_fail(error, "--fields: dialect %s has no field '%s'",
					    dialect->name, field_names[missing.field]);
		for (size_t type = 0; type < EVENT_TYPE_COUNT; type++)
			fields->types[type].shown &= ~bit;
	}
	return 0;
}
