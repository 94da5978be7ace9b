/* Starts and ends processes, changes their maps, and records it. */
#include "changing/machine.h"
#include <sys/mman.h>

#define LOWEST_BASE UINT64_C(0x550000000000)

struct datafile_stamp stamp_now(const struct computer *computer, int32_t pid, uint16_t misc)
{
	return (struct datafile_stamp){ 1, tracer_nanoseconds(computer->tsc), pid, pid, 0, misc };
}

void layout_place(struct layout *layout, struct file_map map)
{
	for (uint32_t i = 0; i < map.count; i++)
		layout->places[map.place + i] =
			(uint8_t *)map.image->text.data + (size_t)(map.first + i) * FUNCTION_SIZE;
	layout->changed = map.place;
}

static void record_with_build_id(struct computer *computer, const struct datafile_map *map,
				 const struct image *image)
{
	struct datafile_stamp stamp = stamp_now(
		computer, map->pid, PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID);
	struct auxflow_text body = { 0 };

	datafile_put32(&body, map->pid);
	datafile_put32(&body, map->tid);
	datafile_put64(&body, map->start);
	datafile_put64(&body, map->size);
	datafile_put64(&body, map->offset);
	datafile_put32(&body, sizeof(image->build_id));
	must_append(&body, image->build_id, sizeof(image->build_id));
	datafile_put32(&body, PROT_READ | PROT_EXEC);
	datafile_put32(&body, MAP_PRIVATE);
	datafile_put_name(&body, map->path);
	datafile_record(&computer->file, &stamp, PERF_RECORD_MMAP2, body.data, body.length);
	auxflow_text_free(&body);
}

static void record_map(struct computer *computer, int32_t pid, uint64_t base, struct file_map map)
{
	struct datafile_stamp stamp = stamp_now(computer, pid, PERF_RECORD_MISC_USER);
	struct datafile_map record = { .pid = pid,
				       .tid = pid,
				       .start = base + (uint64_t)map.place * FUNCTION_SIZE,
				       .size = (uint64_t)map.count * FUNCTION_SIZE,
				       .offset = PAGE + (uint64_t)map.first * FUNCTION_SIZE,
				       .path = map.image->path };

	if (map.image == computer->namesakes[0] || map.image == computer->namesakes[1])
		record_with_build_id(computer, &record, map.image);
	else
		datafile_mmap2(&computer->file, &stamp, &record);
}

static void map_file(struct computer *computer, struct layout *process, struct file_map map)
{
	layout_place(process, map);
	record_map(computer, process->pid, process->base, map);
}

static const struct image *any_library(struct computer *computer)
{
	return computer->libraries[draw_below(&computer->random, LIBRARIES)];
}

/* The library often follows the program directly, so that direct branches lead between them. */
static void exec(struct computer *computer, struct layout *process)
{
	struct datafile_stamp stamp = stamp_now(computer, process->pid, PERF_RECORD_MISC_COMM_EXEC);
	uint64_t *random = &computer->random;
	uint32_t functions = computer->settings.functions;

	memset((void *)process->places, 0, computer->place_count * sizeof(*process->places));
	process->base = LOWEST_BASE + (uint64_t)draw_below(random, 1 << 28) * PAGE;
	process->program = 2;
	process->library = process->program + functions +
			   (one_in(random, 2) ? 0 : draw_below(random, functions));
	datafile_comm(&computer->file, &stamp, "program");
	map_file(computer, process, whole_file(any_library(computer), process->library));
	map_file(computer, process, whole_file(computer->program, process->program));
}

/* The child takes the place of a process that exits. */
static void fork_into(struct computer *computer, const struct layout *parent, struct layout *child)
{
	struct datafile_stamp stamp = stamp_now(computer, parent->pid, 0);
	struct datafile_stamp last = stamp_now(computer, child->pid, 0);
	uint8_t **places = child->places;

	memmove((void *)places, (void *)parent->places, computer->place_count * sizeof(*places));
	*child = *parent;
	child->places = places;
	child->pid = ++computer->last_pid;
	datafile_fork(&computer->file, &stamp, child->pid, child->pid);
	datafile_exit(&computer->file, &last, 1);
}

static void fork_and_differ(struct computer *computer, struct layout *parent)
{
	struct layout *child =
		&computer->processes[draw_below(&computer->random, computer->settings.processes)];

	fork_into(computer, parent, child);
	map_file(computer, child, whole_file(any_library(computer), child->library));
	if (one_in(&computer->random, 2))
		map_file(computer, parent, whole_file(any_library(computer), parent->library));
}

/* A few functions of any file, somewhere in the program or the library. */
static struct file_map draw_overlap(struct computer *computer, const struct layout *process)
{
	uint64_t *random = &computer->random;
	uint32_t functions = computer->settings.functions, count = 1 + draw_below(random, 3);
	struct file_map map = { .count = count };

	map.image = one_in(random, 3) ? computer->program : any_library(computer);
	map.place = one_in(random, 2) ? process->program : process->library;
	map.place += draw_below(random, functions);
	map.first = draw_below(random, functions - count + 1);
	return map;
}

