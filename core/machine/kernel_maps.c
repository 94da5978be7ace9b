/* Follows the records that describe a kernel. None of its files is read here. */
#include "machine/journal.h"
#include "machine/machine.h"
#include "machine/machines.h"

#include <private/image.h>
#include <private/machines.h>
#include <stdio.h>

#define HOST_KERNEL "[kernel.kallsyms]"

static void note_change(struct auxflow_machine *machine)
{
	machine->kernel_space = NULL;
	machine->machines->version++;
}

static void update_plan(struct auxflow_machine *machine, const uint64_t *values, size_t count)
{
	machine->plan.hash =
		auxflow_hash_bytes(machine->plan.hash, values, count * sizeof(*values));
	machine->kernel_now.kernel = NULL;
	note_change(machine);
}

/* Makes "[snd_pcm]" of "/lib/snd-pcm.ko.xz". Returns whether @path names a module. */
static bool name_module(const char *path, struct path *name)
{
	static const char *const others[] = { HOST_KERNEL, "[guest.kernel.kallsyms", "[vdso",
					      "[vsyscall]" };
	const char *file = path_last_part(path), *suffix = strrchr(file, '.');

	path_format(name, "%s", file);
	if (*file == '[') {
		for (size_t i = 0; i < AUXFLOW_COUNT(others); i++)
			if (strncmp(file, others[i], strlen(others[i])) == 0)
				return false;
		return true;
	}
	if (!suffix)
		return false;
	if (suffix - file > 3 && (strcmp(suffix, ".gz") == 0 || strcmp(suffix, ".xz") == 0))
		suffix -= 3;

	bool is_module = suffix > file && strncmp(suffix, ".ko", 3) == 0;

	if (is_module)
		path_format(name, "[%.*s]", (int)(suffix - file), file);
	for (char *dash = name->text; (dash = strchr(dash, '-'));)
		*dash = '_';
	return is_module;
}

static struct auxflow_image *placeholder(struct auxflow_machine *machine,
					 struct image_identity identity)
{
	identity.machine_pid = machine->pid;
	return images_intern(machine->machines->store, &identity, true);
}

/* A module is shown by its path if a BUILD_ID record comes first, and else by its short name. */
static struct auxflow_image *module_placeholder(struct auxflow_machine *machine, const char *path,
						const struct auxflow_build_id *id, bool show_path)
{
	struct path name;

	name_module(path, &name);

	uint64_t key = hash_string(name.text);
	struct auxflow_image *module = auxflow_table_get(&machine->modules, key);

	if (module) {
		image_adopt_build_id(module, id);
		return module;
	}
	module = placeholder(machine, (struct image_identity){ .kind = IMAGE_MODULE,
							       .name = show_path ? path : name.text,
							       .short_name = name.text,
							       .long_name = path,
							       .build_id = *id });
	return machines_put(machine->machines, &machine->modules, key, module) ? module : NULL;
}

/* The first name that the kernel is given stays. */
static struct auxflow_image *kernel_placeholder(struct auxflow_machine *machine, const char *name,
						const struct auxflow_build_id *id)
{
	const char *short_name =
		strstr(name, "vmlinux") ? "[kernel.vmlinux]" : path_last_part(name);

	if (machine->pid == HOST_PID)
		images_note_host_kernel(machine->machines->store, id);
	if (machine->kernel_placeholder)
		image_adopt_build_id(machine->kernel_placeholder, id);
	else
		machine->kernel_placeholder =
			placeholder(machine, (struct image_identity){ .kind = IMAGE_KERNEL,
								      .name = name,
								      .short_name = short_name,
								      .long_name = name,
								      .build_id = *id });
	return machine->kernel_placeholder;
}

void machine_identify_kernel_file(struct auxflow_machine *machine, const char *path,
				  const struct auxflow_build_id *id)
{
	struct path name;

	if (name_module(path, &name))
		module_placeholder(machine, path, id, true);
	else if (!machine->kernel_placeholder ||
		 strcmp(machine->kernel_placeholder->identity.name, path) == 0)
		kernel_placeholder(machine, path, id);
}

static void add_part(struct auxflow_machine *machine, const struct map_record *record,
		     struct auxflow_image *module)
{
	struct kernel_part part = { machine->plan.last_part, module, record->start,
				    record->start + record->size, record->page_offset };
	const struct kernel_part *copy = machines_copy(machine->machines, &part, sizeof(part));
	uint64_t values[] = { module ? module->hash : part.original, part.start, part.end };

	if (copy)
		machine->plan.last_part = copy;
	update_plan(machine, values, AUXFLOW_COUNT(values));
}

