/* A small kernel. It has the names that perf looks for, and Linux's order of a switch. */
#include "code.h"

static void emit_hook(struct image *image, enum hook hook)
{
	if (hook == HOOK_SWITCH_MEMORY)
		EMIT(image, OP_HOOK, hook, "\x0f\x22\xdf");
	else if (hook == HOOK_LOAD_VMCS)
		EMIT(image, OP_HOOK, hook, "\x0f\xc7\x37");
	else
		EMIT(image, OP_HOOK, hook, "\x48\x89\x07");
}

/* Lets time pass between branches, so that a decoder can tell on which side a record lies. */
static void emit_delay(struct image *image)
{
	for (int i = 0; i < 2; i++) {
		uint32_t skip;

		EMIT(image, OP_SLOW, 0, "\xf3\x90");
		skip = EMIT(image, OP_BRANCH, 255, "\x75.");
		emit_plain(image, 1);
		land(image, skip);
	}
}

static void emit_cli(struct image *image)
{
	EMIT(image, OP_SET_IFLAG, 0, "\xfa");
}

static void emit_sti(struct image *image)
{
	EMIT(image, OP_SET_IFLAG, 1, "\xfb");
}

static void emit_iret(struct image *image)
{
	EMIT(image, OP_IRET, 0, "\x48\xcf");
}

static void emit_call_if(struct image *image, enum condition condition, uint32_t callee)
{
	uint32_t skip = emit_branch(image, OP_BRANCH_UNLESS, condition);

	emit_call(image, callee);
	land(image, skip);
	emit_plain(image, 1);
}

static uint32_t write_hook_function(struct image *image, const char *name, enum hook hook)
{
	uint32_t start = begin_function(image, "%s", name);

	emit_plain(image, 2);
	emit_delay(image);
	emit_hook(image, hook);
	emit_delay(image);
	emit_return(image);
	return start;
}

static uint32_t write_stack_switch(struct image *image)
{
	uint32_t switch_to = begin_function(
		image, image->traits & TRAIT(NO_SYNC) ? "__switch_elsewhere" : "__switch_to");
	uint32_t start, jump;

	emit_plain(image, 4);
	emit_return(image);

	start = begin_function(image, "__switch_to_asm");
	emit_plain(image, 4);
	emit_hook(image, HOOK_EXACT_OUT);
	emit_plain(image, 2);
	jump = emit_jump(image, switch_to);
	image->ops[jump].argument = HOOK_SWITCH_STACK;
	return start;
}

static uint32_t write_finish_switch(struct image *image)
{
	uint32_t in = write_hook_function(image, "__perf_event_task_sched_in", HOOK_SWITCH_IN);
	uint32_t start = begin_function(image, "finish_task_switch");

	emit_delay(image);
	emit_hook(image, HOOK_LATE_OUT);
	emit_call(image, in);
	emit_return(image);

	image->entries[ENTRY_NEW_TASK] = begin_function(image, "ret_from_fork");
	emit_call(image, start);
	emit_iret(image);
	return start;
}

/* It is called with interrupts off. */
static uint32_t write_schedule(struct image *image)
{
	uint32_t out = write_hook_function(image,
					   image->traits & TRAIT(TRACEPOINT)
						   ? "perf_trace_sched_switch"
						   : "__perf_event_task_sched_out",
					   HOOK_EARLY_OUT);
	uint32_t stack_switch = write_stack_switch(image);
	uint32_t finish = write_finish_switch(image);
	uint32_t start = begin_function(image, "__schedule");
	uint32_t stay;

	emit_call(image, image->functions[0].first_op);
	emit_hook(image, HOOK_PICK);
	stay = emit_branch(image, OP_BRANCH_UNLESS, IF_SWITCHING);
	emit_call(image, out);
	emit_hook(image, HOOK_SWITCH_MEMORY);
	emit_call(image, stack_switch);
	emit_call(image, finish);
	land(image, stay);
	emit_return(image);
	return start;
}

static uint32_t write_patched_function(struct image *image)
{
	uint32_t start = begin_function(image, "patched_work");

	emit_cli(image);
	emit_plain(image, 2);
	image->entries[ENTRY_CALL_SITE] = EMIT(image, OP_PATCHED, 0, "\x0f\x1f\x44\x00\x00");
	emit_plain(image, 2);
	image->entries[ENTRY_JUMP_LABEL] = EMIT(image, OP_PATCHED, 0, "\x0f\x1f\x44\x00\x00");
	emit_call(image, image->functions[1].first_op);
	image->ops[image->entries[ENTRY_JUMP_LABEL]].target = image->op_count;
	emit_plain(image, 2);
	emit_return(image);
	return start;
}

static void write_blocking_service(struct image *image, enum entry service, const char *name,
				   enum hook hook, uint32_t schedule)
{
	image->entries[service] = begin_function(image, "%s", name);
	emit_cli(image);
	emit_hook(image, hook);
	emit_call(image, schedule);
	emit_return(image);
}

