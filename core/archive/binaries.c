/* Ties a stored file to the code and the symbols that were read for it, wherever they lie now. */
#include "archive/archive.h"
#include "machine/machine.h"

#include <lzma.h>
#include <private/machines.h>

enum use {
	USES_CODE = 1 << 0,
	USES_SYMBOLS = 1 << 1,
	WAS_FETCHED = 1 << 2,
	IN_KERNEL = 1 << 3,
};

/* A kcore is too large to read, and differs by the moment if it is the live one. */
static uint64_t digest_code(struct auxflow_image *image)
{
	const struct code_file *code = image_code(image);
	uint64_t digest = 1, offset = 0;
	uint8_t bytes[1 << 14];

	if (code->form == CODE_FILE_CLOSED)
		return 0;
	if (image->is_kcore)
		return code->size;
	if (code->build_id.size)
		return lzma_crc64(code->build_id.bytes, code->build_id.size, digest);
	for (int count; (count = code_file_read(code, offset, bytes, sizeof(bytes))) > 0;
	     offset += (uint64_t)count)
		digest = lzma_crc64(bytes, (size_t)count, digest);
	return digest;
}

static uint64_t digest_symbols(struct auxflow_image *image)
{
	uint64_t digest = 0;

	for (const struct auxflow_symbol *symbol = NULL;
	     (symbol = auxflow_image_next_symbol(image, symbol));)
		digest = auxflow_hash(digest, symbol->start);
	return digest;
}

static unsigned uses_of(const struct auxflow_image *image)
{
	return (image->code_searched ? USES_CODE : 0) |
	       (image->symbols_searched ? USES_SYMBOLS : 0) | (image->fetched ? WAS_FETCHED : 0);
}

static void write_binary(struct auxflow_archive *archive, struct auxflow_image *image,
			 unsigned uses)
{
	auxflow_archive_number(archive, uses | (auxflow_image_is_kernel(image) ? IN_KERNEL : 0));
	auxflow_archive_number(archive, image->hash);
	auxflow_archive_number(archive, uses & USES_CODE ? digest_code(image) : 0);
	auxflow_archive_number(archive, uses & USES_SYMBOLS ? digest_symbols(image) : 0);
}

/* Workers may have opened an image ahead of its record, and then nothing rests on it yet. */
static void check_binary(struct auxflow_archive *archive, uint64_t uses)
{
	uint64_t hash = auxflow_archive_number(archive, 0);
	uint64_t code = auxflow_archive_number(archive, 0);
	uint64_t symbols = auxflow_archive_number(archive, 0);
	struct auxflow_image *image = archive_find_image(archive, hash, uses & IN_KERNEL);

	if (!image || archive->file->failed)
		return;
	if (uses & USES_CODE && code != digest_code(image))
		archive_file_fail(archive->file, "it was made %s %s",
				  !code		       ? "without the file of"
				  : digest_code(image) ? "with another"
						       : "with a file that is missing here:",
				  auxflow_image_name(image));
	else if (uses & USES_SYMBOLS && symbols != digest_symbols(image))
		archive_file_fail(archive->file, "it was made with other symbols for %s",
				  auxflow_image_name(image));
	if (uses & WAS_FETCHED)
		auxflow_image_note_fetch(image);
}

void archive_binaries(struct auxflow_archive *archive)
{
	struct auxflow_images *store = archive->names->machines->store;

	if (auxflow_archive_is_reading(archive)) {
		for (uint64_t uses; (uses = auxflow_archive_number(archive, 0));)
			check_binary(archive, uses);
		return;
	}
	for (struct auxflow_image *image = NULL; (image = auxflow_images_next(store, image));)
		if (uses_of(image))
			write_binary(archive, image, uses_of(image));
	auxflow_archive_number(archive, 0);
}
