/* Finds an image's debug information, and remembers its answers. */
#include "srcline/debug_file.h"
#include "srcline/inlining.h"
#include "srcline/origins.h"
#include "srcline/visit.h"
#include "symbols/image.h"
#include "util/sized.h"

#include <private/image.h>
#include <stdlib.h>

struct answer {
	struct auxflow_source_frame line; /* without a file if there is none */
	struct auxflow_source_frames frames;
};

/* An address has one answer of each kind. */
enum wording {
	FULL,
	STATED, /* see auxflow_source_stated_line() */
	WORDINGS,
};

struct source_file {
	struct auxflow_text text;
	size_t *line_starts; /* and where one more line would start */
	size_t line_count, capacity;
};

struct image_lines {
	pthread_mutex_t lock;
	struct dwarf_lines dwarf;
	struct dwarf_readers readers;
	Elf *elf;
	bool has_rejected_dwo;
	const char *path; /* of the file that @dwarf is from, or else @elf */
	struct origins origins;
	struct inlining *inlining;
	struct auxflow_arena arena;
	struct auxflow_table answers, files;
	struct auxflow_table names; /* demangled, by the address of the mangled one */
};

uint64_t auxflow_source_address(const struct auxflow_map *map, uint64_t offset)
{
	const struct image_symbols *symbols = image_symbols(map->image);

	if (map->image->identity.kind == IMAGE_KERNEL)
		return auxflow_map_address(map, offset) - map->image->relocation;
	return offset + symbols->link_bias - symbols->text_offset;
}

/* The ELF file that stands for the image, or NULL. */
static const char *described_file(struct auxflow_image *image)
{
	const struct image_symbols *symbols = image_symbols(image);

	if (image->identity.kind == IMAGE_KERNEL)
		return image->vmlinux_path;
	if (!symbols->has_elf_file || (image->identity.kind == IMAGE_VDSO && !symbols->has_symtab))
		return NULL;
	return symbols->path;
}

static void free_source_file(void *value)
{
	struct source_file *file = value;

	auxflow_text_free(&file->text);
	free(file->line_starts);
}

static void free_lines(struct image_lines *lines)
{
	auxflow_table_free(&lines->files, free_source_file);
	auxflow_table_free(&lines->answers, NULL);
	auxflow_table_free(&lines->names, NULL);
	auxflow_arena_free(&lines->arena);
	origins_free(&lines->origins);
	inlining_free(lines->inlining);
	dwarf_readers_free(&lines->readers);
	dwarf_lines_close(&lines->dwarf);
	elf_end(lines->elf);
	pthread_mutex_destroy(&lines->lock);
	free(lines);
}

static struct image_lines *open_lines(struct auxflow_image *image, const char *file)
{
	struct image_lines *lines = images_check_alloc(image->store, calloc(1, sizeof(*lines)));

	if (!lines)
		return NULL;
	pthread_mutex_init(&lines->lock, NULL);
	if (file && image->identity.kind >= IMAGE_KERNEL)
		lines->elf = elf_file_open_compressed(file, &image->store->out_of_memory);
	else if (file)
		lines->elf = elf_file_open_lasting(file, &image->store->mappings,
						   &image->store->out_of_memory);
	lines->path = file;
	if (lines->elf)
		lines->path = debug_file_open(image, &lines->dwarf, lines->elf, file);
	lines->dwarf.like_binutils =
		images_have_quirk(image->store, AUXFLOW_IMAGE_QUIRK_BINUTILS_LINES);
	image->free_lines = free_lines;
	return lines;
}

/* Returns them locked, or NULL if out of memory. */
static struct image_lines *lock_lines(struct auxflow_image *image)
{
	if (!image->lines) {
		const char *file = described_file(image);

		pthread_mutex_lock(&image->lock);
		if (!image->lines)
			image->lines = open_lines(image, file);
		pthread_mutex_unlock(&image->lock);
	}

	struct image_lines *lines = image->lines;

	if (lines)
		pthread_mutex_lock(&lines->lock);
	return lines;
}

