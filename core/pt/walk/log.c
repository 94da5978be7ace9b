#include "pt/walk/log.h"

#include <auxflow/output.h>
#include <inttypes.h>
#include <private/host.h>
#include <private/image.h>
#include <stdio.h>
#include <stdlib.h>

#define LOG_FILE "intel_pt.log"
/* With d+e, about this much of what led to an error is kept. */
#define RECENT_BYTES 16384
#define WRITE_SIZE (64 << 10)

struct pt_log {
	struct auxflow_session *session;
	const struct auxflow_itrace *itrace;
	struct auxflow_output file; /* not opened if the log is part of the output itself */
	struct auxflow_text lines, unwritten;
	bool only_errors, failed;
	struct auxflow_error failure;
};

struct pt_log *pt_log_open(struct auxflow_session *session, const struct auxflow_itrace *itrace,
			   struct auxflow_error *error)
{
	struct pt_log *log = calloc(1, sizeof(*log));

	if (!log) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	log->session = session;
	log->itrace = itrace;
	log->only_errors = itrace->log_plus & AUXFLOW_LETTER('e');
	if (itrace->log_plus & AUXFLOW_LETTER('o') ||
	    !auxflow_output_open(&log->file, LOG_FILE, 0, error))
		return log;
	pt_log_close(log);
	return NULL;
}

static void drain(struct pt_log *log)
{
	if (!log->failed && auxflow_output_drain(&log->file, &log->unwritten, &log->failure))
		log->failed = true;
	log->unwritten.length = 0;
}

/* The log of a recording that turns out to be damaged is wanted most, so it appears even then. */
int pt_log_finish(struct pt_log *log, struct auxflow_error *error)
{
	if (log->file.path)
		drain(log);
	if (log->failed) {
		*error = log->failure;
		return -1;
	}
	if (log->lines.failed)
		return auxflow_out_of_memory(error);
	return log->file.path ? auxflow_output_finish(&log->file, error) : 0;
}

void pt_log_close(struct pt_log *log)
{
	if (!log)
		return;
	auxflow_output_close(&log->file);
	auxflow_text_free(&log->lines);
	auxflow_text_free(&log->unwritten);
	free(log);
}

static void write_lines(struct pt_log *log)
{
	if (log->file.path)
		auxflow_text_append(&log->unwritten, log->lines.data, log->lines.length);
	else if (auxflow_session_post_text(log->session, log->lines.data, log->lines.length) < 0)
		log->failed = auxflow_out_of_memory(&log->failure) < 0;
	if (log->unwritten.length >= WRITE_SIZE)
		drain(log);
	log->lines.length = 0;
}

static void end_line(struct pt_log *log)
{
	struct auxflow_text *lines = &log->lines;

	auxflow_text_string(lines, "\n");
	if (lines->failed)
		return;
	if (!log->only_errors) {
		write_lines(log);
	} else if (lines->length > 2 * RECENT_BYTES) {
		const char *end = lines->data + lines->length;
		const char *kept = (const char *)memchr(end - RECENT_BYTES, '\n', RECENT_BYTES) + 1;

		lines->length = (size_t)(end - kept);
		memmove(lines->data, kept, lines->length);
	}
}

void pt_log_turn(struct pt_log *log, uint32_t queue, int32_t cpu, int32_t pid, int32_t tid)
{
	auxflow_text_printf(&log->lines, "queue %u: cpu %d pid %d tid %d", queue, cpu, pid, tid);
	end_line(log);
}

/* All records with d+a, none with d-a, and otherwise those within --time. */
static bool wants_record(const struct auxflow_itrace *itrace, uint64_t time)
{
	if ((itrace->log_plus | itrace->log_minus) & AUXFLOW_LETTER('a'))
		return itrace->log_plus & AUXFLOW_LETTER('a');
	for (size_t i = 0; i < itrace->range_count; i++)
		if (time >= itrace->ranges[i].start &&
		    (!itrace->ranges[i].end || time <= itrace->ranges[i].end))
			return true;
	return !itrace->range_count;
}

