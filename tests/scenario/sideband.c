/* The records that kernels write beside the trace, and where those of a guest end up. */
#include "computer.h"
#include "recorder/must.h"

/* A record about to be written. It has no file if nobody records this system's sideband. */
struct sender {
	struct datafile *file;
	struct datafile_stamp stamp;
	uint16_t kernel_mode, user_mode;
};

struct datafile_stamp host_stamp(const struct cpu *cpu, enum event event)
{
	const struct task *task = cpu->host->task;

	return (struct datafile_stamp){ event_id(event, cpu->number), tracer_nanoseconds(cpu->time),
					task->process->pid,	      task->tid,
					(int32_t)cpu->number,	      PERF_RECORD_MISC_KERNEL };
}

/* With no @cpu the record is one of those that describe the start, and has no time. */
static struct sender sender_for(struct computer *computer, struct core *core, const struct cpu *cpu,
				const struct task *task)
{
	struct os *os = core->os;
	struct sender sender = {
		.file = &os->file,
		.stamp = { event_id(EVENT_SIDEBAND, core->number),
			   cpu ? tracer_nanoseconds(cpu->time + os->tsc_offset) : 0,
			   task->process->pid, task->tid, (int32_t)core->number, 0 },
		.kernel_mode = PERF_RECORD_MISC_KERNEL,
		.user_mode = PERF_RECORD_MISC_USER,
	};

	if (!os->machine_pid || has(computer, TRAIT(GUEST_RAW)))
		return sender;
	sender.file = has(computer, TRAIT(GUEST_SIDEBAND)) && !os->forgotten ? &computer->host.file
									     : NULL;
	sender.stamp.id = event_id(EVENT_GUEST + (os - computer->guests), core->number);
	sender.stamp.cpu = cpu ? (int32_t)cpu->number : 0;
	sender.stamp.misc = sender.kernel_mode = PERF_RECORD_MISC_GUEST_KERNEL;
	sender.user_mode = PERF_RECORD_MISC_GUEST_USER;
	return sender;
}

static struct sender current_sender(struct cpu *cpu)
{
	struct sender sender = sender_for(cpu->computer, cpu->core, cpu, cpu->core->task);

	if (!cpu->core->task->process->traced)
		sender.file = NULL;
	return sender;
}

static void write_maps(struct sender sender, const struct process *process)
{
	sender.stamp.misc = sender.user_mode;
	for (int i = 0; i < MAP_COUNT; i++) {
		const struct mapping *mapping = &process->maps[i];
		bool flawed = i == MAP_PLUGIN;

		if (!mapping->image || (flawed && process->flaw == FLAW_UNMAPPED))
			continue;
		datafile_mmap2(sender.file, &sender.stamp,
			       &(struct datafile_map){ process->pid, process->pid, mapping->address,
						       mapped_size(mapping->image), PAGE,
						       flawed && process->flaw == FLAW_ANONYMOUS
							       ? "//anon"
							       : mapping->image->path });
	}
}

static void describe_kernel(struct sender sender, const struct os *os, int32_t pid,
			    const char *name)
{
	char text[64];

	snprintf(text, sizeof(text), "%s_text", name);
	sender.stamp.misc = sender.kernel_mode;
	datafile_mmap(sender.file, &sender.stamp,
		      &(struct datafile_map){ pid, 0, os->kernel.address,
					      os->kernel.image->text.length, os->kernel.address,
					      text });
	datafile_build_id(
		sender.file,
		sender.kernel_mode == PERF_RECORD_MISC_KERNEL || pid >= 0 ? pid : os->machine_pid,
		sender.kernel_mode, name, os->kernel.image->build_id,
		sizeof(os->kernel.image->build_id));
	if (os->module.image)
		datafile_mmap(sender.file, &sender.stamp,
			      &(struct datafile_map){ pid, 0, os->module.address,
						      mapped_size(os->module.image), 0,
						      os->module.image->path });
}

/* Without sideband, perf record notes where a guest's kernel is if it was told of one. */
static void describe_silent_guest(struct computer *computer, struct sender sender,
				  const struct os *guest)
{
	char name[48];

	sender.file = &computer->host.file;
	sender.stamp = (struct datafile_stamp){ .id = event_id(EVENT_SIDEBAND, 0) };
	if (guest->forgotten || !guest->kernel.image)
		return;
	snprintf(name, sizeof(name), "[guest.kernel.kallsyms.%d]", guest->machine_pid);
	if (has(computer, TRAIT(GUEST_MOUNT)))
		describe_kernel(sender, guest, guest->machine_pid, name);
	else if (has(computer, TRAIT(GUEST_KALLSYMS) | TRAIT(GUEST_VMLINUX)))
		describe_kernel(sender, guest, 0, "[guest.kernel.kallsyms]");
}

static void describe_task(struct sender sender, const struct task *task)
{
	const struct process *process = task->process;
	struct datafile_stamp parent = sender.stamp;

	parent.tid = process->pid;
	if (task->tid != process->pid)
		datafile_fork(sender.file, &parent, process->pid, task->tid);
	datafile_comm(sender.file, &sender.stamp, task->comm);
	if (task->tid == process->pid)
		write_maps(sender, process);
}

