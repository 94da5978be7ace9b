/* What -D prints for Intel PT and Intel BTS: their settings, and every packet. */
#include "parts.h"

#include <auxflow/pt_packet.h>
#include <private/host.h>

enum {
	/* The words of a PT recording's settings came in these steps. */
	PT_BASIC_WORDS = 10,
	PT_TIMING_WORDS = 15,
	PT_FILTER_WORDS = 17,
	PT_LABEL_WIDTH = 20,
	BTS_LABEL_WIDTH = 19,

	PT_COLUMNS = 16,
	PT_LONGEST_PADDED_PACKET = 8,
	BTS_RECORD_SIZE = 24,
	BTS_PREDICTED = 0x10,
};

struct setting {
	const char *label;
	char style; /* as in printf */
};

/* The dialect spells the label of the multiplier. */
#define CLOCK_SETTINGS                                                                             \
	{ "PMU Type", 'd' }, { "Time Shift", 'u' }, { NULL, 'u' }, { "Time Zero", 'u' },           \
	{                                                                                          \
		"Cap Time Zero", 'd'                                                               \
	}

static const struct setting bts_settings[] = { CLOCK_SETTINGS, { "Snapshot mode", 'd' } };

static const struct setting pt_settings[] = {
	CLOCK_SETTINGS,
	{ "TSC bit", 'x' },
	{ "NoRETComp bit", 'x' },
	{ "Have sched_switch", 'd' },
	{ "Snapshot mode", 'd' },
	{ "Per-cpu maps", 'd' },
	{ "MTC bit", 'x' },
	{ "MTC freq bits", 'x' },
	{ "TSC:CTC numerator", 'u' },
	{ "TSC:CTC denominator", 'u' },
	{ "CYC bit", 'x' },
	{ "Max non-turbo ratio", 'u' },
	{ "Filter string len.", 'u' },
};

static void print_settings(struct auxflow_text *out, const struct dialect *dialect,
			   const struct setting *settings, int width, const uint64_t *words,
			   size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (settings[i].label)
			auxflow_text_printf(out, "  %-*s", width, settings[i].label);
		else
			auxflow_text_printf(out, "  Time %-*s", width - (int)strlen("Time "),
					    dialect->multiplier);
		if (settings[i].style == 'd')
			auxflow_text_printf(out, "%" PRId64 "\n", (int64_t)words[i]);
		else if (settings[i].style == 'u')
			auxflow_text_printf(out, "%" PRIu64 "\n", words[i]);
		else
			auxflow_text_printf(out, "%#" PRIx64 "\n", words[i]);
	}
}

static void print_pt_settings(struct auxflow_text *out, const struct dialect *dialect,
			      const uint64_t *words, size_t count)
{
	size_t shown = count < PT_FILTER_WORDS ? count : PT_FILTER_WORDS;

	if (shown > PT_BASIC_WORDS && shown < PT_TIMING_WORDS)
		shown = PT_BASIC_WORDS;
	print_settings(out, dialect, pt_settings, PT_LABEL_WIDTH, words, shown);
	if (shown < PT_FILTER_WORDS)
		return;

	struct bytes rest = { .at = (const uint8_t *)(words + shown),
			      .left = (count - shown) * sizeof(*words) };
	uint64_t length = words[shown - 1];

	auxflow_text_printf(
		out, "  %-*s%s\n", PT_LABEL_WIDTH, "Filter string",
		bytes_padded_string(&rest, length ? round_up_to(length + 1, sizeof(*words)) : 0));

	bool has_event_trace = bytes_u64(&rest) != 0;

	if (!rest.failed)
		auxflow_text_printf(out, "  %-*s%d\n", PT_LABEL_WIDTH, "Cap Event Trace",
				    has_event_trace);
}

void dump_trace_info(struct auxflow_text *out, const struct dialect *dialect,
		     const struct aux_info_record *info)
{
	size_t count = (info->header.size - sizeof(*info)) / sizeof(info->words[0]);

	auxflow_text_printf(out, " type: %u\n", info->type);
	if (info->type == AUX_INTEL_PT)
		print_pt_settings(out, dialect, info->words, count);
	else if (info->type == AUX_INTEL_BTS)
		print_settings(out, dialect, bts_settings, BTS_LABEL_WIDTH, info->words,
			       count < AUXFLOW_COUNT(bts_settings) ? count
								   : AUXFLOW_COUNT(bts_settings));
}

enum operand {
	NOTHING,
	NUMBER,
	ADDRESS,
};

