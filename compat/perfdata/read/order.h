/*
 * Puts records in time order as perf does. Each FINISHED_ROUND record lets go of those no later
 * than the latest that was waiting at the round before; equal times keep their order. This
 * shows in the output. The reader sorts neither perf's own records nor those without a time, and
 * none at all if the events lack sample_id_all.
 */
#ifndef COMPAT_PERFDATA_READ_ORDER_H
#define COMPAT_PERFDATA_READ_ORDER_H

#include <auxflow/base.h>

struct waiting_record {
	uint64_t time, offset;
	const uint8_t *bytes;
	uint32_t input; /* its file, by number */
	bool is_copy;	/* whoever takes it frees @bytes */
};

/* All zeroes is empty. */
struct order {
	struct waiting_record *items, *spare;
	size_t capacity, spare_capacity;
	size_t next, ready, count; /* those from @next to @ready may be taken */
	uint64_t limit;		   /* of the next round */
};

/* Only while none is ready. Returns -1 if out of memory. */
int order_add(struct order *order, const struct waiting_record *record);
void order_finish_round(struct order *order);
void order_finish(struct order *order);
void order_free(struct order *order);

/* Sorted records lie all over the file, so each is fetched some time before its turn. */
static inline const struct waiting_record *order_take(struct order *order)
{
	const size_t ahead = 8;

	if (order->next + ahead < order->ready) {
		__builtin_prefetch(order->items[order->next + ahead].bytes);
		__builtin_prefetch(order->items[order->next + ahead].bytes + 63);
	}
	return order->next < order->ready ? &order->items[order->next++] : NULL;
}

#endif
