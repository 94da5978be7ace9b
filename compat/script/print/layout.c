/* Which parts make up the lines of an event, and in what order. */
#include "script/print/parts.h"

#include <assert.h>

#define BRANCH_STACK_FIELDS (FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF))

static void add(struct layout *layout, bool wanted, part_printer *print, enum dependency dependency)
{
	if (!wanted)
		return;
	assert(layout->part_count < MOST_PARTS);
	if (dependency <= DEPENDS_ON_TIME) {
		assert(layout->prefix_parts == layout->part_count);
		layout->prefix_parts++;
	}
	layout->parts[layout->part_count++] = (struct part){ print, dependency };
}

static void add_start(struct layout *layout)
{
	uint64_t fields = layout->fields;

	add(layout, fields & (FIELD(MACHINE_PID) | FIELD(VCPU)), print_guest, DEPENDS_ON_CONTEXT);
	add(layout, fields & FIELD(COMM), print_comm, DEPENDS_ON_CONTEXT);
	add(layout, fields & (FIELD(PID) | FIELD(TID)), print_ids, DEPENDS_ON_CONTEXT);
	add(layout, fields & FIELD(CPU), print_cpu, DEPENDS_ON_CONTEXT);
	/* It is blank in synthesized samples, and only those are cached. */
	add(layout, fields & FIELD(MISC), print_misc, DEPENDS_ON_CONTEXT);
	add(layout, fields & FIELD(TOD), print_time_of_day, DEPENDS_ON_TIME);
	add(layout, fields & FIELD(TIME), print_time, DEPENDS_ON_TIME);
	layout->record_parts = layout->part_count;
	add(layout, fields & FIELD(PERIOD), print_period, DEPENDS_ON_TIME);
	add(layout, fields & FIELD(EVENT), print_event_name, DEPENDS_ON_TIME);
}

static enum dependency ip_dependency(const struct layout *layout)
{
	return layout->has_callchain ? DEPENDS_ON_SAMPLE : DEPENDS_ON_EDGE;
}

static bool shows_source_line(const struct layout *layout)
{
	return (layout->fields & FIELD(IP)) && (layout->ip_fields & FIELD(SRCLINE));
}

static void add_source_line(struct layout *layout)
{
	add(layout, shows_source_line(layout), print_source_line,
	    layout->counts_failures ? DEPENDS_ON_SAMPLE : ip_dependency(layout));
}

static void add_instructions(struct layout *layout, uint64_t fields)
{
	/* perf fetches the instruction even if no field shows it, and its decoder notices. */
	add(layout, true, print_instruction, DEPENDS_ON_EDGE);
	add(layout, fields & BRANCH_CODE_FIELDS, print_branch_code, DEPENDS_ON_SAMPLE);
}

static void add_branch(struct layout *layout, bool default_fields)
{
	uint64_t fields = layout->fields;
	bool has_target = layout->event->attr->sample_type & PERF_SAMPLE_ADDR;

	if (fields & FIELD(CALLINDENT)) {
		add(layout, (fields & FIELD(DSO)) && !(fields & (FIELD(IP) | FIELD(ADDR))),
		    print_call_image, DEPENDS_ON_EDGE);
		add(layout, true, print_call_indent, DEPENDS_ON_SAMPLE);
		add(layout, true, print_call_name, DEPENDS_ON_EDGE);
		add(layout, true, print_call_padding, DEPENDS_ON_SAMPLE);
	}
	add(layout, fields & FIELD(IP), print_ip, ip_dependency(layout));
	add(layout, (fields & FIELD(ADDR)) || (has_target && default_fields), print_target,
	    DEPENDS_ON_EDGE);
	add(layout, fields & FIELD(IPC), print_ipc, DEPENDS_ON_SAMPLE);
	add_source_line(layout);
	add_instructions(layout, fields);
}

