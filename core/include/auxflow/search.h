/*
 * Finds the functions of <auxflow/calls.h> that a user means by a name. That is the name that the
 * reports or "script" print, a C++ name without its parameters, or a label such as "step (prog)".
 */
#ifndef AUXFLOW_SEARCH_H
#define AUXFLOW_SEARCH_H

#include <auxflow/calls.h>

/* Remembers answers, so each thread needs its own. Set @wanted in zeroes; free @answers later. */
struct auxflow_search {
	const char *wanted;
	struct auxflow_text answers; /* a byte for each function: 1 for no, 2 for yes, or 0 */
};

/* Call auxflow_search_may_match() instead, which is quick for a function that it has seen. */
AUXFLOW_API bool auxflow_search_learn(struct auxflow_search *search,
				      const struct auxflow_calls *calls, uint32_t function);

/*
 * Labels are known only at the end, so this also says yes for all functions that may get the wanted
 * one. Any thread may ask.
 */
static inline bool auxflow_search_may_match(struct auxflow_search *search,
					    const struct auxflow_calls *calls, uint32_t function)
{
	if (function < search->answers.length && search->answers.data[function])
		return search->answers.data[function] == 2;
	return auxflow_search_learn(search, calls, function);
}

/* After auxflow_calls_finish(). Returns 1, 0, or -1 if out of memory. */
AUXFLOW_API int auxflow_search_matches(struct auxflow_calls *calls, uint32_t function,
				       const char *wanted);

/* Says that no such function ran in @recording, lists similar names, and returns -1. */
AUXFLOW_API int auxflow_search_fail(const struct auxflow_calls *calls, const char *recording,
				    const char *wanted, struct auxflow_error *error);

#endif
