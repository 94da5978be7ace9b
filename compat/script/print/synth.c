/* The field synth: the raw data of Intel PT's own events, in perf's layouts, and of plugins'. */
#include "script/print/parts.h"
#include <auxflow/pt_samples.h>
#include <ctype.h>
#include <inttypes.h>

#define SYNTH_WIDTH 34
#define BEYOND_ASCII 0x8080808080808080
#define EVENT_DATA_SIZE 16
#define FIRST_USER_INTERRUPT_EVENT 12

/* Every layout starts with a 32-bit word; most go on with 64 more bits. */
struct synth {
	uint32_t word;
	uint64_t payload;
	const struct auxflow_values *values;
	const struct dialect *dialect;
};

static unsigned bits(uint64_t value, unsigned shift, unsigned count)
{
	return (unsigned)(value >> shift) & ((1U << count) - 1);
}

static void put_ptwrite(struct auxflow_text *out, const struct synth *synth)
{
	const uint8_t *bytes = (const uint8_t *)&synth->payload;
	bool is_text =
		!(synth->payload & BEYOND_ASCII) && is_padded_text(bytes, sizeof(synth->payload));

	auxflow_text_printf(out, " IP: %u payload: %#" PRIx64 " %.8s ", bits(synth->word, 0, 1),
			    synth->payload, is_text ? (const char *)bytes : "");
}

static void put_mwait(struct auxflow_text *out, const struct synth *synth)
{
	auxflow_text_printf(out, " hints: %#x extensions: %#x ", bits(synth->payload, 0, 8),
			    bits(synth->payload, 32, 2));
}

static void put_power_entry(struct auxflow_text *out, const struct synth *synth)
{
	auxflow_text_printf(out, " hw: %u cstate: %u sub-cstate: %u ", bits(synth->payload, 7, 1),
			    bits(synth->payload, 12, 4), bits(synth->payload, 8, 4));
}

static void put_execution_stop(struct auxflow_text *out, const struct synth *synth)
{
	auxflow_text_printf(out, " IP: %u ", bits(synth->word, 0, 1));
}

static void put_power_exit(struct auxflow_text *out, const struct synth *synth)
{
	auxflow_text_printf(out, " deepest cstate: %u last cstate: %u wake reason: %#x ",
			    bits(synth->payload, 0, 4), bits(synth->payload, 4, 4),
			    bits(synth->payload, 8, 4));
}

static void put_frequency(struct auxflow_text *out, const struct synth *synth)
{
	unsigned ratio = bits(synth->word, 0, 8), base_ratio = bits(synth->word, 16, 8);
	uint32_t kilohertz = (uint32_t)synth->payload;

	auxflow_text_printf(out, " cbr: %2u freq: %4u MHz ", ratio, (kilohertz + 500) / 1000);
	if (base_ratio)
		auxflow_text_printf(out, "(%3u%%) ", (1000 * ratio / base_ratio + 5) / 10);
}

static void put_sync(struct auxflow_text *out, const struct synth *synth)
{
	auxflow_text_printf(out, " psb offs: %#" PRIx64, synth->payload);
}

static void put_event_data(struct auxflow_text *out, const uint8_t *data)
{
	static const char *const names[] = { "PFA", "VMXQ", "VMXR" };
	unsigned type = bits(data[0], 0, 6);
	uint64_t payload;

	memcpy(&payload, data + sizeof(uint64_t), sizeof(payload));
	if (type < AUXFLOW_COUNT(names))
		auxflow_text_printf(out, " %s: %#" PRIx64, names[type], payload);
	else
		auxflow_text_printf(out, " EVD_%u: %#" PRIx64, type, payload);
}

static void put_event(struct auxflow_text *out, const struct synth *synth)
{
	static const char *const names[32] = {
		NULL,	   "INTR",   "IRET",	    "SMI",	"RSM", "SIPI",	"INIT",
		"VMENTRY", "VMEXIT", "VMEXIT_INTR", "SHUTDOWN", NULL,  "UINTR", "UIRET",
	};
	unsigned type = bits(synth->word, 0, 5);
	size_t room = (synth->values->raw_size - sizeof(synth->word)) / EVENT_DATA_SIZE;

	if (names[type] &&
	    (type < FIRST_USER_INTERRUPT_EVENT || synth->dialect->user_interrupt_events))
		auxflow_text_printf(out, " cfe: %s", names[type]);
	else
		auxflow_text_printf(out, " cfe: %u", type);
	auxflow_text_printf(out, " IP: %u vector: %u", bits(synth->word, 7, 1),
			    bits(synth->word, 8, 8));
	for (size_t i = 0; i < bits(synth->word, 16, 16) && i < room; i++)
		put_event_data(out, synth->values->raw + sizeof(synth->word) + i * EVENT_DATA_SIZE);
}

