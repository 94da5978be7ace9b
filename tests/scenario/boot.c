/* Makes the kernels, programs, processes and guests that a scenario starts with. */
#include "computer.h"
#include "recorder/must.h"

#define MODULE_ADDRESS UINT64_C(0xffffffffc0200000)

static void *allocate(struct computer *computer, size_t size)
{
	return must_have(auxflow_arena_alloc(&computer->arena, size));
}

struct image *add_image(struct computer *computer, const char *path)
{
	struct image *image;

	if (computer->image_count == MOST_IMAGES)
		errx(EXIT_FAILURE, "the scenario needs more than %d images", MOST_IMAGES);
	image = image_create(path, computer->settings.traits, draw(&computer->random));
	image->machine_pid = computer->booting;
	return computer->images[computer->image_count++] = image;
}

static struct image *add_library(struct computer *computer, const char *path, const char *prefix,
				 bool is_32_bit)
{
	struct image *image = add_image(computer, path);

	image->is_32_bit = is_32_bit;
	generate_functions(image, prefix, computer->settings.functions / 2, false);
	return image;
}

struct program {
	const char *name;
	enum role role;
	bool is_32_bit, has_plugin;
};

static struct image *add_program(struct computer *computer, struct program program)
{
	struct image *image;
	char path[64];

	snprintf(path, sizeof(path), "/usr/bin/%s", program.name);
	image = add_image(computer, path);
	image->is_32_bit = program.is_32_bit;
	image->has_plugin = program.has_plugin;
	if (program.is_32_bit)
		image->link_address = 0x8048000 + PAGE;
	else if (one_in(&computer->random, 2))
		image->link_address = 0x400000 + PAGE;
	generate_functions(image, program.name, computer->settings.functions, true);
	generate_main(image, program.role);
	return image;
}

static struct mapping map_image(struct computer *computer, struct image *image, uint64_t base)
{
	if (image->link_address != PAGE)
		return (struct mapping){ image, image->link_address };
	if (image->is_32_bit)
		return (struct mapping){ image,
					 0xf7000000 + PAGE * draw_below(&computer->random, 256) };
	return (struct mapping){ image,
				 base + ((uint64_t)draw_below(&computer->random, 65536) << 20) };
}

void load_program(struct computer *computer, struct os *os, struct process *process,
		  struct image *program)
{
	struct image *library =
		program->is_32_bit ? add_library(computer, "/usr/lib32/libc.so.6", "libc32", true)
				   : os->library;

	process->maps[MAP_PROGRAM] = map_image(computer, program, 0x550000001000);
	process->maps[MAP_LIBRARY] = map_image(computer, library, 0x7f0000001000);
	process->page_table = (uint64_t)(0x8000 + draw_below(&computer->random, 0x8000)) << 12;
}

struct process *add_process(struct computer *computer, struct os *os, struct image *program)
{
	struct process *process = allocate(computer, sizeof(*process));

	process->pid = os->next_pid + 1;
	process->parent = 1;
	process->traced = true;
	if (program)
		load_program(computer, os, process, program);
	return process;
}

/* A new task waits inside the kernel, as if it had just been switched out. */
struct task *add_task(struct computer *computer, struct os *os, struct process *process,
		      struct place start)
{
	struct task *task = allocate(computer, sizeof(*task));

	task->tid = ++os->next_pid;
	os->next_pid += (int32_t)draw_below(&computer->random, 9);
	task->process = process;
	snprintf(task->comm, sizeof(task->comm), "%s",
		 strrchr(start.mapping->image->path, '/') + 1);
	task->stack[task->depth++] = (struct frame){ start, true };
	if (os->kernel.image)
		task->stack[task->depth++].place = entry_of(&os->kernel, ENTRY_NEW_TASK);
	os->tasks[os->task_count++] = task;
	return task;
}

