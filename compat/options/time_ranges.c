#include "options/time_ranges.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

static bool accept(const char **text, char wanted)
{
	return **text == wanted && ++*text;
}

static void skip_spaces(const char **text)
{
	while (isspace((unsigned char)**text))
		++*text;
}

/* Seconds with up to nine decimals. Nothing at all is zero, which is an open end. */
static uint64_t read_seconds(const char **text)
{
	uint64_t time = 0;

	skip_spaces(text);
	while (isdigit((unsigned char)**text))
		time = time * 10 + (uint64_t)(*(*text)++ - '0') * NANOSECONDS_PER_SECOND;
	if (!accept(text, '.'))
		return time;
	for (uint64_t unit = NANOSECONDS_PER_SECOND / 10; unit && isdigit((unsigned char)**text);
	     unit /= 10)
		time += (uint64_t)(*(*text)++ - '0') * unit;
	return time;
}

/* "start,stop", and the spaces that part it from the next one. */
static bool read_absolute(const char **text, struct auxflow_time_range *range)
{
	range->start = read_seconds(text);
	if (!accept(text, ','))
		return false;
	range->end = read_seconds(text);
	if (**text && !isspace((unsigned char)**text))
		return false;
	skip_spaces(text);
	return !range->end || range->end >= range->start;
}

static bool read_percentage(const char **text, double *share)
{
	char *end;

	*share = strtod(*text, &end) / 100;
	*text = end;
	return accept(text, '%');
}

/* "10%/2" is the second tenth, "10%" the first, and "10%-30%" what lies between. */
static bool read_shares(const char **text, double *start, double *end)
{
	double share;
	long slice = 1;

	if (!read_percentage(text, &share))
		return false;
	if (accept(text, '-')) {
		*start = share;
		return read_percentage(text, end);
	}
	if (accept(text, '/')) {
		char *rest;

		slice = strtol(*text, &rest, 10);
		*text = rest;
	} else if (**text) {
		return false;
	}
	*start = share * ((double)slice - 1);
	*end = share * (double)slice;
	return share > 0;
}

static bool time_at_share(struct auxflow_time_range recorded, double share, uint64_t *time)
{
	double whole = (double)(recorded.end - recorded.start);
	double rounded = (double)recorded.start + round(share * whole);

	if (!(share >= 0 && share <= 1 && rounded < 0x1p64))
		return false;
	*time = (uint64_t)rounded;
	return true;
}

static bool read_relative(const char **text, struct auxflow_time_range recorded,
			  struct auxflow_time_range *range)
{
	double start, end;

	if (!read_shares(text, &start, &end) || (**text && !accept(text, ',')) ||
	    !time_at_share(recorded, start, &range->start) ||
	    !time_at_share(recorded, end, &range->end))
		return false;
	/* Neighbouring slices must not share a sample. */
	if (range->end > range->start && range->end != recorded.end)
		range->end--;
	return true;
}

static int read_ranges(struct time_ranges *ranges, const char *text,
		       struct auxflow_time_range recorded, struct auxflow_error *error)
{
	bool percentages = strchr(text, '%');
	const char *next = text;

	do {
		struct auxflow_time_range range;

		if (percentages ? !read_relative(&next, recorded, &range)
				: !read_absolute(&next, &range))
			return auxflow_fail(
				error, "'%s' is not like 1.5,2.25 or 10%%/2 or 10%%-30%%", text);
		if (!percentages && ranges->count &&
		    ranges->items[ranges->count - 1].end >= range.start)
			return auxflow_fail(error, "the ranges in '%s' overlap", text);
		if (auxflow_grow(&ranges->items, &ranges->capacity, ranges->count + 1,
				 sizeof(range)))
			return auxflow_out_of_memory(error);
		ranges->items[ranges->count++] = range;
	} while (*next);
	return 0;
}

int time_ranges_parse(struct time_ranges *ranges, const char *text,
		      struct auxflow_time_range recorded, bool relative,
		      struct auxflow_error *error)
{
	if ((relative || strchr(text, '%')) && !recorded.start && !recorded.end)
		return auxflow_fail(error, "percentages and --reltime need the times of the first "
					   "and last samples, which this recording does not give");
	if (read_ranges(ranges, text, recorded, error))
		return -1;
	/* As in perf, this closes an open end at the first sample. */
	for (size_t i = 0; relative && i < ranges->count; i++) {
		ranges->items[i].start += recorded.start;
		ranges->items[i].end += recorded.start;
	}
	return 0;
}

int time_ranges_narrow(struct time_ranges *ranges, struct auxflow_time_range window)
{
	size_t kept = 0;

	if (auxflow_grow(&ranges->items, &ranges->capacity, 1, sizeof(window)))
		return -1;
	for (size_t i = 0; i < ranges->count; i++) {
		struct auxflow_time_range range = ranges->items[i];

		if (range.start < window.start)
			range.start = window.start;
		if (window.end && (!range.end || range.end > window.end))
			range.end = window.end;
		if (!range.end || range.start <= range.end)
			ranges->items[kept++] = range;
	}
	if (!kept)
		ranges->items[kept++] = window;
	ranges->count = kept;
	return 0;
}

void time_ranges_free(struct time_ranges *ranges)
{
	free(ranges->items);
	*ranges = (struct time_ranges){ 0 };
}

struct time_range_text time_range_text(struct auxflow_time_range range)
{
	struct time_range_text result;
	int length =
		sprintf(result.text, "%" PRIu64 ".%09" PRIu64 ",",
			range.start / NANOSECONDS_PER_SECOND, range.start % NANOSECONDS_PER_SECOND);

	if (range.end)
		sprintf(result.text + length, "%" PRIu64 ".%09" PRIu64,
			range.end / NANOSECONDS_PER_SECOND, range.end % NANOSECONDS_PER_SECOND);
	return result;
}

bool time_ranges_contain(const struct time_ranges *ranges, uint64_t time)
{
	for (size_t i = 0; i < ranges->count; i++)
		if (time >= ranges->items[i].start &&
		    (time <= ranges->items[i].end || !ranges->items[i].end))
			return true;
	return !time || !ranges->count;
}

uint64_t time_ranges_same_until(const struct time_ranges *ranges, uint64_t time)
{
	uint64_t last = ranges->count && !time ? 0 : UINT64_MAX;

	for (size_t i = 0; i < ranges->count; i++) {
		const struct auxflow_time_range *range = &ranges->items[i];

		if (range->start > time && range->start - 1 < last)
			last = range->start - 1;
		if (range->end >= time && range->end < last)
			last = range->end;
	}
	return last;
}
