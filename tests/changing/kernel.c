/* The host's kernel and module, which are patched, and a guest's at the same address. */
#include "changing/machine.h"

#define MODULE_FUNCTIONS (PAGE / FUNCTION_SIZE)

static void record_kernel_map(struct computer *computer, int32_t pid, uint16_t cpumode,
			      const struct file_map *map, const char *name)
{
	struct datafile_stamp stamp = { .id = 1, .misc = cpumode };
	uint64_t start = place_address(&computer->kernel, map->place);

	datafile_mmap(&computer->file, &stamp,
		      &(struct datafile_map){ pid, 0, start, map->image->text.length,
					      map->place ? 0 : start, name });
}

static struct file_map load_vmlinux(struct computer *computer, struct layout *layout,
				    const char *path)
{
	struct image *image = image_generate(computer, path, computer->settings.functions, true);

	image->link_address = layout->base = KERNEL_LINK_ADDRESS;
	image_save(computer, image, path);
	layout_place(layout, whole_file(image, 0));
	return whole_file(image, 0);
}

/* The module follows vmlinux directly, so that direct branches lead between them. */
void kernel_start(struct computer *computer)
{
	struct file_map map = load_vmlinux(computer, &computer->kernel, "vmlinux");
	struct image *module =
		image_generate(computer, "/lib/modules/simfs.ko", MODULE_FUNCTIONS, true);

	record_kernel_map(computer, -1, PERF_RECORD_MISC_KERNEL, &map, "[kernel.kallsyms]_text");
	map = whole_file(module, map.count);
	image_save(computer, module, module->path);
	layout_place(&computer->kernel, map);
	computer->kernel.library = map.place;
	record_kernel_map(computer, -1, PERF_RECORD_MISC_KERNEL, &map, module->path);
	if (!computer->settings.guest)
		return;
	map = load_vmlinux(computer, &computer->guest, "guest/vmlinux");
	record_kernel_map(computer, 0, PERF_RECORD_MISC_GUEST_KERNEL, &map,
			  "[guest.kernel.kallsyms]_text");
}

static void record_poke(struct computer *computer, uint64_t address, const void *old,
			size_t old_size, const void *new, size_t new_size)
{
	struct datafile_stamp stamp = stamp_now(computer, 0, PERF_RECORD_MISC_KERNEL);

	datafile_text_poke(&computer->file, &stamp, address, old, old_size, new, new_size);
}

/* Only the bytes that differ are recorded, so a poke can begin and end within an instruction. */
static void poke(struct computer *computer, uint64_t address, const uint8_t *new)
{
	uint8_t *old = layout_slot(computer, &computer->kernel, address);
	size_t first = 0, end = SLOT_SIZE;

	if (!old || !memcmp(old, new, SLOT_SIZE))
		return;
	while (old[first] == new[first])
		first++;
	while (old[end - 1] == new[end - 1])
		end--;
	record_poke(computer, address + first, old + first, end - first, new + first, end - first);
	memcpy(old, new, SLOT_SIZE);
	computer->kernel.changed = (address - computer->kernel.base) / FUNCTION_SIZE;
}

/* Each poke is undone by a later one. */
static void poke_slot(struct computer *computer, uint64_t address, enum slot_kind kind,
		      uint64_t target)
{
	size_t entry = draw_below(&computer->random, AUXFLOW_COUNT(computer->undo));
	const uint8_t *old = layout_slot(computer, &computer->kernel, address);
	uint8_t new[SLOT_SIZE];

	if (computer->undo[entry].address)
		poke(computer, computer->undo[entry].address, computer->undo[entry].bytes);
	computer->undo[entry].address = address;
	memcpy(computer->undo[entry].bytes, old, SLOT_SIZE);
	slot_write(new, (struct slot){ kind, (int32_t)(target - address - SLOT_SIZE) },
		   &computer->random);
	poke(computer, address, new);
}

static uint32_t first_trampoline(const struct computer *computer)
{
	return computer->kernel.library + MODULE_FUNCTIONS;
}

/* Returns a function in vmlinux, the module or a trampoline. It is often the one changed last. */
static uint64_t draw_function(struct computer *computer)
{
	const struct layout *kernel = &computer->kernel;
	uint32_t place = kernel->changed;

	if (one_in(&computer->random, 3))
		place = first_trampoline(computer) + draw_below(&computer->random, TRAMPOLINES);
	while (!kernel->places[place] || one_in(&computer->random, 2))
		place = draw_below(&computer->random, first_trampoline(computer));
	return place_address(kernel, place);
}

/* The first and last slots stay as they are, so that this makes no loop of direct branches. */
static void poke_anywhere(struct computer *computer, uint64_t callee)
{
	uint64_t address = draw_function(computer);
	enum slot_kind kind = draw_below(&computer->random, SLOT_CALL + 1);

	address += (uint64_t)(1 + draw_below(&computer->random, SLOTS - 3)) * SLOT_SIZE;
	poke_slot(computer, address, kind, kind == SLOT_CALL ? callee : address + SLOT_SIZE * 2UL);
}

static void poke_loop(struct computer *computer)
{
	uint64_t first = draw_function(computer), from = first;

	for (uint32_t left = draw_below(&computer->random, 4); left--;) {
		uint64_t to = draw_function(computer);

		poke_slot(computer, from, one_in(&computer->random, 4) ? SLOT_CALL : SLOT_JUMP, to);
		from = to;
	}
	poke_slot(computer, from, SLOT_JUMP, first);
}

/* Each trampoline has another name and other code than the last one at its address. */
static void toggle_trampoline(struct computer *computer)
{
	/* CPUs run their slices in turn, but no trampoline may come before the last one went. */
	if (computer->tsc < computer->last_ksymbol_tsc)
		return;
	computer->last_ksymbol_tsc = computer->tsc;

	struct datafile_stamp stamp = stamp_now(computer, 0, PERF_RECORD_MISC_KERNEL);
	struct layout *kernel = &computer->kernel;
	uint32_t place = first_trampoline(computer) + draw_below(&computer->random, TRAMPOLINES);
	uint64_t address = place_address(kernel, place);

	if (kernel->places[place]) {
		record_poke(computer, address, kernel->places[place], FUNCTION_SIZE, NULL, 0);
		datafile_ksymbol(&computer->file, &stamp, address, FUNCTION_SIZE, "trampoline",
				 true);
		kernel->places[place] = NULL;
		return;
	}

	struct image *image = image_generate(computer, "trampoline", 1, true);

	datafile_ksymbol(&computer->file, &stamp, address, FUNCTION_SIZE, image->functions->name,
			 false);
	record_poke(computer, address, NULL, 0, image->text.data, FUNCTION_SIZE);
	layout_place(kernel, whole_file(image, place));
	poke_anywhere(computer, address);
}

void kernel_change(struct computer *computer, enum change change)
{
	if (change == CHANGE_POKE)
		poke_anywhere(computer, draw_function(computer));
	else if (change == CHANGE_KSYMBOL)
		toggle_trampoline(computer);
	else
		poke_loop(computer);
}
