/* Programs, libraries, vmlinux and modules as ELF files, and kernel memory as a kcore. */
#include "code.h"
#include "recorder/must.h"
#include <gelf.h>

#define TEXT_SECTION 1
#define NAMES_SECTION 3

struct writer {
	const struct image *image;
	Elf *elf;
	uint64_t address;	   /* of the text */
	struct auxflow_text names; /* of sections and symbols alike */
	Elf_Data *symbols;
	int symbol_count;
};

static void check(bool succeeded)
{
	if (!succeeded)
		errx(EXIT_FAILURE, "libelf: %s", elf_errmsg(-1));
}

static uint32_t add_name(struct writer *writer, const char *name)
{
	must_append(&writer->names, name, strlen(name) + 1);
	return writer->names.length - strlen(name) - 1;
}

static Elf_Data *add_section(struct writer *writer, const char *name, GElf_Shdr header, void *bytes,
			     size_t size)
{
	Elf_Scn *section = elf_newscn(writer->elf);
	Elf_Data *data = must_have(elf_newdata(section));

	header.sh_name = add_name(writer, name);
	check(gelf_update_shdr(section, &header));
	data->d_buf = bytes;
	data->d_size = size;
	data->d_align = header.sh_addralign;
	data->d_type = header.sh_type == SHT_SYMTAB ? ELF_T_SYM : ELF_T_BYTE;
	return data;
}

static void add_symbol(struct writer *writer, const char *name, int info, uint32_t offset,
		       uint32_t size)
{
	GElf_Sym symbol = { .st_name = add_name(writer, name),
			    .st_info = info,
			    .st_shndx = TEXT_SECTION,
			    .st_value = writer->address + offset,
			    .st_size = size };

	check(gelf_update_sym(writer->symbols, ++writer->symbol_count, &symbol));
}

static void add_functions(struct writer *writer, int binding)
{
	for (size_t i = 0; i < writer->image->function_count; i++) {
		const struct function *function = &writer->image->functions[i];

		if (function->local == (binding == STB_LOCAL))
			add_symbol(writer, function->name, GELF_ST_INFO(binding, STT_FUNC),
				   function->offset, function->size);
	}
}

static void add_symbols(struct writer *writer)
{
	const struct image *image = writer->image;
	size_t each = gelf_fsize(writer->elf, ELF_T_SYM, 1, EV_CURRENT);
	size_t count = 1 + image->function_count + (is_kernel(image) ? 2 : 0);
	GElf_Shdr header = { .sh_type = SHT_SYMTAB,
			     .sh_link = NAMES_SECTION,
			     .sh_info = 1,
			     .sh_addralign = 8,
			     .sh_entsize = each };

	for (size_t i = 0; i < image->function_count; i++)
		header.sh_info += image->functions[i].local;
	writer->symbols = add_section(writer, ".symtab", header, must_have(calloc(count, each)),
				      count * each);
	add_functions(writer, STB_LOCAL);
	add_functions(writer, STB_GLOBAL);
	if (is_kernel(image)) {
		add_symbol(writer, "_text", GELF_ST_INFO(STB_GLOBAL, STT_NOTYPE), 0, 0);
		add_symbol(writer, "_etext", GELF_ST_INFO(STB_GLOBAL, STT_NOTYPE),
			   image->text.length, 0);
	}
}

static void add_headers(struct writer *writer)
{
	const struct image *image = writer->image;
	GElf_Phdr segment = { .p_type = PT_LOAD,
			      .p_flags = PF_R | PF_X,
			      .p_offset = PAGE,
			      .p_vaddr = writer->address,
			      .p_filesz = image->text.length,
			      .p_memsz = image->text.length,
			      .p_align = PAGE };
	GElf_Ehdr header;

	check(gelf_newehdr(writer->elf, image->is_32_bit ? ELFCLASS32 : ELFCLASS64) &&
	      gelf_getehdr(writer->elf, &header));
	header.e_ident[EI_DATA] = ELFDATA2LSB;
	header.e_type = is_module(image) ? ET_REL : writer->address == PAGE ? ET_DYN : ET_EXEC;
	header.e_machine = image->is_32_bit ? EM_386 : EM_X86_64;
	header.e_version = EV_CURRENT;
	header.e_shstrndx = NAMES_SECTION;
	check(gelf_update_ehdr(writer->elf, &header));
	if (!is_module(image))
		check(gelf_newphdr(writer->elf, 1) && gelf_update_phdr(writer->elf, 0, &segment));
}

void write_elf(const struct image *image, const char *path)
{
	struct writer writer = { image, .address = is_module(image) ? 0 : image->link_address };
	struct {
		Elf32_Nhdr header;
		char name[4];
		uint8_t id[sizeof(image->build_id)];
	} note = { { sizeof(note.name), sizeof(note.id), NT_GNU_BUILD_ID }, .name = "GNU" };
	GElf_Shdr text = { .sh_type = SHT_PROGBITS,
			   .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
			   .sh_addr = writer.address,
			   .sh_addralign = is_module(image) ? 16 : PAGE };
	FILE *file = create_file(path);
	Elf_Data *names;

	elf_version(EV_CURRENT);
	writer.elf = must_have(elf_begin(fileno(file), ELF_C_WRITE, NULL));
	memcpy(note.id, image->build_id, sizeof(note.id));
	add_name(&writer, "");
	add_headers(&writer);
	add_section(&writer, ".text", text, image->text.data, image->text.length);
	add_symbols(&writer);
	names = add_section(&writer, ".strtab",
			    (GElf_Shdr){ .sh_type = SHT_STRTAB, .sh_addralign = 1 }, NULL, 0);
	add_section(&writer, ".note.gnu.build-id",
		    (GElf_Shdr){ .sh_type = SHT_NOTE, .sh_addralign = 4 }, &note, sizeof(note));
	names->d_buf = writer.names.data;
	names->d_size = writer.names.length;
	check(elf_update(writer.elf, ELF_C_WRITE) > 0);
	free(writer.symbols->d_buf);
	elf_end(writer.elf);
	auxflow_text_free(&writer.names);
	close_file(file);
}

void write_kcore(const struct mapping *mappings, size_t count, const char *path)
{
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_CORE,
		.e_machine = EM_X86_64,
		.e_version = EV_CURRENT,
		.e_phoff = sizeof(header),
		.e_ehsize = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = count,
	};
	struct auxflow_text head = { 0 }, memory = { 0 };
	FILE *file = create_file(path);

	must_append(&head, &header, sizeof(header));
	for (size_t i = 0; i < count; i++) {
		const struct image *image = mappings[i].image;
		Elf64_Phdr segment = { .p_type = PT_LOAD,
				       .p_flags = PF_R | PF_W | PF_X,
				       .p_offset = PAGE + memory.length,
				       .p_vaddr = mappings[i].address,
				       .p_filesz = mapped_size(image),
				       .p_memsz = mapped_size(image),
				       .p_align = PAGE };

		must_append(&head, &segment, sizeof(segment));
		must_append(&memory, image->text.data, image->text.length);
		auxflow_text_repeat(&memory, (char)0xcc, -memory.length % PAGE);
	}
	auxflow_text_repeat(&head, 0, PAGE - head.length);
	fwrite(head.data, 1, head.length, file);
	fwrite(memory.data, 1, memory.length, file);
	close_file(file);
	auxflow_text_free(&head);
	auxflow_text_free(&memory);
}
