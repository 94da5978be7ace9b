/* Searches for the file that holds an image's DWARF. The caller holds the image's lock. */
#ifndef SRCLINE_DEBUG_FILE_H
#define SRCLINE_DEBUG_FILE_H

#include "srcline/dwarf_lines.h"

/*
 * Opens the DWARF that goes with @elf, the file at @path that gave the symbols. Returns the path of
 * the file that had it, or else @path. It needs the image's lock.
 */
const char *debug_file_open(struct auxflow_image *image, struct dwarf_lines *lines, Elf *elf,
			    const char *path);
/* Notes for the closing summary that a part of split DWARF could not be read. */
void debug_file_reject_dwo(struct auxflow_image *image, const char *path);

#endif
