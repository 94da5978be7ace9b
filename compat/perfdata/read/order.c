#include "perfdata/read/order.h"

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

static size_t end_of_run(const struct order *order, size_t start)
{
	size_t end = start + 1;

	while (end < order->count && order->items[end - 1].time <= order->items[end].time)
		end++;
	return end < order->count ? end : order->count;
}

static void merge(struct order *order, size_t start, size_t middle, size_t end)
{
	const struct waiting_record *left = order->items + start, *left_end = order->items + middle;
	const struct waiting_record *right = left_end, *right_end = order->items + end;
	struct waiting_record *to = order->spare + start;

	/* CPUs take turns too irregularly to branch on. */
	while (left < left_end && right < right_end) {
		bool from_left = left->time <= right->time;

		*to++ = *(from_left ? left : right);
		left += from_left;
		right += !from_left;
	}
	to = mempcpy(to, left, (size_t)(left_end - left) * sizeof(*to));
	memcpy(to, right, (size_t)(right_end - right) * sizeof(*to));
}

/* Each CPU's buffer is already in order, so merging the runs that are there takes few passes. */
static void sort(struct order *order)
{
	while (end_of_run(order, 0) < order->count) {
		struct order before = *order;

		for (size_t start = 0, end; start < order->count; start = end) {
			size_t middle = end_of_run(order, start);

			end = end_of_run(order, middle);
			merge(order, start, middle, end);
		}
		order->items = before.spare;
		order->capacity = before.spare_capacity;
		order->spare = before.items;
		order->spare_capacity = before.capacity;
	}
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
