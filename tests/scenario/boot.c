/* Makes the kernels, programs, processes and guests that a scenario starts with. */
#include "recorder/must.h"
#include "world.h"

#define MODULE_ADDRESS UINT64_C(0xffffffffc0200000)

static void *allocate(struct world *world, size_t size)
{
	return must_have(auxflow_arena_alloc(&world->arena, size));
}

struct image *add_image(struct world *world, const char *path)
{
	struct image *image;

	if (world->image_count == MOST_IMAGES)
		errx(EXIT_FAILURE, "the scenario needs more than %d images", MOST_IMAGES);
	image = image_create(path, world->settings.traits, draw(&world->random));
	image->machine_pid = world->booting;
	return world->images[world->image_count++] = image;
}

static struct image *add_library(struct world *world, const char *path, const char *prefix,
				 bool is_32_bit)
{
	struct image *image = add_image(world, path);

	image->is_32_bit = is_32_bit;
	generate_functions(image, prefix, world->settings.functions / 2, false);
	return image;
}

struct program {
	const char *name;
	enum role role;
	bool is_32_bit, has_plugin;
};

static struct image *add_program(struct world *world, struct program program)
{
	struct image *image;
	char path[64];

	snprintf(path, sizeof(path), "/usr/bin/%s", program.name);
	image = add_image(world, path);
	image->is_32_bit = program.is_32_bit;
	image->has_plugin = program.has_plugin;
	if (program.is_32_bit)
		image->link_address = 0x8048000 + PAGE;
	else if (one_in(&world->random, 2))
		image->link_address = 0x400000 + PAGE;
	generate_functions(image, program.name, world->settings.functions, true);
	generate_main(image, program.role);
	return image;
}

static struct mapping map_image(struct world *world, struct image *image, uint64_t base)
{
	if (image->link_address != PAGE)
		return (struct mapping){ image, image->link_address };
	if (image->is_32_bit)
		return (struct mapping){ image,
					 0xf7000000 + PAGE * draw_below(&world->random, 256) };
	return (struct mapping){ image,
				 base + ((uint64_t)draw_below(&world->random, 65536) << 20) };
}

void load_program(struct world *world, struct os *os, struct process *process,
		  struct image *program)
{
	struct image *library = program->is_32_bit
					? add_library(world, "/usr/lib32/libc.so.6", "libc32", true)
					: os->library;

	process->maps[MAP_PROGRAM] = map_image(world, program, 0x550000001000);
	process->maps[MAP_LIBRARY] = map_image(world, library, 0x7f0000001000);
	process->page_table = (uint64_t)(0x8000 + draw_below(&world->random, 0x8000)) << 12;
}

struct process *add_process(struct world *world, struct os *os, struct image *program)
{
	struct process *process = allocate(world, sizeof(*process));

	process->pid = os->next_pid + 1;
	process->parent = 1;
	process->traced = true;
	if (program)
		load_program(world, os, process, program);
	return process;
}

/* A new task waits inside the kernel, as if it had just been switched out. */
struct task *add_task(struct world *world, struct os *os, struct process *process,
		      struct place start)
{
	struct task *task = allocate(world, sizeof(*task));

	task->tid = ++os->next_pid;
	os->next_pid += (int32_t)draw_below(&world->random, 9);
	task->process = process;
	snprintf(task->comm, sizeof(task->comm), "%s",
		 strrchr(start.mapping->image->path, '/') + 1);
	task->stack[task->depth++] = (struct frame){ start, true };
	if (os->kernel.image)
		task->stack[task->depth++].place = entry_of(&os->kernel, ENTRY_NEW_TASK);
	os->tasks[os->task_count++] = task;
	return task;
}

static struct task *add_main_thread(struct world *world, struct os *os, struct process *process)
{
	return add_task(world, os, process, entry_of(&process->maps[MAP_PROGRAM], ENTRY_MAIN));
}

static struct process *start_program(struct world *world, struct os *os, struct program program)
{
	struct process *process = add_process(world, os, add_program(world, program));

	add_main_thread(world, os, process);
	if (program.has_plugin) {
		char path[64];

		snprintf(path, sizeof(path), "/usr/lib/lib%s.so", program.name);
		process->maps[MAP_PLUGIN] =
			map_image(world, add_library(world, path, "plugin", false), 0x7e0000001000);
		process->maps[MAP_PLUGIN].image->is_plugin = true;
	}
	return process;
}

static void load_kernel(struct world *world, struct os *os)
{
	struct image *kernel = add_image(world, "/vmlinux");
	uint64_t shift = (uint64_t)(1 + draw_below(&world->random, 200)) << 21;

	generate_kernel(kernel, world->settings.functions);
	os->kernel = (struct mapping){ kernel, KERNEL_LINK_ADDRESS + shift };
	os->library = add_library(world, "/usr/lib/libc.so.6", "libc", false);
	os->tool = add_program(world, (struct program){ .name = "tool", .role = ROLE_TOOL });
}

static void add_idle_task(struct world *world, struct core *core)
{
	core->idle = allocate(world, sizeof(*core->idle));
	core->idle->process = allocate(world, sizeof(*core->idle->process));
	core->idle->process->page_table = 0x2a10000;
	core->idle->process->traced = !has(world, TRAIT(WORKLOAD) | TRAIT(PER_THREAD));
	core->idle->stack[0].place = entry_of(&core->os->kernel, ENTRY_MAIN);
	core->idle->stack[1].place = entry_of(&core->os->kernel, ENTRY_NEW_TASK);
	core->idle->depth = 2;
	snprintf(core->idle->comm, sizeof(core->idle->comm), "swapper/%u",
		 core->number % MOST_CPUS);
	core->task = core->idle;
}

