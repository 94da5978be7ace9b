/*
 * dwz moves what several debug files share into a supplement. This reads the link to it, which is
 * GNU's .gnu_debugaltlink or DWARF 5's .debug_sup.
 */
#ifndef SRCLINE_SUPPLEMENT_H
#define SRCLINE_SUPPLEMENT_H

#include "symbols/elf_file.h"

#include <elfutils/libdw.h>

struct supplement_link {
	const char *name; /* NULL if there is no link; it lasts as long as the file is open */
	struct auxflow_build_id id;
	bool is_dwarf_5; /* then @id is no build id, but a checksum in the .debug_sup of both files
			  */
};

struct supplement_link supplement_link(Dwarf *dwarf);
/* What @elf has to compare with the id of @link. */
struct auxflow_build_id supplement_id(const struct supplement_link *link, Elf *elf);

#endif
