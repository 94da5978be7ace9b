/* Puts the code where perf looks for it, and writes the arguments that say where that is. */
#include "computer.h"
#include "recorder/must.h"
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

const char *path_in_folder(struct computer *computer, const char *format, ...)
{
	char path[4096];
	size_t length = snprintf(path, sizeof(path), "%s/", computer->folder);
	va_list arguments;

	if (length > sizeof(path) / 2)
		errx(EXIT_FAILURE, "%s: the name is too long", computer->folder);
	va_start(arguments, format);
	vsnprintf(path + length, sizeof(path) - length, format, arguments);
	va_end(arguments);
	return must_have(auxflow_arena_string(&computer->arena, path));
}

static void list_symbols(FILE *file, const struct mapping *mapping, const char *suffix)
{
	for (size_t i = 0; i < mapping->image->function_count; i++) {
		const struct function *function = &mapping->image->functions[i];

		fprintf(file, "%016" PRIx64 " %c %s%s\n", mapping->address + function->offset,
			function->local ? 't' : 'T', function->name, suffix);
	}
}

/* What /proc would hold. */
static void write_kernel_folder(struct computer *computer, const struct os *os, const char *folder)
{
	const struct mapping mappings[] = { os->kernel, os->module };
	FILE *symbols = create_file(path_in_folder(computer, "%s/kallsyms", folder));
	FILE *modules = create_file(path_in_folder(computer, "%s/modules", folder));
	uint64_t start = os->kernel.address;

	fprintf(symbols, "%016" PRIx64 " T _text\n%016" PRIx64 " T _stext\n", start, start);
	list_symbols(symbols, &os->kernel, "");
	fprintf(symbols, "%016" PRIx64 " T _etext\n", start + os->kernel.image->text.length);
	if (os->module.image) {
		list_symbols(symbols, &os->module, "\t[simfs]");
		fprintf(modules, "simfs %" PRIu64 " 0 - Live %#" PRIx64 "\n",
			mapped_size(os->module.image), os->module.address);
	}
	close_file(symbols);
	close_file(modules);
	write_kcore(mappings, os->module.image ? 2 : 1,
		    path_in_folder(computer, "%s/kcore", folder));
}

static void write_host_kernel(struct computer *computer, FILE *args)
{
	const struct os *host = &computer->host;
	bool has_kcore = has(computer, TRAIT(KCORE_DIR) | TRAIT(KALLSYMS));

	/* Beside a kcore it has a name that perf does not try unasked. */
	write_elf(host->kernel.image,
		  path_in_folder(computer, "vmlinux%s", has_kcore ? ".debug" : ""));
	if (has(computer, TRAIT(KCORE_DIR))) {
		write_kernel_folder(computer, host, "perf.data/kcore_dir");
	} else if (has_kcore) {
		write_kernel_folder(computer, host, "proc");
		fputs(" --kallsyms=proc/kallsyms", args);
	} else {
		write_elf(host->module.image,
			  path_in_folder(computer, "%s", host->module.image->path));
		fputs(" --vmlinux=vmlinux", args);
	}
}

static void write_guest_kernel(struct computer *computer, const struct os *guest)
{
	char folder[64] = "guest";

	if (has(computer, TRAIT(GUEST_VMLINUX))) {
		write_elf(guest->kernel.image, path_in_folder(computer, "guest/vmlinux"));
		return;
	}
	if (has(computer, TRAIT(GUEST_RAW)))
		sprintf(folder, "guest-%d.data/kcore_dir", guest->machine_pid);
	else if (has(computer, TRAIT(GUEST_MOUNT)))
		sprintf(folder, "guestmount/%d/proc", guest->machine_pid);
	else if (has(computer, TRAIT(GUEST_SIDEBAND)))
		sprintf(folder, "perf.data/kcore_dir__%d", guest->machine_pid);
	write_kernel_folder(computer, guest, folder);
}

