/* What "verify" prints. */
#include "comparison.h"

#include <auxflow/output.h>
#include <inttypes.h>

static void print_address(const struct auxflow_context *context, uint64_t address,
			  struct auxflow_text *out)
{
	const uint8_t modes[2][2] = { { PERF_RECORD_MISC_USER, PERF_RECORD_MISC_KERNEL },
				      { PERF_RECORD_MISC_GUEST_USER,
					PERF_RECORD_MISC_GUEST_KERNEL } };
	struct auxflow_location place =
		auxflow_locate(context, modes[context->in_guest][address >> 63], address);

	if (!address) {
		auxflow_text_string(out, "outside the trace");
		return;
	}
	auxflow_text_printf(out, "%#" PRIx64 " ", address);
	auxflow_text_plain(out, place.symbol ? auxflow_symbol_name(place.symbol) : "[unknown]", "");
	if (place.symbol)
		auxflow_text_printf(out, "+0x%" PRIx64, place.offset - place.symbol->start);
	auxflow_text_string(out, " (");
	auxflow_text_plain(out, place.map ? auxflow_image_name(place.map->image) : "[unknown]", "");
	auxflow_text_string(out, ")");
}

static void print_finding(const struct difference *difference, const char *decoder,
			  const struct finding *finding, const char *message,
			  struct auxflow_text *out)
{
	auxflow_text_printf(out, "  %-9s", decoder);
	switch (finding->kind) {
	case SAW_BRANCH:
		print_address(&difference->context, finding->from, out);
		auxflow_text_string(out, " => ");
		print_address(&difference->context, finding->to, out);
		break;
	case SAW_ERROR:
		auxflow_text_printf(out, "\"%s\" at ", message);
		print_address(&difference->context, finding->from, out);
		break;
	case SAW_OVERFLOW:
		auxflow_text_string(out, "an overflow");
		break;
	case SAW_END:
		auxflow_text_string(out, "no further branch");
		break;
	}
	auxflow_text_string(out, "\n");
}

void report_difference(const struct comparison *comparison, struct auxflow_text *out)
{
	const struct difference *difference = &comparison->difference;

	auxflow_text_printf(out,
			    "The flows part after %" PRIu64 " branches, near offset %#" PRIx64
			    " of buffer %u (",
			    comparison->totals->branches, difference->offset, comparison->queue);
	if (comparison->cpu >= 0)
		auxflow_text_printf(out, "cpu %d, ", comparison->cpu);
	auxflow_text_printf(out, "pid %d, tid %d):\n", difference->context.pid,
			    difference->context.tid);
	print_finding(difference, "auxflow:", &difference->ours, difference->message, out);
	print_finding(difference, "libipt:", &difference->theirs,
		      pt_errstr(difference->theirs.code), out);
}

void report_decoder(const struct pt_config *config, struct auxflow_text *out)
{
	const struct pt_errata *errata = &config->errata;
	const struct {
		const char *name;
		bool applies;
	} known[] = {
		{ "APL11", errata->apl11 },   { "APL12", errata->apl12 },
		{ "BDM64", errata->bdm64 },   { "BDM70", errata->bdm70 },
		{ "SKD007", errata->skd007 }, { "SKD010", errata->skd010 },
		{ "SKD022", errata->skd022 }, { "SKL014", errata->skl014 },
		{ "SKL168", errata->skl168 },
	};
	struct pt_version version = pt_library_version();
	bool any = false;

	auxflow_text_printf(out, "libipt %u.%u.%u, ", version.major, version.minor, version.patch);
	if (config->cpu.vendor)
		auxflow_text_printf(out, "for family %u, model %u, stepping %u", config->cpu.family,
				    config->cpu.model, config->cpu.stepping);
	else
		auxflow_text_string(out, "for an unknown processor");
	for (size_t i = 0; i < AUXFLOW_COUNT(known); i++) {
		if (known[i].applies)
			auxflow_text_printf(out, "%s %s", any ? "" : ", with workarounds for",
					    known[i].name);
		any |= known[i].applies;
	}
	auxflow_text_string(out, "\n");
}

bool totals_are_conclusive(const struct totals *totals)
{
	for (size_t gap = GAP_DAMAGE; gap < GAP_KINDS; gap++)
		if (totals->gaps[gap])
			return false;
	return totals->branches && totals->branches == totals->all_branches;
}

/* It rounds down, so that 100% means all. */
static void report_share(const struct totals *totals, struct auxflow_text *out)
{
	if (!totals->all_branches)
		return;

	uint64_t tenths = 1000 * totals->branches / totals->all_branches;

	auxflow_text_printf(out,
			    "Checked: %" PRIu64 ".%" PRIu64 "%% of the %" PRIu64
			    " branches that auxflow found.\n",
			    tenths / 10, tenths % 10, totals->all_branches);
}

void report_totals(const struct totals *totals, uint64_t trace_size, struct auxflow_text *out)
{
	static const char *const gaps[GAP_KINDS] = {
		[GAP_OVERFLOW] = "Overflows",
		[GAP_LOST] = "Places where data was lost",
		[GAP_DAMAGE] = "Damaged places",
		[GAP_NO_CODE] = "Places without code",
		[GAP_APX] = "APX instructions that libipt misreads",
		[GAP_RETURN_STACK] = "Returns that libipt's stack cannot follow (try noretcomp)",
		[GAP_NOT_DECODED] = "Parts of which auxflow showed nothing",
	};

	auxflow_text_printf(
		out, "%s on %" PRIu64 " branches, in %" PRIu64 " of %" PRIu64 " bytes of trace.\n",
		totals_are_conclusive(totals) ? "The decoders agree"
					      : "Not all could be checked. The decoders agree",
		totals->branches, totals->bytes, trace_size);
	report_share(totals, out);
	for (size_t gap = 0; gap < GAP_KINDS; gap++)
		if (totals->gaps[gap])
			auxflow_text_printf(out, "  %s: %" PRIu64 "\n", gaps[gap],
					    totals->gaps[gap]);
}