static struct task *add_main_thread(struct computer *computer, struct os *os,
				    struct process *process)
{
	return add_task(computer, os, process, entry_of(&process->maps[MAP_PROGRAM], ENTRY_MAIN));
}

static struct process *start_program(struct computer *computer, struct os *os,
				     struct program program)
{
	struct process *process = add_process(computer, os, add_program(computer, program));

	add_main_thread(computer, os, process);
	if (program.has_plugin) {
		char path[64];

		snprintf(path, sizeof(path), "/usr/lib/lib%s.so", program.name);
		process->maps[MAP_PLUGIN] = map_image(
			computer, add_library(computer, path, "plugin", false), 0x7e0000001000);
		process->maps[MAP_PLUGIN].image->is_plugin = true;
	}
	return process;
}

static void load_kernel(struct computer *computer, struct os *os)
{
	struct image *kernel = add_image(computer, "/vmlinux");
	uint64_t shift = (uint64_t)(1 + draw_below(&computer->random, 200)) << 21;

	generate_kernel(kernel, computer->settings.functions);
	os->kernel = (struct mapping){ kernel, KERNEL_LINK_ADDRESS + shift };
	os->library = add_library(computer, "/usr/lib/libc.so.6", "libc", false);
	os->tool = add_program(computer, (struct program){ .name = "tool", .role = ROLE_TOOL });
}

static void add_idle_task(struct computer *computer, struct core *core)
{
	core->idle = allocate(computer, sizeof(*core->idle));
	core->idle->process = allocate(computer, sizeof(*core->idle->process));
	core->idle->process->page_table = 0x2a10000;
	core->idle->process->traced = !has(computer, TRAIT(WORKLOAD) | TRAIT(PER_THREAD));
	core->idle->stack[0].place = entry_of(&core->os->kernel, ENTRY_MAIN);
	core->idle->stack[1].place = entry_of(&core->os->kernel, ENTRY_NEW_TASK);
	core->idle->depth = 2;
	snprintf(core->idle->comm, sizeof(core->idle->comm), "swapper/%u",
		 core->number % MOST_CPUS);
	core->task = core->idle;
}

/* Each core starts in a task of its own, as far as they go. The last core gets the first. */
static void start_cores(struct computer *computer, struct os *os, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct core *core = &os->cores[i];

		core->os = os;
		core->number = i;
		core->iflag = true;
		core->next_timer =
			computer->start + draw_below(&computer->random, computer->settings.slice);
		if (os->kernel.image)
			add_idle_task(computer, core);
		if (count - 1 - i < os->task_count)
			core->task = os->tasks[count - 1 - i];
		core->task->at = core->task->stack[0].place;
		core->task->depth = 0;
		core->task->running = true;
	}
}

static void boot_guest_system(struct computer *computer, struct os *guest)
{
	bool stray = has(computer, TRAIT(STRAY_GUEST));

	computer->booting = guest->machine_pid;
	load_kernel(computer, guest);
	add_main_thread(computer, guest,
			start_program(computer, guest,
				      (struct program){ .name = "server", .has_plugin = stray }));
	start_program(computer, guest, (struct program){ .name = "init", .role = ROLE_SHELL });
	computer->booting = 0;
}

static void boot_guest(struct computer *computer, struct os *guest, struct image *hypervisor)
{
	struct process *process = add_process(computer, &computer->host, hypervisor);
	const struct mapping *code = &process->maps[MAP_PROGRAM];

	add_main_thread(computer, &computer->host, process);
	guest->machine_pid = process->pid;
	guest->next_pid = 500;
	if (has(computer, TRAIT(GUEST_RAW)))
		guest->tsc_offset =
			-(computer->start / 4 + draw(&computer->random) % (computer->start / 2));
	if (has(computer, TRAIT(GUEST_CODE))) {
		for (int i = 0; i < VCPUS; i++)
			add_task(computer, guest, process, entry_of(code, ENTRY_GUEST_CODE));
	} else {
		boot_guest_system(computer, guest);
	}
	start_cores(computer, guest, VCPUS);
	for (int i = 0; i < VCPUS; i++) {
		struct core *vcpu = &guest->cores[i];

		vcpu->vmcs = (uint64_t)(0x100000 + draw_below(&computer->random, 0x300000)) << 12;
		vcpu->host_thread = add_task(computer, &computer->host, process,
					     entry_of(code, SERVICE_RUN_GUEST));
		vcpu->host_thread->vcpu = vcpu;
		snprintf(vcpu->host_thread->comm, sizeof(vcpu->host_thread->comm), "CPU %d/KVM",
			 (uint8_t)i);
	}
}