static void unlock_lines(struct auxflow_image *image, struct image_lines *lines)
{
	const char *dwo = lines->has_rejected_dwo ? NULL : lines->dwarf.missing_dwo;

	if (lines->dwarf.out_of_memory)
		image->store->out_of_memory = true;
	lines->has_rejected_dwo |= dwo != NULL;
	pthread_mutex_unlock(&lines->lock);
	if (dwo) {
		pthread_mutex_lock(&image->lock);
		debug_file_reject_dwo(image, dwo);
		pthread_mutex_unlock(&image->lock);
	}
}

const char *auxflow_source_debug_file(struct auxflow_image *image)
{
	struct image_lines *lines = lock_lines(image);

	if (!lines)
		return NULL;
	unlock_lines(image, lines);
	return lines->path;
}

const char *auxflow_source_supplement(struct auxflow_image *image, struct auxflow_build_id *id)
{
	if (!auxflow_source_debug_file(image))
		return NULL;
	*id = image->lines->dwarf.supplement_id;
	return image->lines->dwarf.supplement_path;
}

/* Returns zeroed memory that @table now holds under @key, or NULL. */
static void *remember(struct auxflow_image *image, struct auxflow_table *table, uint64_t key,
		      size_t size)
{
	return images_check_alloc(image->store,
				  auxflow_table_entry(table, key, &image->lines->arena, size));
}

/* binutils turns to the symbols of a separate debug file, and LLVM stays with the binary's. */
static Elf *file_of_origins(const struct image_lines *lines)
{
	Elf *debug = lines->dwarf.linked;

	return lines->dwarf.like_binutils && debug && elf_file_symtab(debug).handle ? debug
										    : lines->elf;
}

static struct answer *answers_for(struct auxflow_image *image, uint64_t address)
{
	struct image_lines *lines = image->lines;
	struct answer *answer = auxflow_table_get(&lines->answers, address);

	if (answer)
		return answer;
	answer = remember(image, &lines->answers, address, WORDINGS * sizeof(*answer));
	if (!answer || !lines->elf)
		return answer;
	if (dwarf_lines_find(&lines->dwarf, address, &answer->line)) {
		answer[STATED].line = answer->line;
		answer[STATED].line.file =
			dwarf_lines_stated_path(&lines->dwarf, answer->line.file);
		return answer;
	}
	if (!lines->origins.entries &&
	    origins_load(&lines->origins, file_of_origins(lines), lines->dwarf.like_binutils))
		image->store->out_of_memory = true;
	answer->line =
		(struct auxflow_source_frame){ .file = origins_find(&lines->origins, address) };
	return answer;
}

static const struct auxflow_source_frame *line_at(const struct auxflow_map *map, uint64_t offset,
						  enum wording wording)
{
	uint64_t address = auxflow_source_address(map, offset);
	struct image_lines *lines = lock_lines(map->image);

	if (!lines)
		return NULL;

	const struct answer *answers = answers_for(map->image, address);

	unlock_lines(map->image, lines);
	return answers && answers[wording].line.file ? &answers[wording].line : NULL;
}

const struct auxflow_source_frame *auxflow_source_line(const struct auxflow_map *map,
						       uint64_t offset)
{
	return line_at(map, offset, FULL);
}

const struct auxflow_source_frame *auxflow_source_stated_line(const struct auxflow_map *map,
							      uint64_t offset)
{
	return line_at(map, offset, STATED);
}

static void find_inlined(struct auxflow_image *image, struct answer *answer, uint64_t address,
			 enum wording wording)
{
	struct auxflow_source_frame frames[DEEPEST_INLINING] = { answer->line };
	size_t count =
		dwarf_lines_find_inlined(&image->lines->dwarf, address, wording == STATED, frames);

	for (size_t i = 1; wording == STATED && i < count; i++)
		frames[i].file = dwarf_lines_stated_path(&image->lines->dwarf, frames[i].file);
	answer->frames.frames =
		images_check_alloc(image->store, auxflow_arena_copy(&image->lines->arena, frames,
								    count * sizeof(*frames)));
	answer->frames.count = answer->frames.frames ? count : 0;
}

static struct auxflow_source_frames frames_at(const struct auxflow_map *map, uint64_t offset,
					      enum wording wording)
{
	uint64_t address = auxflow_source_address(map, offset);
	struct image_lines *lines = lock_lines(map->image);
	struct auxflow_source_frames frames = { 0 };

	if (!lines)
		return frames;

