#include "perfdata/read/order.h"

#include <assert.h>
#include <auxflow/util.h>
#include <stdlib.h>

static void forget_taken(struct order *order)
{
	if (!order->next)
		return;
	order->count -= order->next;
	memmove(order->items, order->items + order->next, order->count * sizeof(*order->items));
	order->next = order->ready = 0;
}

int order_add(struct order *order, const struct waiting_record *record)
{
	assert(order->next == order->ready);
	forget_taken(order);
	/* The room for sorting is found now, so that letting go cannot fail. */
	if (order->count >= order->capacity || order->count >= order->spare_capacity) {
		size_t wanted = order->count + 1;

		if (auxflow_grow(&order->items, &order->capacity, wanted, sizeof(*record)) < 0 ||
		    auxflow_grow(&order->spare, &order->spare_capacity, wanted, sizeof(*record)) <
			    0)
			return -1;
	}
	order->items[order->count++] = *record;
	return 0;
}

/* One pass of a radix sort, by the byte at @shift of each time since @earliest. */
static void distribute(struct order *order, uint64_t earliest, unsigned shift)
{
	struct order before = *order;
	size_t starts[UINT8_MAX + 1] = { 0 };

	for (size_t i = 0; i < before.count; i++)
		starts[(uint8_t)((before.items[i].time - earliest) >> shift)]++;
	for (size_t digit = 0, start = 0; digit < AUXFLOW_COUNT(starts); digit++) {
		size_t count = starts[digit];

		starts[digit] = start;
		start += count;
	}
	for (size_t i = 0; i < before.count; i++)
		before.spare[starts[(uint8_t)((before.items[i].time - earliest) >> shift)]++] =
			before.items[i];
	order->items = before.spare;
	order->capacity = before.spare_capacity;
	order->spare = before.items;
	order->spare_capacity = before.capacity;
}

/* Unlike a merge of the CPUs' buffers, this costs the same however many CPUs there are. */
static void sort(struct order *order)
{
	uint64_t earliest = UINT64_MAX, latest = 0;
	bool is_sorted = true;

	for (size_t i = 0; i < order->count; i++) {
		uint64_t time = order->items[i].time;

		is_sorted &= time >= latest;
		earliest = time < earliest ? time : earliest;
		latest = time > latest ? time : latest;
	}
	for (unsigned shift = 0; !is_sorted && shift < 64 && (latest - earliest) >> shift;
	     shift += 8)
		distribute(order, earliest, shift);
}

void order_finish_round(struct order *order)
{
	forget_taken(order);
	if (!order->count)
		return;
	sort(order);
	while (order->ready < order->count && order->items[order->ready].time <= order->limit)
		order->ready++;
	order->limit = order->items[order->count - 1].time;
}

void order_finish(struct order *order)
{
	order->limit = UINT64_MAX;
	order_finish_round(order);
}

void order_free(struct order *order)
{
	for (size_t i = order->next; i < order->count; i++)
		if (order->items[i].is_copy)
			free((void *)order->items[i].bytes);
	free(order->items);
	free(order->spare);
}
