#include "user/recordings.h"
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PATTERN BUILD_ROOT "/recordings/*/perf.data"
#define PIPE_HEADER_SIZE 16

/* Without any, the one test that this leaves fails and says why. */
size_t recording_count(void)
{
	glob_t found;
	size_t count = glob(PATTERN, 0, NULL, &found) ? 1 : found.gl_pathc;

	globfree(&found);
	return count;
}

const char *recording_folder(size_t index)
{
	glob_t found;

	ck_assert_msg(!glob(PATTERN, 0, NULL, &found), "no recordings: run \"make recordings\"");

	char *folder = test_format("%s", found.gl_pathv[index]);

	globfree(&found);
	*strrchr(folder, '/') = 0;
	return folder;
}

bool recording_is_pipe(const char *folder)
{
	FILE *file = fopen(test_format("%s/perf.data", folder), "rb");
	uint64_t header[2];
	bool is_pipe = file && fread(header, sizeof(header), 1, file) == 1 &&
		       header[1] == PIPE_HEADER_SIZE;

	if (file)
		fclose(file);
	return is_pipe;
}

const char *recording_command(const char *folder, const char *program, const char *arguments)
{
	if (!access(test_format("%s/args", folder), R_OK))
		arguments = test_format("$(cat args) %s", arguments);
	if (recording_is_pipe(folder))
		return test_format("cat perf.data | %s script -i - %s", program, arguments);
	return test_format("%s script %s", program, arguments);
}
