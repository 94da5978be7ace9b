#include "recorder/observer.h"
#include <auxflow/util.h>
#include <elf.h>
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define PAGE 4096ULL
#define LARGEST_COPY (16 << 20)
#define PROGRAM_AREA 0x555555554000ULL
#define LIBRARY_AREA 0x7f0000000000ULL
#define AREA_PAGES (1 << 27)

/* x86-64's numbers, whatever this machine's are. */
enum {
	CALL_MUNMAP = 11,
	CALL_SIGACTION = 13,
	CALL_SIGRETURN = 15,
	CALL_YIELD = 24,
	CALL_NANOSLEEP = 35,
	CALL_CLONE = 56,
	CALL_FORK = 57,
	CALL_VFORK = 58,
	CALL_WAIT4 = 61,
	CALL_PRCTL = 157,
	CALL_FUTEX = 202,
	CALL_CLOCK_NANOSLEEP = 230,
	CALL_CLONE3 = 435,
};

struct region {
	uint64_t start, end, offset;
	char path[PATH_MAX];
	bool is_position_independent;
};

size_t observer_read(const struct observer *observer, uint64_t address, void *to, size_t size)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/mem", observer->pid);

	int file = open(path, O_RDONLY);

	if (file < 0)
		err(EXIT_FAILURE, "%s", path);

	ssize_t got = pread(file, to, size, observer->memory_base + address);

	close(file);
	return got < 0 ? 0 : got;
}

static void find_region(const struct observer *observer, uint64_t address, struct region *region)
{
	char line[PATH_MAX + 128];

	snprintf(line, sizeof(line), "/proc/%d/maps", observer->pid);

	FILE *maps = fopen(line, "r");

	while (maps && fgets(line, sizeof(line), maps)) {
		region->path[0] = 0;
		sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %*s %4095[^\n]",
		       &region->start, &region->end, &region->offset, region->path);
		region->start -= observer->memory_base;
		region->end -= observer->memory_base;
		if (address >= region->start && address < region->end) {
			fclose(maps);
			return;
		}
	}
	errx(EXIT_FAILURE, "nothing is mapped at %#" PRIx64, address);
}

/* An emulator maps code without the right to execute, so it merges with its neighbours. */
static void narrow_to_segment(struct region *region, uint64_t address)
{
	uint64_t wanted = address - region->start + region->offset;
	int file = open(region->path, O_RDONLY);
	Elf64_Ehdr header;
	Elf64_Phdr segment;

	if (read(file, &header, sizeof(header)) != sizeof(header))
		err(EXIT_FAILURE, "%s", region->path);
	region->is_position_independent = header.e_type == ET_DYN;
	for (size_t i = 0; i < header.e_phnum; i++) {
		if (pread(file, &segment, sizeof(segment), header.e_phoff + i * sizeof(segment)) <=
		    0)
			break;
		if (segment.p_type != PT_LOAD || wanted - segment.p_offset >= segment.p_filesz)
			continue;
		region->offset = segment.p_offset & -PAGE;
		region->start = address - (wanted - region->offset);
		region->end =
			(address - wanted + segment.p_offset + segment.p_filesz + PAGE - 1) & -PAGE;
		break;
	}
	close(file);
}

/* Code with no file, such as the vDSO, gets one. */
static void copy_to_file(const struct observer *observer, struct region *region)
{
	size_t size = region->end - region->start;
	void *code = size <= LARGEST_COPY ? malloc(size) : NULL;

	snprintf(region->path, sizeof(region->path), "%s/code-%" PRIx64, observer->folder,
		 region->start);
	region->offset = 0;

	FILE *file = fopen(region->path, "wb");

	if (!code || !file ||
	    !fwrite(code, observer_read(observer, region->start, code, size), 1, file) ||
	    fclose(file))
		errx(EXIT_FAILURE, "cannot copy code to %s", region->path);
	free(code);
}

/*
 * qemu loads every program at one address, and the kernel at one that no seed repeats. So the log
 * has addresses of its own for position-independent files. Their direct branches stay within them.
 */
static uint64_t shift_of(struct observer *observer, const struct region *region)
{
	struct observer_area *area = strcmp(region->path, observer->program)
					     ? &observer->library_area
					     : &observer->program_area;

	if (!region->is_position_independent)
		return 0;
	if (!area->has_file)
		area->shift = area->base - (region->start - region->offset);
	area->has_file = true;
	return area->shift;
}

static uint64_t real_start(const struct log_mapping *mapping)
{
	return mapping->start - mapping->shift;
}

