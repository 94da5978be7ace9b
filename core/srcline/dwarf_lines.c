#include "srcline/dwarf_lines.h"

#include "srcline/attributes.h"
#include "srcline/line_table.h"
#include "symbols/elf_file.h"
#include "symbols/file.h"
#include "util/search.h"

#include <dwarf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

struct unit_range {
	uint64_t start, end;
	uint64_t reach; /* the highest end of this range and those before it */
	Dwarf_Die unit;
	size_t order;
};

/* The caller has chosen the file, and libdw's own search might go to the network. */
static int find_no_other_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
			      const char *file, const char *link, GElf_Word checksum, char **found)
{
	return -1;
}

static bool prepare(struct dwarf_lines *lines, Elf *elf, struct section_memory *memory)
{
	int failure = elf ? sections_prepare(elf, memory) : 0;

	lines->out_of_memory |= failure == ENOMEM;
	lines->is_damaged = failure == EBADMSG;
	return elf && !failure;
}

/* libdwfl rather than libdw alone, because a module's DWARF must be relocated. */
bool dwarf_lines_open(struct dwarf_lines *lines, const char *path)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_no_other_file,
						  .section_address = dwfl_offline_section_address };
	int descriptor = file_open(path, NULL);
	Dwarf_Addr bias;
	GElf_Ehdr header;

	if (descriptor < 0)
		return false;
	lines->session = dwfl_begin(&callbacks);

	Dwfl_Module *module = dwfl_report_offline(lines->session, "", path, descriptor);

	if (!module) {
		close(descriptor);
		return false;
	}
	dwfl_report_end(lines->session, NULL, NULL);
	if (!prepare(lines, dwfl_module_getelf(module, &bias), &lines->memory))
		return false;

	Dwarf *dwarf = dwfl_module_getdwarf(module, &bias);
	Elf *elf = dwarf_getelf(dwarf);

	if (gelf_getehdr(elf, &header) && header.e_type == ET_REL)
		lines->shift = elf_file_section(elf, ".text").header.sh_addr;
	else
		lines->linked = elf;
	if (lines->linked)
		lines->aranges = aranges_open(elf);
	lines->dwarf = dwarf;
	return dwarf != NULL;
}

static void close_supplement_file(struct dwarf_lines *lines)
{
	elf_end(lines->supplement_elf);
	lines->supplement_elf = NULL;
	section_memory_free(&lines->supplement_memory);
}

bool dwarf_lines_supplement(struct dwarf_lines *lines, const char *path)
{
	int descriptor = file_open(path, NULL);

	if (descriptor < 0)
		return false;
	lines->supplement_elf = elf_begin(descriptor, ELF_C_READ_MMAP_PRIVATE, NULL);
	if (prepare(lines, lines->supplement_elf, &lines->supplement_memory))
		lines->supplement = dwarf_begin_elf(lines->supplement_elf, DWARF_C_READ, NULL);
	elf_cntl(lines->supplement_elf, ELF_C_FDDONE);
	close(descriptor);
	if (lines->supplement)
		dwarf_setalt(lines->dwarf, lines->supplement);
	else
		close_supplement_file(lines);
	return lines->supplement != NULL;
}

static Dwarf *open_again(Dwarf *dwarf)
{
	return dwarf ? dwarf_begin_elf(dwarf_getelf(dwarf), DWARF_C_READ, NULL) : NULL;
}

bool dwarf_lines_copy(struct dwarf_lines *copy, const struct dwarf_lines *lines)
{
	Dwarf *supplement = dwarf_getalt(lines->dwarf);

	*copy = (struct dwarf_lines){ .dwarf = open_again(lines->dwarf),
				      .supplement = open_again(supplement),
				      .linked = lines->linked,
				      .shift = lines->shift,
				      .aranges = lines->aranges,
				      .is_copy = true };
	if (!copy->dwarf || (supplement && !copy->supplement))
		return false;
	if (supplement)
		dwarf_setalt(copy->dwarf, copy->supplement);
	return true;
}

static void add_range(struct dwarf_lines *lines, Dwarf_Die *unit, uint64_t start, uint64_t end)
{
	/* The linker moves the code that it discards to address zero. */
	if (start >= end || !start)
		return;
	if (auxflow_grow(&lines->ranges, &lines->range_capacity, lines->range_count + 1,
			 sizeof(*lines->ranges))) {
		lines->out_of_memory = true;
		return;
	}
	lines->ranges[lines->range_count] =
		(struct unit_range){ start, end, end, *unit, lines->range_count };
	lines->range_count++;
	lines->out_of_memory |=
		auxflow_table_put(&lines->units_with_code, (uintptr_t)unit->cu, lines) != 0;
}

