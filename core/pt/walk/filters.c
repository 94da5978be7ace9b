/* Which branch leaves the ranges of the address filters. */
#include "pt/walk/instructions.h"

#include <private/image.h>

static bool filters_stop_at(const struct auxflow_pt_settings *settings, const char *file,
			    uint64_t offset)
{
	bool restricted = false, admitted = false;

	for (size_t i = 0; i < settings->filter_count; i++) {
		const struct auxflow_pt_filter *filter = &settings->filters[i];
		bool same_file =
			file && filter->file ? !strcmp(file, filter->file) : file == filter->file;
		bool inside = same_file && offset >= filter->start &&
			      offset < filter->start + filter->size;

		if (inside && filter->stops)
			return true;
		restricted |= !filter->stops;
		admitted |= inside;
	}
	return restricted && !admitted;
}

/*
 * Whether a branch to @target is the one that the waiting TIP.PGD belongs to. The packet's own
 * address decides. Only where it has none, as under erratum SKL014, do the recorded filters.
 */
bool pt_leaves_filters(struct pt_decoder *d, uint64_t target)
{
	const struct auxflow_pt_settings *settings = &d->config->settings;
	const struct pt_flow *flow = &d->state->v.flow;
	uint8_t domain = aux_domain_of(d->config->aux, target, flow->walks_guest);
	enum code_error why;

	if (flow->phase != PT_TIP_PGD)
		return false;
	if (flow->tip_has_ip)
		return target == flow->last_ip;
	if (!settings->filter_count || domain == DOMAIN_GUEST)
		return false;
	if (domain & DOMAIN_KERNEL)
		return filters_stop_at(settings, NULL, target);

	const struct auxflow_space *space = aux_space_of(d->aux, domain, &why);
	const struct auxflow_map *map = space ? auxflow_space_find(space, target) : NULL;

	return map && filters_stop_at(settings, auxflow_image_long_name(map->image),
				      auxflow_map_offset(map, target));
}