static void boot_guests(struct computer *computer)
{
	struct image *hypervisor =
		add_program(computer, (struct program){ .name = "qemu", .role = ROLE_HYPERVISOR });

	for (uint32_t i = 0; i < computer->settings.guests; i++)
		boot_guest(computer, &computer->guests[i], hypervisor);
	computer->guests[computer->settings.guests - 1].forgotten =
		has(computer, TRAIT(GUEST_FORGOTTEN));
}

static void start_flawed_programs(struct computer *computer)
{
	static const char *const names[] = { "unmapped", "anonymous", "missing", "short", "stale" };

	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
		struct program program = { .name = names[flaw], .has_plugin = true };

		start_program(computer, &computer->host, program)->flaw = flaw;
	}
}

static struct range span_functions(const struct image *image, uint32_t first, uint32_t last)
{
	const struct function *functions = image->functions;

	return (struct range){ functions[first].offset, functions[last].offset +
								functions[last].size -
								functions[first].offset };
}

static void choose_ranges(struct computer *computer, const struct image *program)
{
	uint32_t leaves = program->leaf_count;

	computer->filtered = program;
	if (has(computer, TRAIT(FILTER))) {
		computer->ranges[0] = span_functions(program, 0, leaves / 2);
		computer->ranges[1] =
			span_functions(program, 2 * leaves, program->function_count - 1);
	} else {
		computer->ranges[0] = span_functions(program, leaves, leaves + leaves / 2);
	}
}

static void start_host_programs(struct computer *computer)
{
	struct os *host = &computer->host;
	struct process *first = start_program(computer, host, (struct program){ .name = "alpha" });

	choose_ranges(computer, first->maps[MAP_PROGRAM].image);
	if (computer->settings.guests)
		return;
	for (uint32_t i = 0; i <= computer->settings.cpus / 2; i++)
		add_main_thread(computer, host, first);
	start_program(
		computer, host,
		(struct program){ .name = "beta", .is_32_bit = has(computer, TRAIT(MODE_32)) })
		->traced = !has(computer, TRAIT(WORKLOAD));
	if (!has(computer, TRAIT(PER_THREAD)))
		start_program(computer, host,
			      (struct program){ .name = "shell", .role = ROLE_SHELL });
	if (has(computer, TRAIT(BAD_CODE)))
		start_flawed_programs(computer);
}

void boot(struct computer *computer)
{
	struct os *host = &computer->host;

	computer->start = (UINT64_C(1) << 40) + (draw(&computer->random) >> 22);
	host->next_pid = (int32_t)(2000 + draw_below(&computer->random, 30000));
	load_kernel(computer, host);
	host->module = (struct mapping){
		add_library(computer, "/lib/modules/6.1.0/kernel/fs/simfs.ko", "simfs", false),
		MODULE_ADDRESS,
	};
	start_host_programs(computer);
	if (computer->settings.guests)
		boot_guests(computer);
	start_cores(computer, host, computer->settings.cpus);
	for (uint32_t i = 0; i < computer->settings.cpus; i++) {
		computer->cpus[i] = (struct cpu){
			.computer = computer,
			.number = i,
			.time = computer->start + draw_below(&computer->random, 4000),
			.host = &host->cores[i],
			.core = &host->cores[i],
		};
	}
}