static void put_interrupt_flag(struct auxflow_text *out, const struct synth *synth)
{
	auxflow_text_printf(out, " IFLAG: %s %s branch", synth->word & 1 ? "0->1" : "1->0",
			    synth->word & 2 ? "via" : "non");
}

static const struct {
	void (*put)(struct auxflow_text *out, const struct synth *synth);
	size_t size;
} kinds[] = {
	[AUXFLOW_PT_SAMPLE_PTWRITE] = { put_ptwrite, 12 },
	[AUXFLOW_PT_SAMPLE_MWAIT] = { put_mwait, 12 },
	[AUXFLOW_PT_SAMPLE_PWRE] = { put_power_entry, 12 },
	[AUXFLOW_PT_SAMPLE_EXSTOP] = { put_execution_stop, 4 },
	[AUXFLOW_PT_SAMPLE_PWRX] = { put_power_exit, 12 },
	[AUXFLOW_PT_SAMPLE_CBR] = { put_frequency, 12 },
	[AUXFLOW_PT_SAMPLE_PSB] = { put_sync, 12 },
	[AUXFLOW_PT_SAMPLE_EVT] = { put_event, 4 },
	[AUXFLOW_PT_SAMPLE_IFLAG] = { put_interrupt_flag, 12 },
};

/* In quotes and with C's escapes, so that no value can pass for another field or line. */
static void put_quoted(struct auxflow_text *out, const uint8_t *bytes, size_t size)
{
	put_char(out, '"');
	for (size_t i = 0; i < size && bytes[i]; i++) {
		if (bytes[i] == '"' || bytes[i] == '\\')
			put_char(out, '\\');
		if (iscntrl(bytes[i]))
			auxflow_text_printf(out, "\\%03o", bytes[i]);
		else
			put_char(out, (char)bytes[i]);
	}
	put_char(out, '"');
}

static void put_field(struct auxflow_text *out, const struct auxflow_field *field,
		      const struct auxflow_values *values)
{
	const uint8_t *bytes = auxflow_field_bytes(field, values);
	uint64_t number = auxflow_field_number(field, values);

	put_char(out, ' ');
	auxflow_text_string(out, field->name);
	auxflow_text_string(out, ": ");
	if (!bytes)
		put_char(out, '?');
	else if (field->type == AUXFLOW_FIELD_UNSIGNED)
		put_unsigned(out, number, 0);
	else if (field->type == AUXFLOW_FIELD_SIGNED)
		auxflow_text_printf(out, "%" PRId64, (int64_t)number);
	else if (field->type == AUXFLOW_FIELD_HEX)
		auxflow_text_printf(out, "0x%" PRIx64, number);
	else if (field->type == AUXFLOW_FIELD_STRING)
		put_quoted(out, bytes, field->size);
	else
		put_bytes(out, bytes, field->size);
}

static void put_own_fields(struct auxflow_text *out, const struct auxflow_event *event,
			   const struct auxflow_values *values)
{
	size_t start = out->length;

	for (size_t i = 0; i < event->field_count; i++)
		put_field(out, &event->fields[i], values);
	put_char(out, ' ');
	pad_from(out, start, SYNTH_WIDTH);
}

void print_synth(struct line *line)
{
	struct synth synth = { .values = sample_values(line->sample),
			       .dialect = line->printer->dialect };
	uint64_t config = line->layout->event->attr->config;
	size_t start = line->out->length;

	if (auxflow_event_is_own(line->layout->event) && line->layout->event->field_count)
		put_own_fields(line->out, line->layout->event, synth.values);
	if (config >= AUXFLOW_COUNT(kinds) || synth.values->raw_size < kinds[config].size)
		return;
	memcpy(&synth.word, synth.values->raw, sizeof(synth.word));
	memcpy(&synth.payload, synth.values->raw + sizeof(synth.word),
	       kinds[config].size - sizeof(synth.word));
	kinds[config].put(line->out, &synth);
	pad_from(line->out, start, SYNTH_WIDTH);
}
