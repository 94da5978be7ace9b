/*
 * For a subcommand's report: its text on the way to a file or to standard output. The plugin owns
 * the struct, which starts as zeroes, and uses it on the session's thread. A file appears only when
 * it is published.
 */
#ifndef AUXFLOW_REPORT_H
#define AUXFLOW_REPORT_H

#include <auxflow/output.h>
#include <auxflow/shards.h>

struct auxflow_report {
	/* Append to this. A failure to do so is reported when it is written. */
	struct auxflow_text text;
	struct auxflow_output output;
	struct auxflow_session *session;
};

/* From the create op. "-" is standard output, and @path must outlive the report. */
static inline int auxflow_report_open(struct auxflow_report *report,
				      const struct auxflow_setup *setup, const char *path,
				      struct auxflow_error *error)
{
	report->session = setup->session;
	return auxflow_output_open(&report->output,
				   auxflow_is_writing_report(setup->session) ? path : "/dev/null",
				   0, error);
}

/* Call it now and then, so that a long report is not kept in memory. */
static inline int auxflow_report_write_if_full(struct auxflow_report *report,
					       struct auxflow_error *error)
{
	return report->text.length < (1 << 16) && !report->text.failed
		       ? 0
		       : auxflow_output_drain(&report->output, &report->text, error);
}

/* From the flush op: writes the rest, and then does as auxflow_publish(). */
static inline int auxflow_report_publish(struct auxflow_report *report, struct auxflow_error *error)
{
	return auxflow_output_drain(&report->output, &report->text, error)
		       ? -1
		       : auxflow_publish(report->session, &report->output, error);
}

/* From the destroy op, whether or not the report was opened. */
static inline void auxflow_report_close(struct auxflow_report *report)
{
	auxflow_output_close(&report->output);
	auxflow_text_free(&report->text);
}

#endif