void pt_log_record(struct pt_log *log, const struct auxflow_record *record)
{
	const struct auxflow_values *values = &record->values;

	if (!wants_record(log->itrace, values->time))
		return;
	auxflow_text_printf(&log->lines, "record of type %u: cpu %d pid %d tid %d time %" PRIu64,
			    record->type, values->cpu, values->pid, values->tid, values->time);
	end_line(log);
}

void pt_log_packet(struct pt_log *log, uint64_t offset, const struct auxflow_pt_packet *packet)
{
	static const char *const names[] = {
		"ERROR: bad packet",
		"PAD",
		"TNT",
		"TIP",
		"TIP.PGE",
		"TIP.PGD",
		"FUP",
		"MODE.Exec",
		"MODE.TSX",
		"PIP",
		"VMCS",
		"TSC",
		"TMA",
		"MTC",
		"CYC",
		"CBR",
		"PSB",
		"PSBEND",
		"OVF",
		"TraceStop",
		"MNT",
		"PTWRITE",
		"EXSTOP",
		"MWAIT",
		"PWRE",
		"PWRX",
		"BBP",
		"BIP",
		"BEP",
		"CFE",
		"EVD",
		"TRIG",
	};

	if (packet->type == AUXFLOW_PT_PAD)
		return;
	auxflow_text_printf(&log->lines, "%08" PRIx64 "  %s", offset, names[packet->type]);
	if (packet->type == AUXFLOW_PT_TNT) {
		auxflow_text_string(&log->lines, " ");
		for (unsigned i = 0; i < packet->count; i++)
			auxflow_text_string(&log->lines, packet->payload << i >> 63 ? "T" : "N");
	} else if (packet->payload) {
		auxflow_text_printf(&log->lines, " %#" PRIx64, packet->payload);
	}
	end_line(log);
}

void pt_log_instruction(struct pt_log *log, uint64_t address,
			const struct auxflow_x86_instruction *instruction)
{
	static const char *const kinds[] = { "", ", conditional branch", ", direct branch",
					     ", indirect branch" };

	auxflow_text_printf(&log->lines, "          walk %" PRIx64 ": %u bytes%s", address,
			    instruction->length, kinds[instruction->branch]);
	end_line(log);
}

void pt_log_state(struct pt_log *log, const struct auxflow_edge *edge, uint64_t ticks)
{
	auxflow_text_printf(&log->lines,
			    "          flow %" PRIx64 " => %" PRIx64 " at TSC %#" PRIx64,
			    edge->from, edge->to, ticks);
	end_line(log);
}

void pt_log_code_error(struct pt_log *log, enum code_error why, uint64_t address,
		       const struct auxflow_map *map)
{
	static const char *const reasons[] = {
		[CODE_NO_GUEST_MACHINE] = "no guest machine",
		[CODE_NO_GUEST_THREAD] = "no guest thread",
		[CODE_NO_THREAD] = "no thread",
		[CODE_NO_MAP] = "no map for the address",
		[CODE_NO_FILE] = "no file for the map",
		[CODE_READ_FAILED] = "failed read",
		[CODE_NOT_AN_INSTRUCTION] = "not an instruction",
	};

	auxflow_text_printf(&log->lines, "ERROR: cannot walk %" PRIx64 ": %s", address,
			    reasons[why]);
	if (map)
		auxflow_text_printf(&log->lines, ", at offset %#" PRIx64 " of %s",
				    auxflow_map_offset(map, address),
				    auxflow_image_long_name(map->image));
	end_line(log);
}

void pt_log_mismatch(struct pt_log *log, const char *reason, uint64_t address)
{
	auxflow_text_printf(&log->lines, "ERROR: at %" PRIx64 " the code has %s", address, reason);
	end_line(log);
}

void pt_log_error(struct pt_log *log, const struct auxflow_trace_error *why)
{
	auxflow_text_printf(&log->lines, "trace error %u on cpu %d at %" PRIx64 ": %s\n", why->code,
			    why->cpu, why->ip, why->message);
	if (!log->lines.failed)
		write_lines(log);
}