/* Each core starts in a task of its own, as far as they go. The last core gets the first. */
static void start_cores(struct world *world, struct os *os, uint32_t count)
{
	for (uint32_t i = 0; i < count; i++) {
		struct core *core = &os->cores[i];

		core->os = os;
		core->number = i;
		core->iflag = true;
		core->next_timer = world->start + draw_below(&world->random, world->settings.slice);
		if (os->kernel.image)
			add_idle_task(world, core);
		if (count - 1 - i < os->task_count)
			core->task = os->tasks[count - 1 - i];
		core->task->at = core->task->stack[0].place;
		core->task->depth = 0;
		core->task->running = true;
	}
}

static void boot_guest_system(struct world *world, struct os *guest)
{
	bool stray = has(world, TRAIT(STRAY_GUEST));

	world->booting = guest->machine_pid;
	load_kernel(world, guest);
	add_main_thread(world, guest,
			start_program(world, guest,
				      (struct program){ .name = "server", .has_plugin = stray }));
	start_program(world, guest, (struct program){ .name = "init", .role = ROLE_SHELL });
	world->booting = 0;
}

static void boot_guest(struct world *world, struct os *guest, struct image *hypervisor)
{
	struct process *process = add_process(world, &world->host, hypervisor);
	const struct mapping *code = &process->maps[MAP_PROGRAM];

	add_main_thread(world, &world->host, process);
	guest->machine_pid = process->pid;
	guest->next_pid = 500;
	if (has(world, TRAIT(GUEST_RAW)))
		guest->tsc_offset = -(world->start / 4 + draw(&world->random) % (world->start / 2));
	if (has(world, TRAIT(GUEST_CODE))) {
		for (int i = 0; i < VCPUS; i++)
			add_task(world, guest, process, entry_of(code, ENTRY_GUEST_CODE));
	} else {
		boot_guest_system(world, guest);
	}
	start_cores(world, guest, VCPUS);
	for (int i = 0; i < VCPUS; i++) {
		struct core *vcpu = &guest->cores[i];

		vcpu->vmcs = (uint64_t)(0x100000 + draw_below(&world->random, 0x300000)) << 12;
		vcpu->host_thread =
			add_task(world, &world->host, process, entry_of(code, SERVICE_RUN_GUEST));
		vcpu->host_thread->vcpu = vcpu;
		snprintf(vcpu->host_thread->comm, sizeof(vcpu->host_thread->comm), "CPU %d/KVM",
			 (uint8_t)i);
	}
}

static void boot_guests(struct world *world)
{
	struct image *hypervisor =
		add_program(world, (struct program){ .name = "qemu", .role = ROLE_HYPERVISOR });

	for (uint32_t i = 0; i < world->settings.guests; i++)
		boot_guest(world, &world->guests[i], hypervisor);
	world->guests[world->settings.guests - 1].forgotten = has(world, TRAIT(GUEST_FORGOTTEN));
}

static void start_flawed_programs(struct world *world)
{
	static const char *const names[] = { "unmapped", "anonymous", "missing", "short", "stale" };

	for (enum flaw flaw = 0; flaw < FLAW_COUNT; flaw++) {
		struct program program = { .name = names[flaw], .has_plugin = true };

		start_program(world, &world->host, program)->flaw = flaw;
	}
}

static struct range span_functions(const struct image *image, uint32_t first, uint32_t last)
{
	const struct function *functions = image->functions;

	return (struct range){ functions[first].offset, functions[last].offset +
								functions[last].size -
								functions[first].offset };
}

static void choose_ranges(struct world *world, const struct image *program)
{
	uint32_t leaves = program->leaf_count;

	world->filtered = program;
	if (has(world, TRAIT(FILTER))) {
		world->ranges[0] = span_functions(program, 0, leaves / 2);
		world->ranges[1] = span_functions(program, 2 * leaves, program->function_count - 1);
	} else {
		world->ranges[0] = span_functions(program, leaves, leaves + leaves / 2);
	}
}

static void start_host_programs(struct world *world)
{
	struct os *host = &world->host;
	struct process *first = start_program(world, host, (struct program){ .name = "alpha" });

	choose_ranges(world, first->maps[MAP_PROGRAM].image);
	if (world->settings.guests)
		return;
	for (uint32_t i = 0; i <= world->settings.cpus / 2; i++)
		add_main_thread(world, host, first);
	start_program(world, host,
		      (struct program){ .name = "beta", .is_32_bit = has(world, TRAIT(MODE_32)) })
		->traced = !has(world, TRAIT(WORKLOAD));
	if (!has(world, TRAIT(PER_THREAD)))
		start_program(world, host, (struct program){ .name = "shell", .role = ROLE_SHELL });
	if (has(world, TRAIT(BAD_CODE)))
		start_flawed_programs(world);
}

void boot(struct world *world)
{
	struct os *host = &world->host;

	world->start = (UINT64_C(1) << 40) + (draw(&world->random) >> 22);
	host->next_pid = (int32_t)(2000 + draw_below(&world->random, 30000));
	load_kernel(world, host);
	host->module = (struct mapping){
		add_library(world, "/lib/modules/6.1.0/kernel/fs/simfs.ko", "simfs", false),
		MODULE_ADDRESS,
	};
	start_host_programs(world);
	if (world->settings.guests)
		boot_guests(world);
	start_cores(world, host, world->settings.cpus);
	for (uint32_t i = 0; i < world->settings.cpus; i++) {
		world->cpus[i] = (struct cpu){
			.world = world,
			.number = i,
			.time = world->start + draw_below(&world->random, 4000),
			.host = &host->cores[i],
			.core = &host->cores[i],
		};
	}
}