static void add_ranges_of_rows(struct dwarf_lines *lines, Dwarf_Die *unit)
{
	struct auxflow_source_row row;
	uint64_t start = 0, end = 0;
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_getsrclines(unit, &rows, &count) != 0)
		return;
	for (size_t i = 0; i < count; i++) {
		if (!line_table_row(rows, count, i, &row))
			continue;
		if (row.address != end) {
			add_range(lines, unit, start, end);
			start = row.address;
		}
		end = row.end;
	}
	add_range(lines, unit, start, end);
}

/* A unit need not state its addresses. Partial units and type units only borrow a line table. */
static void add_ranges(struct dwarf_lines *lines, Dwarf_Die *unit)
{
	int tag = dwarf_tag(unit);
	Dwarf_Addr base, start, end;
	bool has_ranges = false;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;
	     has_ranges = true)
		add_range(lines, unit, start, end);
	if (!has_ranges && (tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit))
		add_ranges_of_rows(lines, unit);
}

static bool add_listed_ranges(struct dwarf_lines *lines, Dwarf_Die *unit, struct aranges *aranges)
{
	struct arange_list list =
		aranges_take(aranges, dwarf_dieoffset(unit) - dwarf_cuoffset(unit));
	size_t before = lines->range_count;

	for (size_t i = 0; i < list.count; i++) {
		struct arange range = arange_at(list, i);

		add_range(lines, unit, range.start, range.start + range.size);
	}
	return lines->range_count > before;
}

static int by_start(const void *left, const void *right)
{
	const struct unit_range *a = left, *b = right;

	return a->start < b->start ? -1 : a->start > b->start;
}

bool dwarf_lines_index(struct dwarf_lines *lines)
{
	Dwarf_CU *position = NULL;
	struct aranges aranges = lines->aranges;
	Dwarf_Die unit;
	uint8_t type;

	while (dwarf_get_units(lines->dwarf, position, &position, NULL, &type, &unit, NULL) == 0) {
		lines->is_split |= type == DW_UT_skeleton;
		if (!add_listed_ranges(lines, &unit, &aranges))
			add_ranges(lines, &unit);
	}
	if (!lines->range_count)
		return false;
	qsort(lines->ranges, lines->range_count, sizeof(*lines->ranges), by_start);
	for (size_t i = 1; i < lines->range_count; i++)
		if (lines->ranges[i].reach < lines->ranges[i - 1].reach)
			lines->ranges[i].reach = lines->ranges[i - 1].reach;
	return true;
}

void dwarf_lines_close(struct dwarf_lines *lines)
{
	dwfl_end(lines->session);
	if (lines->is_copy)
		dwarf_end(lines->dwarf);
	dwarf_end(lines->supplement);
	close_supplement_file(lines);
	section_memory_free(&lines->memory);
	free(lines->ranges);
	auxflow_table_free(&lines->paths, free);
	auxflow_table_free(&lines->stated_paths, NULL);
	auxflow_table_free(&lines->units_with_code, NULL);
	*lines = (struct dwarf_lines){ .out_of_memory = lines->out_of_memory };
}

bool dwarf_lines_has_code(const struct dwarf_lines *lines, const Dwarf_Die *unit)
{
	return auxflow_table_get(&lines->units_with_code, (uintptr_t)unit->cu) != NULL;
}

/* Several units claim an inline function of C++. The linker kept the code of the first. */
Dwarf_Die *dwarf_lines_unit_at(const struct dwarf_lines *lines, uint64_t address)
{
	struct unit_range *first = NULL;
	size_t low = COUNT_UP_TO(lines->ranges, lines->range_count, start, address);

	while (low-- && lines->ranges[low].reach > address)
		if (lines->ranges[low].end > address &&
		    (!first || lines->ranges[low].order < first->order))
			first = &lines->ranges[low];
	return first ? &first->unit : NULL;
}

static const char *string_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(entry_attribute(entry, name, &attribute));
}