static void write_services(struct image *image, uint32_t schedule)
{
	uint32_t patched = write_patched_function(image);

	image->entries[SERVICE_READ] = begin_function(image, "ksys_read");
	emit_call_indirect(image, POOL_LIBRARY);
	for (uint32_t i = 0; i <= image->worker_count / 64; i++) {
		uint32_t skip = emit_branch(image, OP_BRANCH, i ? 200 : 30);

		emit_call(image, any_function(image));
		land(image, skip);
	}
	emit_cli(image);
	emit_call_if(image, IF_TEXT_STABLE, patched);
	emit_return(image);

	write_blocking_service(image, SERVICE_SLEEP, "do_nanosleep", HOOK_SLEEP, schedule);
	write_blocking_service(image, SERVICE_EXIT, "do_exit", HOOK_EXIT, schedule);
	image->entries[SERVICE_FORK] = write_hook_function(image, "kernel_clone", HOOK_FORK);
	image->entries[SERVICE_EXEC] = write_hook_function(image, "do_execve", HOOK_EXEC);
}

static void write_hypervisor(struct image *image, uint32_t schedule)
{
	uint32_t run = begin_function(image, "__vmx_vcpu_run");
	uint32_t resume, top, leave;

	emit_plain(image, 3);
	resume = emit_branch(image, OP_BRANCH, 200);
	EMIT(image, OP_VMENTER, 0, "\x0f\x01\xc2");
	land(image, resume);
	EMIT(image, OP_VMENTER, 0, "\x0f\x01\xc3");

	image->entries[ENTRY_VMEXIT] = begin_function(image, "vmx_vmexit");
	emit_plain(image, 3);
	emit_return(image);

	image->entries[SERVICE_RUN_GUEST] = begin_function(image, "kvm_arch_vcpu_ioctl_run");
	top = emit_plain(image, 2);
	emit_cli(image);
	emit_call_if(image, IF_RESCHEDULE, schedule);
	emit_hook(image, HOOK_LOAD_VMCS);
	emit_call(image, run);
	emit_sti(image);
	emit_call(image, image->functions[1].first_op);
	leave = emit_branch(image, OP_BRANCH_UNLESS, IF_STAYING_IN_GUEST);
	emit_jump(image, top);
	land(image, leave);
	emit_return(image);
}

static void write_system_call_entry(struct image *image, enum entry entry, uint32_t schedule)
{
	image->entries[entry] = begin_function(
		image, entry == ENTRY_SYSCALL ? "entry_SYSCALL_64" : "entry_INT80_compat");
	emit_plain(image, 3);
	emit_sti(image);
	emit_call_indirect(image, POOL_SERVICE);
	emit_cli(image);
	emit_call_if(image, IF_RESCHEDULE, schedule);
	if (entry == ENTRY_SYSCALL)
		EMIT(image, OP_SYSRET, 0, "\x48\x0f\x07");
	else
		emit_iret(image);
}

static void write_interrupt_entries(struct image *image, uint32_t schedule)
{
	image->entries[ENTRY_TIMER] = begin_function(image, "asm_sysvec_apic_timer_interrupt");
	emit_plain(image, 3);
	emit_call(image, any_function(image));
	emit_call_if(image, IF_RESCHEDULE, schedule);
	emit_iret(image);

	image->entries[ENTRY_PAGE_FAULT] = begin_function(image, "asm_exc_page_fault");
	emit_plain(image, 3);
	emit_call(image, any_function(image));
	emit_iret(image);

	image->entries[ENTRY_NMI] = begin_function(image, "asm_exc_nmi");
	emit_call(image, image->functions[0].first_op);
	emit_hook(image, HOOK_SAMPLE);
	emit_iret(image);
}

static void write_idle_loop(struct image *image, uint32_t schedule)
{
	uint32_t idle = begin_function(image, "intel_idle");
	uint32_t top;

	emit_sti(image);
	EMIT(image, OP_MWAIT, 0, "\x0f\x01\xc9");
	emit_plain(image, 2);
	emit_cli(image);
	emit_return(image);

	top = image->entries[ENTRY_MAIN] = begin_function(image, "do_idle");
	emit_cli(image);
	emit_call(image, schedule);
	emit_call(image, idle);
	emit_jump(image, top);
}

void generate_kernel(struct image *image, uint32_t functions)
{
	uint32_t schedule;

	image->link_address = KERNEL_LINK_ADDRESS;
	generate_functions(image, "kernel", functions, false);
	schedule = write_schedule(image);
	write_services(image, schedule);
	write_hypervisor(image, schedule);
	write_system_call_entry(image, ENTRY_SYSCALL, schedule);
	write_system_call_entry(image, ENTRY_INT80, schedule);
	write_interrupt_entries(image, schedule);
	write_idle_loop(image, schedule);
	auxflow_text_repeat(&image->text, (char)0xcc, 16);
}
