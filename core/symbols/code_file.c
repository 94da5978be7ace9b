#include "symbols/code_file.h"

#include "symbols/elf_file.h"
#include "util/numbers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Readers ask for more bytes than the last instruction of a segment has. */
#define READ_AHEAD 256

/* The start of a file, which is read with one system call and holds the headers of most. */
struct first_page {
	union {
		Elf64_Ehdr header;
		uint8_t bytes[4096];
	};
	size_t size;
};

static bool copy_from(const struct first_page *page, uint64_t offset, void *out, size_t size)
{
	if (offset > page->size || size > page->size - offset)
		return false;
	memcpy(out, page->bytes + offset, size);
	return true;
}

static uint8_t elf_class_of(const uint8_t *bytes, size_t size)
{
	return size > EI_CLASS && memcmp(bytes, ELFMAG, SELFMAG) == 0 ? bytes[EI_CLASS]
								      : ELFCLASSNONE;
}

static void find_build_id(struct code_file *file, const struct first_page *page,
			  const Elf64_Phdr *notes)
{
	uint64_t mask = notes->p_align == 8 ? 7 : 3;
	struct {
		Elf64_Nhdr header;
		char name[sizeof(ELF_NOTE_GNU)];
	} note;

	for (uint64_t at = notes->p_offset; !file->build_id.size &&
					    at - notes->p_offset < notes->p_filesz &&
					    copy_from(page, at, &note, sizeof(note));) {
		at = (at + sizeof(note.header) + note.header.n_namesz + mask) & ~mask;
		if (note.header.n_type == NT_GNU_BUILD_ID &&
		    note.header.n_namesz == sizeof(note.name) &&
		    memcmp(note.name, ELF_NOTE_GNU, sizeof(note.name)) == 0 &&
		    at + note.header.n_descsz <= page->size)
			file->build_id = build_id_from(page->bytes + at, note.header.n_descsz);
		at = (at + note.header.n_descsz + mask) & ~mask;
	}
}

/* Finds the build id, and narrows the bytes that are worth keeping to the executable segments. */
static void read_segments(struct code_file *file, const struct first_page *page)
{
	const Elf64_Ehdr *header = &page->header;
	uint64_t start = file->size, end = 0;
	Elf64_Phdr segment;

	if (page->size < sizeof(*header) || file->elf_class != ELFCLASS64 ||
	    header->e_type == ET_CORE)
		return;
	for (size_t i = 0; i < header->e_phnum; i++) {
		if (!copy_from(page, header->e_phoff + i * sizeof(segment), &segment,
			       sizeof(segment)))
			return;
		if (segment.p_type == PT_NOTE)
			find_build_id(file, page, &segment);
		if (segment.p_type == PT_LOAD && segment.p_flags & PF_X) {
			start = lesser(start, segment.p_offset);
			end = greater(end, segment.p_offset + segment.p_filesz + READ_AHEAD);
		}
	}
	if (start < lesser(end, file->size)) {
		file->start = start;
		file->length = lesser(end, file->size) - start;
	}
}

static bool copy_code(struct code_file *file, int descriptor, const struct first_page *page)
{
	uint8_t *copy = malloc(file->length + 1);

	if (!copy ||
	    (!copy_from(page, file->start, copy, file->length) &&
	     pread(descriptor, copy, file->length, (off_t)file->start) != (ssize_t)file->length)) {
		free(copy);
		return false;
	}
	file->bytes = copy;
	return true;
}

static bool map_code(struct code_file *file, int descriptor)
{
	const uint8_t *bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, descriptor, 0);

	if (bytes == MAP_FAILED)
		return false;
	file->form = CODE_FILE_MAPPED;
	file->bytes = bytes;
	file->start = 0;
	file->length = file->size;
	return true;
}

static uint64_t modified_at(const struct statx *status)
{
	return (uint64_t)status->stx_mtime.tv_sec << 30 ^ status->stx_mtime.tv_nsec;
}