const char *dwarf_lines_function_name(Dwarf_Die *function)
{
	const char *linked = string_of(function, DW_AT_linkage_name);

	return linked ? linked : string_of(function, DW_AT_name);
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

static unsigned version_of(Dwarf_Die *unit)
{
	Dwarf_Half version = 0;

	dwarf_cu_info(unit->cu, &version, NULL, NULL, NULL, NULL, NULL, NULL);
	return version;
}

const char *dwarf_lines_full_path(struct dwarf_lines *lines, Dwarf_Die *unit, const char *name)
{
	/* A split unit may have the folder from its skeleton. */
	const char *directory = dwarf_formstring(
		dwarf_attr_integrate(unit, DW_AT_comp_dir, &(Dwarf_Attribute){ 0 }));
	struct path joined;

	if (!name || *name == '/' || !directory)
		return name;
	/* Before version 5, libdw has already put the unit's own directory in front of its files.
	 */
	if (version_of(unit) < 5 && strncmp(name, directory, strlen(directory)) == 0 &&
	    name + strlen(directory) + 1 == path_last_part(name))
		return name;

	char *path = auxflow_table_get(&lines->paths, (uintptr_t)name);

	if (path)
		return path;
	path = strdup(path_format(&joined, "%s/%s", directory, name));
	if (path && auxflow_table_put(&lines->paths, (uintptr_t)name, path) == 0) {
		lines->out_of_memory |=
			auxflow_table_put(&lines->stated_paths, (uintptr_t)path, (void *)name) != 0;
		return path;
	}
	free(path);
	lines->out_of_memory = true;
	return name;
}

const char *dwarf_lines_stated_path(const struct dwarf_lines *lines, const char *full_path)
{
	const char *stated = auxflow_table_get(&lines->stated_paths, (uintptr_t)full_path);

	return stated ? stated : full_path;
}

bool dwarf_lines_find(struct dwarf_lines *lines, uint64_t address,
		      struct auxflow_source_frame *frame)
{
	Dwarf_Die *unit = dwarf_lines_unit_at(lines, address + lines->shift);
	bool starts_in_file_0 = unit && lines->like_binutils && version_of(unit) >= 5;

	if (!unit || !line_table_find(unit, address + lines->shift, starts_in_file_0, frame))
		return false;
	frame->file = dwarf_lines_full_path(lines, unit, frame->file);
	return true;
}

/* The functions around an address, outermost first. */
struct nest {
	uint64_t address;
	Dwarf_Die functions[DEEPEST_INLINING];
	size_t count;
};

static bool may_define_functions(Dwarf_Die *entry)
{
	int tag = dwarf_tag(entry);

	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_class_type ||
	       tag == DW_TAG_structure_type || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block;
}

/* dwarf_getscopes() would not look inside namespaces, where clang and rustc define functions. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is bounded */
static bool descend(struct nest *nest, Dwarf_Die *scope, size_t depth)
{
	Dwarf_Die child;

	if (depth == DEEPEST_INLINING)
		return false;
	for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child)) {
		if (dwarf_haspc(&child, nest->address) <= 0)
			continue;
		if (dwarf_tag(&child) == DW_TAG_subprogram ||
		    dwarf_tag(&child) == DW_TAG_inlined_subroutine)
			nest->functions[nest->count++] = child;
		descend(nest, &child, depth + 1);
		return true;
	}
	for (int end = dwarf_child(scope, &child); !end && !nest->count;
	     end = dwarf_siblingof(&child, &child))
		if (may_define_functions(&child) && descend(nest, &child, depth + 1))
			return true;
	return false;
}

static struct auxflow_source_frame call_site(struct dwarf_lines *lines, Dwarf_Die *unit,
					     Dwarf_Die *inlined)
{
	Dwarf_Files *files;
	const char *name =
		dwarf_getsrcfiles(unit, &files, NULL) == 0
			? dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL)
			: NULL;

	return (struct auxflow_source_frame){
		.file = name ? dwarf_lines_full_path(lines, unit, name) : "??",
		.line = (uint32_t)number_of(inlined, DW_AT_call_line),
	};
}

Dwarf_Die *dwarf_lines_entries_of(struct dwarf_lines *lines, Dwarf_Die *unit, Dwarf_Die *split)
{
	uint8_t type;

	if (dwarf_cu_info(unit->cu, NULL, &type, NULL, split, NULL, NULL, NULL) != 0 ||
	    type != DW_UT_skeleton)
		return unit;
	if (split->cu)
		return split;

	const char *name =
		string_of(unit, version_of(unit) < 5 ? DW_AT_GNU_dwo_name : DW_AT_dwo_name);

	if (!lines->missing_dwo)
		lines->missing_dwo = dwarf_lines_full_path(lines, unit, name);
	return unit;
}

size_t dwarf_lines_find_inlined(struct dwarf_lines *lines, uint64_t address, bool like_perf_7,
				struct auxflow_source_frame *frames)
{
	struct nest nest = { .address = address + lines->shift };
	Dwarf_Die *unit = dwarf_lines_unit_at(lines, nest.address);

	if (!unit || !descend(&nest, dwarf_lines_entries_of(lines, unit, &(Dwarf_Die){ 0 }), 0) ||
	    !nest.count)
		return 1;
	for (size_t i = 0; i < nest.count; i++) {
		Dwarf_Die *function = &nest.functions[nest.count - 1 - i];

		if (i && like_perf_7 && !entry_has(function + 1, DW_AT_decl_file))
			frames[i] = (struct auxflow_source_frame){ .file = "??" };
		else if (i)
			frames[i] = call_site(lines, unit, function + 1);
		frames[i].function = dwarf_lines_function_name(function);
	}
	return nest.count;
}
