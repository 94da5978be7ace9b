/* Looks up source lines in the DWARF of one file. One thread uses it at a time. */
#ifndef SRCLINE_DWARF_LINES_H
#define SRCLINE_DWARF_LINES_H

#include "srcline/aranges.h"
#include "srcline/sections.h"

#include <auxflow/source.h>
#include <auxflow/util.h>
#include <elfutils/libdwfl.h>

#define DEEPEST_INLINING 256

/* All zeroes is a file without DWARF. */
struct dwarf_lines {
	Dwfl *session;
	Dwarf *dwarf;
	Dwarf *supplement; /* from dwz, or NULL */
	Elf *supplement_elf;
	struct section_memory memory, supplement_memory;
	const char *supplement_path, *missing_supplement; /* the image owns these */
	struct auxflow_build_id supplement_id;
	Elf *linked;	/* the file with the DWARF, unless it is relocatable; the session owns it */
	uint64_t shift; /* from an address as objdump gives it to one in the DWARF */
	struct aranges aranges;
	struct unit_range *ranges;
	size_t range_count, range_capacity;
	struct auxflow_table units_with_code; /* a set */
	struct auxflow_table paths; /* full paths, by the address of libdw's name for the file */
	struct auxflow_table stated_paths; /* the reverse */
	bool is_split;			   /* some entries are in .dwo files */
	const char *missing_dwo; /* the first of those that was wanted and could not be read */
	bool is_damaged;	 /* the file last opened has a section that cannot be inflated */
	bool is_copy, like_binutils, out_of_memory;
};

/* These two return false if the file has no DWARF that can be read. */
bool dwarf_lines_open(struct dwarf_lines *lines, const char *path);
bool dwarf_lines_supplement(struct dwarf_lines *lines, const char *path);
/*
 * Opens the same DWARF again, for another thread, since libdw has no locks. The two share the bytes
 * of the sections, so @copy is closed first. False if out of memory.
 */
bool dwarf_lines_copy(struct dwarf_lines *copy, const struct dwarf_lines *lines);
/* Makes an open file ready for lookups. False unless it describes some code. */
bool dwarf_lines_index(struct dwarf_lines *lines);
void dwarf_lines_close(struct dwarf_lines *lines);

bool dwarf_lines_has_code(const struct dwarf_lines *lines, const Dwarf_Die *unit);
/* The unit whose code lies at this address of the DWARF's, or NULL. */
Dwarf_Die *dwarf_lines_unit_at(const struct dwarf_lines *lines, uint64_t address);
/* With split DWARF a unit keeps its line table, and its entries are in a .dwo file. */
Dwarf_Die *dwarf_lines_entries_of(struct dwarf_lines *lines, Dwarf_Die *unit, Dwarf_Die *split);
/* Of a file in the line table of @unit. */
const char *dwarf_lines_full_path(struct dwarf_lines *lines, Dwarf_Die *unit, const char *name);
/* Undoes that. */
const char *dwarf_lines_stated_path(const struct dwarf_lines *lines, const char *full_path);
/* As the linker knows it, or NULL. */
const char *dwarf_lines_function_name(Dwarf_Die *function);

/* Sets the file and the line, if the address has them. Strings last until the file is closed. */
bool dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
		      struct auxflow_source_frame *frame);

/*
 * Given the innermost frame's file and line in @frames[0], adds its function and the frames that
 * it was inlined into. There must be room for DEEPEST_INLINING. Returns their number.
 * perf 7 finds no call site for a function without a declared file, such as a lambda from gcc.
 */
size_t dwarf_lines_find_inlined(struct dwarf_lines *lines, uint64_t address, bool like_perf_7,
				struct auxflow_source_frame *frames);

#endif