/* The kernel's map is recorded also for events that never leave user space. */
static void note_kernel_events(struct kernel_plan *plan, const struct auxflow_recording *recording)
{
	for (size_t i = 0; i < recording->event_count; i++) {
		const struct perf_event_attr *attr = recording->events[i]->attr;

		if (attr->exclude_kernel ||
		    (attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_DUMMY))
			continue;
		plan->is_sampled = true;
		plan->is_traced |= attr->type >= PERF_TYPE_MAX &&
				   (recording->has_aux_index || recording->is_pipe);
	}
}

static void place_kernel(struct auxflow_machine *machine, const struct map_record *record,
			 const char *name, const char *reference)
{
	struct kernel_plan *plan = &machine->plan;

	plan->placeholder = kernel_placeholder(machine, name, &record->build_id);
	plan->start = record->start;
	plan->end = record->start || record->size ? record->start + record->size : UINT64_MAX;
	plan->reference =
		record->page_offset ? machines_string(machine->machines, reference) : NULL;
	plan->reference_address = record->page_offset;
	note_kernel_events(plan, machine->machines->store->recording);

	uint64_t values[] = { plan->placeholder ? plan->placeholder->hash : 0, plan->start,
			      plan->end, hash_string(reference), plan->reference_address };

	update_plan(machine, values, AUXFLOW_COUNT(values));
}

/* The rest of @path after @name, whose last byte perf does not compare; or NULL. */
static const char *after_name(const char *path, const char *name)
{
	size_t length = strlen(name) - 1;

	return strncmp(path, name, length) == 0 ? path + length + (path[length] != '\0') : NULL;
}

void machine_map_kernel(struct auxflow_machine *machine, const struct map_record *record)
{
	char name[48] = HOST_KERNEL;

	if (machine->pid == DEFAULT_GUEST_PID)
		snprintf(name, sizeof(name), "[guest.kernel.kallsyms]");
	else if (machine->pid != HOST_PID)
		snprintf(name, sizeof(name), "[guest.kernel.kallsyms.%d]", machine->pid);

	const char *reference = after_name(record->path, name);

	/* Sideband that was recorded inside a guest calls its kernel what a host does. */
	if (!reference)
		reference = after_name(record->path, HOST_KERNEL);
	if (reference) {
		place_kernel(machine, record, name, reference);
	} else if (record->path[0] == '/' || record->path[0] == '[') {
		struct auxflow_image *module =
			module_placeholder(machine, record->path, &record->build_id, false);

		if (module)
			add_part(machine, record, module);
	} else if (strcmp(record->path, "__entry_SYSCALL_64_trampoline") == 0) {
		add_part(machine, record, NULL);
	}
}

void machine_expect_sideband(struct auxflow_machine *guest)
{
	const char *directory = guest->machines->store->recording->directory;
	struct path kallsyms;

	if (guest->kernel_now.shares_addresses)
		return;
	guest->kernel_now.shares_addresses = true;
	path_format(&kallsyms, "%s/kcore_dir__%d/kallsyms", directory ? directory : "", guest->pid);
	if (directory && (path_is_file(kallsyms.text) || path_read_error(kallsyms.text)))
		guest->plan.kallsyms = machines_string(guest->machines, kallsyms.text);
	update_plan(guest, &(uint64_t){ guest->plan.kallsyms != NULL }, 1);
}

static enum image_kind generated_kind(const char *name, bool is_out_of_line)
{
	if (strncmp(name, "bpf_trampoline_", 15) == 0 || strncmp(name, "bpf_dispatcher_", 15) == 0)
		return IMAGE_BPF_TRAMPOLINE;
	return is_out_of_line ? IMAGE_TRAMPOLINE : IMAGE_BPF_PROGRAM;
}

static void log_poke(struct auxflow_machine *machine, uint64_t start, uint64_t end)
{
	const struct text_poke *last = machine->kernel_now.last_poke;
	struct text_poke poke = { last, last ? last->number + 1 : 1, start, end };
	const struct text_poke *kept = machines_copy(machine->machines, &poke, sizeof(poke));

	if (kept)
		machine->kernel_now.last_poke = kept;
}

/* New code takes the place of whatever was poked at its addresses. */
static void undo_pokes(struct auxflow_machine *machine, const struct auxflow_map *map)
{
	const struct range *poke = ranges_from(&machine->kernel_now.pokes, map->start);

	if (!poke || poke->map.start >= map->end)
		return;
	for (; poke && poke->map.start < map->end;
	     poke = ranges_from(&machine->kernel_now.pokes, poke->map.end))
		log_poke(machine, poke->map.start, poke->map.end);
	ranges_clear(&machine->machines->editor, &machine->kernel_now.pokes, map->start, map->end);
}

