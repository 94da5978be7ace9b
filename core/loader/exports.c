/* Reads what a library exports and needs from its file, since loading it would run its code. */
#include "loader/loader.h"
#include "symbols/elf_file.h"

#include <fnmatch.h>
#include <private/host.h>

static Elf *open_library(const char *path, _Atomic bool *out_of_memory)
{
	elf_version(EV_CURRENT);
	return elf_file_open(path, out_of_memory);
}

static bool defines(Elf *elf, const char *name)
{
	struct elf_symbols symbols = elf_file_symbols(elf, elf_file_dynsym(elf));
	GElf_Sym entry;

	for (size_t i = 0; i < symbols.count; i++)
		if (!strcmp(elf_symbols_get(&symbols, i, &entry), name) &&
		    entry.st_shndx != SHN_UNDEF)
			return true;
	return false;
}

int auxflow_library_exports(const char *path, const char *name, struct auxflow_error *error)
{
	_Atomic bool out_of_memory = false;
	Elf *elf = open_library(path, &out_of_memory);
	int result = elf ? defines(elf, name)
			 : auxflow_fail(error, "cannot load it: it is no readable ELF file");

	elf_end(elf);
	return out_of_memory ? auxflow_out_of_memory(error) : result;
}

static bool is_other_libauxflow(const char *soname)
{
	const char *number = strrchr(soname, '.');

	return (!fnmatch("libauxflow.so.*", soname, 0) ||
		!fnmatch("libauxflow-perfdata.so.*", soname, 0)) &&
	       strcmp(number + 1, LIBRARY_ABI);
}

static int check_needed(Elf *elf, struct auxflow_error *error)
{
	struct elf_section dynamic = elf_file_section(elf, ".dynamic");
	Elf_Data *entries = elf_getdata(dynamic.handle, NULL);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(entries, i, &entry); i++) {
		const char *soname =
			entry.d_tag == DT_NEEDED
				? elf_strptr(elf, dynamic.header.sh_link, entry.d_un.d_val)
				: NULL;

		if (soname && is_other_libauxflow(soname))
			return auxflow_fail(error, "it was built for %s" REBUILD, soname);
	}
	return 0;
}

int plugin_check_soname(const char *path, struct auxflow_error *error)
{
	_Atomic bool out_of_memory = false;
	Elf *elf = open_library(path, &out_of_memory);
	int result = elf ? check_needed(elf, error) : 0;

	elf_end(elf);
	return out_of_memory ? auxflow_out_of_memory(error) : result;
}
