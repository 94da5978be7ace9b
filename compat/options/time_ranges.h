/* Reads the --time option, and says which times it lets pass. Once parsed, any thread may ask. */
#ifndef COMPAT_OPTIONS_TIME_RANGES_H
#define COMPAT_OPTIONS_TIME_RANGES_H

#include <auxflow/session.h>

/* All zeroes lets every time pass. */
struct time_ranges {
	struct auxflow_time_range *items;
	size_t count, capacity;
};

/*
 * @recorded holds the times of the recording's first and last samples, or zeroes if it does not
 * say. Percentages need them, and so do @relative times, which count from the first.
 */
int time_ranges_parse(struct time_ranges *ranges, const char *text,
		      struct auxflow_time_range recorded, bool relative,
		      struct auxflow_error *error);
/* Keeps what lies in @window, which must overlap a range. Returns 0, or -1 if out of memory. */
int time_ranges_narrow(struct time_ranges *ranges, struct auxflow_time_range window);
void time_ranges_free(struct time_ranges *ranges);

struct time_range_text {
	char text[sizeof("18446744073.709551615,18446744073.709551615")];
};

/* As --time takes it, here and in perf. The range must have a start. */
struct time_range_text time_range_text(struct auxflow_time_range range);

/* A sample without a time, which is zero, is always inside. */
bool time_ranges_contain(const struct time_ranges *ranges, uint64_t time);

/* The answer for @time also holds for all later times up to this one. */
uint64_t time_ranges_same_until(const struct time_ranges *ranges, uint64_t time);

#endif
