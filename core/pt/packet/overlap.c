#include "pt/packet/overlap.h"

#include "pt/packet/packet.h"

/* perf pads each buffer with zeroes to a multiple of eight bytes. */
#define MAX_PADDING 7

struct span {
	const uint8_t *start, *end;
};

/* Where the new bytes of a buffer begin, and whether they follow on from the old ones. */
struct join {
	const uint8_t *fresh;
	bool continues;
};

static const uint8_t *first_psb(const uint8_t *start, const uint8_t *end)
{
	return auxflow_pt_find_psb(start, (size_t)(end - start));
}

static const uint8_t *last_psb(struct span span)
{
	for (ptrdiff_t at = span.end - span.start - AUXFLOW_PT_PSB_SIZE; at >= 0; at--)
		if (span.start[at] == 2 &&
		    auxflow_pt_find_psb(span.start + at, AUXFLOW_PT_PSB_SIZE))
			return span.start + at;
	return NULL;
}

const uint8_t *pt_psb_tsc(const uint8_t *psb, const uint8_t *end, uint64_t *tsc)
{
	uint8_t item_size = 0;

	for (const uint8_t *at = psb; at < end;) {
		struct auxflow_pt_packet packet =
			auxflow_pt_parse(at, (size_t)(end - at), &item_size);

		if (pt_is(&packet, PT_SET(BAD) | PT_SET(PSBEND)))
			break;
		if (packet.type == AUXFLOW_PT_TSC) {
			*tsc = packet.payload;
			return at;
		}
		at += packet.size;
	}
	return NULL;
}

/* @match is the place in the new buffer that corresponds to the old one's end, padding included. */
static struct join join_at(const uint8_t *match, struct span old)
{
	ptrdiff_t back = MAX_PADDING;

	while (back && match[-back] == old.end[-back])
		back--;
	return (struct join){ match - back, true };
}

/* Finds the last TSC in a PSB+ of @old, giving up a last PSB+ that is cut short. */
static const uint8_t *last_tsc(struct span *old, uint64_t *tsc)
{
	for (int tries = 0; tries < 2; tries++) {
		const uint8_t *psb = last_psb(*old);
		const uint8_t *packet = psb ? pt_psb_tsc(psb, old->end, tsc) : NULL;

		if (packet || !psb)
			return packet;
		old->end = psb;
	}
	return NULL;
}

static struct join join_by_tsc(struct span old, struct span new)
{
	uint64_t old_tsc, new_tsc;
	const uint8_t *old_packet = last_tsc(&old, &old_tsc);

	if (!old_packet)
		return (struct join){ new.start, false };
	for (const uint8_t *psb = new.start; psb; psb = first_psb(psb + 1, new.end)) {
		const uint8_t *packet = pt_psb_tsc(psb, new.end, &new_tsc);

		if (!packet)
			continue;

		int64_t later = (int64_t)((new_tsc - old_tsc) << 8);

		if (!later && new.end - packet >= old.end - old_packet)
			return join_at(packet + (old.end - old_packet), old);
		if (later > 0)
			return (struct join){ psb, false };
	}
	return (struct join){ new.end, false };
}

static struct join join_by_bytes(struct span old, struct span new)
{
	for (const uint8_t *psb = old.start; psb; psb = first_psb(psb + 1, old.end)) {
		ptrdiff_t shared = old.end - psb;

		if (shared <= new.end - new.start && !memcmp(psb, new.start, (size_t)shared))
			return join_at(new.start + shared, old);
	}
	return (struct join){ new.start, false };
}

static struct join find_join(struct span old, struct span new, bool has_tsc)
{
	new.start = first_psb(new.start, new.end);
	old.start = first_psb(old.start, old.end);
	if (!new.start || !old.start)
		return (struct join){ new.start ? new.start : new.end, false };
	return has_tsc ? join_by_tsc(old, new) : join_by_bytes(old, new);
}

size_t auxflow_pt_overlap(const struct auxflow_pt_settings *settings,
			  const struct auxflow_aux_data *earlier,
			  const struct auxflow_aux_data *next, bool *continues)
{
	struct join join = { next->bytes, true };

	if (settings->snapshots || settings->aux_samples)
		join = find_join((struct span){ earlier->bytes, earlier->bytes + earlier->size },
				 (struct span){ next->bytes, next->bytes + next->size },
				 settings->has_tsc);
	*continues = join.continues;
	return (size_t)(join.fresh - next->bytes);
}
