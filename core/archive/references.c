/* Images, spaces and tasks, which are stored by what finds them again in another process. */
#include "archive/archive.h"
#include "machine/journal.h"
#include "machine/machine.h"

/* A kernel's images appear only when it is loaded. No worker runs while an archive is read. */
struct auxflow_image *archive_find_image(struct auxflow_archive *archive, uint64_t hash,
					 bool in_kernel)
{
	struct auxflow_images *store = archive->names->machines->store;
	struct auxflow_image *image = auxflow_table_get(&store->by_hash, hash);

	for (size_t i = 0; !image && in_kernel && i < store->kernels.capacity; i++) {
		struct kernel *kernel = store->kernels.slots[i].value;

		if (!kernel || kernel->is_loaded)
			continue;
		kernel_load(kernel);
		image = auxflow_table_get(&store->by_hash, hash);
	}
	return image;
}

struct auxflow_image *auxflow_archive_image(struct auxflow_archive *archive,
					    struct auxflow_image *image)
{
	if (!auxflow_archive_number(archive, image != NULL))
		return NULL;

	uint64_t hash = auxflow_archive_number(archive, image ? image->hash : 0);

	if (auxflow_archive_is_reading(archive) &&
	    !(image = archive_find_image(archive, hash, true)))
		archive_file_fail(archive->file,
				  "it was made with another kernel or other binaries");
	return image;
}

struct auxflow_image *auxflow_archive_image_key(struct auxflow_archive *archive,
						struct auxflow_table_slot *slot)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	struct auxflow_image *image = (struct auxflow_image *)(uintptr_t)slot->key;

	image = auxflow_archive_image(archive, image);
	slot->key = (uintptr_t)image;
	return image;
}

static void archive_member(void *argument, struct auxflow_archive *archive,
			   struct auxflow_table_slot *slot)
{
	slot->value = auxflow_archive_image_key(archive, slot);
}

void archive_image_set(struct auxflow_archive *archive, struct auxflow_table *images)
{
	auxflow_archive_table(archive, images, archive_member, NULL);
}

const struct auxflow_space *auxflow_archive_space(struct auxflow_archive *archive,
						  const struct auxflow_space *space)
{
	bool is_reading = auxflow_archive_is_reading(archive);
	uint64_t id = auxflow_archive_number(archive, space && !is_reading ? space->id : 0);

	if (!is_reading)
		return space;
	space = id ? auxflow_table_get(&archive->names->machines->journal->spaces, id) : NULL;
	auxflow_archive_expect(archive, space || !id);
	return space;
}

static const struct auxflow_task *intern(struct auxflow_archive *archive,
					 const struct auxflow_task *task)
{
	struct archive_names *names = archive->names;
	uint64_t key = auxflow_hash_bytes(0, task, sizeof(*task));
	struct auxflow_task *known;

	while ((known = auxflow_table_entry(&names->tasks, key++, &names->arena, sizeof(*known))) &&
	       known->thread)
		if (!memcmp(known, task, sizeof(*task)))
			return known;
	if (known)
		*known = *task;
	return auxflow_archive_need(archive, known);
}

const struct auxflow_task *auxflow_archive_task(struct auxflow_archive *archive,
						const struct auxflow_task *task)
{
	bool is_reading = auxflow_archive_is_reading(archive);
	struct auxflow_task copy = task && !is_reading ? *task : (struct auxflow_task){ 0 };

	ARCHIVE_COVERS(struct auxflow_task, 40);
	AUXFLOW_ARCHIVE(archive, copy.thread);
	if (!copy.thread)
		return NULL;
	AUXFLOW_ARCHIVE(archive, copy.pid);
	AUXFLOW_ARCHIVE(archive, copy.tid);
	AUXFLOW_ARCHIVE(archive, copy.cpu);
	AUXFLOW_ARCHIVE(archive, copy.vcpu);
	copy.comm = auxflow_archive_string(archive, copy.comm);
	copy.space = auxflow_archive_space(archive, copy.space);
	return is_reading ? intern(archive, &copy) : task;
}
