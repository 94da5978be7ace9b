/* libdw sorts the rows of all sequences by address, with the end of a sequence first at each. */
#include "srcline/line_table.h"

#include <string.h>

struct row {
	Dwarf_Addr address;
	size_t file;
	int line;
	bool is_end;
};

static struct row row_at(Dwarf_Lines *rows, size_t index)
{
	Dwarf_Line *handle = dwarf_onesrcline(rows, index);
	struct row row = { 0 };
	Dwarf_Files *files;

	dwarf_lineaddr(handle, &row.address);
	dwarf_line_file(handle, &files, &row.file);
	dwarf_lineno(handle, &row.line);
	dwarf_lineendsequence(handle, &row.is_end);
	return row;
}

static size_t rows_up_to(Dwarf_Lines *rows, size_t count, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (row_at(rows, middle).address <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

/* A sequence's last row may cover no bytes. It is then sorted among those of the next sequence. */
static bool is_left_over(Dwarf_Lines *rows, size_t index)
{
	struct row row = row_at(rows, index), end = row;

	while (!end.is_end && index-- && end.address == row.address)
		end = row_at(rows, index);
	return end.is_end && end.address == row.address && end.file == row.file &&
	       end.line == row.line;
}

static bool is_in_initial_file(Dwarf_Lines *rows, size_t index)
{
	for (size_t i = index + 1; i-- && !row_at(rows, i).is_end;)
		if (row_at(rows, i).file != 1)
			return is_left_over(rows, i);
	return true;
}

bool line_table_find(Dwarf_Die *unit, uint64_t address, bool starts_in_file_0,
		     struct auxflow_source_frame *frame)
{
	Dwarf_Files *files;
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_getsrclines(unit, &rows, &count) != 0 ||
	    dwarf_getsrcfiles(unit, &files, NULL) != 0)
		return false;

	size_t index = rows_up_to(rows, count, address);

	if (!index-- || row_at(rows, index).is_end)
		return false;
	while (is_left_over(rows, index) && !row_at(rows, index - 1).is_end)
		index--;

	struct row row = row_at(rows, index);
	const char *file = dwarf_filesrc(files, row.file, NULL, NULL);
	const char *own = starts_in_file_0 ? dwarf_filesrc(files, 0, NULL, NULL) : NULL;

	if (!file)
		return false;
	frame->file = own && strcmp(own, file) != 0 && is_in_initial_file(rows, index) ? own : file;
	frame->line = (uint32_t)row.line;
	return true;
}

bool line_table_row(Dwarf_Lines *rows, size_t count, size_t index, struct auxflow_source_row *row)
{
	Dwarf_Line *handle = dwarf_onesrcline(rows, index);
	struct row own = row_at(rows, index);

	if (own.is_end || index + 1 == count || is_left_over(rows, index))
		return false;
	do
		row->end = row_at(rows, ++index).address;
	while (index + 1 < count && !row_at(rows, index).is_end && is_left_over(rows, index));
	row->address = own.address;
	row->line = (uint32_t)own.line;
	row->file = dwarf_linesrc(handle, NULL, NULL);
	return row->file && !dwarf_linebeginstatement(handle, &row->starts_statement);
}
