/* auxflow doctor: how a recording was made, what it lacks, and how to make a better one. */
#include "trust/chart.h"
#include "trust/trust.h"
#include <stdlib.h>

struct doctor {
	struct common_options common;
	bool json;
	struct census census;
	struct chart chart;
	struct auxflow_text text;
};

static int examine(struct doctor *doctor, struct auxflow_error *error)
{
	const struct census *census = &doctor->census;

	if (census_take(&doctor->census, &doctor->common, error) ||
	    chart_draw_up(&doctor->chart, census, error))
		return -1;
	if (doctor->json)
		chart_as_json(&doctor->chart, &doctor->text);
	else
		chart_as_text(&doctor->chart, doctor->common.verbose, &doctor->text);
	if (doctor->text.failed)
		return auxflow_out_of_memory(error);
	fwrite(doctor->text.data, 1, doctor->text.length, stdout);
	if (census_check(census, error))
		return -1;
	return doctor->common.strict && census->findings.count
		       ? fail_as_strict(census->findings.errors, error)
		       : 0;
}

int doctor_main(int argc, char **argv)
{
	static const struct option_spec specs[] = {
		{ 0, "json", OPTION_FLAG, offsetof(struct doctor, json), NULL,
		  "print one JSON object instead of text", NULL },
	};
	struct doctor doctor = { 0 };
	struct auxflow_error error;
	int parsed = census_parse_options(
		&doctor.common, (struct option_group){ specs, 1, &doctor },
		"auxflow doctor [OPTION]...\n\n" CENSUS_USAGE, argc, argv, &error);
	int status = parsed == OPTIONS_FAILED ? EXIT_USAGE : EXIT_SUCCESS;

	if (parsed > 0 && examine(&doctor, &error))
		status = EXIT_FAILURE;
	if (status)
		fprintf(stderr, "auxflow: %s\n", error.message);
	auxflow_text_free(&doctor.text);
	chart_free(&doctor.chart);
	census_free(&doctor.census);
	return status;
}
