#include "options/lists.h"

#include <auxflow/output.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define FILE_PREFIX "file://"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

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

/* perf would keep a carriage return or a last blank, and then match nothing. */
static int add_names_of_line(struct name_list *list, char *line, struct auxflow_error *error)
{
	if (!strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		line += strlen(BYTE_ORDER_MARK);
	for (char *name; (name = strsep(&line, "\r\n"));) {
		for (char *end = strchr(name, '\0'); end > name && isblank((unsigned char)end[-1]);)
			*--end = '\0';
		if (*name && add_name(list, name, error))
			return -1;
	}
	return 0;
}

static int add_lines(struct name_list *list, const char *path, struct auxflow_error *error)
{
	FILE *file = fopen(path, "re");
	char *line = NULL;
	size_t capacity = 0;
	int result = 0;

	if (!file)
		return auxflow_fail(error, "%s: %s", path, strerror(errno));
	auxflow_input_note(path, 0);
	while (!result && getline(&line, &capacity, file) > 0)
		result = add_names_of_line(list, line, error);
	free(line);
	fclose(file);
	return result;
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
			    : add_lines(list, entry + strlen(FILE_PREFIX), error))
			return -1;
	}
	if (list->count)
		qsort(list->names, list->count, sizeof(*list->names), compare_names);
	return 0;
}

bool name_list_has(const struct name_list *list, const char *name)
{
	return list->count && bsearch(&name, list->names, list->count, sizeof(name), compare_names);
}

void name_list_free(struct name_list *list)
{
	free(list->names);
	auxflow_arena_free(&list->arena);
	*list = (struct name_list){ 0 };
}

static int add_number(struct number_set *list, uint64_t number, struct auxflow_error *error)
{
	if (auxflow_grow(&list->numbers, &list->capacity, list->count + 1, sizeof(number)))
		return auxflow_out_of_memory(error);
	list->numbers[list->count++] = number;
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
		if (add_number(list, number, error))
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
		else if (add_number(list, address, error))
			return -1;
	}
	names->count = kept;
	return 0;
}

bool number_set_has(const struct number_set *list, uint64_t number, uint64_t reach)
{
	for (size_t i = 0; i < list->count; i++)
		if (number == list->numbers[i] ||
		    (number > list->numbers[i] && number - list->numbers[i] < reach))
			return true;
	return false;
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
