/* Decides which image each map of user space shows. */
#include "machine/placement.h"

#include <private/image.h>
#include <stdio.h>
#include <stdlib.h>

#define VDSO "[vdso]"

/* What is known of a path on one machine. */
struct known_file {
	struct auxflow_image *image;
	/* From the last BUILD_ID record, and from those before it with no map between them. */
	struct listed_build builds;
	uint64_t inode; /* a hash of the first device and inode that were seen, or 0 */
};

static bool starts_with(const char *string, const char *prefix)
{
	return strncmp(string, prefix, strlen(prefix)) == 0;
}

static bool is_anonymous(const char *path)
{
	static const char *const prefixes[] = { "/dev/zero", "/anon_hugepage", "[stack", "/SYSV" };

	for (size_t i = 0; i < AUXFLOW_COUNT(prefixes); i++)
		if (starts_with(path, prefixes[i]))
			return true;
	return strcmp(path, "//anon") == 0 || strcmp(path, "[heap]") == 0;
}

/* @identity holds what tells this file from others at @path. */
static struct auxflow_image *intern(struct auxflow_machine *machine, const char *path,
				    struct image_identity identity)
{
	static const char jit_prefix[] = "/tmp/perf-";
	char jit_name[32], *end = NULL;
	long pid = starts_with(path, jit_prefix) ? strtol(path + strlen(jit_prefix), &end, 10) : 0;

	identity.machine_pid = machine->pid;
	identity.name = identity.long_name = path;
	identity.short_name = path_last_part(path);
	if (end && strcmp(end, ".map") == 0) {
		snprintf(jit_name, sizeof(jit_name), "[JIT] tid %d", (int)pid);
		identity.kind = IMAGE_JIT;
		identity.short_name = jit_name;
		if (machine->pid == HOST_PID)
			identity.jit_map =
				container_jit_map(machine->machines->store, (int32_t)pid);
	} else if (starts_with(path, "[vdso")) {
		identity.kind = identity.build_id.size ? IMAGE_VDSO : IMAGE_OWN_VDSO;
	} else if (is_anonymous(path)) {
		identity.kind = IMAGE_ANONYMOUS;
	}
	return images_intern(machine->machines->store, &identity, false);
}

static struct known_file *known_file(struct auxflow_machine *machine, const char *path)
{
	uint64_t key = hash_string(path);
	struct known_file *file = auxflow_table_get(&machine->files, key);

	if (file)
		return file;
	file = machines_copy(machine->machines, &(struct known_file){ 0 }, sizeof(*file));
	return machines_put(machine->machines, &machine->files, key, file) ? file : NULL;
}

void machine_identify_file(struct auxflow_machine *machine, const char *path,
			   const struct auxflow_build_id *id)
{
	struct known_file *file = known_file(machine, path);

	if (!file)
		return;

	struct listed_build *last = &file->builds;

	if (file->image && !last->id.size) {
		image_record_build_id(file->image, id);
	} else if (memcmp(&last->id, id, sizeof(*id)) != 0) {
		if (file->image)
			last->earlier = NULL;
		else if (!build_id_accepts(&last->id, id) && !build_id_accepts(id, &last->id))
			last->earlier = machines_copy(machine->machines, last, sizeof(*last));
		file->image = NULL;
	}
	last->id = *id;
}

const struct container *machine_container(struct auxflow_machine *machine,
					  const struct process *process, int32_t pid)
{
	struct auxflow_images *store = machine->machines->store;

	if (machine->pid != HOST_PID || *store->options.symfs)
		return NULL;

	const struct container *own = container_of(store, pid);

	return own ? own : process->ancestors_container;
}

/* Returns NULL unless there is more to go by than the path and its build id. */
static struct auxflow_image *placed_image(struct auxflow_machine *machine,
					  const struct process *process,
					  const struct map_record *record,
					  const struct listed_build *builds)
{
	if (machine->pid != HOST_PID || !record->is_executable || *record->path != '/')
		return NULL;

	struct placement *placement = placement_of(
		machine->machines->store,
		&(struct placement_question){ record, builds->id.size ? builds : NULL,
					      machine_container(machine, process, record->pid) });
	struct auxflow_image *image =
		placement ? intern(machine, record->path,
				   (struct image_identity){ .build_id = placement->build_id,
							    .variant = placement->variant,
							    .root = placement->root,
							    .is_ambiguous = placement->is_unknown })
			  : NULL;

	if (image)
		placement_note_use(placement, image, record);
	return image;
}

