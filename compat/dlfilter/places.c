#include "dlfilter/places.h"

#include "sample/sample.h"
#include <private/image.h>
#include <private/machines.h>
#include <sys/mman.h>

#define TABLE_SIZE (PLACE_SLOTS * sizeof(struct place_slot))

int places_init(struct places *places, bool long_image_names)
{
	void *table =
		mmap(NULL, TABLE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (table == MAP_FAILED)
		return -1;
	places->slots = table;
	places->long_image_names = long_image_names;
	return 0;
}

void places_free(struct places *places)
{
	if (places->slots)
		munmap(places->slots, TABLE_SIZE);
	auxflow_table_free(&places->build_ids, NULL);
	auxflow_arena_free(&places->arena);
}

void places_enter(struct places *places, const struct auxflow_context *context)
{
	const struct auxflow_space *user = context->task ? context->task->space : NULL;

	places->context = context;
	places->scene = (struct place_scene){
		.user_space = user ? auxflow_space_id(user) : 0,
		.kernel_space = context->kernel ? auxflow_space_id(context->kernel) : 0,
		.manner = PLACE_KNOWN | (context->in_guest ? PLACE_IN_GUEST : 0),
	};
	places->first_slot = 2 * auxflow_hash(0, places->scene.user_space);
}

/* A filter may keep the pointer. */
static const struct auxflow_build_id *lasting_build_id(struct places *places,
						       struct auxflow_image *image)
{
	struct auxflow_build_id id = auxflow_image_build_id(image);
	struct auxflow_build_id *kept = auxflow_table_get(&places->build_ids, (uintptr_t)image);

	if (kept && kept->size == id.size)
		return kept;
	kept = auxflow_arena_copy(&places->arena, &id, sizeof(id));
	places->failed |= !kept || auxflow_table_put(&places->build_ids, (uintptr_t)image, kept);
	return kept;
}

static void describe_image(struct places *places, struct auxflow_image *image,
			   struct dlfilter_place *place)
{
	const struct auxflow_build_id *id = lasting_build_id(places, image);

	place->image = places->long_image_names ? auxflow_image_long_name(image)
						: auxflow_image_name(image);
	place->is_64_bit = auxflow_image_is_64_bit(image);
	place->build_id_size = id ? id->size : 0;
	place->build_id = id ? id->bytes : NULL;
}

static void describe_symbol(const struct auxflow_location *location, struct dlfilter_place *place)
{
	place->symbol = auxflow_symbol_name(location->symbol);
	place->symbol_start = location->symbol->start;
	place->symbol_end = location->symbol->end;
	place->offset_in_symbol = (uint32_t)offset_in_symbol(location);
	place->binding = location->symbol->binding;
}

static uint8_t reasons_to_hide(const struct places *places, uint8_t cpumode, uint64_t address,
			       const struct auxflow_location *location)
{
	return (filter_passes_mode(places->context, cpumode) ? 0 : HIDDEN_AS_GUEST) |
	       (filter_passes_image(places->filter, location) ? 0 : HIDDEN_BY_IMAGE) |
	       (filter_passes_symbol(places->filter, location, address) ? 0 : HIDDEN_BY_SYMBOL);
}

void places_fill(struct places *places, struct place_slot *slot, uint64_t manner, uint64_t address)
{
	const struct auxflow_context *context = places->context;
	uint8_t cpumode = (uint8_t)manner;
	bool any_mode = manner & PLACE_IN_ANY_MODE;
	struct auxflow_location location =
		any_mode ? auxflow_locate_target(context, cpumode, address)
			 : auxflow_locate(context, cpumode, address);

	slot->address = address;
	slot->scene = places->scene;
	slot->scene.manner = manner;
	slot->place = (struct dlfilter_place){
		.size = sizeof(slot->place),
		.offset = location.offset,
		.is_kernel = address >= auxflow_space_kernel_start(context->kernel),
		.hidden_by = any_mode ? 0 : reasons_to_hide(places, cpumode, address, &location),
	};
	if (location.map)
		describe_image(places, location.map->image, &slot->place);
	if (location.symbol)
		describe_symbol(&location, &slot->place);
}
