/* Which parts make up the lines of an event, and in what order. */
#include "script/print/parts.h"

#define BRANCH_STACK_FIELDS (FIELD(BRSTACK) | FIELD(BRSTACKSYM) | FIELD(BRSTACKOFF))

static void add(struct plan *plan, bool wanted, part_printer *print, enum reach reach)
{
	if (!wanted)
		return;
	if (reach == REACH_SAMPLE)
		plan->steps[plan->step_count++] = print;
	else if (plan->count && plan->parts[plan->count - 1].reach == REACH_SAMPLE)
		plan->steps[plan->step_count++] = NULL;
	plan->parts[plan->count++] = (struct part){ print, reach };
	if (reach == REACH_THREAD)
		plan->moment = plan->count;
	if (reach <= REACH_MOMENT)
		plan->body = plan->count;
}

static void add_start(struct layout *layout)
{
	struct plan *plan = &layout->text;
	uint64_t fields = layout->fields;

	add(plan, fields & (FIELD(MACHINE_PID) | FIELD(VCPU)), print_guest, REACH_THREAD);
	add(plan, fields & FIELD(COMM), print_comm, REACH_THREAD);
	add(plan, fields & (FIELD(PID) | FIELD(TID)), print_ids, REACH_THREAD);
	add(plan, fields & FIELD(CPU), print_cpu, REACH_THREAD);
	/* It is blank in synthesized samples, and only those are cached. */
	add(plan, fields & FIELD(MISC), print_misc, REACH_THREAD);
	add(plan, fields & FIELD(TOD), print_time_of_day, REACH_MOMENT);
	add(plan, fields & FIELD(TIME), print_time, REACH_MOMENT);
	layout->record_parts = plan->count;
	add(plan, fields & FIELD(PERIOD), print_period, REACH_MOMENT);
	add(plan, fields & FIELD(EVENT), print_event_name, REACH_MOMENT);
}

static enum reach ip_reach(const struct layout *layout)
{
	return layout->has_callchain ? REACH_SAMPLE : REACH_EDGE;
}

static bool shows_source_line(const struct layout *layout)
{
	return (layout->fields & FIELD(IP)) && (layout->ip_fields & FIELD(SRCLINE));
}

static void add_source_line(struct layout *layout)
{
	add(&layout->text, shows_source_line(layout), print_source_line,
	    layout->counts_failures ? REACH_SAMPLE : ip_reach(layout));
}

static void add_instructions(struct plan *plan, uint64_t fields)
{
	/* perf fetches the instruction even if no field shows it, and its decoder notices. */
	add(plan, true, print_instruction, REACH_EDGE);
	add(plan, fields & BRANCH_CODE_FIELDS, print_branch_code, REACH_SAMPLE);
}

static void add_branch(struct layout *layout, bool default_fields)
{
	struct plan *plan = &layout->text;
	uint64_t fields = layout->fields;
	bool has_target = layout->event->attr->sample_type & PERF_SAMPLE_ADDR;

	if (fields & FIELD(CALLINDENT)) {
		add(plan, (fields & FIELD(DSO)) && !(fields & (FIELD(IP) | FIELD(ADDR))),
		    print_call_image, REACH_EDGE);
		add(plan, true, print_call_indent, REACH_SAMPLE);
		add(plan, true, print_call_name, REACH_EDGE);
		add(plan, true, print_call_padding, REACH_SAMPLE);
	}
	add(plan, fields & FIELD(IP), print_ip, ip_reach(layout));
	add(plan, (fields & FIELD(ADDR)) || (has_target && default_fields), print_target,
	    REACH_EDGE);
	add(plan, fields & FIELD(IPC), print_ipc, REACH_SAMPLE);
	add_source_line(layout);
	add_instructions(plan, fields);
}

static void add_other(struct layout *layout)
{
	const struct perf_event_attr *attr = layout->event->attr;
	struct plan *plan = &layout->text;
	uint64_t fields = layout->fields;
	bool from_bpf =
		attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT;

	add(plan, fields & FIELD(TRACE), print_tracepoint, REACH_SAMPLE);
	add(plan, (fields & FIELD(SYNTH)) && attr->type == AUXFLOW_TYPE_SYNTH, print_synth,
	    REACH_SAMPLE);
	add(plan, fields & FIELD(ADDR), print_addr, REACH_EDGE);
	add(plan, fields & FIELD(DATA_SRC), print_data_source, REACH_SAMPLE);
	add(plan, fields & (FIELD(WEIGHT) | FIELD(INS_LAT) | FIELD(RETIRE_LAT)), print_weights,
	    REACH_SAMPLE);
	add(plan, fields & FIELD(CGROUP), print_cgroup, REACH_SAMPLE);
	add(plan, fields & FIELD(IP), print_ip, ip_reach(layout));
	add_source_line(layout);
	add(plan, fields & (FIELD(IREGS) | FIELD(UREGS)), print_registers, REACH_SAMPLE);
	add(plan, fields & BRANCH_STACK_FIELDS, print_branch_stack, REACH_SAMPLE);
	add(plan, (fields & FIELD(BPF_OUTPUT)) && from_bpf, print_bpf_output, REACH_SAMPLE);
	add_instructions(plan, fields);
	add(plan, fields & (FIELD(PHYS_ADDR) | FIELD(DATA_PAGE_SIZE) | FIELD(CODE_PAGE_SIZE)),
	    print_pages, REACH_SAMPLE);
	add(plan, fields & FIELD(IPC), print_ipc, REACH_SAMPLE);
}

static enum plan_form form_of(const struct plan *plan)
{
	part_printer *const call[] = { print_call_indent, NULL, print_call_padding, NULL };

	if (plan->step_count == AUXFLOW_COUNT(call) && !memcmp(plan->steps, call, sizeof(call)))
		return PLAN_CALL;
	return plan->step_count ? PLAN_OTHER : PLAN_WHOLE;
}

void layout_init(struct layout *layout, const struct printer *printer, size_t index)
{
	const struct script_options *options = printer->options;
	const struct auxflow_event *event = printer->source->recording->events[index];
	const struct type_fields *type = &printer->fields.types[event_type(event)];
	bool gets_callchain = (event->attr->sample_type & PERF_SAMPLE_CALLCHAIN) ||
			      index < printer->added_callchains;
	/* The time of day does not follow from a relative time. */
	bool has_two_times =
		(type->shown & FIELD(TOD)) && (options->relative_time || options->delta_time);
	bool loses_patience = printer->dialect->source_line_failures;

	*layout = (struct layout){
		.event = event,
		.fields = type->shown,
		.ip_fields = type->with_ip,
		.is_branch = counts_every_branch(event->attr),
		.addr_is_code = addr_is_code(event->attr),
		.has_callchain = printer->callchains && gets_callchain,
		.counts_failures =
			(type->shown & FIELD(SRCLINE)) && loses_patience && printer->lines_in_order,
		.plain = options->common.reference || has_two_times,
	};
	layout->judges_source_line =
		shows_source_line(layout) && loses_patience && !printer->lines_in_order;
	if (!layout->fields)
		return;
	add_start(layout);
	add(&layout->text, printer->fields.flags, print_flags, REACH_EDGE);
	if (layout->is_branch)
		add_branch(layout, !type->changed);
	else
		add_other(layout);
	add(&layout->text, true, print_newline, REACH_EDGE);
	add(&layout->text, layout->fields & FIELD(SRCCODE), print_source_code, REACH_SAMPLE);
	layout->text.form = form_of(&layout->text);
}
