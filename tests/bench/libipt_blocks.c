/*
 * Decodes one of the recorder's single-process files with libipt's block decoder, and prints the
 * number of instructions. It does the least that it can: no threads, no symbols, no order of CPUs.
 */
#include "recorder/must.h"
#include "recorder/tracer.h"
#include <auxflow/record.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST_QUEUES 64
/* After a wrong return libipt may circle in "hlt; jmp", where only its counter ends a block. */
#define CIRCLING_BLOCK 60000

struct file_header {
	uint64_t magic, size, attr_size, attrs_offset, attrs_size, data_offset, data_size;
};

struct mmap2_record {
	struct perf_event_header header;
	uint64_t thread, start, size, offset, identity[4];
	char path[];
};

struct aux_record {
	struct perf_event_header header;
	uint64_t size, offset, reference;
	uint32_t queue;
};

struct recording {
	struct pt_image_section_cache *sections;
	struct pt_image *image;
	struct auxflow_text queues[MOST_QUEUES];
};

static int checked(int status)
{
	if (status < 0 && status != -pte_eos)
		errx(EXIT_FAILURE, "libipt: %s", pt_errstr(pt_errcode(status)));
	return status;
}

/* Returns the size of the record and of any data after it. */
static size_t read_record(struct recording *recording, const struct perf_event_header *header)
{
	const struct mmap2_record *map = (const void *)header;
	const struct aux_record *aux = (const void *)header;

	if (header->type == PERF_RECORD_MMAP2) {
		int section = checked(pt_iscache_add_file(recording->sections, map->path,
							  map->offset, map->size, map->start));

		checked(pt_image_add_cached(recording->image, recording->sections, section, NULL));
	} else if (header->type == AUXFLOW_RECORD_AUXTRACE) {
		must_append(&recording->queues[aux->queue % MOST_QUEUES],
			    (const char *)header + header->size, aux->size);
		return header->size + aux->size;
	}
	return header->size;
}

static void read_recording(struct recording *recording, const char *path)
{
	int file = open(path, O_RDONLY);
	const char *bytes = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ, MAP_PRIVATE, file, 0);
	const struct file_header *header = (const void *)bytes;

	if (bytes == MAP_FAILED)
		err(EXIT_FAILURE, "%s", path);
	for (size_t at = 0; at < header->data_size;)
		at += read_record(recording, (const void *)(bytes + header->data_offset + at));
}

static uint64_t decode(const struct auxflow_text *trace, struct pt_image *image, unsigned *restarts)
{
	struct pt_config config;
	uint64_t instructions = 0;

	pt_config_init(&config);
	config.begin = (uint8_t *)trace->data;
	config.end = config.begin + trace->length;
	config.cpuid_0x15_eax = 1;
	config.cpuid_0x15_ebx = TRACER_TSC_PER_CTC;
	config.mtc_freq = TRACER_DEFAULTS.mtc_period;
	config.nom_freq = TRACER_NOMINAL_RATIO;

	struct pt_block_decoder *decoder = must_have(pt_blk_alloc_decoder(&config));

	checked(pt_blk_set_image(decoder, image));
	for (int status = checked(pt_blk_sync_forward(decoder)); status >= 0;) {
		struct pt_event event;
		struct pt_block block;

		if (status & pts_event_pending) {
			status = pt_blk_event(decoder, &event, sizeof(event));
		} else {
			block.ninsn = 0;
			status = pt_blk_next(decoder, &block, sizeof(block));
			instructions += block.ninsn;
			if (block.ninsn >= CIRCLING_BLOCK)
				status = -pte_bad_query;
		}
		/* A recording of threads can hold a return that libipt's stack cannot follow. */
		if (status < 0 && status != -pte_eos) {
			++*restarts;
			status = checked(pt_blk_sync_forward(decoder));
		}
	}
	pt_blk_free_decoder(decoder);
	return instructions;
}

int main(int count, char **arguments)
{
	struct recording recording = { .sections = must_have(pt_iscache_alloc(NULL)),
				       .image = must_have(pt_image_alloc(NULL)) };
	uint64_t instructions = 0;
	unsigned restarts = 0;

	if (count != 2)
		errx(2, "usage: libipt-blocks PERF.DATA");
	/* Otherwise libipt drops a file's block cache whenever execution leaves it. */
	checked(pt_iscache_set_limit(recording.sections, UINT64_MAX));
	read_recording(&recording, arguments[1]);
	for (size_t i = 0; i < MOST_QUEUES; i++) {
		if (recording.queues[i].length)
			instructions += decode(&recording.queues[i], recording.image, &restarts);
	}
	printf("%ju %u\n", (uintmax_t)instructions, restarts);
	return EXIT_SUCCESS;
}