static const struct log_mapping *mapping_at(struct observer *observer, uint64_t address)
{
	struct region region = { 0 };

	for (size_t i = 0; i < observer->mapping_count; i++) {
		if (address - real_start(observer->mappings[i]) < observer->mappings[i]->size)
			return observer->mappings[i];
	}
	if (observer->mapping_count == OBSERVER_MOST_MAPPINGS)
		errx(EXIT_FAILURE, "the program runs code from too many files");
	find_region(observer, address, &region);
	if (region.path[0] == '/')
		narrow_to_segment(&region, address);
	else
		copy_to_file(observer, &region);

	uint64_t shift = shift_of(observer, &region);
	size_t path_size = strlen(region.path) + 1;
	struct log_mapping *mapping = log_allocate(observer->log, sizeof(*mapping) + path_size);

	*mapping = (struct log_mapping){ region.start + shift, region.end - region.start,
					 region.offset, shift };
	memcpy(mapping->path, region.path, path_size);
	return observer->mappings[observer->mapping_count++] = mapping;
}

size_t observer_read_file(struct observer *observer, uint64_t address, void *to, size_t size)
{
	const struct log_mapping *mapping = mapping_at(observer, address);
	int file = open(mapping->path, O_RDONLY);
	ssize_t got = pread(file, to, size, address - real_start(mapping) + mapping->offset);

	if (got < 0)
		err(EXIT_FAILURE, "%s", mapping->path);
	close(file);
	return got;
}

static void forget_mappings(struct observer *observer, uint64_t start, uint64_t size)
{
	for (size_t i = observer->mapping_count; i--;) {
		if (real_start(observer->mappings[i]) - start < size)
			observer->mappings[i] = observer->mappings[--observer->mapping_count];
	}
}

struct log_block *observer_block(struct observer *observer, uint64_t start, uint32_t instructions,
				 uint64_t last, size_t last_length)
{
	struct log_block *block = log_allocate(observer->log, sizeof(*block));
	const struct log_mapping *mapping = mapping_at(observer, start);

	block->mapping = log_reference(observer->log, mapping);
	block->start = start + mapping->shift;
	block->instructions = instructions;
	block->last = last + mapping->shift;
	block->last_length = observer_read(observer, last, block->last_bytes, last_length);
	for (size_t i = 0; i < OBSERVER_SIGNALS; i++)
		block->is_signal_handler |= observer->signal_handlers[i] == start;
	return block;
}

static struct log_note *note(struct observer *observer, uint32_t **cursor, enum log_type type)
{
	struct log_note *added = log_allocate(observer->log, sizeof(*added));

	added->type = type;
	log_append(observer->log, cursor, added);
	return added;
}

static void draw_areas(struct observer *observer, const char *name)
{
	uint64_t random = auxflow_hash(observer->log->seed, ++observer->log->exec_count);

	while (*name)
		random = auxflow_hash(random, (uint8_t)*name++);
	observer->program_area =
		(struct observer_area){ .base = PROGRAM_AREA + random % AREA_PAGES * PAGE };
	observer->library_area =
		(struct observer_area){ .base = LIBRARY_AREA + (random >> 32) % AREA_PAGES * PAGE };
}

void observer_exec(struct observer *observer, uint32_t **cursor, const char *path)
{
	struct log_note *exec = note(observer, cursor, LOG_EXEC);

	snprintf(exec->name, sizeof(exec->name), "%s", basename(path));
	if (!realpath(path, observer->program))
		err(EXIT_FAILURE, "%s", path);
	draw_areas(observer, exec->name);
	observer->mapping_count = 0;
	memset(observer->signal_handlers, 0, sizeof(observer->signal_handlers));
}

void observer_call(struct observer *observer, uint32_t **cursor, const struct observed_call *call,
		   int64_t result)
{
	const uint64_t *arguments = call->arguments;

	switch (call->number) {
	case CALL_MUNMAP:
		forget_mappings(observer, arguments[0], arguments[1]);
		break;
	case CALL_SIGACTION:
		if (!result && arguments[1])
			observer_read(observer, arguments[1],
				      &observer->signal_handlers[arguments[0]], sizeof(uint64_t));
		break;
	case CALL_SIGRETURN:
		note(observer, cursor, LOG_SIGNAL_RETURN);
		break;
	case CALL_CLONE:
	case CALL_CLONE3:
	case CALL_FORK:
	case CALL_VFORK:
	case CALL_WAIT4:
		if (result > 0)
			note(observer, cursor, call->number == CALL_WAIT4 ? LOG_WAIT : LOG_SPAWN)
				->tid = result;
		break;
	case CALL_PRCTL:
		if (!result && arguments[0] == PR_SET_NAME)
			observer_read(observer, arguments[1],
				      note(observer, cursor, LOG_RENAME)->name, 15);
		break;
	case CALL_YIELD:
	case CALL_NANOSLEEP:
	case CALL_CLOCK_NANOSLEEP:
	case CALL_FUTEX:
		note(observer, cursor, LOG_SLEEP);
		break;
	}
}
