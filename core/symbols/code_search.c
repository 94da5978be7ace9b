/* Searches for the code of a binary or a module. That of another build is never taken. */
#include "symbols/image.h"

#include <errno.h>
#include <private/image.h>

static void unpack_module(struct auxflow_image *image, const char *path)
{
	size_t size = 0;

	image->unpacked = elf_file_open_compressed(path, &image->store->out_of_memory);

	const char *bytes = elf_rawfile(image->unpacked, &size);

	if (bytes)
		code_file_borrow(&image->code, bytes, size);
}

bool image_open_code(struct auxflow_image *image, const char *path)
{
	path = *path ? image_note_attempt(image, path) : NULL;
	if (!path)
		return false;
	if (!code_file_open(&image->code, path, &image->store->mappings)) {
		const char *error = file_error_text(errno);

		if (error)
			image_reject(image,
				     (struct auxflow_rejected_file){ path, .read_error = error });
		return false;
	}
	if (image->identity.kind == IMAGE_MODULE && image->code.elf_class == ELFCLASSNONE)
		unpack_module(image, path);
	image->code_path = path;
	return true;
}

static bool try_code(struct auxflow_image *image, const char *path)
{
	struct auxflow_build_id recorded = image_known_build_id(image);

	if (!image_open_code(image, path))
		return false;
	if (build_id_accepts(&recorded, &image->code.build_id))
		return true;

	/* The id may lie beyond the first page. If it is not there either, this rejects the file.
	 */
	Elf *elf = image_open_elf(image, path, FOR_CODE);
	bool is_right = elf != NULL;

	elf_end(elf);
	if (!is_right) {
		code_file_close(&image->code);
		elf_end(image->unpacked);
		image->unpacked = NULL;
		image->code_path = NULL;
	}
	return is_right;
}

/* Whether a vmlinux is worth its download is for the kernel's loader to say. */
static void search_files(struct auxflow_image *image)
{
	struct path path;

	if (!try_code(image, image_cache_path(image, &path, "elf")) &&
	    !try_code(image, image_binary_path(image, &path)) &&
	    image->identity.kind != IMAGE_KERNEL)
		try_code(image, image_download(image, DOWNLOAD_EXECUTABLE));
}

void image_search_code(struct auxflow_image *image)
{
	size_t size;

	if (image->identity.function) {
		code_file_borrow(&image->code, image->identity.function->code,
				 image->identity.function->size);
	} else if (image->identity.kind == IMAGE_OWN_VDSO) {
		const void *vdso = auxflow_image_own_vdso(image, &size);

		if (vdso)
			code_file_borrow(&image->code, vdso, size);
	} else if (image->identity.kind <= IMAGE_MODULE && !image->identity.is_ambiguous) {
		search_files(image);
	}
}

/* ELFCLASSNONE is 0, so the answers are kept with this added. */
#define CLASS_BIAS 2

/* Nothing is rejected here, since the file may never run. */
static int class_at(struct auxflow_image *image, const char *path)
{
	struct auxflow_build_id recorded = image_known_build_id(image), found = { 0 };
	Elf *elf = recorded.size ? elf_file_open(path, &image->store->out_of_memory) : NULL;
	struct mapping_budget spent = { MOST_LASTING_MAPPINGS };
	struct code_file file = { 0 };
	int class = -1;

	if (elf)
		found = elf_file_build_id(elf);
	if (build_id_accepts(&recorded, &found) && code_file_open(&file, path, &spent) && file.size)
		class = file.elf_class;
	code_file_close(&file);
	elf_end(elf);
	return class;
}

int image_preview_class(struct auxflow_image *image, bool may_download)
{
	struct path path;

	if (!image->previewed_class) {
		struct auxflow_build_id id = image_known_build_id(image);
		int class = class_at(image, image_cache_path(image, &path, "elf"));

		if (class < 0)
			class = class_at(image, image_binary_path(image, &path));
		if (class < 0 && may_download)
			class = class_at(image, downloads_get(image, &id, DOWNLOAD_EXECUTABLE));
		image->previewed_class = class + CLASS_BIAS;
	}
	return image->previewed_class - CLASS_BIAS;
}

void image_record_build_id(struct auxflow_image *image, const struct auxflow_build_id *id)
{
	/* The lock makes a search that is under way either see the id, or end before the test. */
	pthread_mutex_lock(&image->lock);
	image_adopt_build_id(image, id);

	bool was_read = image->code_searched && image->code_path;

	pthread_mutex_unlock(&image->lock);
	if (!was_read)
		return;

	struct auxflow_build_id found = auxflow_image_code_build_id(image);

	if (!build_id_accepts(id, &found))
		images_fail(image->store,
			    "%s is stale: its build id is %s, but after its code was read the "
			    "recording gave %s; "
			    "put the recorded build in its place, or below --symfs",
			    image->code_path,
			    found.size ? auxflow_build_id_text(&found).digits : "absent",
			    auxflow_build_id_text(id).digits);
}

bool image_is_named_memory(struct auxflow_image *image)
{
	static const char *const prefixes[] = { "/memfd:", "/dev/shm/",
						"[anon:", "[anon_shmem:", "anon_inode:" };
	const char *name = image->identity.long_name;

	/* A program can be run from such memory too, and then has a build id or a file. */
	for (size_t i = 0; image->identity.kind == IMAGE_BINARY && i < AUXFLOW_COUNT(prefixes); i++)
		if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
			return (*name != '/' || strstr(name, " (deleted)")) &&
			       !image_known_build_id(image).size &&
			       image_code(image)->form == CODE_FILE_CLOSED;
	return false;
}
