#include "sections.h"

#include <stdlib.h>

/* The index of the first step whose time is above @time. */
static uint32_t first_after(const struct auxflow_run *run, uint64_t time)
{
	uint32_t low = 0, high = run->count;

	if (time == UINT64_MAX)
		return high;
	if (!high || run->steps[0].time > time)
		return 0;
	while (low < high && run->steps[high - 1].time > time) {
		uint32_t middle = low + (high - low) / 2;

		if (run->steps[middle].time > time)
			high = middle;
		else
			low = middle + 1;
	}
	return high;
}

struct extent {
	uint64_t steps, last_time;
};

static void take_steps(struct extent *extent, struct step_writer *writer,
		       const struct auxflow_run *run, uint32_t first, uint32_t end)
{
	if (first < end)
		*extent = (struct extent){ extent->steps + end - first, run->steps[end - 1].time };
	if (writer)
		step_writer_add(writer, run, first, end);
}

/* Finds the section's steps in @flow, and gives them to @writer unless that is NULL. */
static struct extent visit_steps(const struct section *section, const struct auxflow_flow *flow,
				 struct step_writer *writer)
{
	struct auxflow_time_range times = section->times;
	const struct auxflow_run *earlier = NULL;
	struct extent extent = { 0, 0 };

	for (const struct auxflow_run *run = flow->runs; run < flow->runs + flow->run_count;
	     run++) {
		if (!run->count || thread_key_of_context(&run->origin->context) != section->thread)
			continue;

		uint32_t first =
			times.start && !extent.steps ? first_after(run, times.start - 1) : 0;

		if (first == run->count) {
			earlier = run;
			continue;
		}
		if (!first && earlier && !extent.steps)
			take_steps(&extent, writer, earlier, earlier->count - 1, earlier->count);

		uint32_t end = first_after(run, times.end);

		take_steps(&extent, writer, run, first - (first > 0), end + (end < run->count));
		if (end < run->count)
			break;
	}
	if (earlier && !extent.steps)
		take_steps(&extent, writer, earlier, earlier->count - 1, earlier->count);
	return extent;
}

bool section_list_add(struct section_list *list, struct section *section)
{
	if (auxflow_grow(&list->items, &list->capacity, list->count + 1, sizeof(struct section *)))
		return false;
	list->items[list->count++] = section;
	list->steps += section->steps;
	section->references++;
	return true;
}

bool section_list_order(struct section_list *list, struct sections *all,
			const struct auxflow_flow *flow, uint64_t thread,
			struct auxflow_time_range times)
{
	struct section *section = malloc(sizeof(*section));

	if (!section)
		return false;
	*section = (struct section){
		.all = all, .next = all->ordered, .thread = thread, .times = times
	};

	struct extent extent = visit_steps(section, flow, NULL);

	section->steps = extent.steps;
	section->last_time = extent.last_time;
	if (!section_list_add(list, section)) {
		free(section);
		return false;
	}
	all->ordered = section;
	all->steps += section->steps;
	return true;
}

bool sections_write(struct section *ordered, const struct auxflow_flow *flow)
{
	struct step_writer *writer = ordered ? malloc(sizeof(*writer)) : NULL;
	struct auxflow_text log = { 0 };
	bool failed = ordered && !writer;

	for (struct section *section = ordered, *next; section && !failed; section = next) {
		next = section->next;
		log.length = 0;
		step_writer_begin(writer, &log, section->steps);
		visit_steps(section, flow, writer);
		/* A text that has grown would keep up to twice the room that it needs. */
		section->log = (struct auxflow_text){ .data = malloc(log.length + 1),
						      .length = log.length };
		failed = log.failed || !section->log.data;
		if (!failed && log.length)
			memcpy(section->log.data, log.data, log.length);
		atomic_store(&section->is_written, true);
	}
	auxflow_text_free(&log);
	free(writer);
	return !failed;
}

void section_list_drop_first(struct section_list *list, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		struct section *section = list->items[i];

		list->steps -= section->steps;
		if (--section->references)
			continue;
		section->all->steps -= section->steps;
		section->next_unwanted = section->all->unwanted;
		section->all->unwanted = section;
	}
	list->count -= count;
	if (count)
		memmove(list->items, list->items + count, list->count * sizeof(struct section *));
}

void section_list_free(struct section_list *list)
{
	section_list_drop_first(list, list->count);
	free(list->items);
	*list = (struct section_list){ 0 };
}

static void free_unwanted(struct sections *all, bool even_unwritten)
{
	for (struct section **link = &all->unwanted, *section; (section = *link);) {
		if (!even_unwritten && !atomic_load(&section->is_written)) {
			link = &section->next_unwanted;
			continue;
		}
		*link = section->next_unwanted;
		free(section->log.data);
		free(section);
	}
}

struct section *sections_end_batch(struct sections *all)
{
	struct section *ordered = all->ordered;

	all->ordered = NULL;
	free_unwanted(all, false);
	return ordered;
}

void sections_free(struct sections *all)
{
	free_unwanted(all, true);
}
