/* Putting cached text together, with the room for a whole line checked once. */
#ifndef COMPAT_SCRIPT_PEN_H
#define COMPAT_SCRIPT_PEN_H

#include "script/cache/cache.h"

#ifdef __x86_64__
#define WIDE_MOVES __attribute__((target("avx2")))
#define HAS_WIDE_MOVES __builtin_cpu_supports("avx2")
#else
#define WIDE_MOVES
#define HAS_WIDE_MOVES false
#endif

/* The free end of the output. A local copy stays in registers, where bytes written cannot change
 * it. */
struct pen {
	char *at, *end;
};

HOT struct pen take_pen(const struct auxflow_text *out)
{
	return (struct pen){ out->data + out->length, out->data + out->capacity };
}

HOT void lay_down_pen(struct auxflow_text *out, struct pen pen)
{
	out->length = (size_t)(pen.at - out->data);
}

HOT bool make_room(struct auxflow_text *out, struct pen *pen, size_t size)
{
	if (!RARELY((size_t)(pen->end - pen->at) <= size))
		return true;
	lay_down_pen(out, *pen);

	bool grown = auxflow_text_reserve(out, size);

	*pen = take_pen(out);
	return grown;
}

/* A run of edge parts after the first. */
struct further_run {
	const char *text;
	uint32_t length;
};

HOT struct further_run further_run_at(const char *stored)
{
	struct further_run run = { .text = stored + sizeof(run.length) };

	memcpy(&run.length, stored, sizeof(run.length));
	return run;
}

HOT char *finish_call(char *to, const struct auxflow_sample *sample, const char *stored)
{
	struct further_run run = further_run_at(stored);

	to = copy_chunks(fill_chunks(to, (uint32_t)sample->depth), run.text, run.length);
	run = further_run_at(run.text + run.length);
	return copy_chunks(fill_chunks(to, noted_width(sample)), run.text, run.length);
}

/* The room that the cached parts of any line need. */
HOT size_t longest_line(const struct cache *cache, const struct head *head)
{
	return head->text.length + cache->longest_edge + CHUNK;
}

HOT size_t spaces_in(const struct auxflow_sample *sample, enum plan_form form)
{
	return form == PLAN_CALL ? (size_t)sample->depth + noted_width(sample) : 0;
}

#endif
