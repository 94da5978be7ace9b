/* Chooses among a kernel's files, in perf's order, and puts its maps together. */
#include "machine/kernel_loader.h"

#include <dirent.h>
#include <private/image.h>
#include <stdlib.h>
#include <unistd.h>

struct kernel *kernel_intern(struct auxflow_images *store, const struct kernel_plan *plan)
{
	pthread_mutex_lock(&store->lock);

	struct kernel *kernel = auxflow_table_get(&store->kernels, plan->hash);

	if (!kernel && (kernel = auxflow_arena_alloc(&store->arena, sizeof(*kernel)))) {
		kernel->store = store;
		kernel->plan = *plan;
		if (auxflow_table_put(&store->kernels, plan->hash, kernel))
			kernel = NULL;
	}
	pthread_mutex_unlock(&store->lock);
	return images_check_alloc(store, kernel);
}

static struct auxflow_image *instantiate(struct kernel_loader *loader,
					 struct auxflow_image *placeholder)
{
	const struct image_identity *model = &placeholder->identity;
	struct image_identity identity = { model->kind,
					   model->machine_pid,
					   model->name,
					   model->short_name,
					   model->long_name,
					   image_known_build_id(placeholder),
					   .variant = loader->plan->hash };

	return images_intern(loader->store, &identity, false);
}

struct auxflow_image *loader_new_image(struct kernel_loader *loader, const char *name)
{
	struct image_identity identity = { .kind = IMAGE_KERNEL,
					   .machine_pid = loader->plan->machine_pid,
					   .name = name,
					   .short_name = name,
					   .long_name = name,
					   .variant = ~loader->plan->hash };

	return images_intern(loader->store, &identity, false);
}

void loader_rename(struct kernel_loader *loader, struct auxflow_image *image, const char *long_name)
{
	const char *copy = auxflow_arena_string(loader->editor.arena, long_name);

	if (images_check_alloc(loader->store, (void *)copy))
		image->identity.long_name = copy;
}

static uint64_t name_key(const char *name)
{
	return auxflow_hash_bytes(0, name, strlen(name));
}

struct range *loader_module(const struct kernel_loader *loader, const char *name)
{
	return auxflow_table_get(&loader->modules_by_name, name_key(name));
}

/* Parts are listed newest first, and an older one only gets the room that is left below. */
static void add_module(struct kernel_loader *loader, const struct kernel_part *part)
{
	struct range range = { .map = { part->start, part->end, 0,
					instantiate(loader, part->placeholder) } };
	const struct range *above = ranges_from(&loader->modules, part->start);

	if (!range.map.image || (above && above->map.start == part->start))
		return;
	if (above && above->map.start > part->start && above->map.start < part->end)
		range.map.end = above->map.start;
	ranges_put(&loader->editor, &loader->modules, &range);

	struct range *copy = auxflow_arena_copy(loader->editor.arena, &range, sizeof(range));

	if (!copy || auxflow_table_put(&loader->modules_by_name,
				       name_key(range.map.image->identity.short_name), copy))
		loader->store->out_of_memory = true;
}

/* perf buildid-cache --kcore keeps each copy in a directory named for its date. */
static bool use_cached_kcore(struct kernel_loader *loader, const char *hex)
{
	struct path directory, path;
	struct dirent **entries = NULL;
	bool used = false;

	path_format(&directory, "%s/[kernel.kcore]/%s", loader->store->options.build_id_cache, hex);

	int count = scandir(directory.text, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		path_format(&path, "%s/%s/kallsyms", directory.text, entries[i]->d_name);
		used = used ||
		       (entries[i]->d_name[0] != '.' && loader_kcore_fits(loader, path.text) &&
			loader_use_kallsyms(loader, path.text, false));
		free(entries[i]);
	}
	free((void *)entries);
	return used;
}

static bool download_vmlinux(struct kernel_loader *loader)
{
	return !loader->store->options.ignore_vmlinux &&
	       loader_use_vmlinux(loader, image_download(loader->image, DOWNLOAD_EXECUTABLE),
				  false);
}

/* A vmlinux is large, so it is downloaded only for code or names that nothing here can give. */
static void search_kallsyms(struct kernel_loader *loader)
{
	static const char live[] = "/proc/kallsyms";
	struct auxflow_build_id id = image_known_build_id(loader->image);
	struct auxflow_build_id_text hex = auxflow_build_id_text(&id);
	bool is_live = !id.size || is_running_kernel(&id);
	struct path entry, path;

	if (id.size &&
	    !(is_live && access("/proc/kcore", R_OK) == 0 && loader_kcore_fits(loader, live)) &&
	    (use_cached_kcore(loader, hex.digits) ||
	     (loader->plan->is_traced && download_vmlinux(loader))))
		return;
	path_format(&entry, "%s/[kernel.kallsyms]/%s", loader->store->options.build_id_cache,
		    hex.digits);
	path_format(&path, path_is_file(entry.text) ? "%s" : "%s/kallsyms", entry.text);
	if (!loader_use_kallsyms(loader, is_live ? live : path.text, false) &&
	    !(loader->plan->is_sampled && download_vmlinux(loader)) && !is_live)
		images_warn(loader->store, "no kallsyms or vmlinux with build id %s was found",
			    hex.digits);
}

