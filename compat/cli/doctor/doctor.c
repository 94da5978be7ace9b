#include "cli/doctor/doctor.h"

#include "cli/doctor/report.h"
#include <stdlib.h>

struct doctor {
	struct common_options common;
	bool json;
	struct recording_stats stats;
	struct doctor_report report;
	struct auxflow_text text;
};

static int run(void *self, struct auxflow_error *error)
{
	struct doctor *doctor = self;
	const struct recording_stats *stats = &doctor->stats;

	if (stats_gather(&doctor->stats, &doctor->common, error) ||
	    report_create(&doctor->report, stats, error))
		return -1;
	if (doctor->json)
		report_as_json(&doctor->report, &doctor->text);
	else
		report_as_text(&doctor->report, doctor->common.verbose, &doctor->text);
	if (doctor->text.failed)
		return auxflow_out_of_memory(error);
	fwrite(doctor->text.data, 1, doctor->text.length, stdout);
	if (stats_check(stats, error))
		return -1;
	return doctor->common.strict && stats->findings.count
		       ? fail_as_strict(stats->findings.errors, error)
		       : 0;
}

int doctor_main(int argc, char **argv)
{
	static const struct option_spec specs[] = {
		{ 0, "json", OPTION_FLAG, offsetof(struct doctor, json), NULL,
		  "print one JSON object instead of text", NULL },
	};
	struct doctor doctor = { 0 };
	const struct stats_command command = {
		.usage = "auxflow doctor [OPTION]...\n\n" STATS_USAGE,
		.common = &doctor.common,
		.own = { specs, AUXFLOW_COUNT(specs), &doctor },
		.run = run,
	};
	int status = stats_run_command(&command, argc, argv);

	auxflow_text_free(&doctor.text);
	report_free(&doctor.report);
	stats_free(&doctor.stats);
	return status;
}
