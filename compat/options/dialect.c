#include "options/dialect.h"

#include <auxflow/session.h>
#include <stdlib.h>

/* Newest first. */
static const struct dialect dialects[] = {
	{
		.name = "6.12",
		.id_width = 7,
		.explains_attributes = true,
		.retire_latency = true,
		.filtered_losses = true,
		.unknown_memory_level = true,
		.missing_itrace_letters = "",
		.missing_fields = "",
		.branch_speculation = true,
		.spaced_branch_images = true,
		.source_line_failures = 123,
		.jump_source_lines = true,
		.walks_past_conditionals = true,
		.one_memory_level = true,
		.user_interrupt_events = true,
		.script_sample_ids = true,
		.script_register_room = 128,
		.script_register_spare = 1,
		.attribute_size = 136,
		.thread_shards = 8,
		.hashed_threads = true,
	},
	{
		.name = "6.1",
		.image_quirks = AUXFLOW_IMAGE_QUIRK_KEEP_EXITED_THREADS |
				AUXFLOW_IMAGE_QUIRK_NO_PARAMETERS | AUXFLOW_IMAGE_QUIRK_PLAIN_PLT |
				AUXFLOW_IMAGE_QUIRK_MODULE_TEXT_ONLY |
				AUXFLOW_IMAGE_QUIRK_MODULES_ADJOIN |
				AUXFLOW_IMAGE_QUIRK_BINUTILS_LINES | AUXFLOW_IMAGE_QUIRK_NO_APX,
		.id_width = 5,
		.bpf_features = true,
		.missing_itrace_letters = "yT",
		.missing_fields = "dsoff,disasm,brstackdisasm,cgroup,retire_lat,brcntr",
		.forgets_itrace_period = true,
		.frames_as_offsets = true,
		.script_empty_registers = true,
		.script_register_room = 28,
		.attribute_size = 128,
		.thread_shards = 256,
	},
};

const struct dialect *dialect_find(const char *name, struct auxflow_error *error)
{
	if (!name)
		name = getenv("AUXFLOW_DIALECT");
	if (!name || !*name)
		return &dialects[0];
	for (size_t i = 0; i < AUXFLOW_COUNT(dialects); i++)
		if (!strcmp(name, dialects[i].name))
			return &dialects[i];
	auxflow_fail(error, "unknown dialect '%s': choose 6.12 or 6.1", name);
	return NULL;
}