	struct answer *answers = answers_for(map->image, address);

	if (answers && answers[wording].line.file) {
		if (!answers[wording].frames.count)
			find_inlined(map->image, &answers[wording], address, wording);
		frames = answers[wording].frames;
	}
	unlock_lines(map->image, lines);
	return frames;
}

struct auxflow_source_frames auxflow_source_frames(const struct auxflow_map *map, uint64_t offset)
{
	return frames_at(map, offset, FULL);
}

struct auxflow_source_frames auxflow_source_stated_frames(const struct auxflow_map *map,
							  uint64_t offset)
{
	return frames_at(map, offset, STATED);
}

static const char *demangled(struct auxflow_image *image, const char *mangled)
{
	const char **name =
		remember(image, &image->lines->names, (uintptr_t)mangled, sizeof(*name));

	if (name && !*name) {
		char *text = demangle_symbol(mangled, image_demangling(image));

		*name = text ? images_check_alloc(image->store,
						  auxflow_arena_string(&image->lines->arena, text))
			     : mangled;
		free(text);
	}
	return name && *name ? *name : mangled;
}

const char *auxflow_source_name(const struct auxflow_map *map,
				const struct auxflow_source_frame *frame)
{
	struct image_lines *lines = frame->function ? lock_lines(map->image) : NULL;

	if (!lines)
		return "??";

	const char *name = demangled(map->image, frame->function);

	unlock_lines(map->image, lines);
	return name;
}

struct inlined_ranges source_inlined_ranges(const struct auxflow_map *map,
					    const struct auxflow_symbol *symbol)
{
	struct image_lines *lines = map->image->lines;

	/* Whether it has DWARF never changes, and most images have none. */
	if (lines && !lines->dwarf.dwarf)
		return (struct inlined_ranges){ 0 };

	uint64_t start = auxflow_source_address(map, symbol->start);

	if (!(lines = lock_lines(map->image)))
		return (struct inlined_ranges){ 0 };

	struct inlined_ranges ranges = inlining_find(&lines->inlining, &lines->dwarf, start,
						     start + (symbol->end - symbol->start));

	unlock_lines(map->image, lines);
	return ranges;
}

int auxflow_source_visit(const struct auxflow_map *map,
			 const struct auxflow_source_visitor *visitor, struct auxflow_error *error)
{
	struct auxflow_source_visitor known;

	if (sized_copy(&known, sizeof(known), visitor, "auxflow_source_visitor", error))
		return -1;

	struct image_lines *lines = lock_lines(map->image);
	bool done = lines && !dwarf_visit(&lines->dwarf, &lines->readers, &lines->lock, &known);

	if (lines)
		unlock_lines(map->image, lines);
	return done ? 0 : auxflow_out_of_memory(error);
}

/* Returns false if out of memory. */
static bool read_source_file(struct source_file *file, const char *path)
{
	if (!file_read_text(path, &file->text))
		return !file->text.failed;
	for (size_t at = 0;; file->line_count++) {
		if (auxflow_grow(&file->line_starts, &file->capacity, file->line_count + 1,
				 sizeof(*file->line_starts))) {
			file->line_count = 0;
			return false;
		}
		file->line_starts[file->line_count] = at;
		if (at >= file->text.length)
			return true;

		const char *end = memchr(file->text.data + at, '\n', file->text.length - at);

		at = (end ? (size_t)(end - file->text.data) : file->text.length) + 1;
	}
}

const char *auxflow_source_text(const struct auxflow_map *map,
				const struct auxflow_source_frame *frame, size_t *length)
{
	uint64_t key = auxflow_hash_bytes(0, frame->file, strlen(frame->file));
	struct image_lines *lines = lock_lines(map->image);

	if (!lines)
		return NULL;

	struct source_file *file = auxflow_table_get(&lines->files, key);

	if (!file && (file = remember(map->image, &lines->files, key, sizeof(*file))) &&
	    !read_source_file(file, frame->file))
		map->image->store->out_of_memory = true;
	unlock_lines(map->image, lines);
	if (!file || !frame->line || frame->line > file->line_count)
		return NULL;
	*length = file->line_starts[frame->line] - file->line_starts[frame->line - 1] - 1;
	return file->text.data + file->line_starts[frame->line - 1];
}
