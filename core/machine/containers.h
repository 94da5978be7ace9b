/*
 * What /proc says of a recorded process that is still alive and has another root than ours. Each
 * answer is kept in the store, so that all sets of machines get the same one.
 */
#ifndef MACHINE_CONTAINERS_H
#define MACHINE_CONTAINERS_H

#include "symbols/image.h"

struct container {
	int32_t pid;
	const char *root;    /* "/proc/PID/root" */
	const char *jit_map; /* or NULL */
	uint64_t key;	     /* the same for all processes that see the same files */
	bool has_own_mounts; /* if not, it has only called chroot() */
};

/* Returns NULL if the process is gone, sees our files, or is younger than the recording. */
const struct container *container_of(struct auxflow_images *store, int32_t pid);

/*
 * Puts in @result our name for the container's file @path, and describes the file. Fails if there
 * is a link on the way, which could lead out of the container.
 */
bool container_file(const struct container *container, const char *path, struct path *result,
		    struct stat *status);

/* Returns our name for the JIT map of the process, or NULL unless its container has one. */
const char *container_jit_map(struct auxflow_images *store, int32_t pid);

/* Says whether the process has a map of a file that was at @path, and no longer is. */
bool container_lost_file(const struct container *container, const char *path);

#endif