/* The user's kallsyms wins over a vmlinux, and that over the kallsyms kept with the recording. */
static void use_named_files(struct kernel_loader *loader, const char *kallsyms, const char *vmlinux,
			    const char *kept)
{
	if (kallsyms) {
		if (loader_use_kallsyms(loader, kallsyms, true) && vmlinux)
			loader_use_debug_information(loader, vmlinux);
	} else if (vmlinux) {
		bool is_used = loader_use_vmlinux(loader, vmlinux, true);

		if (is_used && kept)
			loader_use_live_code(loader, kept);
		else if (loader->rejected_vmlinux && kept)
			loader_use_kallsyms(loader, kept, true);
	} else if (kept) {
		loader_use_kallsyms(loader, kept, true);
	}
}

static void load_host(struct kernel_loader *loader)
{
	const struct auxflow_image_options *options = &loader->store->options;
	const char *directory = loader->store->recording->directory;
	struct path kept;
	bool is_kept =
		directory &&
		image_can_read(loader->image,
			       path_format(&kept, "%s/kcore_dir/kallsyms", directory), FOR_CODE);
	const char *vmlinux = options->ignore_vmlinux ? NULL : options->vmlinux;

	if (options->kallsyms || vmlinux || is_kept) {
		use_named_files(loader, options->kallsyms, vmlinux, is_kept ? kept.text : NULL);
		/* The right build may be in one of the usual places. */
		if (!loader->rejected_vmlinux || loader->image->symbols.path)
			return;
	}
	if (!options->ignore_vmlinux && loader_search_vmlinux(loader))
		return;
	if (!*options->symfs)
		search_kallsyms(loader);
	else if (loader->plan->is_sampled)
		download_vmlinux(loader);
}

static void load_guest(struct kernel_loader *loader)
{
	const struct auxflow_image_options *options = &loader->store->options;
	int32_t pid = loader->plan->machine_pid;
	struct path mounted;

	if (loader->plan->kallsyms)
		loader_use_kallsyms(loader, loader->plan->kallsyms, true);
	else if (pid == DEFAULT_GUEST_PID)
		use_named_files(loader, NULL, options->guest_vmlinux, options->guest_kallsyms);
	else if (options->guest_mount)
		loader_use_kallsyms(
			loader,
			path_format(&mounted, "%s/%d/proc/kallsyms", options->guest_mount, pid),
			true);
}

static void add_remaining_maps(struct kernel_loader *loader)
{
	struct kernel_layout *layout = loader->layout;
	const struct range *module;

	if (loader->image)
		ranges_put(&loader->editor, &layout->maps, &layout->text);
	for (uint64_t at = 0; (module = ranges_from(&loader->modules, at)); at = module->map.end)
		ranges_put(&loader->editor, &layout->maps, module);
	for (const struct kernel_part *part = loader->plan->last_part; part; part = part->earlier) {
		if (part->placeholder || !loader->image)
			continue;

		struct range view = { .map = {
					      part->start, part->end,
					      auxflow_map_offset(&layout->text.map, part->original),
					      loader->image } };

		ranges_put(&loader->editor, &layout->maps, &view);
	}
}

static void report_rejected_vmlinux(struct kernel_loader *loader)
{
	struct auxflow_rejected_file *file = loader->rejected_vmlinux;
	const char *stand_in = loader->image->vmlinux_path;

	file->is_named = true;
	/* A kcore stands in for its code, but not for its source lines. */
	file->is_debug_file = loader->image->is_kcore;
	if (stand_in && file->read_error)
		images_warn(loader->store, "%s: %s; %s is used instead", file->path,
			    file->read_error, stand_in);
	else if (stand_in)
		images_warn(loader->store,
			    "%s is stale: its build id is %s and not %s; %s is used instead",
			    file->path,
			    file->found.size ? auxflow_build_id_text(&file->found).digits
					     : "absent",
			    auxflow_build_id_text(&file->wanted).digits, stand_in);
}

static void lay_out(struct kernel_loader *loader)
{
	const struct kernel_plan *plan = loader->plan;
	const struct range *module;

	for (const struct kernel_part *part = plan->last_part; part; part = part->earlier)
		if (part->placeholder)
			add_module(loader, part);
	loader->image = plan->placeholder ? instantiate(loader, plan->placeholder) : NULL;
	loader->layout->text = (struct range){ .map = { plan->start, plan->end, 0, loader->image },
					       .is_identity = true };
	if (loader->image && plan->machine_pid == HOST_PID)
		load_host(loader);
	else if (loader->image)
		load_guest(loader);
	if (loader->rejected_vmlinux)
		report_rejected_vmlinux(loader);
	if (!loader->image || !loader->image->is_kcore) {
		add_remaining_maps(loader);
		return;
	}
	/* A kcore holds the modules too, so nobody is to miss their files. */
	for (uint64_t at = 0; (module = ranges_from(&loader->modules, at)); at = module->map.end)
		module->map.image->is_placeholder = true;
}

void kernel_load(struct kernel *kernel)
{
	struct auxflow_images *store = kernel->store;
	struct kernel_loader loader = {
		.store = store,
		.plan = &kernel->plan,
		.layout = &kernel->layout,
		.editor = { &store->kernel_arena, 0, &store->out_of_memory },
	};

	pthread_mutex_lock(&store->kernel_lock);
	if (!kernel->is_loaded) {
		lay_out(&loader);
		kernel->is_loaded = true;
	}
	pthread_mutex_unlock(&store->kernel_lock);
	kallsyms_free(loader.kallsyms);
	auxflow_table_free(&loader.modules_by_name, NULL);
}
