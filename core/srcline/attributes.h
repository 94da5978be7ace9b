/*
 * Reads the attributes that an entry has, or inherits from its abstract origin or declaration.
 * libdw's own functions for that follow DWARF 5's references to a supplement into the wrong file.
 */
#ifndef SRCLINE_ATTRIBUTES_H
#define SRCLINE_ATTRIBUTES_H

#include <elfutils/libdw.h>

/* A damaged file may have a circle of references. */
#define MOST_REFERENCES 16

/* Replaces @entry with the one that it inherits from, if there is one. */
bool entry_follow_origin(Dwarf_Die *entry);
/* Returns @result, or NULL. */
Dwarf_Attribute *entry_attribute(Dwarf_Die *entry, unsigned name, Dwarf_Attribute *result);
bool entry_has(Dwarf_Die *entry, unsigned name);
/* Leaves @value alone if there is no such number. */
bool entry_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *value);

#endif