static void map_generated_code(struct auxflow_machine *machine, struct range range,
			       const struct image_identity *identity)
{
	struct range_editor *editor = &machine->machines->editor;

	range.map.image = images_intern(machine->machines->store, identity, false);
	if (!range.map.image)
		return;
	range.content = range.map.image->hash;
	ranges_put(editor, &machine->kernel_now.maps, &range);
	undo_pokes(machine, &range.map);
	note_change(machine);
}

void machine_add_generated_code(struct auxflow_machine *machine, struct auxflow_map place,
				const char *name, bool is_out_of_line, bool existed_at_start)
{
	struct image_identity identity = { .kind = generated_kind(name, is_out_of_line),
					   .machine_pid = machine->pid,
					   .name = name,
					   .short_name = name,
					   .long_name = name,
					   .variant = place.end - place.start };
	/* With a kcore, perf keeps the BPF programs that it knows, but takes no new ones. */
	struct range range = { .map = place,
			       .hides_kcore =
				       existed_at_start && strncmp(name, "bpf_prog_", 9) == 0 };

	if (!ranges_find(&machine->kernel_now.maps, place.start))
		map_generated_code(machine, range, &identity);
}

/* Gives its code to a function that a KSYMBOL record has announced. */
static void fill_bpf_function(struct auxflow_machine *machine,
			      const struct auxflow_bpf_function *function)
{
	const struct range *announced = ranges_find(&machine->kernel_now.maps, function->address);

	if (!announced || announced->map.image->identity.kind != IMAGE_BPF_PROGRAM)
		return;

	struct range range = *announced;
	struct image_identity identity = range.map.image->identity;

	identity.function = function;
	map_generated_code(machine, range, &identity);
}

void machine_load_bpf_program(struct auxflow_machine *machine, uint32_t program)
{
	const struct auxflow_recording *recording = machine->machines->store->recording;
	size_t first = 0, end = recording->bpf_function_count;

	while (first < end) {
		size_t middle = first + (end - first) / 2;

		if (recording->bpf_functions[middle].program < program)
			first = middle + 1;
		else
			end = middle;
	}
	while (first < recording->bpf_function_count &&
	       recording->bpf_functions[first].program == program)
		fill_bpf_function(machine, &recording->bpf_functions[first++]);
}

void machine_remove_generated_code(struct auxflow_machine *machine, uint64_t address)
{
	const struct range *range = ranges_find(&machine->kernel_now.maps, address);

	if (!range)
		return;
	ranges_clear(&machine->machines->editor, &machine->kernel_now.maps, range->map.start,
		     range->map.end);
	note_change(machine);
}

void machine_poke(struct auxflow_machine *machine, uint64_t address, const void *bytes, size_t size)
{
	struct range poke = { .map = { address, address + size },
			      .bytes = machines_copy(machine->machines, bytes, size),
			      .content = auxflow_hash_bytes(0, bytes, size) };

	ranges_put(&machine->machines->editor, &machine->kernel_now.pokes, &poke);
	log_poke(machine, poke.map.start, poke.map.end);
	note_change(machine);
}

const struct auxflow_space *auxflow_machine_kernel(struct auxflow_machine *machine)
{
	/* Callers need no test for NULL: the lack of memory is reported at the next record. */
	static const struct auxflow_space nothing = { .id = 1 };
	struct auxflow_space *now = &machine->kernel_now;

	if (machine->kernel_space)
		return machine->kernel_space;
	if (!now->kernel)
		now->kernel = kernel_intern(machine->machines->store, &machine->plan);
	now->id =
		auxflow_hash(auxflow_hash(machine->plan.hash, now->maps.hash), now->pokes.hash) | 1;
	now->lineage = machines_new_lineage(machine->machines);
	ranges_freeze(&machine->machines->editor);
	if (now->kernel)
		machine->kernel_space = machines_copy(machine->machines, now, sizeof(*now));
	journal_note_space(machine, machine->kernel_space, -1);
	return machine->kernel_space ? machine->kernel_space : &nothing;
}

uint64_t auxflow_machine_kernel_start(struct auxflow_machine *machine)
{
	return auxflow_space_kernel_start(auxflow_machine_kernel(machine));
}

uint64_t machine_kernel_symbol(struct auxflow_machine *machine, const char *name, bool global_only)
{
	struct kernel *kernel = auxflow_machine_kernel(machine)->kernel;

	return kernel ? kernel_symbol_address(kernel_layout(kernel), name, global_only) : 0;
}
