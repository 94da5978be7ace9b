/* A kernel of three functions and one module, for a host or a guest in a fixture. */
#ifndef TESTS_MACHINE_SMALL_KERNEL_H
#define TESTS_MACHINE_SMALL_KERNEL_H

#include "machine/fixture.h"

/* Where they run. */
#define TEXT 0xffffffff9a000000
#define MODULE 0xffffffffc0000000

/* Makes vmlinux and a copy of /proc, and then runs @afterwards. */
struct fixture *open_kernel(struct auxflow_image_options options, const char *afterwards);
void map_kernel(struct fixture *fixture, uint16_t mode, int32_t pid, const char *name);

#endif
