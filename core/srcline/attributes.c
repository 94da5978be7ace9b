#include "srcline/attributes.h"

#include <dwarf.h>

static bool follow(Dwarf_Attribute *link, Dwarf_Die *target)
{
	if (link->form != DW_FORM_ref_sup4 && link->form != DW_FORM_ref_sup8)
		return dwarf_formref_die(link, target);

	/* Read as a constant of the same size, the offset is checked against the unit's end. */
	Dwarf_Attribute constant = *link;
	Dwarf_Word offset;

	constant.code = DW_AT_const_value;
	constant.form = link->form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
	return !dwarf_formudata(&constant, &offset) &&
	       dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(link->cu)), offset, target);
}

bool entry_follow_origin(Dwarf_Die *entry)
{
	Dwarf_Attribute link;
	Dwarf_Die origin;

	if (!(dwarf_attr(entry, DW_AT_abstract_origin, &link) ||
	      dwarf_attr(entry, DW_AT_specification, &link)) ||
	    !follow(&link, &origin))
		return false;
	*entry = origin;
	return true;
}

Dwarf_Attribute *entry_attribute(Dwarf_Die *entry, unsigned name, Dwarf_Attribute *result)
{
	Dwarf_Die at = *entry;

	for (int i = 0; !dwarf_attr(&at, name, result); i++)
		if (i == MOST_REFERENCES || !entry_follow_origin(&at))
			return NULL;
	return result;
}

bool entry_has(Dwarf_Die *entry, unsigned name)
{
	return entry_attribute(entry, name, &(Dwarf_Attribute){ 0 });
}

bool entry_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *value)
{
	return !dwarf_formudata(entry_attribute(entry, name, &(Dwarf_Attribute){ 0 }), value);
}
