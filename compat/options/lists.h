/*
 * Option values that are lists, parted by commas. All zeroes is a list that was not given. Any
 * thread may look in one, which remembers the entries that were found.
 */
#ifndef COMPAT_OPTIONS_LISTS_H
#define COMPAT_OPTIONS_LISTS_H

#include <auxflow/util.h>

struct name_list {
	bool given;
	const char **names;    /* sorted */
	_Atomic bool *matched; /* for each name */
	size_t count, capacity;
	struct auxflow_arena arena;
};

struct number_set {
	struct listed_number {
		uint64_t value;
		const char *name; /* as it was written, if it was taken from a list of names */
		_Atomic bool matched;
	} * numbers;
	size_t count, capacity;
};

/* An entry "file://PATH" stands for the lines of that file. A null @text does nothing. */
int name_list_parse(struct name_list *list, const char *text, struct auxflow_error *error);
bool name_list_has(const struct name_list *list, const char *name);
void name_list_free(struct name_list *list);

/* Decimal numbers. A null @text does nothing. */
int number_set_parse(struct number_set *list, const char *text, struct auxflow_error *error);
/* Moves to @list all names that can be read as hexadecimal numbers. */
int number_set_take_addresses(struct number_set *list, struct name_list *names,
			      struct auxflow_error *error);
/* Whether @number is in the list, or less than @reach above an entry. */
bool number_set_has(const struct number_set *list, uint64_t number, uint64_t reach);
void number_set_free(struct number_set *list);

/* These name on standard error the entries that were never found. @where ends the sentence. */
void name_list_warn_unmatched(const struct name_list *list, const char *option, const char *where);
void number_set_warn_unmatched(const struct number_set *list, const char *option,
			       const char *where);

/* Reads "0,2-5" into AUXFLOW_MAX_CPUS flags, to be freed. All must lie below @cpu_count. */
bool *cpu_list_parse(const char *text, uint32_t cpu_count, struct auxflow_error *error);

#endif