static struct auxflow_image *image_by_path(struct auxflow_machine *machine, const char *path,
					   struct known_file *file, const struct map_record *record)
{
	struct image_identity identity = { .build_id = file->builds.id,
					   .is_ambiguous = file->builds.earlier };
	uint64_t device = (uint64_t)record->major << 32 | record->minor;
	uint64_t inode =
		device || record->inode ? auxflow_hash(auxflow_hash(1, device), record->inode) : 0;

	if (!file->inode)
		file->inode = inode;
	if (inode && inode != file->inode) {
		identity.variant = inode;
		return intern(machine, path, identity);
	}
	if (!file->image)
		file->image = intern(machine, path, identity);
	return file->image;
}

/* @path is not the record's for JIT code and for a 32-bit vDSO. */
static struct auxflow_image *image_for(struct auxflow_machine *machine,
				       const struct process *process, const char *path,
				       const struct map_record *record)
{
	struct known_file *file = record->build_id.size ? NULL : known_file(machine, path);
	struct listed_build own = { .id = record->build_id };

	if (!file && !own.id.size)
		return NULL;

	struct auxflow_image *image =
		path == record->path
			? placed_image(machine, process, record, file ? &file->builds : &own)
			: NULL;

	if (image)
		return image;
	return file ? image_by_path(machine, path, file, record)
		    : intern(machine, path, (struct image_identity){ .build_id = own.id });
}

/* Every process calls its vDSO the same, but a recording has an entry for each kind. */
static const char *vdso_name(struct auxflow_machine *machine, const struct process *process,
			     bool *is_32_bit)
{
	static const char compatible[] = "[vdso32]";
	bool has_compatible = auxflow_table_get(&machine->files, hash_string(compatible));
	const struct range *range;

	for (uint64_t at = 0; (range = ranges_from(&process->maps, at)); at = range->map.end) {
		struct auxflow_image *image = range->map.image;

		if (image->identity.kind != IMAGE_BINARY)
			continue;

		/* A file that may never run is worth a download only if there is a choice. */
		int class = image_preview_class(image, has_compatible);

		*is_32_bit = class == ELFCLASS32;
		if (class >= 0)
			return *is_32_bit && has_compatible ? compatible : VDSO;
		if (!machine->machines->runs_ahead)
			auxflow_image_note_fetch(image);
	}
	return VDSO;
}

/* Our own vDSO is a 64-bit one. */
static struct auxflow_image *without_stand_in(struct auxflow_image *vdso)
{
	struct image_identity identity = { .kind = IMAGE_VDSO,
					   .machine_pid = vdso->identity.machine_pid,
					   .name = VDSO,
					   .short_name = VDSO,
					   .long_name = VDSO };

	return vdso->identity.kind == IMAGE_OWN_VDSO ? images_intern(vdso->store, &identity, false)
						     : vdso;
}

static void add_map(struct auxflow_machines *machines, struct process *process,
		    const struct range *range)
{
	const struct range *next = ranges_from(&process->maps, range->map.start);

	if (next && next->map.start < range->map.end)
		process->lineage = 0;
	ranges_put(&machines->editor, &process->maps, range);
	process->space = NULL;
}

void machine_map_user(struct auxflow_machine *machine, const struct map_record *record)
{
	struct thread *thread = machine_thread(machine, record->pid, record->tid);
	struct range range = {
		.map = { record->start, record->start + record->size, record->page_offset },
		.is_identity = record->is_huge || is_anonymous(record->path),
	};
	const char *path = record->path;
	char jit_map[32];
	bool is_32_bit = false;

	if (!thread)
		return;
	if (strcmp(path, VDSO) == 0) {
		path = vdso_name(machine, thread->process, &is_32_bit);
		range.map.page_offset = 0;
	} else if (range.is_identity && record->is_executable && thread->first_pid) {
		snprintf(jit_map, sizeof(jit_map), "/tmp/perf-%d.map", thread->first_pid);
		path = jit_map;
	}
	range.map.image = image_for(machine, thread->process, path, record);
	if (range.map.image && is_32_bit)
		range.map.image = without_stand_in(range.map.image);
	if (!range.map.image)
		return;
	range.content = range.map.image->hash;
	add_map(machine->machines, thread->process, &range);
	machine->machines->version++;
}
