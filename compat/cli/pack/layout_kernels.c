/* The kernels of the host and its guests, and the options that lead to them. */
#include "cli/pack/layout.h"

#include <dirent.h>
#include <private/image.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define HOST (-1)
#define DEFAULT_GUEST 0

/* Nothing checks what a list of modules holds, so a link could make us give away any file. */
static bool is_plain_file(const char *path)
{
	struct stat status;

	return !lstat(path, &status) && S_ISREG(status.st_mode);
}

static void add_option(struct layout *layout, const char *option)
{
	const struct auxflow_text *words = &layout->words;

	if (!words->length || !memmem(words->data, words->length, option, strlen(option)))
		auxflow_text_printf(&layout->words, " %s", option);
}

/* The file that gave a kernel's symbols, unless that is its vmlinux. */
static const char *kallsyms_of(struct auxflow_image *image)
{
	bool has_list = auxflow_image_is_kcore(image) || !auxflow_image_is_object_file(image);

	return has_list ? auxflow_image_files(image).symbol_path : NULL;
}

/* A kernel is needed for the names of its modules too, and to tell where its switches are. */
void layout_find_needed_kernels(struct layout *layout)
{
	const struct recording_stats *stats = layout->stats;

	for (struct auxflow_image *image = NULL; (image = stats_next_image(stats, image));)
		if (auxflow_image_is_kernel(image) && stats_image_use(stats, image) &&
		    auxflow_table_put(&layout->kernels, (uint32_t)auxflow_image_machine_pid(image),
				      image))
			layout->manifest->failed = true;
}

static bool is_needed(const struct layout *layout, struct auxflow_image *kernel)
{
	return auxflow_table_get(&layout->kernels, (uint32_t)auxflow_image_machine_pid(kernel));
}

bool layout_needs_kcore_folder(const struct layout *layout)
{
	const struct recording_stats *stats = layout->stats;

	for (struct auxflow_image *image = NULL; (image = stats_next_image(stats, image));)
		if (auxflow_image_kind(image) == AUXFLOW_IMAGE_KERNEL &&
		    auxflow_image_machine_pid(image) == HOST && kallsyms_of(image) &&
		    is_needed(layout, image))
			return true;
	return false;
}

/* A kcore counts only together with the "modules" beside it. */
static void add_proc_files(struct layout *layout, const char *kallsyms, bool with_kcore,
			   const char *folder)
{
	struct manifest *manifest = layout->manifest;
	int length = (int)(basename(kallsyms) - kallsyms);
	const char *modules = manifest_format(manifest, "%.*smodules", length, kallsyms);

	manifest_add(manifest, MANIFEST_COPY, kallsyms,
		     manifest_format(manifest, "%s/kallsyms", folder));
	if (!with_kcore)
		return;
	manifest_add(manifest, MANIFEST_KCORE,
		     manifest_format(manifest, "%.*skcore", length, kallsyms),
		     manifest_format(manifest, "%s/kcore", folder));
	if (is_plain_file(modules))
		manifest_add(manifest, MANIFEST_COPY, modules,
			     manifest_format(manifest, "%s/modules", folder));
	else
		auxflow_warn("%s is not packed, as it is no plain file; the kcore needs it",
			     modules);
}

static const char *folder_for(struct layout *layout, int32_t pid, const char *kallsyms)
{
	struct manifest *manifest = layout->manifest;
	const char *kept = manifest_format(manifest, "/kcore_dir__%d/kallsyms", pid);

	if (pid == HOST)
		return layout->is_directory ? "perf.data/kcore_dir" : "kcore_dir";
	if (layout->stats->source->recording->directory && strstr(kallsyms, kept))
		return manifest_format(manifest, "perf.data/kcore_dir__%d", pid);
	return pid == DEFAULT_GUEST ? "guest"
				    : manifest_format(manifest, "guestmount/%d/proc", pid);
}

void layout_add_kernel(struct layout *layout, struct auxflow_image *image)
{
	if (!is_needed(layout, image))
		return;

	struct manifest *manifest = layout->manifest;
	int32_t pid = auxflow_image_machine_pid(image);
	const char *kallsyms = kallsyms_of(image), *vmlinux = auxflow_image_vmlinux(image);
	const char *code = auxflow_image_files(image).code_path;

	/* A kcore that stands in for the code of a vmlinux. */
	if (!kallsyms && code && auxflow_image_is_kcore(image)) {
		kallsyms = manifest_format(manifest, "%.*skallsyms", (int)(basename(code) - code),
					   code);
		add_proc_files(layout, kallsyms, true, folder_for(layout, pid, kallsyms));
		return;
	}
	if (vmlinux) {
		manifest_add(manifest, MANIFEST_COPY, vmlinux,
			     pid == HOST ? "vmlinux" : "guest/vmlinux");
		add_option(layout,
			   pid == HOST ? "--vmlinux=vmlinux" : "--guestvmlinux=guest/vmlinux");
		layout_add_supplement(layout, image);
	}
	if (!kallsyms)
		return;

	const char *folder = folder_for(layout, pid, kallsyms);

	add_proc_files(layout, kallsyms, auxflow_image_is_kcore(image), folder);
	if (pid == HOST && (vmlinux || !layout->is_directory))
		add_option(layout, manifest_format(manifest, "--kallsyms=%s/kallsyms", folder));
	if (pid == DEFAULT_GUEST)
		add_option(layout, "--guestkallsyms=guest/kallsyms");
}

/* A guest exists only if it has a folder, even one that is empty. */
static void add_guest_folders(struct layout *layout)
{
	struct auxflow_machines *machines = auxflow_session_machines(layout->stats->session);
	DIR *mount = opendir(layout->options->guest_mount);
	int64_t pid;

	manifest_add(layout->manifest, MANIFEST_FOLDER, "", "guestmount");
	add_option(layout, "--guestmount=guestmount");
	for (struct dirent *entry; mount && (entry = readdir(mount));)
		if (parse_decimal(entry->d_name, 1, INT32_MAX, &pid) &&
		    auxflow_machines_find(machines, (int32_t)pid))
			manifest_add(layout->manifest, MANIFEST_FOLDER, "",
				     manifest_format(layout->manifest, "guestmount/%d", (int)pid));
	if (mount)
		closedir(mount);
}

void layout_add_guest_options(struct layout *layout)
{
	const struct auxflow_image_options *options = layout->options;

	if (options->guest_mount)
		add_guest_folders(layout);
	if (options->guest_modules && !access(options->guest_modules, R_OK) &&
	    manifest_add(layout->manifest, MANIFEST_COPY, options->guest_modules,
			 "guest/guestmodules"))
		add_option(layout, "--guestmodules=guest/guestmodules");
	if (options->guest_code)
		add_option(layout, "--guest-code");
}
