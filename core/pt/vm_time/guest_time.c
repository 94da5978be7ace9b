/* Whose clock a TSC value is from, and what the host's read then. The report's words are perf's. */
#include "pt/packet/errata.h"
#include "pt/vm_time/correlate.h"

#include <inttypes.h>

#define TSC_BITS ((UINT64_C(1) << 56) - 1)

/* A TSC packet, set against what the crystal clock predicts. */
struct reading {
	uint64_t tsc;
	uint64_t wide, predicted;
	uint64_t lead; /* how far it is ahead of the prediction */
	struct vm_offset *offset;
};

static void say(const struct vm_scan *scan, const char *line)
{
	fprintf(scan->report, "%s\n", line);
}

static void say_once(const struct vm_scan *scan, bool *said, const char *line)
{
	if (!*said)
		say(scan, line);
	*said = true;
}

static bool could_be_host_time(const struct vm_scan *scan, uint64_t time)
{
	return time >= scan->last_host_time && time < scan->buffer_end;
}

void vm_check_time(struct vm_scan *scan, uint64_t time, bool went_back)
{
	if (went_back || !could_be_host_time(scan, time))
		say_once(scan, &scan->reported_range, "Timestamp out of range");
}

static uint64_t take_off(uint64_t tsc, uint64_t ticks)
{
	return (tsc - ticks) & TSC_BITS;
}

/* The host's TSC at the TMA packet. That may be a little before the last MTC, so the step is
 * signed. */
static uint64_t predict(const struct vm_scan *scan)
{
	const struct vm_evidence *evidence = &scan->evidence;
	uint64_t elapsed = evidence->crystal.elapsed;
	int16_t step = (int16_t)(evidence->tma.payload - evidence->crystal.origin_count - elapsed);

	return scan->clock.crystal.origin + pt_crystal_to_ticks(scan->config, elapsed + step) +
	       evidence->tma.count;
}

/* Before any TMA there is nothing to measure against, so only an offset known by now can help. */
static uint64_t convert_first(struct vm_scan *scan, const struct reading *reading)
{
	enum vm_side side = scan->evidence.side;
	uint64_t ticks = reading->offset ? reading->offset->ticks : 0;

	if (!scan->in_psb)
		say(scan, "ERROR: First TSC is not in PSB+");
	if (side != VM_GUEST || ticks)
		scan->clock_certain = side != VM_EITHER;
	if (side == VM_HOST || (side == VM_EITHER && could_be_host_time(scan, reading->wide)))
		return reading->tsc;
	if (!ticks)
		say(scan, side == VM_GUEST ? "ERROR: First TSC, unknown TSC Offset"
					   : "ERROR: First TSC, no PIP, unknown TSC Offset");
	return take_off(reading->tsc, ticks);
}

/*
 * A TSC packet also follows a time when the clock stood still, and then its lead means nothing. One
 * in a PSB+ is there for the PSB; if tracing never paused, that is certain.
 */
static void learn_offset(struct vm_scan *scan, const struct reading *reading)
{
	struct vm_offset *offset = reading->offset;

	if (!offset->vmcs || (offset->ticks && offset->certain) || !scan->in_psb ||
	    scan->evidence.side != VM_GUEST || !scan->no_gap)
		return;
	if (offset->ticks != reading->lead)
		fprintf(scan->report, "VMCS: %#" PRIx64 "  TSC Offset %#" PRIx64 "\n", offset->vmcs,
			reading->lead);
	offset->ticks = reading->lead;
	offset->certain = scan->clock_certain && scan->unbroken;
}

static void report_missing_offset(struct vm_scan *scan, struct vm_offset *offset)
{
	if (!offset && scan->evidence.side == VM_GUEST) {
		say(scan, "ERROR: Missing VMCS");
	} else if (!offset) {
		say_once(scan, &scan->reported_no_vmcs, "ERROR: Unknown VMCS");
	} else if (!offset->reported_missing) {
		fprintf(scan->report, "ERROR: Unknown TSC Offset for VMCS %#" PRIx64 "\n",
			offset->vmcs);
		offset->reported_missing = true;
	}
}

