/*
 * Decides which file a map shows where its path does not say: in a container, and where the header
 * has several build ids for the path. The evidence is on the machine that ran the process, so
 * "pack" writes the decisions down, and below a symfs they are read back.
 */
#include "machine/placement.h"

#include <stdlib.h>
#include <sys/sysmacros.h>

/* A file at some root. */
struct candidate {
	const char *root; /* NULL for ours */
	bool exists;
	uint64_t device, inode;
	uint64_t identity; /* the same through all overlays that share the file */
	struct auxflow_build_id build_id;
};

static uint64_t key_of(int32_t pid, uint64_t inode, const char *path)
{
	return auxflow_hash_bytes(auxflow_hash((uint32_t)pid, inode), path, strlen(path));
}

static void *remember(struct auxflow_images *store, struct auxflow_table *table, uint64_t key,
		      size_t size)
{
	return images_check_alloc(store,
				  auxflow_table_entry(table, key, &store->placements.arena, size));
}

/* Each file is examined once, however many processes of its container map it. */
static const struct candidate *candidate_at(struct auxflow_images *store,
					    const struct container *container, const char *path)
{
	static const struct candidate none;
	struct auxflow_table *table = &store->placements.candidates;
	uint64_t key = key_of(0, container ? container->key : 0, path);
	struct candidate *file = auxflow_table_get(table, key);
	struct path inside;
	struct stat status;

	if (file || !(file = remember(store, table, key, sizeof(*file))))
		return file ? file : &none;
	if (container ? !container_file(container, path, &inside, &status) : stat(path, &status))
		return file;

	Elf *elf = elf_file_open(container ? inside.text : path, &store->out_of_memory);

	*file = (struct candidate){ container ? container->root : NULL, true, status.st_dev,
				    .inode = status.st_ino };
	file->identity = auxflow_hash(
		auxflow_hash(auxflow_hash(1, status.st_ino), (uint64_t)status.st_size),
		(uint64_t)status.st_mtim.tv_sec << 30 ^ (uint64_t)status.st_mtim.tv_nsec);
	if (elf)
		file->build_id = elf_file_build_id(elf);
	elf_end(elf);
	return file;
}

static bool is_listed(const struct listed_build *builds, const struct auxflow_build_id *id)
{
	for (const struct listed_build *build = builds; build; build = build->earlier)
		if (build_id_accepts(&build->id, id))
			return true;
	return !builds;
}

/* An overlay shows another device than the kernel records, and may use the upper bits. */
static bool has_inode(const struct candidate *file, const struct map_record *record)
{
	return file->exists && record->inode && (uint32_t)file->inode == (uint32_t)record->inode;
}

/* The kernel may record another inode than it shows, as for a file that an overlay has copied. */
static bool was_replaced(const struct candidate *file, const struct placement_question *question)
{
	const struct map_record *record = question->record;

	return !has_inode(file, record) &&
	       ((record->inode && file->device == makedev(record->major, record->minor)) ||
		container_lost_file(question->container, record->path));
}

/* A build id does not cover the names, so it stands for a file only if the recording has it do so.
 */
static struct placement placed_at(const struct candidate *file, const struct listed_build *builds)
{
	struct placement placement = { .is_made = true, .root = file->root };

	if (builds)
		placement.build_id = file->build_id;
	else
		placement.variant = file->identity;
	return placement;
}

/* The recording names the build, and only a copy of it is sought. Ours is the one that lasts. */
static struct placement find_build(const struct auxflow_build_id *id, const struct candidate *ours,
				   const struct candidate *theirs)
{
	if (build_id_accepts(id, &ours->build_id) || !build_id_accepts(id, &theirs->build_id))
		return (struct placement){ 0 };
	return (struct placement){ .is_made = true, .root = theirs->root, .build_id = *id };
}

static struct placement choose_build(const struct placement_question *question,
				     const struct candidate *ours, const struct candidate *theirs)
{
	const struct listed_build *builds = question->builds;
	const struct map_record *record = question->record;
	bool is_shared = ours->device == theirs->device && ours->inode == theirs->inode;
	bool may_be_theirs = theirs->exists && !is_shared && is_listed(builds, &theirs->build_id);

	if (may_be_theirs && has_inode(theirs, record))
		return placed_at(theirs, builds);
	if (has_inode(ours, record) && is_listed(builds, &ours->build_id))
		return builds ? placed_at(ours, builds) : (struct placement){ 0 };
	/* Without proof, only the process itself is believed, and after a chroot() only at need. */
	if (!may_be_theirs || question->container->pid != record->pid ||
	    (!question->container->has_own_mounts && ours->exists))
		return (struct placement){ 0 };
	return was_replaced(theirs, question) ? (struct placement){ .is_unknown = true }
					      : placed_at(theirs, builds);
}

