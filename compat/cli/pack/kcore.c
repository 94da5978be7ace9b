/* A running kernel's kcore shows all of memory. Only its code is to leave the machine. */
#include "cli/pack/manifest.h"

#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAGE UINT64_C(4096)
#define MOST_SEGMENTS 1024

struct segment {
	Elf64_Phdr header;
	uint64_t first, last; /* the addresses of its functions; 0 if it has none */
};

struct core {
	Elf64_Ehdr header;
	struct segment segments[MOST_SEGMENTS];
	size_t count;
};

static int read_headers(struct core *core, int from)
{
	Elf64_Ehdr *header = &core->header;

	errno = ENOEXEC;
	if (pread(from, header, sizeof(*header), 0) != sizeof(*header) ||
	    header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_phnum > MOST_SEGMENTS)
		return -1;
	for (size_t i = 0; i < header->e_phnum; i++) {
		Elf64_Phdr *segment = &core->segments[core->count].header;

		if (pread(from, segment, sizeof(*segment),
			  (off_t)(header->e_phoff + i * sizeof(*segment))) != sizeof(*segment))
			return -1;
		core->count += segment->p_type == PT_LOAD;
	}
	return 0;
}

static void note_function(struct core *core, uint64_t address)
{
	for (struct segment *segment = core->segments; segment < core->segments + core->count;
	     segment++) {
		if (address - segment->header.p_vaddr >= segment->header.p_filesz)
			continue;
		if (!segment->first || address < segment->first)
			segment->first = address;
		if (address > segment->last)
			segment->last = address;
	}
}

static int find_functions(struct core *core, const char *kcore)
{
	char path[PATH_MAX], line[1024];

	snprintf(path, sizeof(path), "%.*skallsyms", (int)(basename(kcore) - kcore), kcore);

	FILE *kallsyms = fopen(path, "re");

	if (!kallsyms)
		return -1;
	while (fgets(line, sizeof(line), kallsyms)) {
		char *end;
		uint64_t address = strtoull(line, &end, 16);

		if (*end == ' ' && end[1] && strchr("TtWw", end[1]))
			note_function(core, address);
	}
	return fclose(kallsyms);
}

/* kallsyms has no sizes, so the last function is given the rest of its page and one more. */
static void keep_only_code(struct core *core)
{
	size_t kept = 0;

	for (size_t i = 0; i < core->count; i++) {
		struct segment segment = core->segments[i];
		Elf64_Phdr *header = &segment.header;
		uint64_t start = (segment.first - header->p_vaddr) / PAGE * PAGE;
		uint64_t end = ((segment.last - header->p_vaddr) / PAGE + 2) * PAGE;

		if (!segment.first)
			continue;
		header->p_vaddr += start;
		header->p_offset += start;
		header->p_filesz = (end < header->p_filesz ? end : header->p_filesz) - start;
		header->p_memsz = header->p_filesz;
		core->segments[kept++] = segment;
	}
	core->count = kept;
}

static int write_core(struct core *core, int from, int to)
{
	Elf64_Ehdr *header = &core->header;
	uint64_t offset = sizeof(*header) + core->count * sizeof(Elf64_Phdr);

	header->e_phoff = sizeof(*header);
	header->e_phnum = (uint16_t)core->count;
	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;
	if (manifest_write_all(to, header, sizeof(*header)))
		return -1;
	for (size_t i = 0; i < core->count; i++) {
		Elf64_Phdr segment = core->segments[i].header;

		segment.p_offset = offset;
		segment.p_align = 1;
		offset += segment.p_filesz;
		if (manifest_write_all(to, &segment, sizeof(segment)))
			return -1;
	}
	for (size_t i = 0; i < core->count; i++) {
		const Elf64_Phdr *segment = &core->segments[i].header;

		if (lseek(from, (off_t)segment->p_offset, SEEK_SET) < 0 ||
		    manifest_copy(from, to, segment->p_filesz))
			return -1;
	}
	return 0;
}

int kcore_extract(const char *kcore, int from, int to)
{
	struct core core = { 0 };

	if (read_headers(&core, from) || find_functions(&core, kcore))
		return -1;
	keep_only_code(&core);
	return write_core(&core, from, to);
}
