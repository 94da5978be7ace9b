#include "reports/reports.h"

#include "user/recordings.h"
#include <stdlib.h>
#include <unistd.h>

const char *report_recording(const char *name)
{
	return test_format("%s/report-recordings/%s", BUILD_ROOT, name);
}

const char *report_command(const char *folder, const char *arguments)
{
	bool has_arguments = !access(test_format("%s/args", folder), R_OK);

	arguments = test_format("%s%s", arguments, has_arguments ? " $(cat args)" : "");
	if (recording_is_pipe(folder))
		return test_format("cat perf.data | $AUXFLOW %s -i -", arguments);
	return test_format("$AUXFLOW %s", arguments);
}

char *report_through(const char *folder, const char *arguments, const char *filter)
{
	const char *file = test_format("%s/report", test_directory());

	return test_output(folder, "%s > %s && (set +o pipefail; %s) < %s",
			   report_command(folder, arguments), file, filter, file);
}

long report_number(const char *folder, const char *arguments, const char *filter)
{
	return strtol(report_through(folder, arguments, filter), NULL, 10);
}

long number_printed(const char *folder, const char *command)
{
	return strtol(test_output(folder, "%s", command), NULL, 10);
}
