/* Decides which image each map of user space shows. */
#include "machine/machine.h"

#include <private/image.h>
#include <stdio.h>
#include <stdlib.h>

#define VDSO "[vdso]"

/* What is known of a path on one machine. */
struct known_file {
	struct auxflow_image *image;
	struct auxflow_build_id build_id; /* from a BUILD_ID record */
	uint64_t inode;			  /* the first that was seen, or 0 */
	bool is_ambiguous;		  /* another id came before it, with no map between them */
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

static struct auxflow_image *intern(struct auxflow_machine *machine, const char *path,
				    const struct known_file *file, uint64_t variant)
{
	static const char jit_prefix[] = "/tmp/perf-";
	struct image_identity identity = { .machine_pid = machine->pid,
					   .name = path,
					   .short_name = path_last_part(path),
					   .long_name = path,
					   .build_id = file->build_id,
					   .is_ambiguous = file->is_ambiguous,
					   .variant = variant };
	char jit_name[32], *end = NULL;
	long pid = starts_with(path, jit_prefix) ? strtol(path + strlen(jit_prefix), &end, 10) : 0;

	if (end && strcmp(end, ".map") == 0) {
		snprintf(jit_name, sizeof(jit_name), "[JIT] tid %d", (int)pid);
		identity.kind = IMAGE_JIT;
		identity.short_name = jit_name;
	} else if (starts_with(path, "[vdso")) {
		identity.kind = file->build_id.size ? IMAGE_VDSO : IMAGE_OWN_VDSO;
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
	if (file->image && !file->build_id.size) {
		image_record_build_id(file->image, id);
	} else if (memcmp(&file->build_id, id, sizeof(*id)) != 0) {
		file->is_ambiguous = !file->image && !build_id_accepts(&file->build_id, id) &&
				     !build_id_accepts(id, &file->build_id);
		file->image = NULL;
	}
	file->build_id = *id;
}

static struct auxflow_image *image_for(struct auxflow_machine *machine, const char *path,
				       const struct map_record *record)
{
	if (record->build_id.size)
		return intern(machine, path, &(struct known_file){ .build_id = record->build_id },
			      0);

	struct known_file *file = known_file(machine, path);

	if (!file)
		return NULL;
	if (!file->inode)
		file->inode = record->inode;
	if (record->inode && record->inode != file->inode)
		return intern(machine, path, file, record->inode);
	if (!file->image)
		file->image = intern(machine, path, file, 0);
	return file->image;
}

/* Every process calls its vDSO the same, but a recording has an entry for each kind. */
static const char *vdso_name(struct auxflow_machine *machine, const struct process *process)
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

		if (class >= 0)
			return class == ELFCLASS32 && has_compatible ? compatible : VDSO;
		if (!machine->machines->runs_ahead)
			auxflow_image_note_fetch(image);
	}
	return VDSO;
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

	if (!thread)
		return;
	if (strcmp(path, VDSO) == 0) {
		path = vdso_name(machine, thread->process);
		range.map.page_offset = 0;
	} else if (range.is_identity && record->is_executable && thread->first_pid) {
		snprintf(jit_map, sizeof(jit_map), "/tmp/perf-%d.map", thread->first_pid);
		path = jit_map;
	}
	range.map.image = image_for(machine, path, record);
	if (!range.map.image)
		return;
	range.content = range.map.image->hash;
	add_map(machine->machines, thread->process, &range);
	machine->machines->version++;
}
