/*
 * The vDSO of a recording that has no build id for it, as none from perf 7 has. Each kernel has its
 * own, so that of this process stands in only if the recorded kernel is the running one.
 */
#include "symbols/image.h"

#include <sys/auxv.h>
#include <sys/utsname.h>
#include <unistd.h>

#define KERNEL_NOTES "/sys/kernel/notes"

bool is_running_kernel(const struct auxflow_build_id *id)
{
	struct auxflow_text notes = { 0 };
	bool found = file_read_text(KERNEL_NOTES, &notes) &&
		     memmem(notes.data, notes.length, id->bytes, id->size);

	auxflow_text_free(&notes);
	return found;
}

void images_note_host_kernel(struct auxflow_images *store, const struct auxflow_build_id *id)
{
	if (id->size && access(KERNEL_NOTES, R_OK) == 0 && !is_running_kernel(id))
		store->has_other_kernel = true;
}

/* A recording that was cut short may say nothing of its kernel. perf's guess is then ours too. */
static bool is_of_other_kernel(const struct auxflow_image *image)
{
	const char *release = image->store->recording->os_release;
	struct utsname own;

	return image->store->has_other_kernel ||
	       (release && uname(&own) == 0 && strcmp(release, own.release) != 0);
}

static const void *vdso_of_this_process(size_t *size)
{
	const GElf_Ehdr *header = (const GElf_Ehdr *)getauxval(AT_SYSINFO_EHDR); /* NOLINT */

	if (!header || header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_machine != EM_X86_64)
		return NULL;
	*size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	return header;
}

static const void *packed_vdso(struct auxflow_images *store, size_t *size)
{
	struct auxflow_text text = { 0 };
	struct path path;
	void *bytes = NULL;

	if (file_read_text(images_rooted_path(store, &path, "/" AUXFLOW_PACKED_VDSO), &text)) {
		pthread_mutex_lock(&store->lock);
		bytes = auxflow_arena_copy(&store->arena, text.data, text.length + 1);
		pthread_mutex_unlock(&store->lock);
		text.failed = !bytes;
	}
	if (text.failed)
		store->out_of_memory = true;
	*size = text.length;
	auxflow_text_free(&text);
	return bytes;
}

/* perf copies its own vDSO to /tmp, and with a symfs then looks for the copy in the wrong place. */
const void *auxflow_image_own_vdso(struct auxflow_image *image, size_t *size)
{
	if (image->identity.kind != IMAGE_OWN_VDSO || image->identity.machine_pid != HOST_PID)
		return NULL;
	if (*image->store->options.symfs)
		return packed_vdso(image->store, size);
	return is_of_other_kernel(image) ? NULL : vdso_of_this_process(size);
}