/* Beyond all that exec() maps. */
static uint32_t draw_free_place(struct computer *computer, uint32_t count)
{
	uint32_t first = 3 * computer->settings.functions + 2;

	return first + draw_below(&computer->random, computer->place_count - first - count);
}

static void map_late(struct computer *computer, struct layout *process)
{
	if (computer->late.pid) {
		record_map(computer, computer->late.pid, computer->late.base, computer->late.map);
		computer->late.pid = 0;
		return;
	}
	computer->late.pid = process->pid;
	computer->late.base = process->base;
	computer->late.map = draw_overlap(computer, process);
	computer->late.map.place = draw_free_place(computer, computer->late.map.count);
	layout_place(process, computer->late.map);
}

static struct image *generate_jitted(struct computer *computer)
{
	char path[40];

	snprintf(path, sizeof(path), "/jit/jitted-%zu.so", computer->image_count);
	return image_generate(computer, path, 1, false);
}

static void map_jitted(struct computer *computer, struct layout *process, const struct image *image,
		       uint32_t place)
{
	image_save(computer, image, image->path);
	map_file(computer, process, whole_file(image, place));
}

/* Each method follows the one before it, and calls it directly. */
static void compile(struct computer *computer, struct layout *process)
{
	struct image *image = generate_jitted(computer);
	uint32_t place = process->changed + 1;

	if (place < process->library + computer->settings.functions ||
	    place == computer->place_count)
		place = process->library + computer->settings.functions;
	if (one_in(&computer->random, 2))
		slot_write((uint8_t *)image->text.data + SLOT_SIZE,
			   (struct slot){ SLOT_CALL, -FUNCTION_SIZE - 2 * SLOT_SIZE },
			   &computer->random);
	map_jitted(computer, process, image, place);
}

/* Two files jump or call to each other, each after a few direct jumps of its own. */
static void map_loop(struct computer *computer, struct layout *process)
{
	uint64_t *random = &computer->random;
	uint32_t place = draw_free_place(computer, 2);

	for (int32_t i = 0; i < 2; i++) {
		struct image *image = generate_jitted(computer);
		uint8_t *bytes = (uint8_t *)image->text.data;
		int32_t jumps = (int32_t)draw_below(random, 6);
		struct slot out = { one_in(random, 4) ? SLOT_CALL : SLOT_JUMP,
				    (i ? -FUNCTION_SIZE : FUNCTION_SIZE) -
					    (jumps + 1) * SLOT_SIZE };

		for (; jumps--; bytes += SLOT_SIZE)
			slot_write(bytes, (struct slot){ .kind = SLOT_JUMP }, random);
		slot_write(bytes, out, random);
		map_jitted(computer, process, image, place + i);
	}
}

void process_change(struct computer *computer, struct layout *process, enum change change)
{
	const struct image *library =
		change == CHANGE_SAME_PATH ? computer->namesakes[draw_below(&computer->random, 2)]
					   : any_library(computer);

	switch (change) {
	case CHANGE_EXEC:
		fork_into(computer, process, process);
		exec(computer, process);
		break;
	case CHANGE_FORK:
		fork_and_differ(computer, process);
		break;
	case CHANGE_OVERLAP:
		map_file(computer, process, draw_overlap(computer, process));
		break;
	case CHANGE_TWICE:
		map_file(computer, process,
			 whole_file(library, draw_free_place(computer, library->function_count)));
		break;
	case CHANGE_LATE:
		map_late(computer, process);
		break;
	case CHANGE_JIT:
		compile(computer, process);
		break;
	case CHANGE_LOOP:
		map_loop(computer, process);
		break;
	default:
		map_file(computer, process, whole_file(library, process->library));
	}
}

static struct image *generate_file(struct computer *computer, const char *path)
{
	struct image *image = image_generate(computer, path, computer->settings.functions, false);

	image_save(computer, image, path);
	return image;
}

/* Only the build-id cache has the files that share a path. */
static struct image *generate_namesake(struct computer *computer)
{
	struct image *image =
		image_generate(computer, "/lib/rebuilt.so", computer->settings.functions, false);
	struct auxflow_text path = { 0 };

	auxflow_text_string(&path, ".debug/.build-id/");
	for (size_t i = 0; i < sizeof(image->build_id); i++)
		auxflow_text_printf(&path, "%02x%s", image->build_id[i], i ? "" : "/");
	must_append(&path, "/elf", sizeof("/elf"));
	image_save(computer, image, path.data);
	auxflow_text_free(&path);
	return image;
}

void processes_start(struct computer *computer)
{
	static const char *const paths[LIBRARIES] = { "/lib/a.so", "/lib/b.so", "/lib/c.so" };

	computer->program = generate_file(computer, "/bin/program");
	for (size_t i = 0; i < LIBRARIES; i++)
		computer->libraries[i] = generate_file(computer, paths[i]);
	for (size_t i = 0; i < AUXFLOW_COUNT(computer->namesakes); i++)
		computer->namesakes[i] = generate_namesake(computer);
	for (uint32_t i = 0; i < computer->settings.processes; i++) {
		computer->processes[i].pid = ++computer->last_pid;
		exec(computer, &computer->processes[i]);
	}
}
