/* Finds the row of a unit's line table that covers an address. */
#ifndef SRCLINE_LINE_TABLE_H
#define SRCLINE_LINE_TABLE_H

#include <auxflow/source.h>
#include <elfutils/libdw.h>

/*
 * Sets the line of @address and its file, whose name may be relative. A sequence of rows is in
 * file 1 until it chooses another; @starts_in_file_0 copies binutils 2.40, which gets that wrong.
 */
bool line_table_find(Dwarf_Die *unit, uint64_t address, bool starts_in_file_0,
		     struct auxflow_source_frame *frame);

/* Reads one of @count rows. False if it describes no code. Its file's name may be relative. */
bool line_table_row(Dwarf_Lines *rows, size_t count, size_t index, struct auxflow_source_row *row);

#endif
