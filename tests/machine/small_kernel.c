#include "machine/small_kernel.h"

#include <elf.h>

static const char kernel_source[] = ".text\n"
				    ".globl _text, _stext, schedule\n"
				    "_text: _stext: .fill 64, 1, 0x90\n"
				    "helper: xchg %eax, %ecx; .fill 63, 1, 0x91\n"
				    "schedule: .fill 64, 1, 0x92\n"
				    ".section .init.text, \"ax\"\n"
				    "start_kernel: .fill 64, 1, 0x93\n"
				    ".size start_kernel, 64\n";

static const char kallsyms[] = "0000000000000000 A per_cpu\n"
			       "ffffffff9a000000 T _text\n"
			       "ffffffff9a000000 T _stext\n"
			       "ffffffff9a000040 t helper\n"
			       "ffffffff9a000060 r constant\n"
			       "ffffffff9a000080 W weak_alias\n"
			       "ffffffff9a000080 T schedule\n"
			       "ffffffffc0000000 t first\t[my_mod]\n"
			       "ffffffffc0000010 t second\t[my_mod]\n"
			       "ffffffffc0008000 t stranger\t[unmapped]\n";

static void write_kcore(const char *path)
{
	struct {
		Elf64_Ehdr header;
		Elf64_Phdr segments[2];
		uint8_t text[0x1000], module[0x1000];
	} kcore = {
		.header = { .e_ident = ELFMAG "\2\1\1",
			    .e_type = ET_CORE,
			    .e_version = EV_CURRENT,
			    .e_phoff = sizeof(Elf64_Ehdr),
			    .e_phentsize = sizeof(Elf64_Phdr),
			    .e_phnum = 2 },
	};

	kcore.segments[0] = (Elf64_Phdr){
		PT_LOAD, PF_R | PF_X, kcore.text - (uint8_t *)&kcore, TEXT, 0, 0x1000, 0x1000, 1
	};
	kcore.segments[1] = kcore.segments[0];
	kcore.segments[1].p_vaddr = MODULE;
	kcore.segments[1].p_offset += 0x1000;
	memset(kcore.text, 0xcc, sizeof(kcore.text));
	memset(kcore.module, 0xdd, sizeof(kcore.module));
	test_write_file(path, &kcore, sizeof(kcore));
}

struct fixture *open_kernel(struct auxflow_image_options options, const char *afterwards)
{
	options.symfs = options.symfs ? options.symfs : ".";

	struct fixture *fixture = fixture_open(NULL, options);

	fixture_compile(fixture->folder, "kernel.s", kernel_source,
			"-g -nostdlib -static -Wl,--build-id,-e,_text,-Ttext=0xffffffff81000000 -o "
			"vmlinux && mkdir proc && "
			"echo 'my_mod 16384 0 - Live 0xffffffffc0000000 (OE)' > proc/modules");
	test_write_file("proc/kallsyms", kallsyms, strlen(kallsyms));
	write_kcore("proc/kcore");
	test_output(fixture->folder, "%s", afterwards);
	fixture_catch_warnings(fixture);
	return fixture;
}

void map_kernel(struct fixture *fixture, uint16_t mode, int32_t pid, const char *name)
{
	fixture_map(fixture, mode, (struct datafile_map){ pid, 0, TEXT, 0x100000, TEXT, name });
	fixture_map(fixture, mode,
		    (struct datafile_map){ pid, 0, MODULE, 0x4000, 0, "/lib/my-mod.ko.xz" });
}
