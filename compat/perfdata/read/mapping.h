/* A file in memory, of which only the part in use stays resident. */
#ifndef COMPAT_PERFDATA_READ_MAPPING_H
#define COMPAT_PERFDATA_READ_MAPPING_H

#include <auxflow/base.h>
#include <stdatomic.h>

/* What the kernel maps around one touched byte. */
#define MAPPING_TOUCH_SIZE (64 << 10)

struct mapping {
	const char *path;
	const uint8_t *bytes;
	size_t size;
	uint64_t inode;
	atomic_size_t used; /* since its pages were last dropped */
};

/* Maps @size bytes, which must be more than none. */
int mapping_open(struct mapping *mapping, int descriptor, size_t size, struct auxflow_error *error);
void mapping_close(struct mapping *mapping);

/* Past its new end, the last page of a file that has shrunk reads as zeroes, with no signal. */
bool mapping_has_shrunk(const struct mapping *mapping);

static inline bool mapping_holds(const struct mapping *mapping, const uint8_t *byte)
{
	return (uintptr_t)byte - (uintptr_t)mapping->bytes < mapping->size;
}

/* Says that @size more bytes have been read and are done with. Any thread. */
void mapping_note_use(struct mapping *mapping, size_t size);

#endif