static void write_guests(struct computer *computer, FILE *args)
{
	for (uint32_t i = 0; i < computer->settings.guests; i++) {
		const struct os *guest = &computer->guests[i];

		if (guest->forgotten)
			continue;
		if (guest->kernel.image)
			write_guest_kernel(computer, guest);
		else if (has(computer, TRAIT(GUEST_MOUNT)))
			make_parents(
				path_in_folder(computer, "guestmount/%d/", guest->machine_pid));
	}
	if (has(computer, TRAIT(GUEST_MOUNT)))
		fputs(" --guestmount=guestmount", args);
	if (has(computer, TRAIT(GUEST_KALLSYMS)))
		fputs(" --guestkallsyms=guest/kallsyms --guestmodules=guest/modules", args);
	if (has(computer, TRAIT(GUEST_VMLINUX)))
		fputs(" --guestvmlinux=guest/vmlinux", args);
	if (has(computer, TRAIT(GUEST_CODE)))
		fputs(" --guest-code", args);
}

static void write_to_build_id_cache(struct computer *computer, const struct image *image)
{
	char id[2 * sizeof(image->build_id) + 1], target[sizeof(id) + sizeof(image->path) + 8];
	const char *link;

	for (size_t i = 0; i < sizeof(image->build_id); i++)
		sprintf(id + 2 * i, "%02x", image->build_id[i]);
	write_elf(image, path_in_folder(computer, ".debug%s/%s/elf", image->path, id));
	link = path_in_folder(computer, ".debug/.build-id/%.2s/%s", id, id + 2);
	snprintf(target, sizeof(target), "../..%s/%s", image->path, id);
	make_parents(link);
	if (symlink(target, link) && errno != EEXIST)
		err(EXIT_FAILURE, "%s", link);
}

static void spoil_plugin(struct computer *computer, const struct process *process)
{
	const char *path = path_in_folder(computer, "%s", process->maps[MAP_PLUGIN].image->path);

	if ((process->flaw == FLAW_MISSING && unlink(path)) ||
	    (process->flaw == FLAW_SHORT && truncate(path, PAGE + 16)))
		err(EXIT_FAILURE, "%s", path);
	if (process->flaw == FLAW_STALE)
		write_elf(computer->host.library, path);
}

static void write_programs(struct computer *computer)
{
	for (uint32_t i = 0; i < computer->image_count; i++) {
		const struct image *image = computer->images[i];

		if (is_kernel(image) || is_module(image))
			continue;
		if (image->machine_pid)
			write_to_build_id_cache(computer, image);
		else
			write_elf(image, path_in_folder(computer, "%s", image->path));
	}
	for (uint32_t i = 0; i < computer->host.task_count; i++) {
		if (computer->host.tasks[i]->process->maps[MAP_PLUGIN].image)
			spoil_plugin(computer, computer->host.tasks[i]->process);
	}
}

static void write_injection_script(struct computer *computer)
{
	FILE *script = create_file(path_in_folder(computer, "inject.sh"));
	const struct os *end = computer->guests + computer->settings.guests;
	int step = 0;

	fputs("# Makes injected.data, in which the guests have the host's time and their "
	      "sideband.\n"
	      "set -e\ncp -r perf.data step-0.data\n"
	      "\"${PERF:-perf}\" inject -i step-0.data --force --vm-time-correlation='",
	      script);
	for (const struct os *guest = computer->guests; guest < end; guest++)
		fprintf(script, "%s%#" PRIx64 ":%#" PRIx64 ",%#" PRIx64,
			guest == computer->guests ? "" : " ", guest->tsc_offset,
			guest->cores[0].vmcs / PAGE, guest->cores[1].vmcs / PAGE);
	fputs("'\n", script);
	for (const struct os *guest = computer->guests; guest < end; guest++, step++)
		fprintf(script,
			"\"${PERF:-perf}\" inject -i step-%d.data -o step-%d.data "
			"--guest-data=guest-%d.data,%d,%#" PRIx64 "\n",
			step, step + 1, guest->machine_pid, guest->machine_pid, guest->tsc_offset);
	fprintf(script, "mv step-%d.data injected.data\n", step);
	close_file(script);
}

void write_folder(struct computer *computer)
{
	FILE *args = create_file(path_in_folder(computer, "args"));

	fputs("--symfs=.", args);
	write_host_kernel(computer, args);
	write_guests(computer, args);
	fputs("\n", args);
	close_file(args);
	write_programs(computer);
	if (has(computer, TRAIT(GUEST_RAW)))
		write_injection_script(computer);
	if (has(computer, TRAIT(PIPE)))
		close_file(create_file(path_in_folder(computer, "piped")));
}