bool code_file_open(struct code_file *file, const char *path, struct mapping_budget *budget)
{
	struct statx status;
	int descriptor = file_open(path, &status);
	struct first_page page;

	if (descriptor < 0)
		return false;

	ssize_t count = pread(descriptor, page.bytes, sizeof(page.bytes), 0);

	if (count < 0) {
		file_close(descriptor);
		return false;
	}
	page.size = (size_t)count;
	*file = (struct code_file){ .form = CODE_FILE_COPIED,
				    .length = status.stx_size,
				    .path = path,
				    .size = status.stx_size,
				    .inode = status.stx_ino,
				    .modified = modified_at(&status),
				    .elf_class = elf_class_of(page.bytes, page.size) };
	read_segments(file, &page);
	if (file->length < SMALLEST_MAPPED_FILE
		    ? !copy_code(file, descriptor, &page)
		    : !(mapping_budget_take(budget) && map_code(file, descriptor)))
		file->length = 0;
	/* A live kcore cannot be mapped, and all of the kernel's code is read from it. */
	if (!file->length && page.size >= sizeof(page.header) && page.header.e_type == ET_CORE) {
		file->form = CODE_FILE_DESCRIPTOR;
		file->descriptor = descriptor;
	} else {
		close(descriptor);
	}
	return true;
}

void code_file_borrow(struct code_file *file, const void *bytes, size_t size)
{
	code_file_close(file);
	*file = (struct code_file){ .form = CODE_FILE_BORROWED,
				    .bytes = bytes,
				    .length = size,
				    .size = size,
				    .elf_class = elf_class_of(bytes, size) };
}

void code_file_close(struct code_file *file)
{
	if (file->form == CODE_FILE_MAPPED)
		munmap((void *)file->bytes, file->size);
	else if (file->form != CODE_FILE_BORROWED)
		free((void *)file->bytes);
	if (file->form == CODE_FILE_DESCRIPTOR)
		close(file->descriptor);
	*file = (struct code_file){ 0 };
}

/* The bytes of another file at the same path must never be mixed with those that were kept. */
static ssize_t reopen_and_read(struct code_file *file, uint64_t offset, void *buffer, size_t size)
{
	struct statx status;
	int descriptor = file_open(file->path, &status);
	ssize_t count = -1;

	if (descriptor >= 0) {
		errno = ESTALE;
		if (status.stx_ino == file->inode && status.stx_size == file->size &&
		    modified_at(&status) == file->modified)
			count = pread(descriptor, buffer, size, (off_t)offset);
		file_close(descriptor);
	}
	if (count < 0)
		file->reopen_error = errno;
	return count;
}

int code_file_read(const struct code_file *file, uint64_t offset, void *buffer, int size)
{
	if (file->form == CODE_FILE_CLOSED)
		return AUXFLOW_READ_NO_FILE;
	if (offset >= file->size || size <= 0)
		return AUXFLOW_READ_FAILED;

	size_t wanted = lesser((uint64_t)size, file->size - offset);

	if (offset >= file->start && offset - file->start + wanted <= file->length) {
		memcpy(buffer, file->bytes + (offset - file->start), wanted);
		return (int)wanted;
	}

	ssize_t count = file->form == CODE_FILE_DESCRIPTOR
				? pread(file->descriptor, buffer, wanted, (off_t)offset)
				: reopen_and_read((struct code_file *)file, offset, buffer, wanted);

	return count > 0 ? (int)count : AUXFLOW_READ_FAILED;
}

int code_file_check(const struct code_file *file, struct auxflow_error *error)
{
	struct stat status;

	if (file->reopen_error == ESTALE)
		return auxflow_fail(error, "%s: it changed while it was being read", file->path);
	if (file->reopen_error)
		return auxflow_fail(error, "%s: cannot read more of it: %s", file->path,
				    strerror(file->reopen_error));
	/* Part of a mapped file then reads as zeroes, with no signal. */
	if ((file->form == CODE_FILE_MAPPED || file->form == CODE_FILE_DESCRIPTOR) &&
	    stat(file->path, &status) == 0 && status.st_ino == file->inode &&
	    (uint64_t)status.st_size < file->size)
		return auxflow_fail(error, "%s: it shrank while it was being read", file->path);
	return 0;
}
