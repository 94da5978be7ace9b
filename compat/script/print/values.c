/* The fields that print a sample's further values as they are. */
#include "dump/names.h"
#include "dump/parts.h"
#include "perfdata/perfdata.h"
#include "sample/flags.h"
#include "script/print/parts.h"
#include <inttypes.h>

#define VALUE_WIDTH 16
#define BYTES_PER_ROW 8
#define CACHED_IPC_COUNTS 256

void print_tracepoint(struct line *line)
{
	const struct auxflow_values *values = sample_values(line->sample);

	if (values->raw)
		perfdata_tracepoint_text(line->printer->source, line->layout->event,
					 line->sample->context, values->raw, values->raw_size,
					 line->out);
}

void print_weights(struct line *line)
{
	const struct auxflow_values *values = sample_values(line->sample);

	if (line_shows(line, FIELD(WEIGHT)))
		put_unsigned(line->out, values->weight, VALUE_WIDTH);
	if (line_shows(line, FIELD(INS_LAT)))
		put_unsigned(line->out, values->instruction_latency, VALUE_WIDTH);
	if (line_shows(line, FIELD(RETIRE_LAT)))
		put_unsigned(line->out, values->retire_latency, VALUE_WIDTH);
}

void print_cgroup(struct line *line)
{
	const char *path =
		perfdata_cgroup(line->printer->source, sample_values(line->sample)->cgroup);

	auxflow_text_printf(line->out, " %s", path ? path : "unknown");
}

static void put_registers(const struct line *line, const struct auxflow_registers *registers,
			  uint64_t mask)
{
	const uint64_t *value = registers->values;

	if (!value)
		return;
	auxflow_text_printf(line->out, " ABI:%" PRIu64 " ", registers->abi);
	/* perf names them by the attribute's mask, even if a PEBS record had fewer. */
	for (int left = __builtin_popcountll(registers->mask); mask; mask &= mask - 1)
		auxflow_text_printf(line->out, "%5s:0x%" PRIx64 " ",
				    register_name(line->printer->source->recording->arch,
						  (unsigned)__builtin_ctzll(mask)),
				    left-- > 0 ? *value++ : 0);
}

void print_registers(struct line *line)
{
	const struct auxflow_values *values = sample_values(line->sample);
	const struct perf_event_attr *attr = line->layout->event->attr;

	if (line_shows(line, FIELD(IREGS)))
		put_registers(line, &values->interrupt_registers, attr->sample_regs_intr);
	if (line_shows(line, FIELD(UREGS)))
		put_registers(line, &values->user_registers, attr->sample_regs_user);
}

/* perf's own table of characters is for Latin-1. */
static bool is_printable(uint8_t byte)
{
	return (byte >= 0x20 && byte < 0x7f) || byte >= 0xa0;
}

bool is_padded_text(const uint8_t *bytes, size_t size)
{
	size_t i = 0;

	while (i < size && is_printable(bytes[i]))
		i++;
	while (i < size && !bytes[i])
		i++;
	return i == size;
}

static void put_bpf_row(struct auxflow_text *out, const uint8_t *bytes, size_t count)
{
	size_t start = out->length;

	put_bytes(out, bytes, count);
	pad_from(out, start, 3 * BYTES_PER_ROW + 1);
	for (size_t i = 0; i < BYTES_PER_ROW; i++)
		put_char(out, (char)(i >= count ? ' ' : is_printable(bytes[i]) ? bytes[i] : '.'));
	put_char(out, '\n');
}

void print_bpf_output(struct line *line)
{
	const struct auxflow_values *values = sample_values(line->sample);
	size_t size = values->raw_size;

	put_char(line->out, '\n');
	for (size_t row = 0; row < size; row += BYTES_PER_ROW) {
		auxflow_text_printf(line->out, "%17s %04zx: ", row ? "" : "BPF output:", row);
		put_bpf_row(line->out, values->raw + row,
			    size - row < BYTES_PER_ROW ? size - row : BYTES_PER_ROW);
	}
	if (size && !values->raw[size - 1] && is_padded_text(values->raw, size))
		auxflow_text_printf(line->out, "%17s \"%s\"\n",
				    "BPF string:", (const char *)values->raw);
}

static void put_page_size(struct auxflow_text *out, uint64_t size)
{
	put_char(out, ' ');
	if (size)
		dump_size(out, size);
	else
		auxflow_text_string(out, "N/A");
}

void print_pages(struct line *line)
{
	const struct auxflow_values *values = sample_values(line->sample);

	if (line_shows(line, FIELD(PHYS_ADDR)))
		put_address(line->out, values->physical_address);
	if (line_shows(line, FIELD(DATA_PAGE_SIZE)))
		put_page_size(line->out, values->data_page_size);
	if (line_shows(line, FIELD(CODE_PAGE_SIZE)))
		put_page_size(line->out, values->code_page_size);
}

static bool format_ipc(const struct line *line, uint8_t cpumode, uint64_t both)
{
	uint64_t instructions = line->sample->ipc_instructions, cycles = line->sample->ipc_cycles;
	uint32_t hundredths = (uint32_t)(instructions * 100 / cycles);
	const char fraction[] = { '.', (char)('0' + hundredths / 10 % 10),
				  (char)('0' + hundredths % 10), ' ', '(' };

	auxflow_text_string(line->out, " \t IPC: ");
	put_unsigned(line->out, hundredths / 100, 0);
	auxflow_text_append(line->out, fraction, sizeof(fraction));
	put_unsigned(line->out, instructions, 0);
	put_char(line->out, '/');
	put_unsigned(line->out, cycles, 0);
	auxflow_text_string(line->out, ") ");
	return false;
}

void print_ipc(struct line *line)
{
	uint64_t instructions = line->sample->ipc_instructions, cycles = line->sample->ipc_cycles;

	if (!instructions || !cycles)
		return;
	/* Only small counts come often enough to be worth caching. */
	if ((instructions | cycles) < CACHED_IPC_COUNTS)
		put_value(line, VALUE_IPC, format_ipc, 0,
			  instructions * CACHED_IPC_COUNTS + cycles);
	else
		format_ipc(line, 0, 0);
}

void print_newline(struct line *line)
{
	put_char(line->out, '\n');
}

void print_flags(struct line *line)
{
	auxflow_text_string(line->out, "  ");

	size_t start = line->out->length;

	put_flags(line->out, line->printer->dialect, line->sample->edge->flags);
	pad_from(line->out, start, FLAGS_WIDTH);
	put_char(line->out, ' ');
}

/* The column is as wide as its longest text so far, which select has left in sink_data. */
void print_data_source(struct line *line)
{
	size_t start = line->out->length;

	put_data_source(line->out, line->printer->dialect,
			sample_values(line->sample)->data_source);
	pad_from(line->out, start, selected_width(line->sample));
}