/* Without an offset, the prediction is the best time there is. */
static uint64_t convert_guest(struct vm_scan *scan, const struct reading *reading)
{
	struct vm_offset *offset = reading->offset;

	if (offset)
		learn_offset(scan, reading);
	if (offset && offset->ticks) {
		scan->clock_certain = offset->certain && scan->evidence.side == VM_GUEST;
		return take_off(reading->tsc, offset->ticks);
	}
	scan->clock_certain = false;
	report_missing_offset(scan, offset);
	return take_off(reading->tsc, reading->lead);
}

/* Tracing is off, so no PIP packet tells the side, and the value itself must. */
static uint64_t convert_either(struct vm_scan *scan, const struct reading *reading)
{
	bool fits_last_guest =
		scan->in_psb && reading->offset && !take_off(reading->lead, reading->offset->ticks);

	if (scan->in_psb && !reading->lead)
		return reading->tsc;
	if (fits_last_guest || reading->wide < reading->predicted ||
	    !could_be_host_time(scan, reading->wide))
		return convert_guest(scan, reading);
	scan->clock_certain = false;
	return reading->tsc;
}

/* Only where the clock cannot have stood still does the lead tell whose time a packet holds. */
static void note_guest_clock(struct vm_scan *scan, const struct reading *reading)
{
	bool is_predicted = scan->clock.crystal.origin && scan->in_psb && scan->no_gap;

	if (is_predicted && !reading->lead)
		scan->offsets->met_host_time = true;
	else if ((is_predicted && scan->unbroken) || !could_be_host_time(scan, reading->wide))
		scan->offsets->met_guest_time = true;
}

/* Under erratum SKZ84 a guest's TMA is lost. That teaches no offset, but a known one still holds.
 */
static uint64_t convert_without_tma(struct vm_scan *scan, const struct reading *reading)
{
	if (scan->errata & PT_SKZ84 && scan->evidence.side != VM_HOST && reading->offset &&
	    reading->offset->ticks && !could_be_host_time(scan, reading->wide)) {
		scan->offsets->met_guest_time = true;
		return take_off(reading->tsc, reading->offset->ticks);
	}
	say(scan, "ERROR: TSC without TMA");
	return reading->tsc;
}

uint64_t vm_host_tsc(struct vm_scan *scan, uint64_t tsc)
{
	const struct vm_evidence *evidence = &scan->evidence;
	struct reading reading = {
		.tsc = tsc,
		.wide = pt_widen_tsc(tsc, scan->clock.time),
		.predicted = predict(scan),
	};

	reading.lead = reading.wide - reading.predicted;
	reading.offset = vm_offsets_find(scan->offsets, evidence->vmcs);
	if (evidence->tma.type != AUXFLOW_PT_TMA)
		return convert_without_tma(scan, &reading);
	if (evidence->side == VM_GUEST)
		note_guest_clock(scan, &reading);
	if (!scan->clock.crystal.origin)
		return convert_first(scan, &reading);
	if (evidence->side == VM_GUEST)
		return convert_guest(scan, &reading);
	if (evidence->side == VM_EITHER)
		return convert_either(scan, &reading);
	scan->last_host_time = reading.wide;
	if (!scan->first_host_time)
		scan->first_host_time = reading.wide;
	scan->clock_certain = true;
	return tsc;
}

uint64_t vm_host_pebs_time(struct vm_scan *scan, uint64_t tsc)
{
	const struct vm_offset *offset = vm_offsets_find(scan->offsets, scan->vmcs);
	uint64_t time;

	if (scan->tracing ? !scan->in_guest : could_be_host_time(scan, tsc))
		return tsc;
	if (!offset) {
		if (scan->tracing)
			say(scan, "ERROR: Missing VMCS");
		say_once(scan, &scan->reported_no_vmcs, "ERROR: Unknown VMCS");
		return scan->clock.time;
	}
	time = pt_widen_tsc(take_off(tsc, offset->ticks), scan->clock.time);
	vm_check_time(scan, time, false);
	return time;
}
