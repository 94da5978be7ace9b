#include "pt/walk/errors.h"

#include "pt/packet/packet.h"

#include <auxflow/damage.h>
#include <private/host.h>

static enum auxflow_cause why_unreadable(const struct pt_decoder *d)
{
	/* A worker's prediction does not say why a space is lacking. */
	if (!d->aux->space)
		return d->aux->domain & DOMAIN_GUEST ? AUXFLOW_CAUSE_NO_GUEST
						     : AUXFLOW_CAUSE_NO_THREAD;
	switch (d->code_error) {
	case CODE_NO_FILE:
		return AUXFLOW_CAUSE_NO_FILE;
	case CODE_READ_FAILED:
		return AUXFLOW_CAUSE_SHORT_FILE;
	case CODE_NOT_AN_INSTRUCTION:
		return AUXFLOW_CAUSE_NOT_AN_INSTRUCTION;
	default:
		return AUXFLOW_CAUSE_NO_MAP;
	}
}

static enum auxflow_cause cause_of(const struct pt_decoder *d)
{
	switch (d->state->v.draft.error) {
	case PT_ERROR_NO_INSTRUCTION:
		return why_unreadable(d);
	case PT_ERROR_MISMATCH:
		return AUXFLOW_CAUSE_MISMATCH;
	case PT_ERROR_LOOP:
		return AUXFLOW_CAUSE_LOOP;
	case PT_ERROR_OVERFLOW:
		return AUXFLOW_CAUSE_OVERFLOW;
	case PT_ERROR_BROKEN_PTWRITE:
		return AUXFLOW_CAUSE_BROKEN_PTWRITE;
	default:
		return AUXFLOW_CAUSE_BAD_PACKET;
	}
}

/* A bad packet is an error of its own, which counts what follows it. */
static bool ends_search(const struct auxflow_pt_packet *packet, bool needs_whole_ip)
{
	if (pt_is(packet, PT_TIPS | PT_SET(FUP)))
		return !needs_whole_ip || packet->count == 3 || packet->count == 6;
	return pt_is(packet, PT_SET(PSB) | PT_SET(OVF) | PT_SET(BAD));
}

/* The bytes between the cursor and the packet that the walk will go on from. */
static uint64_t search_length(const struct pt_decoder *d)
{
	const struct pt_values *v = &d->state->v;
	const uint8_t *at = v->cursor.next, *end = v->cursor.end;
	uint8_t item_size = v->cursor.item_size;
	uint64_t length = 0;

	for (size_t next = v->cursor.loaded;;) {
		if (at == end) {
			if (next == d->stream->count || d->stream->segments[next].trace_nr)
				return length;
			at = d->stream->segments[next].bytes;
			end = at + d->stream->segments[next++].size;
		}

		struct auxflow_pt_packet packet = auxflow_pt_parse_with_errata(
			at, (size_t)(end - at), &item_size, v->cursor.errata);

		if (ends_search(&packet, v->flow.phase == PT_SEEK_FULL_IP))
			return length;
		at += packet.size;
		length += packet.size;
	}
}

void pt_describe_error(const struct pt_decoder *d, struct step_note *note)
{
	const struct pt_values *v = &d->state->v;
	enum auxflow_cause cause = cause_of(d);
	const struct auxflow_map *map = cause <= AUXFLOW_CAUSE_LOOP && d->aux->space
						? auxflow_space_find(d->aux->space, v->draft.from)
						: NULL;
	uint64_t skipped = cause == AUXFLOW_CAUSE_BAD_PACKET;

	if (v->flow.phase == PT_SEEK_FULL_IP || v->flow.phase == PT_SEEK_IP)
		skipped += search_length(d);
	note->value = v->draft.from;
	note->image = map ? map->image : NULL;
	note->offset = pt_offset(&v->cursor, d->stream);
	note->skipped = skipped < UINT32_MAX ? (uint32_t)skipped : UINT32_MAX;
	note->cause = (uint8_t)cause;
}
