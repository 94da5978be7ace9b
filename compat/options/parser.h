/* Command lines as perf reads them: bundled letters, abbreviated names and --no- forms. */
#ifndef COMPAT_OPTIONS_PARSER_H
#define COMPAT_OPTIONS_PARSER_H

#include <auxflow/base.h>
#include <stdio.h>

/*
 * The status after a command line that cannot be read. A shell would take perf's 129 for a signal.
 */
#define EXIT_USAGE 2

enum option_type {
	OPTION_FLAG,	 /* bool */
	OPTION_STRING,	 /* const char * */
	OPTION_INTEGER,	 /* int32_t */
	OPTION_UNSIGNED, /* uint32_t */
	OPTION_CALL,	 /* apply() with a value; it has no --no- form */
	OPTION_OPTIONAL, /* apply() with the value after "=", or with NULL */
};

struct option_spec {
	char letter; /* or 0 */
	const char *name;
	enum option_type type;
	size_t offset; /* of the variable, or of apply()'s target, in the group's target */
	const char *value_name;
	const char *help;
	int (*apply)(void *target, const char *value, bool negated, struct auxflow_error *error);
};

/* A command's options are an array of groups that ends with an empty one. */
struct option_group {
	const struct option_spec *specs;
	size_t count;
	void *target;
};

enum options_result {
	OPTIONS_FAILED = -1,
	OPTIONS_ANSWERED = 0, /* --help or --list-opts was printed, and there is no more to do */
};

/*
 * Reads argv[1] onwards, up to "--" or the first word that is no option. Returns the index of the
 * first operand (@argc if there is none), or an options_result.
 */
int options_parse(const struct option_group *groups, const char *usage, int argc, char **argv,
		  struct auxflow_error *error);

typedef void option_visitor(void *argument, const char *name, const char *value, bool negated);

/* Goes through a command line that options_parse() has accepted, and passes over its operands. */
void options_list(const struct option_group *groups, int argc, char **argv, option_visitor *visit,
		  void *argument);

/*
 * Takes the options of @unwanted, which is one of @groups and has no letters, out of the first
 * @argc words. Returns how many of those are left. Later words, up to a NULL, move down.
 */
int options_remove(const struct option_group *groups, const struct option_group *unwanted, int argc,
		   char **argv);

/* Finds the known word that a mistyped one was probably meant to be. */
struct near_miss {
	const char *word;
	size_t length;
	const char *best; /* NULL until a candidate is near enough */
	size_t distance;
};

void near_miss_consider(struct near_miss *miss, const char *candidate);

/* Reads all of @text as a decimal number from @least to @most. */
bool parse_decimal(const char *text, int64_t least, int64_t most, int64_t *value);

#endif