static const struct {
	const char *name;
	enum operand operand;
} simple_packets[] = {
	[AUXFLOW_PT_BAD] = { "Bad packet!", NOTHING },
	[AUXFLOW_PT_PAD] = { "PAD", NOTHING },
	[AUXFLOW_PT_TIP] = { "TIP", ADDRESS },
	[AUXFLOW_PT_TIP_PGE] = { "TIP.PGE", ADDRESS },
	[AUXFLOW_PT_TIP_PGD] = { "TIP.PGD", ADDRESS },
	[AUXFLOW_PT_FUP] = { "FUP", ADDRESS },
	[AUXFLOW_PT_VMCS] = { "VMCS", NUMBER },
	[AUXFLOW_PT_TSC] = { "TSC", NUMBER },
	[AUXFLOW_PT_MTC] = { "MTC", NUMBER },
	[AUXFLOW_PT_CYC] = { "CYC", NUMBER },
	[AUXFLOW_PT_CBR] = { "CBR", NUMBER },
	[AUXFLOW_PT_MNT] = { "MNT", NUMBER },
	[AUXFLOW_PT_PSB] = { "PSB", NOTHING },
	[AUXFLOW_PT_PSBEND] = { "PSBEND", NOTHING },
	[AUXFLOW_PT_OVF] = { "OVF", NOTHING },
	[AUXFLOW_PT_TRACESTOP] = { "TraceSTOP", NOTHING },
};

static unsigned bits(uint64_t value, unsigned start, unsigned width)
{
	return (unsigned)(value >> start) & ((1U << width) - 1);
}

static bool print_power_packet(struct auxflow_text *out, const struct auxflow_pt_packet *packet)
{
	uint64_t value = packet->payload;

	if (packet->type == AUXFLOW_PT_EXSTOP)
		auxflow_text_printf(out, "EXSTOP IP:%d", packet->has_fup);
	else if (packet->type == AUXFLOW_PT_MWAIT)
		auxflow_text_printf(out, "MWAIT 0x%" PRIx64 " Hints 0x%x Extensions 0x%x", value,
				    bits(value, 0, 8), bits(value, 32, 2));
	else if (packet->type == AUXFLOW_PT_PWRE)
		auxflow_text_printf(out, "PWRE 0x%" PRIx64 " HW:%u CState:%u Sub-CState:%u", value,
				    bits(value, 7, 1), bits(value, 12, 4), bits(value, 8, 4));
	else if (packet->type == AUXFLOW_PT_PWRX)
		auxflow_text_printf(
			out, "PWRX 0x%" PRIx64 " Last CState:%u Deepest CState:%u Wake Reason 0x%x",
			value, bits(value, 4, 4), bits(value, 0, 4), bits(value, 8, 4));
	else
		return false;
	return true;
}

static bool print_event_packet(struct auxflow_text *out, const struct auxflow_pt_packet *packet)
{
	uint64_t value = packet->payload;

	if (packet->type == AUXFLOW_PT_PTWRITE)
		auxflow_text_printf(out, "PTWRITE 0x%" PRIx64 " IP:%d", value, packet->has_fup);
	else if (packet->type == AUXFLOW_PT_BBP)
		auxflow_text_printf(out, "BBP SZ %d-byte Type 0x%" PRIx64, packet->count ? 4 : 8,
				    value);
	else if (packet->type == AUXFLOW_PT_BIP)
		auxflow_text_printf(out, "BIP ID 0x%02x Value 0x%" PRIx64, packet->count, value);
	else if (packet->type == AUXFLOW_PT_BEP)
		auxflow_text_printf(out, "BEP IP:%d", packet->has_fup);
	else if (packet->type == AUXFLOW_PT_CFE)
		auxflow_text_printf(out, "CFE IP:%d Type 0x%02x Vector 0x%" PRIx64, packet->has_fup,
				    packet->count, value);
	else if (packet->type == AUXFLOW_PT_EVD)
		auxflow_text_printf(out, "EVD Type 0x%02x Payload 0x%" PRIx64, packet->count,
				    value);
	else if (packet->type == AUXFLOW_PT_TRIG)
		auxflow_text_printf(out, "TRIG 0x%" PRIx64 " IP:%d", value, packet->has_fup);
	else
		return false;
	return true;
}

