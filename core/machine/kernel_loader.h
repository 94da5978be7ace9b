/*
 * The steps that lay out a kernel from its files. They run once for each kernel, under the store's
 * kernel lock.
 */
#ifndef MACHINE_KERNEL_LOADER_H
#define MACHINE_KERNEL_LOADER_H

#include "machine/kernel.h"

#include <private/image.h>

struct kernel_loader {
	struct auxflow_images *store;
	const struct kernel_plan *plan;
	struct kernel_layout *layout;
	struct auxflow_image *image; /* of the kernel proper */
	struct range_editor editor;
	struct ranges modules;
	struct auxflow_table modules_by_name; /* ranges, by a hash of "[name]" */
	struct kallsyms *kallsyms; /* the last that was read, unless the image has taken it */
	struct path kallsyms_path;
	struct auxflow_rejected_file *rejected_vmlinux; /* the one that the user named, or NULL */
};

/* kernel.c: an image that belongs to this kernel alone, and whose files the loader chooses. */
struct auxflow_image *loader_new_image(struct kernel_loader *loader, const char *name);
void loader_rename(struct kernel_loader *loader, struct auxflow_image *image,
		   const char *long_name);
struct range *loader_module(const struct kernel_loader *loader, const char *name);

/* vmlinux.c: these return whether the file was of use. A file that the user @named is warned of. */
bool loader_use_vmlinux(struct kernel_loader *loader, const char *name, bool named);
bool loader_search_vmlinux(struct kernel_loader *loader);
void loader_use_debug_information(struct kernel_loader *loader, const char *name);

/* kcore.c: takes a kcore from beside the file too, if there is one that fits. */
bool loader_use_kallsyms(struct kernel_loader *loader, const char *path, bool named);
/* Whether the kcore beside @kallsyms is of the kernel and modules that were recorded. */
bool loader_kcore_fits(struct kernel_loader *loader, const char *kallsyms);
void loader_use_live_code(struct kernel_loader *loader, const char *kallsyms);

#endif
