#include "options/dialect.h"

#include <auxflow/session.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT "6.12"
#define INSTALLED "installed"

/* What 6.12 and all later rows have in common. */
#define SINCE_6_12                                                                                 \
	.id_width = 7, .explains_attributes = true, .retire_latency = true,                        \
	.filtered_losses = true, .unknown_memory_level = true, .missing_itrace_letters = "",       \
	.missing_fields = "", .branch_speculation = true, .spaced_branch_images = true,            \
	.source_line_failures = 123, .jump_source_lines = true, .walks_past_conditionals = true,   \
	.one_memory_level = true, .user_interrupt_events = true, .script_sample_ids = true,        \
	.script_register_room = 128, .script_register_spare = 1, .thread_shards = 8,               \
	.hashed_threads = true

/* What 7.2 and all later rows have in common. libdw loads a movable file at 0x10000. */
#define SINCE_7_2                                                                                  \
	SINCE_6_12,                                                                                \
		.image_quirks =                                                                    \
			AUXFLOW_IMAGE_QUIRK_STRICT_OPCODES | AUXFLOW_IMAGE_QUIRK_TYPED_ALIASES |   \
			AUXFLOW_IMAGE_QUIRK_ALL_RUST_NAMES | AUXFLOW_IMAGE_QUIRK_SYMFS_BUILD_IDS,  \
		.literal_event_names = true, .prefixed_flags = true, .untaken_branches = true,     \
		.undecoded_bytes = 15, .lbr_chains_from_ip = true, .inlined_frames = true,         \
		.libdw_lines = true, .first_libdw_address = 0x10000, .script_map_offsets = true,   \
		.script_checks_guests = true, .attribute_size = 144, .names_fixed_types = true,    \
		.newer_attributes = true, .notes_empty_bpf = true, .feature_count = 35,            \
		.dumps_header_records = true, .names_chain_markers = true,                         \
		.marks_collisions = true, .packed_read_values = true, .multiplier = "Multiplier"

/* Newest first. */
static const struct dialect dialects[] = {
	{
		.name = "7.3",
		.nearest_from = { 7, 3 },
		SINCE_7_2,
	},
	{
		.name = "7.2",
		/* Event names changed by 6.14, flags in 6.15, and call chains in 7.0. */
		.nearest_from = { 6, 15 },
		SINCE_7_2,
		.asks_addr2line = true,
	},
	{
		.name = "6.12",
		.nearest_from = { 6, 7 },
		SINCE_6_12,
		.attribute_size = 136,
		.feature_count = 32,
		.multiplier = "Muliplier",
	},
	{
		.name = "6.1",
		.image_quirks = AUXFLOW_IMAGE_QUIRK_KEEP_EXITED_THREADS |
				AUXFLOW_IMAGE_QUIRK_NO_PARAMETERS | AUXFLOW_IMAGE_QUIRK_PLAIN_PLT |
				AUXFLOW_IMAGE_QUIRK_MODULE_TEXT_ONLY |
				AUXFLOW_IMAGE_QUIRK_MODULES_ADJOIN |
				AUXFLOW_IMAGE_QUIRK_BINUTILS_LINES | AUXFLOW_IMAGE_QUIRK_NO_APX,
		.id_width = 5,
		.missing_itrace_letters = "yT",
		.missing_fields = "dsoff,disasm,brstackdisasm,cgroup,retire_lat,brcntr",
		.forgets_itrace_period = true,
		.frames_as_offsets = true,
		.script_empty_registers = true,
		.script_register_room = 28,
		.attribute_size = 128,
		.thread_shards = 256,
		.feature_count = 32,
		.multiplier = "Muliplier",
	},
};

static const struct dialect *named(const char *name)
{
	for (size_t i = 0; i < AUXFLOW_COUNT(dialects); i++)
		if (!strcmp(name, dialects[i].name))
			return &dialects[i];
	return NULL;
}

const struct dialect *dialect_default(void)
{
	return named(DEFAULT);
}

static bool is_older(struct perf_release release, struct perf_release than)
{
	return release.major != than.major ? release.major < than.major
					   : release.minor < than.minor;
}

static const struct dialect *nearest_to_real_perf(void)
{
	const struct dialect *dialect = dialects;
	struct perf_release release;

	if (!real_perf_release(&release))
		return dialect_default();
	while (is_older(release, dialect->nearest_from))
		dialect++;
	return dialect;
}

static void refuse(const char *name, struct auxflow_error *error)
{
	char known[128];
	int length = 0;

	for (size_t i = 0; i < AUXFLOW_COUNT(dialects); i++)
		length += snprintf(known + length, sizeof(known) - (size_t)length, "%s%s",
				   i ? ", " : "", dialects[i].name);
	auxflow_fail(error, "unknown dialect '%s': choose %s or " INSTALLED, name, known);
}

const struct dialect *dialect_find(const char *name, struct auxflow_error *error)
{
	if (!name)
		name = getenv("AUXFLOW_DIALECT");
	if (!name || !*name)
		name = strcmp(program_invocation_short_name, "perf") ? DEFAULT : INSTALLED;

	const struct dialect *dialect =
		strcasecmp(name, INSTALLED) ? named(name) : nearest_to_real_perf();

	if (!dialect)
		refuse(name, error);
	return dialect;
}
