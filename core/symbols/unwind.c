/* Reads .eh_frame and .gcc_except_table, in the forms that GCC and Clang write for x86-64. */
#include "symbols/unwind.h"

#include <dwarf.h>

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

/* The address of the function's table of calls, or 0. */
static uint64_t find_table(Elf *elf, uint64_t description)
{
	struct reader own = reader_at(elf, description + 4);
	struct reader common = reader_at(elf, description + 4 - read_fixed(&own, 4) + 9);

	/* The augmentation says that a personality routine, a table and a form for addresses
	 * follow. */
	if (read_fixed(&common, 5) != ('z' | 'P' << 8 | 'L' << 16 | 'R' << 24))
		return 0;
	/* Two alignments, the return register and the length of the rest. */
	for (int i = 0; i < 4; i++)
		read_varying(&common);
	read_pointer(&common, read_fixed(&common, 1));

	uint64_t table_form = read_fixed(&common, 1), address_form = read_fixed(&common, 1);

	read_pointer(&own, address_form);
	read_pointer(&own, address_form);
	read_varying(&own);
	return read_pointer(&own, table_form);
}

uint64_t landing_pad_of(Elf *elf, uint64_t description, uint64_t call)
{
	uint64_t address = find_table(elf, description);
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

bool starts_in_frame(Elf *elf, uint64_t description)
{
	/* Past the length, the link to the common entry, the start and the size. */
	struct reader own = reader_at(elf, description + 16);

	read_fixed(&own, read_varying(&own) % 16);

	uint64_t first = read_fixed(&own, 1);

	return first == DW_CFA_def_cfa || first == DW_CFA_def_cfa_offset;
}
