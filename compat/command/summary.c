#include "command/summary.h"

#include "command/findings.h"
#include <stdlib.h>

void summary_prepare(struct summary *summary, struct auxflow_session *session,
		     const struct common_options *options)
{
	struct auxflow_text *text = &summary->text;
	struct auxflow_error ignored;
	struct findings findings;

	if (!session)
		return;
	if (findings_gather(&findings, session, &ignored)) {
		text->failed = true;
	} else if (findings.count && !options->quiet) {
		auxflow_text_string(text, "auxflow: ");
		findings_headline(&findings, text);
		auxflow_text_string(text, "\n");
		findings_describe(&findings, options->verbose ? DETAIL_VERBOSE : DETAIL_BRIEF,
				  text);
	}
	summary->is_strict = options->strict;
	summary->has_findings = findings.count;
	summary->trace_errors = findings.errors;
	free(findings.items);
}

int summary_finish(struct summary *summary, int result, struct auxflow_error *error)
{
	bool is_whole = !summary->text.failed;

	if (is_whole && summary->text.length) {
		if (!summary->leaves_stdout)
			fflush(stdout);
		fwrite(summary->text.data, 1, summary->text.length, stderr);
	}
	auxflow_text_free(&summary->text);
	if (result)
		return result;
	/* A report may be in place by now, so the run has succeeded unless the errors decide that.
	 */
	if (!is_whole && summary->is_strict)
		return auxflow_out_of_memory(error);
	if (!is_whole)
		auxflow_warn("out of memory: any trace errors have not been summed up");
	return summary->is_strict && summary->has_findings
		       ? fail_as_strict(summary->trace_errors, error)
		       : 0;
}