static struct placement decide(struct auxflow_images *store,
			       const struct placement_question *question)
{
	const char *path = question->record->path;
	const struct candidate *ours = candidate_at(store, NULL, path);
	const struct candidate *theirs = question->container
						 ? candidate_at(store, question->container, path)
						 : &(struct candidate){ 0 };

	if (question->builds && !question->builds->earlier)
		return find_build(&question->builds->id, ours, theirs);

	struct placement placement = choose_build(question, ours, theirs);

	/* One build is one image, wherever it ran. */
	if (placement.build_id.size && build_id_accepts(&placement.build_id, &ours->build_id))
		placement.root = NULL;
	placement.rests_on_this_machine = true;
	return placement;
}

static bool parse_build_id(const char *digits, size_t length, struct auxflow_build_id *id)
{
	if (length % 2 || length > 2 * sizeof(id->bytes) ||
	    strspn(digits, "0123456789abcdef") != length)
		return false;
	for (; id->size < length / 2; digits += 2)
		id->bytes[id->size++] =
			(uint8_t)strtoul((char[]){ digits[0], digits[1], 0 }, NULL, 16);
	return length > 0;
}

/* The line is "PID INODE FILE PATH", where FILE is a build id, "/" and a root's name, or "?". */
static bool read_decision(struct auxflow_images *store, char *line)
{
	struct placement placement = { .is_made = true, .rests_on_this_machine = true };
	int32_t pid = (int32_t)strtol(line, &line, 10);
	uint64_t inode = *line == ' ' ? strtoull(line, &line, 10) : 0;
	size_t length = *line == ' ' ? strcspn(++line, " ") : 0;
	struct path root;

	if (!length || !line[length])
		return false;
	if (*line == '/') {
		path_format(&root, "%s/containers%.*s", store->options.build_id_cache, (int)length,
			    line);
		placement.root = images_check_alloc(
			store, auxflow_arena_string(&store->placements.arena, root.text));
		placement.variant = auxflow_hash_bytes(0, line, length);
	} else if (*line == '?') {
		placement = (struct placement){ .is_unknown = true, .rests_on_this_machine = true };
	} else if (!parse_build_id(line, length, &placement.build_id)) {
		return false;
	}

	struct placement *kept = remember(store, &store->placements.decisions,
					  key_of(pid, inode, line + length + 1), sizeof(*kept));

	if (kept)
		*kept = placement;
	return true;
}

static void read_decisions(struct auxflow_images *store)
{
	struct list_file list = { 0 };
	struct path path;
	char *line;

	if (!list_open(&list,
		       path_format(&path, "%s/containers/maps", store->options.build_id_cache))) {
		if (path_read_error(path.text))
			images_fail(store, "%s: %s", path.text, path_read_error(path.text));
	} else if (!(line = list_next_line(&list)) || strcmp(line, AUXFLOW_MAPS_HEADING) != 0) {
		images_fail(store, "%s: its first line is not \"%s\"", path.text,
			    AUXFLOW_MAPS_HEADING);
	} else {
		while ((line = list_next_line(&list)) && (!*line || read_decision(store, line)))
			continue;
		if (line)
			images_fail(store, "%s: it is damaged at \"%.40s\"", path.text, line);
	}
	images_check_list(store, &list, path.text);
	list_close(&list);
}

struct placement *placement_of(struct auxflow_images *store,
			       const struct placement_question *question)
{
	const struct map_record *record = question->record;
	struct placements *placements = &store->placements;
	bool is_packed = *store->options.symfs;

	if (!is_packed && !question->container && !(question->builds && question->builds->earlier))
		return NULL;

	/* A build id in the record stands where the inode would. */
	const struct auxflow_build_id *id = &record->build_id;
	uint64_t key = key_of(record->pid,
			      id->size ? auxflow_hash_bytes(0, id->bytes, id->size) : record->inode,
			      record->path);

	pthread_mutex_lock(&placements->lock);
	if (is_packed && !placements->has_read_decisions)
		read_decisions(store);
	placements->has_read_decisions = true;

	struct placement *placement = auxflow_table_get(&placements->decisions, key);

	if (!placement && !is_packed &&
	    (placement = remember(store, &placements->decisions, key, sizeof(*placement))))
		*placement = decide(store, question);
	pthread_mutex_unlock(&placements->lock);
	return placement && (placement->is_made || placement->is_unknown) ? placement : NULL;
}

void placement_note_use(struct placement *placement, struct auxflow_image *image,
			const struct map_record *record)
{
	struct placements *placements = &image->store->placements;

	pthread_mutex_lock(&placements->lock);
	if (placement->rests_on_this_machine && !placement->is_noted) {
		placement->use = (struct auxflow_placed_map){ record->pid, record->inode,
							      placement->is_unknown,
							      placement->build_id.size != 0,
							      image->placed_maps };
		image->placed_maps = &placement->use;
		placement->is_noted = true;
	}
	pthread_mutex_unlock(&placements->lock);
}

const struct auxflow_placed_map *auxflow_image_placed_maps(struct auxflow_image *image)
{
	return image->placed_maps;
}