static void describe_files(struct computer *computer, struct sender sender, const struct os *os)
{
	int32_t pid = sender.user_mode == PERF_RECORD_MISC_USER ? -1 : os->machine_pid;

	for (uint32_t i = 0; i < computer->image_count; i++) {
		const struct image *image = computer->images[i];

		if (image->machine_pid == os->machine_pid && !is_kernel(image) &&
		    !is_module(image) && !image->is_plugin)
			datafile_build_id(sender.file, pid, sender.user_mode, image->path,
					  image->build_id, sizeof(image->build_id));
	}
}

/* A guest's tasks are known only from its "in" records, so each vCPU starts with one. */
static void describe_vcpus(struct computer *computer, struct os *guest)
{
	struct cpu early = { .time = computer->start - 1000 };

	for (int i = 0; i < VCPUS - has(computer, TRAIT(NO_THREAD)); i++) {
		struct core *vcpu = &guest->cores[i];
		struct sender sender = sender_for(computer, vcpu, &early, vcpu->task);

		datafile_switch(sender.file, &sender.stamp, 0, 0);
	}
}

void describe_system(struct computer *computer, struct os *os)
{
	struct sender sender = sender_for(computer, os->cores, NULL, os->tasks[0]);

	if (!sender.file) {
		describe_silent_guest(computer, sender, os);
		return;
	}
	describe_kernel(sender, os, -1, "[kernel.kallsyms]");
	describe_files(computer, sender, os);
	for (uint32_t i = 0; i < os->task_count; i++)
		describe_task(sender_for(computer, os->cores, NULL, os->tasks[i]), os->tasks[i]);
	if (sender.file == &os->file && os->machine_pid)
		datafile_user_record(sender.file, AUXFLOW_RECORD_FINISHED_INIT, NULL, 0);
	if (os->machine_pid)
		describe_vcpus(computer, os);
}

void record_trace_start(struct cpu *cpu)
{
	struct computer *computer = cpu->computer;
	struct datafile_stamp stamp = host_stamp(cpu, EVENT_TRACE);
	bool is_anonymous = has(computer, TRAIT(NO_THREAD)) && !computer->settings.guests &&
			    cpu->number == computer->settings.cpus - 1;

	if (cpu->started || has(computer, TRAIT(PER_THREAD)))
		return;
	cpu->started = true;
	stamp.time -= 10;
	if (!is_anonymous)
		datafile_itrace_start(&computer->host.file, &stamp);
	for (uint64_t counter = 0; counter < 2 && has(computer, TRAIT(PEBS)); counter++) {
		stamp.id = event_id(EVENT_PEBS_BRANCHES + counter, cpu->number);
		datafile_record(&computer->host.file, &stamp, PERF_RECORD_AUX_OUTPUT_HW_ID,
				&counter, sizeof(counter));
	}
}

void record_switch(struct cpu *cpu, struct core *core, bool out)
{
	struct computer *computer = cpu->computer;
	const struct task *task = out ? core->previous : core->next;
	const struct task *other = out ? core->next : core->previous;
	struct sender sender = sender_for(computer, core, cpu, task);
	bool is_host = !core->os->machine_pid;

	if (!sender.file ||
	    (is_host && has(computer, TRAIT(PER_THREAD) | (out ? 0 : TRAIT(NO_IN)))))
		return;
	if (out)
		sender.stamp.misc |= PERF_RECORD_MISC_SWITCH_OUT;
	if (out && !task->sleeping && !task->dead)
		sender.stamp.misc |= PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
	if (is_host && has(computer, TRAIT(TRACEPOINT))) {
		if (out)
			record_switch_sample(cpu);
	} else if (is_host && has(computer, TRAIT(PER_TASK))) {
		if (task->process->traced)
			datafile_record(sender.file, &sender.stamp, PERF_RECORD_SWITCH, NULL, 0);
	} else {
		datafile_switch(sender.file, &sender.stamp, other->process->pid, other->tid);
	}
}

void record_fork(struct cpu *cpu, const struct task *child)
{
	struct sender sender = current_sender(cpu);

	if (sender.file)
		datafile_fork(sender.file, &sender.stamp, child->process->pid, child->tid);
}

void record_exec(struct cpu *cpu)
{
	struct sender sender = current_sender(cpu);

	if (!sender.file)
		return;
	sender.stamp.misc |= PERF_RECORD_MISC_COMM_EXEC;
	datafile_comm(sender.file, &sender.stamp, cpu->core->task->comm);
	write_maps(sender, cpu->core->task->process);
}

void record_exit(struct cpu *cpu, const struct task *task)
{
	struct sender sender = sender_for(cpu->computer, cpu->core, cpu, task);

	if (sender.file)
		datafile_exit(sender.file, &sender.stamp, task->process->parent);
}

void record_text_poke(struct cpu *cpu, uint64_t address, const void *old, size_t old_size,
		      const void *new, size_t new_size)
{
	struct datafile_stamp stamp = host_stamp(cpu, EVENT_SIDEBAND);

	datafile_text_poke(&cpu->computer->host.file, &stamp, address, old, old_size, new,
			   new_size);
}

void record_trampoline(struct cpu *cpu, bool removed)
{
	const struct mapping *trampoline = &cpu->computer->trampoline;
	struct datafile_stamp stamp = host_stamp(cpu, EVENT_SIDEBAND);

	datafile_ksymbol(&cpu->computer->host.file, &stamp, trampoline->address,
			 trampoline->image->text.length, trampoline->image->path, removed);
}
