#include "options/lists.h"

#include "options/lines.h"
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define FILE_PREFIX "file://"
/* A list from a file can have thousands of entries. */
#define MOST_WARNINGS 10

static int compare_names(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int add_name(struct name_list *list, const char *name, struct auxflow_error *error)
{
	const char *copy = auxflow_arena_string(&list->arena, name);

	if (!copy || auxflow_grow(&list->names, &list->capacity, list->count + 1, sizeof(copy)))
		return auxflow_out_of_memory(error);
	list->names[list->count++] = copy;
	return 0;
}

static int add_line(void *list, char *line, struct auxflow_error *error)
{
	return add_name(list, line, error);
}

static int finish_names(struct name_list *list, struct auxflow_error *error)
{
	size_t kept = 0;

	if (!list->count)
		return 0;
	qsort(list->names, list->count, sizeof(*list->names), compare_names);
	for (size_t i = 0; i < list->count; i++)
		if (!kept || strcmp(list->names[i], list->names[kept - 1]))
			list->names[kept++] = list->names[i];
	list->count = kept;
	list->matched = auxflow_arena_alloc(&list->arena, kept * sizeof(*list->matched));
	return list->matched ? 0 : auxflow_out_of_memory(error);
}

int name_list_parse(struct name_list *list, const char *text, struct auxflow_error *error)
{
	if (!text)
		return 0;

	char *rest = auxflow_arena_string(&list->arena, text);

	if (!rest)
		return auxflow_out_of_memory(error);
	list->given = true;
	while (rest && *rest) {
		const char *entry = strsep(&rest, ",");

		if (strncmp(entry, FILE_PREFIX, strlen(FILE_PREFIX))
			    ? add_name(list, entry, error)
			    : lines_read(entry + strlen(FILE_PREFIX), add_line, list, error))
			return -1;
	}
	return finish_names(list, error);
}

/* It is written only once, so that the threads do not fight over its cache line. */
static void note_match(_Atomic bool *matched)
{
	if (!atomic_load_explicit(matched, memory_order_relaxed))
		atomic_store_explicit(matched, true, memory_order_relaxed);
}

bool name_list_has(const struct name_list *list, const char *name)
{
	const char **found =
		list->count ? bsearch(&name, list->names, list->count, sizeof(name), compare_names)
			    : NULL;

	if (found)
		note_match(&list->matched[found - list->names]);
	return found;
}

static void warn_of_rest(size_t unmatched, const char *option, const char *where)
{
	if (unmatched > MOST_WARNINGS)
		auxflow_warn("%s: %zu more matched nothing%s", option, unmatched - MOST_WARNINGS,
			     where);
}

void name_list_warn_unmatched(const struct name_list *list, const char *option, const char *where)
{
	size_t unmatched = 0;

	for (size_t i = 0; i < list->count; i++)
		if (!list->matched[i] && unmatched++ < MOST_WARNINGS)
			auxflow_warn("%s: '%s' matched nothing%s", option, list->names[i], where);
	warn_of_rest(unmatched, option, where);
}

void name_list_free(struct name_list *list)
{
	free(list->names);
	auxflow_arena_free(&list->arena);
	*list = (struct name_list){ 0 };
}

static int add_number(struct number_set *list, uint64_t number, const char *name,
		      struct auxflow_error *error)
{
	if (auxflow_grow(&list->numbers, &list->capacity, list->count + 1, sizeof(*list->numbers)))
		return auxflow_out_of_memory(error);
	list->numbers[list->count++] = (struct listed_number){ .value = number, .name = name };
	return 0;
}

int number_set_parse(struct number_set *list, const char *text, struct auxflow_error *error)
{
	for (const char *next = text; next;) {
		char *end;
		uint64_t number = (uint64_t)strtoll(next, &end, 10);

		if (*end && *end != ',')
			return auxflow_fail(error, "'%s' is not a list of numbers", text);
		if (number_set_has(list, number, 0))
			return auxflow_fail(error, "'%s' has a number twice", text);
		if (add_number(list, number, NULL, error))
			return -1;
		next = *end ? end + 1 : NULL;
	}
	return 0;
}

int number_set_take_addresses(struct number_set *list, struct name_list *names,
			      struct auxflow_error *error)
{
	size_t kept = 0;

	for (size_t i = 0; i < names->count; i++) {
		char *end;

		errno = 0;
		uint64_t address = strtoull(names->names[i], &end, 16);

		if (errno || end == names->names[i] || end[strspn(end, " \t")])
			names->names[kept++] = names->names[i];
		else if (add_number(list, address, names->names[i], error))
			return -1;
	}
	names->count = kept;
	return 0;
}

bool number_set_has(const struct number_set *list, uint64_t number, uint64_t reach)
{
	bool found = false;

	for (size_t i = 0; i < list->count; i++) {
		uint64_t listed = list->numbers[i].value;

		if (number == listed || (number > listed && number - listed < reach)) {
			note_match(&list->numbers[i].matched);
			found = true;
		}
	}
	return found;
}

void number_set_warn_unmatched(const struct number_set *list, const char *option, const char *where)
{
	size_t unmatched = 0;

	for (size_t i = 0; i < list->count; i++) {
		const struct listed_number *entry = &list->numbers[i];

		if (entry->matched || unmatched++ >= MOST_WARNINGS)
			continue;
		if (entry->name)
			auxflow_warn("%s: '%s' is read as an address, and matched nothing%s",
				     option, entry->name, where);
		else
			auxflow_warn("%s: %" PRId64 " matched nothing%s", option,
				     (int64_t)entry->value, where);
	}
	warn_of_rest(unmatched, option, where);
}

void number_set_free(struct number_set *list)
{
	free(list->numbers);
	*list = (struct number_set){ 0 };
}

static bool read_cpu(const char **text, unsigned long *cpu)
{
	char *end;

	if (!isdigit((unsigned char)**text))
		return false;
	*cpu = strtoul(*text, &end, 0);
	*text = end;
	return true;
}

/* "3" or "3-5", and the comma after it. */
static bool read_cpu_range(const char **text, unsigned long *first, unsigned long *last)
{
	if (!read_cpu(text, first))
		return false;
	*last = *first;
	if (**text == '-') {
		++*text;
		if (!read_cpu(text, last))
			return false;
	}
	return *first <= *last && (!**text || *(*text)++ == ',');
}

static int mark_cpus(bool *cpus, const char *text, uint32_t cpu_count, struct auxflow_error *error)
{
	const char *next = text;

	do {
		unsigned long first, last;

		if (!read_cpu_range(&next, &first, &last))
			return auxflow_fail(error, "'%s' is not a list like 0,2-5", text);
		if (last >= cpu_count || last >= AUXFLOW_MAX_CPUS)
			return auxflow_fail(error, "the recorded machine has no CPU %lu", last);
		for (unsigned long cpu = first; cpu <= last; cpu++) {
			if (cpus[cpu])
				return auxflow_fail(error, "'%s' has CPU %lu twice", text, cpu);
			cpus[cpu] = true;
		}
	} while (*next);
	return 0;
}

bool *cpu_list_parse(const char *text, uint32_t cpu_count, struct auxflow_error *error)
{
	bool *cpus = calloc(AUXFLOW_MAX_CPUS, sizeof(*cpus));

	if (!cpus) {
		auxflow_out_of_memory(error);
	} else if (mark_cpus(cpus, text, cpu_count, error)) {
		free(cpus);
		return NULL;
	}
	return cpus;
}
