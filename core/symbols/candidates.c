/* Checks each file that a search meets, and remembers why one could not be used. */
#include "symbols/image.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <lzma.h>
#include <private/image.h>

const char *image_note_attempt(struct auxflow_image *image, const char *path)
{
	for (size_t i = 0; i < image->tried_count; i++)
		if (strcmp(image->tried[i], path) == 0)
			return image->tried[i];

	const char *copy = auxflow_arena_string(&image->arena, path);

	if (!copy || auxflow_grow((void *)&image->tried, &image->tried_capacity,
				  image->tried_count + 1, sizeof(*image->tried)))
		return images_check_alloc(image->store, NULL);
	image->tried[image->tried_count++] = copy;
	return copy;
}

void image_reject(struct auxflow_image *image, struct auxflow_rejected_file file)
{
	for (size_t i = 0; i < image->rejected_count; i++) {
		if (strcmp(image->rejected[i]->path, file.path) == 0) {
			image->rejected[i]->is_debug_file &= file.is_debug_file;
			return;
		}
	}
	file.path =
		images_check_alloc(image->store, auxflow_arena_string(&image->arena, file.path));
	if (file.read_error)
		file.read_error = images_check_alloc(
			image->store, auxflow_arena_string(&image->arena, file.read_error));

	struct auxflow_rejected_file *copy = auxflow_arena_copy(&image->arena, &file, sizeof(file));

	if (!copy || !file.path ||
	    auxflow_grow((void *)&image->rejected, &image->rejected_capacity,
			 image->rejected_count + 1, sizeof(void *)))
		images_check_alloc(image->store, NULL);
	else
		image->rejected[image->rejected_count++] = copy;
}

void image_forget_debug_files(struct auxflow_image *image, size_t first)
{
	size_t kept = first;

	for (size_t i = first; i < image->rejected_count; i++)
		if (!image->rejected[i]->is_debug_file)
			image->rejected[kept++] = image->rejected[i];
	image->rejected_count = kept;
}

const struct auxflow_rejected_file *auxflow_image_rejected_file(struct auxflow_image *image,
								size_t index)
{
	pthread_mutex_lock(&image->lock);

	const struct auxflow_rejected_file *file =
		index < image->rejected_count ? image->rejected[index] : NULL;

	pthread_mutex_unlock(&image->lock);
	return file;
}

bool image_can_read(struct auxflow_image *image, const char *path, enum file_use use)
{
	/* Most places hold no debug file, so a folder that is closed to us says nothing of one. */
	bool is_file = path_is_file(path);
	const char *error = is_file || use == FOR_CODE ? path_read_error(path) : NULL;

	if (error)
		image_reject(image, (struct auxflow_rejected_file){
					    path, error, .is_debug_file = use == FOR_DEBUG });
	return is_file && !error;
}

Elf *image_open_build(struct auxflow_image *image, const char *path,
		      const struct auxflow_build_id *wanted, enum file_use use)
{
	Elf *elf = image->identity.kind == IMAGE_MODULE
			   ? elf_file_open_compressed(path, &image->store->out_of_memory)
			   : elf_file_open(path, &image->store->out_of_memory);

	if (!elf && (errno == ENOENT || !image_can_read(image, path, use)))
		return NULL;

	struct auxflow_build_id found =
		elf ? elf_file_build_id(elf) : (struct auxflow_build_id){ 0 };

	if (build_id_accepts(wanted, &found))
		return elf;
	image_reject(image, (struct auxflow_rejected_file){ path, NULL, *wanted, found,
							    .is_debug_file = use == FOR_DEBUG });
	elf_end(elf);
	return NULL;
}

static struct auxflow_build_id wanted_build_id(struct auxflow_image *image)
{
	struct auxflow_build_id recorded = image_known_build_id(image);

	return recorded.size ? recorded : image->symbols.binary_id;
}

Elf *image_open_elf(struct auxflow_image *image, const char *path, enum file_use use)
{
	struct auxflow_build_id wanted = wanted_build_id(image);

	if (!*path || !image_note_attempt(image, path))
		return NULL;
	return image_open_build(image, path, &wanted, use);
}

const char *image_download(struct auxflow_image *image, enum download_kind kind)
{
	struct auxflow_build_id wanted = wanted_build_id(image);
	const char *path = downloads_get(image, &wanted, kind);
	struct path request;

	/* The servers are not spelled out, since their addresses may hold passwords. */
	if (!*path && wanted.size && image->store->downloads && kind == DOWNLOAD_EXECUTABLE)
		image_note_attempt(image,
				   path_format(&request, "$DEBUGINFOD_URLS/buildid/%s/executable",
					       auxflow_build_id_text(&wanted).digits));
	return path;
}

bool image_fits_debug_link(struct auxflow_image *image, const char *path, Elf *binary)
{
	GElf_Word checksum;

	/* A build id is the better test, since it survives tools that rewrite a debug file. */
	if (elf_file_build_id(binary).size || !dwelf_elf_gnu_debuglink(binary, &checksum))
		return true;

	Elf *elf = elf_file_open(path, &image->store->out_of_memory);
	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);
	bool fits = !bytes || lzma_crc32((const uint8_t *)bytes, size, 0) == checksum;

	/* A link may have the name of its binary, which is then among the places. */
	if (!fits && !elf_file_debug_link(elf))
		image_reject(image, (struct auxflow_rejected_file){ path, .is_debug_file = true });
	elf_end(elf);
	return fits;
}
