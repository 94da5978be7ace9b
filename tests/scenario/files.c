#include "code.h"
#include "recorder/must.h"
#include <errno.h>
#include <sys/stat.h>

void make_parents(const char *path)
{
	char *copy = must_have(strdup(path));

	for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		if (mkdir(copy, 0777) && errno != EEXIST)
			err(EXIT_FAILURE, "%s", copy);
		*slash = '/';
	}
	free(copy);
}

FILE *create_file(const char *path)
{
	FILE *file;

	make_parents(path);
	file = fopen(path, "w+b");
	if (!file)
		err(EXIT_FAILURE, "%s", path);
	return file;
}

void close_file(FILE *file)
{
	if (ferror(file) || fclose(file))
		err(EXIT_FAILURE, "cannot write the scenario");
}
