#include "options/lines.h"

#include <auxflow/output.h>
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static int split(char *text, line_visitor *visit, void *argument, struct auxflow_error *error)
{
	if (!strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		text += strlen(BYTE_ORDER_MARK);
	for (char *line; (line = strsep(&text, "\r\n"));) {
		for (char *end = strchr(line, '\0'); end > line && isblank((unsigned char)end[-1]);)
			*--end = '\0';
		if (*line && visit(argument, line, error))
			return -1;
	}
	return 0;
}

int lines_read(const char *path, line_visitor *visit, void *argument, struct auxflow_error *error)
{
	FILE *file = fopen(path, "re");
	char *text = NULL;
	size_t capacity = 0;
	int result = 0;

	if (!file)
		return auxflow_fail(error, "%s: %s", path, strerror(errno));
	auxflow_protect_input(path, 0);
	for (ssize_t length; !result && (length = getline(&text, &capacity, file)) > 0;)
		result = strlen(text) == (size_t)length
				 ? split(text, visit, argument, error)
				 : auxflow_fail(error,
						"%s: it has null bytes, as UTF-16 has; save it as "
						"UTF-8",
						path);
	if (!result && !feof(file))
		result = errno == ENOMEM ? auxflow_out_of_memory(error)
					 : auxflow_fail(error, "%s: %s", path, strerror(errno));
	free(text);
	fclose(file);
	return result;
}
