/* Visits all rows and functions of a file's DWARF, including those of code that never ran. */
#ifndef SRCLINE_VISIT_H
#define SRCLINE_VISIT_H

#include "srcline/dwarf_lines.h"

/* Returns 0, or -1 if the visitor did. */
int dwarf_visit(struct dwarf_lines *lines, const struct auxflow_source_visitor *visitor);

#endif