static bool print_state_packet(struct auxflow_text *out, const struct auxflow_pt_packet *packet)
{
	uint64_t value = packet->payload;

	if (packet->type == AUXFLOW_PT_TMA)
		auxflow_text_printf(out, "TMA CTC 0x%" PRIx64 " FC 0x%x", value, packet->count);
	else if (packet->type == AUXFLOW_PT_MODE_EXEC)
		auxflow_text_printf(out, "MODE.Exec IF:%u %" PRIu64, bits(packet->count, 2, 1),
				    value);
	else if (packet->type == AUXFLOW_PT_MODE_TSX)
		auxflow_text_printf(out, "MODE.TSX TXAbort:%u InTX:%u", bits(value, 1, 1),
				    bits(value, 0, 1));
	else if (packet->type == AUXFLOW_PT_PIP)
		auxflow_text_printf(out, "PIP 0x%" PRIx64 " (NR=%u)", value >> 1,
				    bits(value, 0, 1));
	else
		return false;
	return true;
}

static void print_taken_bits(struct auxflow_text *out, const struct auxflow_pt_packet *packet)
{
	auxflow_text_string(out, "TNT ");
	for (unsigned i = 0; i < packet->count && i < 64; i++)
		auxflow_text_string(out, packet->payload << i >> 63 ? "T" : "N");
	/* A long TNT without even a stop bit has -1 bits. */
	auxflow_text_printf(out, " (%d)", (int16_t)packet->count);
}

static void print_packet(struct auxflow_text *out, const struct auxflow_pt_packet *packet)
{
	if (packet->type == AUXFLOW_PT_TNT) {
		print_taken_bits(out, packet);
	} else if (packet->type < AUXFLOW_COUNT(simple_packets) &&
		   simple_packets[packet->type].name) {
		enum operand operand = simple_packets[packet->type].operand;

		auxflow_text_string(out, simple_packets[packet->type].name);
		if (operand == ADDRESS && !packet->count)
			auxflow_text_string(out, " no ip");
		else if (operand != NOTHING)
			auxflow_text_printf(out, " 0x%" PRIx64, packet->payload);
	} else if (!print_state_packet(out, packet) && !print_power_packet(out, packet)) {
		print_event_packet(out, packet);
	}
}

static void print_line_start(struct auxflow_text *out, struct trace_dump *trace, size_t size,
			     size_t width)
{
	auxflow_text_printf(out, ".  %08x: ", (unsigned)trace->offset);
	dump_hex(out, trace->bytes + trace->offset, size, width);
	auxflow_text_string(out, " ");
	trace->offset += size;
}

static void print_pt_line(struct auxflow_text *out, struct trace_dump *trace)
{
	const uint8_t *bytes = trace->bytes + trace->offset;
	size_t left = trace->size - trace->offset;
	struct auxflow_pt_packet packet =
		auxflow_pt_parse_with_errata(bytes, left, &trace->item_size, trace->errata);
	size_t size = packet.size;

	/* Padding shares the line of the packet before it. */
	while (packet.type != AUXFLOW_PT_BAD && size < PT_LONGEST_PADDED_PACKET && size < left &&
	       !bytes[size])
		size++;
	print_line_start(out, trace, size, PT_COLUMNS);
	if (packet.type == AUXFLOW_PT_PAD && bytes[0])
		auxflow_text_string(out, "Corrupted by an erratum");
	else
		print_packet(out, &packet);
}

static void print_bts_line(struct auxflow_text *out, struct trace_dump *trace)
{
	size_t left = trace->size - trace->offset;
	struct bytes record = { .at = trace->bytes + trace->offset, .left = left };
	uint64_t from = bytes_u64(&record), to = bytes_u64(&record), flags = bytes_u64(&record);

	print_line_start(out, trace, record.failed ? left : BTS_RECORD_SIZE, BTS_RECORD_SIZE);
	if (record.failed)
		auxflow_text_string(out, "Bad record!");
	else
		auxflow_text_printf(out, "%" PRIx64 " -> %" PRIx64 " %s", from, to,
				    flags & BTS_PREDICTED ? "pred" : "miss");
}

bool dump_trace_title(struct auxflow_text *out, const struct trace_dump *trace)
{
	if (trace->aux_type != AUX_INTEL_PT && trace->aux_type != AUX_INTEL_BTS)
		return false;
	auxflow_text_printf(out, ". ... Intel %s data: size %zu bytes\n",
			    trace->aux_type == AUX_INTEL_PT ? "Processor Trace" : "BTS",
			    trace->size);
	return true;
}

void dump_trace_line(struct auxflow_text *out, struct trace_dump *trace)
{
	if (trace->aux_type == AUX_INTEL_PT)
		print_pt_line(out, trace);
	else
		print_bts_line(out, trace);
	auxflow_text_string(out, "\n");
}
