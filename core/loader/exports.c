/* What a library exports, read from its file, since loading it would run its constructors. */
#include "symbols/elf_file.h"

#include <auxflow/module.h>
#include <private/host.h>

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

	elf_version(EV_CURRENT);

	Elf *elf = elf_file_open(path, &out_of_memory);
	int result = elf ? defines(elf, name)
			 : auxflow_fail(error, "cannot load it: it is no readable ELF file");

	elf_end(elf);
	return out_of_memory ? auxflow_out_of_memory(error) : result;
}
