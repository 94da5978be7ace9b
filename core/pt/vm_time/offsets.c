/* The TSC offset of each virtual CPU, and the user's way of giving them. */
#include "pt/vm_time/correlate.h"

#include <errno.h>
#include <private/host.h>
#include <stdlib.h>

#define DRY_RUN "dry-run"

static const char *skip_blanks(const char *text)
{
	return text + strspn(text, " \t\n\v\f\r");
}

bool auxflow_pt_correlation_is_dry(const char *arguments)
{
	return arguments && !strncmp(skip_blanks(arguments), DRY_RUN, strlen(DRY_RUN));
}

/* An entry that exists stays as it is. */
static struct vm_offset *find_or_add(struct vm_offsets *offsets, uint64_t vmcs, uint64_t ticks)
{
	struct vm_offset *offset = auxflow_table_get(&offsets->by_vmcs, vmcs);

	if (offset)
		return offset;
	offset = malloc(sizeof(*offset));
	if (!offset || auxflow_table_put(&offsets->by_vmcs, vmcs, offset)) {
		free(offset);
		offsets->out_of_memory = true;
		return NULL;
	}
	*offset = (struct vm_offset){ .vmcs = vmcs, .ticks = ticks, .certain = ticks };
	return offset;
}

struct vm_offset *vm_offsets_find(struct vm_offsets *offsets, uint64_t vmcs)
{
	return vmcs || offsets->fallback ? find_or_add(offsets, vmcs, offsets->fallback) : NULL;
}

/* Moves *@text past the number and any blanks, if there is one. */
static bool read_number(const char **text, uint64_t *number)
{
	char *end;

	errno = 0;
	*number = strtoull(*text, &end, 0);
	if (errno || end == *text)
		return false;
	*text = skip_blanks(end);
	return true;
}

int vm_offsets_parse(struct vm_offsets *offsets, const char *arguments, struct auxflow_error *error)
{
	const char *text = skip_blanks(arguments ? arguments : "");
	uint64_t ticks, vmcs;

	if (auxflow_pt_correlation_is_dry(text))
		text = skip_blanks(text + strlen(DRY_RUN));
	while (*text) {
		if (!read_number(&text, &ticks))
			return auxflow_fail(error, "--vm-time-correlation: no TSC offset at '%s'",
					    text);
		if (*text != ':')
			offsets->fallback = ticks;
		for (char separator = ':'; *text == separator; separator = ',') {
			const char *place = text++;

			if (!read_number(&text, &vmcs) || !vmcs)
				return auxflow_fail(error, "--vm-time-correlation: no VMCS at '%s'",
						    place);
			if (!find_or_add(offsets, vmcs, ticks))
				return auxflow_out_of_memory(error);
		}
	}
	return 0;
}
