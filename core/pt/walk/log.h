/* --itrace=d: a log of packets, instructions and the reasons for errors. */
#ifndef PT_WALK_LOG_H
#define PT_WALK_LOG_H

#include "code/reader.h"

#include <auxflow/pt_packet.h>
#include <auxflow/session.h>

struct pt_log;

struct pt_log *pt_log_open(struct auxflow_session *session, const struct auxflow_itrace *itrace,
			   struct auxflow_error *error);
/* Returns -1 if any part of the log could not be written. */
int pt_log_finish(struct pt_log *log, struct auxflow_error *error);
void pt_log_close(struct pt_log *log);

void pt_log_turn(struct pt_log *log, uint32_t queue, int32_t cpu, int32_t pid, int32_t tid);
void pt_log_record(struct pt_log *log, const struct auxflow_record *record);
void pt_log_packet(struct pt_log *log, uint64_t offset, const struct auxflow_pt_packet *packet);
void pt_log_instruction(struct pt_log *log, uint64_t address,
			const struct auxflow_x86_instruction *instruction);
void pt_log_state(struct pt_log *log, const struct auxflow_edge *edge, uint64_t ticks);
void pt_log_code_error(struct pt_log *log, enum code_error why, uint64_t address,
		       const struct auxflow_map *map);
void pt_log_mismatch(struct pt_log *log, const char *reason, uint64_t address);
void pt_log_error(struct pt_log *log, const struct auxflow_trace_error *why);

#endif