static void add_other(struct layout *layout)
{
	const struct perf_event_attr *attr = layout->event->attr;
	uint64_t fields = layout->fields;
	bool from_bpf =
		attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT;

	add(layout, fields & FIELD(TRACE), print_tracepoint, DEPENDS_ON_SAMPLE);
	add(layout, (fields & FIELD(SYNTH)) && attr->type == AUXFLOW_TYPE_SYNTH, print_synth,
	    DEPENDS_ON_SAMPLE);
	add(layout, fields & FIELD(ADDR), print_addr, DEPENDS_ON_EDGE);
	add(layout, fields & FIELD(DATA_SRC), print_data_source, DEPENDS_ON_SAMPLE);
	add(layout, fields & (FIELD(WEIGHT) | FIELD(INS_LAT) | FIELD(RETIRE_LAT)), print_weights,
	    DEPENDS_ON_SAMPLE);
	add(layout, fields & FIELD(CGROUP), print_cgroup, DEPENDS_ON_SAMPLE);
	add(layout, fields & FIELD(IP), print_ip, ip_dependency(layout));
	add_source_line(layout);
	add(layout, fields & (FIELD(IREGS) | FIELD(UREGS)), print_registers, DEPENDS_ON_SAMPLE);
	add(layout, fields & BRANCH_STACK_FIELDS, print_branch_stack, DEPENDS_ON_SAMPLE);
	add(layout, (fields & FIELD(BPF_OUTPUT)) && from_bpf, print_bpf_output, DEPENDS_ON_SAMPLE);
	add_instructions(layout, fields);
	add(layout, fields & (FIELD(PHYS_ADDR) | FIELD(DATA_PAGE_SIZE) | FIELD(CODE_PAGE_SIZE)),
	    print_pages, DEPENDS_ON_SAMPLE);
	add(layout, fields & FIELD(IPC), print_ipc, DEPENDS_ON_SAMPLE);
}

static void find_form(struct layout *layout)
{
	size_t count = 0;

	for (size_t i = 0; i < layout->part_count; i++)
		if (layout->parts[i].dependency == DEPENDS_ON_SAMPLE && !count++)
			layout->first_sample_part = i;
	if (count == 2 && layout->parts[layout->first_sample_part].print == print_call_indent)
		layout->form = FORM_CALL;
	else
		layout->form = count ? FORM_OTHER : FORM_ONE_SEGMENT;
}

void layout_init(struct layout *layout, const struct printer *printer, size_t index)
{
	const struct print_options *options = printer->options;
	const struct auxflow_event *event = printer->source->recording->events[index];
	const struct type_fields *type = &printer->fields.types[event_type(event)];
	bool gets_callchain = (event->attr->sample_type & PERF_SAMPLE_CALLCHAIN) ||
			      index < printer->added_callchains;
	/* The time of day does not follow from a relative time. */
	bool has_two_times =
		(type->shown & FIELD(TOD)) && (options->relative_time || options->delta_time);
	bool gives_up_images = printer->dialect->source_line_failures;

	*layout = (struct layout){
		.event = event,
		.fields = type->shown,
		.ip_fields = type->with_ip,
		.is_branch = counts_every_branch(event->attr),
		.addr_is_code = addr_is_code(event->attr),
		.has_callchain = printer->callchains && gets_callchain,
		.counts_failures = (type->shown & FIELD(SRCLINE)) && gives_up_images &&
				   printer->lines_in_order,
		.plain = printer->common->reference || has_two_times,
	};
	layout->judges_source_line =
		shows_source_line(layout) && gives_up_images && !printer->lines_in_order;
	if (!layout->fields)
		return;
	add_start(layout);
	add(layout, printer->fields.flags, print_flags, DEPENDS_ON_EDGE);
	if (layout->is_branch)
		add_branch(layout, !type->changed);
	else
		add_other(layout);
	add(layout, true, print_newline, DEPENDS_ON_EDGE);
	add(layout, layout->fields & FIELD(SRCCODE), print_source_code, DEPENDS_ON_SAMPLE);
	find_form(layout);
}
