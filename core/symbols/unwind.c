/*
 * libdw splits .eh_frame into entries and parses their headers. It has no call that reads their
 * encoded pointers or .gcc_except_table, so that is done here.
 */
#include "symbols/unwind.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

/* Reads zeroes once it is past its end. */
struct reader {
	const uint8_t *next, *end;
	uint64_t address;
};

static struct reader reader_at(Elf *elf, uint64_t address)
{
	size_t size = 0;
	const uint8_t *bytes = (const uint8_t *)elf_rawfile(elf, &size);
	GElf_Phdr segment;

	if (!bytes || !elf_file_segment(elf, address, &segment) ||
	    address - segment.p_vaddr + segment.p_offset >= size)
		return (struct reader){ 0 };
	return (struct reader){ bytes + (address - segment.p_vaddr + segment.p_offset),
				bytes + size, address };
}

static uint64_t read_fixed(struct reader *reader, unsigned size)
{
	uint64_t value = 0;

	for (unsigned i = 0; i < size && reader->next != reader->end; i++, reader->address++)
		value |= (uint64_t)*reader->next++ << 8 * (i % 8);
	return value;
}

static uint64_t read_varying(struct reader *reader)
{
	uint64_t value = 0, byte = 0x80;

	for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
		byte = read_fixed(reader, 1);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

static uint64_t read_pointer(struct reader *reader, uint64_t form)
{
	uint64_t base = (form & 0x70) == DW_EH_PE_pcrel ? reader->address : 0, value;

	if ((form & 7) == DW_EH_PE_uleb128)
		value = read_varying(reader);
	else if ((form & 0xf) == DW_EH_PE_sdata4)
		value = (uint64_t)(int32_t)read_fixed(reader, 4);
	else
		value = read_fixed(reader, (form & 7) == DW_EH_PE_udata4 ? 4 : 8);
	return value ? base + value : 0;
}

struct eh_frame {
	const unsigned char *ident;
	Elf_Data *data; /* NULL if there is no such section */
	uint64_t address;
};

struct fde {
	uint64_t start,
		call_sites; /* addresses; the second is 0 if it has no table of call sites */
	struct reader instructions;
};

static struct eh_frame find_eh_frame(Elf *elf)
{
	struct elf_section section = elf_file_section(elf, ".eh_frame");
	Elf_Data *data = elf_rawdata(section.handle, NULL);

	return (struct eh_frame){ (unsigned char *)elf_getident(elf, NULL),
				  data && data->d_buf ? data : NULL, section.header.sh_addr };
}

static bool read_entry(const struct eh_frame *frame, Dwarf_Off offset, Dwarf_Off *next,
		       Dwarf_CFI_Entry *entry)
{
	return frame->data && offset < frame->data->d_size &&
	       dwarf_next_cfi(frame->ident, frame->data, true, offset, next, entry) == 0;
}

/* Returns false unless @entry is an FDE. */
static bool parse_fde(const struct eh_frame *frame, const Dwarf_CFI_Entry *entry, struct fde *fde)
{
	uint64_t address_form = DW_EH_PE_absptr, table_form = DW_EH_PE_omit;
	Dwarf_CFI_Entry common;

	if (dwarf_cfi_cie_p(entry) ||
	    !read_entry(frame, entry->fde.CIE_pointer, &(Dwarf_Off){ 0 }, &common) ||
	    !dwarf_cfi_cie_p(&common))
		return false;

	const Dwarf_CIE *cie = &common.cie;
	struct reader forms = { cie->augmentation_data,
				cie->augmentation_data + cie->augmentation_data_size, 0 };
	struct reader own = { entry->fde.start, entry->fde.end,
			      frame->address + (uint64_t)(entry->fde.start -
							  (uint8_t *)frame->data->d_buf) };

	for (const char *letter = cie->augmentation; *letter; letter++) {
		if (*letter == 'P')
			read_pointer(&forms, read_fixed(&forms, 1));
		else if (*letter == 'L')
			table_form = read_fixed(&forms, 1);
		else if (*letter == 'R')
			address_form = read_fixed(&forms, 1);
	}
	fde->start = read_pointer(&own, address_form);
	read_pointer(&own, address_form);
	if (*cie->augmentation == 'z')
		read_varying(&own);
	fde->call_sites = table_form == DW_EH_PE_omit ? 0 : read_pointer(&own, table_form);
	fde->instructions = own;
	return true;
}

/* All zeroes if there is none at @offset. */
static struct fde fde_at(Elf *elf, uint64_t offset)
{
	struct eh_frame frame = find_eh_frame(elf);
	struct fde fde = { 0 };
	Dwarf_CFI_Entry entry;

	if (read_entry(&frame, offset, &(Dwarf_Off){ 0 }, &entry))
		parse_fde(&frame, &entry, &fde);
	return fde;
}

/* @segment is the one that held the previous address, which nearly always holds this one too. */
static uint64_t offset_of(Elf *elf, GElf_Phdr *segment, uint64_t address)
{
	if (address - segment->p_vaddr < segment->p_filesz ||
	    elf_file_segment(elf, address, segment))
		return address - segment->p_vaddr + segment->p_offset;
	segment->p_filesz = 0;
	return UNWIND_UNKNOWN;
}

static int by_offset(const void *left, const void *right)
{
	const struct function_start *a = left, *b = right;

	if (a->offset != b->offset)
		return a->offset > b->offset ? 1 : -1;
	return (a->fde > b->fde) - (a->fde < b->fde);
}

bool unwind_read_starts(Elf *elf, struct function_starts *starts)
{
	struct eh_frame frame = find_eh_frame(elf);
	GElf_Phdr segment = { 0 };
	Dwarf_CFI_Entry entry;
	size_t capacity = 0;
	GElf_Ehdr header;
	struct fde fde;

	*starts = (struct function_starts){ .entry = UNWIND_UNKNOWN };
	if (gelf_getehdr(elf, &header) && header.e_entry)
		starts->entry = offset_of(elf, &segment, header.e_entry);
	for (Dwarf_Off at = 0, next; read_entry(&frame, at, &next, &entry); at = next) {
		if (!parse_fde(&frame, &entry, &fde))
			continue;
		if (auxflow_grow(&starts->items, &capacity, starts->count + 1,
				 sizeof(*starts->items)))
			return false;
		starts->items[starts->count++] =
			(struct function_start){ offset_of(elf, &segment, fde.start), at };
	}
	if (starts->count)
		qsort(starts->items, starts->count, sizeof(*starts->items), by_offset);
	return true;
}

uint64_t unwind_landing_pad(Elf *elf, uint64_t fde, uint64_t call)
{
	uint64_t address = fde_at(elf, fde).call_sites;
	struct reader table = address ? reader_at(elf, address) : (struct reader){ 0 };

	/* Pads count from the function's start unless the table names another base. */
	if (read_fixed(&table, 1) != DW_EH_PE_omit)
		return 0;
	if (read_fixed(&table, 1) != DW_EH_PE_omit)
		read_varying(&table);

	uint64_t form = read_fixed(&table, 1), size = read_varying(&table), first = table.address;

	while (table.next != table.end && table.address - first < size) {
		uint64_t start = read_pointer(&table, form), length = read_pointer(&table, form);
		uint64_t pad = read_pointer(&table, form);

		if (call < start + length)
			return call >= start ? pad : 0;
		read_varying(&table);
	}
	return 0;
}

bool unwind_starts_in_frame(Elf *elf, uint64_t fde)
{
	struct reader instructions = fde_at(elf, fde).instructions;
	uint64_t first = read_fixed(&instructions, 1);

	return first == DW_CFA_def_cfa || first == DW_CFA_def_cfa_offset;
}
