#include "options/shards.h"

#include "options/dialect.h"

#include <stdlib.h>

#define AT(member) offsetof(struct shard_options, member)

static int apply_shard(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	struct shard_options *options = target;
	char *slash;
	int64_t part = strtoll(value, &slash, 10), count;

	if (*slash != '/' || !parse_decimal(slash + 1, 1, INT32_MAX, &count) || part < 1 ||
	    part > count)
		return auxflow_fail(error, "'%s' is not K/N with K from 1 to N", value);
	options->shard = (uint32_t)part;
	options->count = (uint32_t)count;
	return 0;
}

static int apply_count(void *target, const char *value, bool negated, struct auxflow_error *error)
{
	int64_t count;

	if (!parse_decimal(value, 1, INT32_MAX, &count))
		return auxflow_fail(error, "'%s' is not a number from 1 up", value);
	*(uint32_t *)target = (uint32_t)count;
	return 0;
}

static const struct option_spec specs[] = {
	{ 0, "shard", OPTION_CALL, 0, "K/N", "do only the K-th of N parts of the work",
	  apply_shard },
	{ 0, "checkpoints", OPTION_STRING, AT(checkpoints), "FILE",
	  "start the shard from its checkpoint in FILE", NULL },
	{ 0, "write-checkpoints", OPTION_STRING, AT(new_checkpoints), "FILE",
	  "only write the checkpoints from which shards can start", NULL },
	{ 0, "shards", OPTION_CALL, AT(planned), "N", "how many shards the checkpoints are for",
	  apply_count },
};

struct option_group shard_options_group(struct shard_options *options)
{
	return (struct option_group){ specs, AUXFLOW_COUNT(specs), options };
}

/* What these options find is checked by its contents, so it may lie elsewhere on each machine. */
static bool may_differ(const char *name)
{
	static const char *const names[] = {
		"input",       "symfs",
		"vmlinux",     "kallsyms",
		"debuginfod",  "output",
		"force",       "verbose",
		"quiet",       "strict",
		"jobs",	       "dialect",
		"checkpoints", "write-checkpoints",
		"shard",       "shards",
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(names); i++)
		if (!strcmp(name, names[i]))
			return true;
	return false;
}

static void note_option(void *text, const char *name, const char *value, bool negated)
{
	if (!may_differ(name))
		auxflow_text_printf(text, " --%s%s%s%s", negated ? "no-" : "", name,
				    value ? "=" : "", value ? value : "");
}

static int check(const struct shard_options *options, struct auxflow_error *error)
{
	if (options->new_checkpoints && (options->shard || options->checkpoints))
		return auxflow_fail(error,
				    "--write-checkpoints is a run of its own; give it --shards N "
				    "in place of --shard and --checkpoints");
	if (!options->new_checkpoints != !options->planned)
		return auxflow_fail(error, "--write-checkpoints FILE and --shards N go together");
	if (options->checkpoints && !options->shard)
		return auxflow_fail(error, "--checkpoints needs --shard K/N");
	return 0;
}

int shard_options_finish(struct shard_options *options, const struct common_options *common,
			 const struct option_group *groups, int argc, char **argv,
			 struct auxflow_error *error)
{
	struct auxflow_text *command = &options->command;

	if (check(options, error))
		return -1;
	auxflow_text_string(command, basename(argv[0]));
	options_list(groups, argc, argv, note_option, command);
	auxflow_text_printf(command, " --dialect=%s", common->dialect->name);
	if (common->config.max_loops)
		auxflow_text_printf(command, " intel-pt.max-loops=%u", common->config.max_loops);
	if (common->config.mispredict_all)
		auxflow_text_string(command, " intel-pt.mispred-all");
	auxflow_text_append(command, "", 1);
	options->plan = (struct auxflow_shard_plan){
		.command = command->data,
		.checkpoints = options->planned ? options->new_checkpoints : options->checkpoints,
		.writes_checkpoints = options->planned,
	};
	if (options->planned)
		options->shard = options->count = options->planned;
	return command->failed ? auxflow_out_of_memory(error) : 0;
}

void shard_options_free(struct shard_options *options)
{
	auxflow_text_free(&options->command);
}

struct auxflow_session *shard_options_create_session(const struct shard_options *options,
						     struct auxflow_session_options *session,
						     struct auxflow_error *error)
{
	const struct auxflow_shard_plan *plan = &options->plan;

	session->shard = options->shard;
	session->shard_count = options->count;

	struct auxflow_session *created = auxflow_session_create(session, error);

	if (!created || !(plan->checkpoints || plan->part || plan->parts) ||
	    !auxflow_session_plan_shards(created, plan, error))
		return created;
	auxflow_session_destroy(created);
	return NULL;
}
