/* Addresses as a filter is told of them. Each is looked up once, and then costs one copy. */
#ifndef COMPAT_DLFILTER_PLACES_H
#define COMPAT_DLFILTER_PLACES_H

#include "dlfilter/abi.h"
#include "filter/filter.h"

#define PLACE_SLOTS (1U << 18)

/* With the address, all that an answer depends on. */
struct place_scene {
	uint64_t user_space, kernel_space;
	uint64_t manner; /* the sample's mode, and the bits below */
};

enum {
	PLACE_IN_GUEST = 1 << 8,
	PLACE_IN_ANY_MODE = 1 << 9, /* the address need not lie in the sample's mode */
	PLACE_KNOWN = 1 << 10,
};

struct place_slot {
	_Alignas(64) uint64_t address;
	struct place_scene scene;
	struct dlfilter_place place;
};

struct places {
	struct place_slot *slots;
	struct place_scene scene; /* of the current context */
	uint64_t first_slot;
	const struct auxflow_context *context;
	const struct filter *filter;

	bool long_image_names, failed;
	struct auxflow_table build_ids; /* by image */
	struct auxflow_arena arena;
};

/* @places starts as zeroes, and is to be freed in any case. Returns 0 or -1. */
int places_init(struct places *places, bool long_image_names);
void places_free(struct places *places);

void places_enter(struct places *places, const struct auxflow_context *context);
void places_fill(struct places *places, struct place_slot *slot, uint64_t manner, uint64_t address);

/*
 * @manner is a mode, perhaps with PLACE_IN_ANY_MODE. @key only chooses the slot: the two ends of an
 * edge have keys made from its id, which keeps code that runs together close together here. With
 * zero the address chooses. The answer is valid until the next call.
 */
static inline const struct dlfilter_place *places_find(struct places *places, uint64_t key,
						       uint64_t manner, uint64_t address)
{
	const struct place_scene *scene = &places->scene;
	uint64_t index = places->first_slot + (key ? key : auxflow_hash(0, address));
	struct place_slot *slot = &places->slots[index % PLACE_SLOTS];

	manner |= scene->manner;
	if (slot->address != address || slot->scene.manner != manner ||
	    slot->scene.user_space != scene->user_space ||
	    slot->scene.kernel_space != scene->kernel_space)
		places_fill(places, slot, manner, address);
	return &slot->place;
}

#endif
