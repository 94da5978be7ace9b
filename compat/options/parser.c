#include "options/parser.h"

#include "options/lines.h"
#include <errno.h>
#include <private/host.h>
#include <stdlib.h>
#include <string.h>

#define HELP_COLUMN 32
#define LONGEST_WORD 63

struct parser {
	const struct option_group *groups;
	char **next, **end;
	struct auxflow_error *error;
	option_visitor *visit; /* takes the place of storing the values */
	void *argument;
};

/* An option as it was written. */
struct match {
	const struct option_spec *spec;
	void *target;
	bool negated;
};

/* Steps @match on to the next option of any group. It starts as zeroes, with *@group the first. */
static bool next_option(const struct option_group **group, struct match *match)
{
	if (match->spec && ++match->spec == (*group)->specs + (*group)->count) {
		match->spec = NULL;
		++*group;
	}
	if (!match->spec)
		match->spec = (*group)->specs;
	match->target = (*group)->target;
	return match->spec;
}

bool parse_decimal(const char *text, int64_t least, int64_t most, int64_t *value)
{
	char *end;

	errno = 0;
	*value = strtoll(text, &end, 10);
	return !errno && end != text && !*end && *value >= least && *value <= most;
}

static size_t smaller(size_t a, size_t b)
{
	return a < b ? a : b;
}

static size_t edit_distance(const char *word, size_t length, const char *other)
{
	size_t row[LONGEST_WORD + 1];

	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (; *other; other++) {
		size_t diagonal = row[0]++;

		for (size_t i = 1; i <= length; i++) {
			size_t replaced = diagonal + (word[i - 1] != *other);

			diagonal = row[i];
			row[i] = smaller(replaced, smaller(row[i], row[i - 1]) + 1);
		}
	}
	return row[length];
}

void near_miss_consider(struct near_miss *miss, const char *candidate)
{
	if (miss->length > LONGEST_WORD)
		return;

	size_t distance = edit_distance(miss->word, miss->length, candidate);

	if (distance <= (miss->length < 4 ? 1 : 2) && (!miss->best || distance < miss->distance)) {
		miss->best = candidate;
		miss->distance = distance;
	}
}

static int store_number(const struct option_spec *spec, void *variable, const char *value,
			struct auxflow_error *error)
{
	bool is_signed = spec->type == OPTION_INTEGER;
	int64_t number = 0;

	if (value && !parse_decimal(value, is_signed ? INT32_MIN : 0,
				    is_signed ? INT32_MAX : UINT32_MAX, &number))
		return auxflow_fail(error, "'%s' is not %s", value,
				    is_signed ? "a number" : "a number from 0 up");
	*(uint32_t *)variable = (uint32_t)number;
	return 0;
}

static int store(const struct match *match, const char *value, struct auxflow_error *error)
{
	void *variable = (char *)match->target + match->spec->offset;

	switch (match->spec->type) {
	case OPTION_FLAG:
		*(bool *)variable = !match->negated;
		return 0;
	case OPTION_STRING:
		*(const char **)variable = value;
		return 0;
	case OPTION_INTEGER:
	case OPTION_UNSIGNED:
		return store_number(match->spec, variable, value, error);
	default:
		return match->spec->apply(variable, value, match->negated, error);
	}
}

/* @value is what was attached to the option's name or letter, or NULL. */
static int apply(struct parser *parser, const struct match *match, const char *value)
{
	const struct option_spec *spec = match->spec;
	const char *prefix = match->negated ? "no-" : "";
	bool takes_value = spec->type != OPTION_FLAG && !match->negated;
	char name[LONGEST_WORD + 1];

	snprintf(name, sizeof(name), "--%s%s", prefix, spec->name);
	if (match->negated && spec->type == OPTION_CALL)
		return auxflow_fail(parser->error, "there is no option %s", name);
	if (value && !takes_value)
		return auxflow_fail(parser->error, "%s takes no value", name);
	if (!value && takes_value && spec->type != OPTION_OPTIONAL) {
		if (parser->next < parser->end)
			value = *parser->next++;
		else if (!parser->visit)
			return auxflow_fail(parser->error, "%s needs a value", name);
	}
	if (parser->visit) {
		parser->visit(parser->argument, spec->name, value, match->negated);
		return 0;
	}
	return store(match, value, parser->error) ? auxflow_fail_in(parser->error, name) : 0;
}

static int refuse_unknown(const struct parser *parser, const char *name, size_t length)
{
	size_t prefix = strncmp(name, "no-", 3) ? 0 : 3;
	struct near_miss miss = { .word = name + prefix, .length = length - prefix };
	const struct option_group *group = parser->groups;

	for (struct match match = { 0 }; next_option(&group, &match);)
		near_miss_consider(&miss, match.spec->name);
	if (!miss.best)
		return auxflow_fail(parser->error, "unknown option --%.*s", (int)length, name);
	return auxflow_fail(parser->error, "unknown option --%.*s; did you mean --%.*s%s?",
			    (int)length, name, (int)prefix, name, miss.best);
}

static bool is_unknown_to_perf(const char *name)
{
	static const char *const ours[] = { "dialect", "jobs",	      "plugin",
					    "quiet",   "shard",	      "strict",
					    "shards",  "checkpoints", "write-checkpoints",
					    "last",    "around" };

	for (size_t i = 0; i < AUXFLOW_COUNT(ours); i++)
		if (!strcmp(name, ours[i]))
			return true;
	return false;
}

static size_t find_among(const struct parser *parser, const char *name, size_t length,
			 bool with_ours, struct match found[2])
{
	const struct option_group *group = parser->groups;
	size_t count = 0;

	for (struct match match = { 0 }; next_option(&group, &match);) {
		if (strncmp(match.spec->name, name, length))
			continue;
		if (!match.spec->name[length]) {
			found[0] = match;
			return 1;
		}
		if (with_ours || !is_unknown_to_perf(match.spec->name))
			found[count++ ? 1 : 0] = match;
	}
	return count;
}

/*
 * Returns how many options begin with @name, or 1 if one is called just that. Two are kept. What
 * perf accepts must keep its meaning, so "--stri" is --strip and never --strict.
 */
static size_t find_by_name(const struct parser *parser, const char *name, size_t length,
			   struct match found[2])
{
	size_t count = find_among(parser, name, length, false, found);

	return count ? count : find_among(parser, name, length, true, found);
}

static int parse_name(struct parser *parser, const char *name)
{
	size_t length = strcspn(name, "=");
	size_t prefix = strncmp(name, "no-", 3) ? 0 : 3;
	struct match found[2];
	size_t count = find_by_name(parser, name + prefix, length - prefix, found);

	if (!count)
		return refuse_unknown(parser, name, length);
	/* "--n" and "--no" also begin the negation of every option. */
	if (count == 1 && !strncmp(name, "no-", length))
		return refuse_unknown(parser, name, length);
	if (count > 1)
		return auxflow_fail(parser->error, "option --%.*s could be --%.*s%s or --%.*s%s",
				    (int)length, name, (int)prefix, name, found[0].spec->name,
				    (int)prefix, name, found[1].spec->name);
	found[0].negated = prefix;
	return apply(parser, &found[0], name[length] ? name + length + 1 : NULL);
}

static bool find_by_letter(const struct parser *parser, char letter, struct match *match)
{
	const struct option_group *group = parser->groups;

	for (*match = (struct match){ 0 }; next_option(&group, match);)
		if (match->spec->letter == letter)
			return true;
	return false;
}

static bool lacks_a_dash(const struct parser *parser, const char *word)
{
	struct match found[2];

	return strlen(word) >= 3 &&
	       (!strncmp(word, "no-", 3) || find_by_name(parser, word, strcspn(word, "="), found));
}

static int parse_letters(struct parser *parser, const char *word)
{
	for (const char *letter = word; *letter; letter++) {
		struct match match;
		bool known = find_by_letter(parser, *letter, &match);

		if (known && match.spec->type != OPTION_FLAG)
			return apply(parser, &match, letter[1] ? letter + 1 : NULL);
		if (lacks_a_dash(parser, word))
			return auxflow_fail(parser->error, "unknown option -%s; did you mean --%s?",
					    word, word);
		if (!known)
			return auxflow_fail(parser->error, "unknown option -%c", *letter);
		if (apply(parser, &match, NULL))
			return -1;
	}
	return 0;
}

static void print_option_help(const struct option_spec *spec)
{
	int width = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");

	width += printf("--%s", spec->name);
	if (spec->value_name)
		width += printf(spec->type == OPTION_OPTIONAL ? "[=%s]" : " %s", spec->value_name);
	printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 2, "", spec->help);
}

/* Prints the answer if @word asks about the options themselves. */
static bool answer(const struct option_group *group, const char *usage, const char *word)
{
	bool names_only = !strcmp(word, "--list-opts");

	if (!names_only && strcmp(word, "-h") && strcmp(word, "--help") &&
	    strcmp(word, "--help-all"))
		return false;
	if (!names_only)
		printf("Usage: %s\n\n", usage);
	for (struct match match = { 0 }; next_option(&group, &match);) {
		if (names_only)
			printf("--%s ", match.spec->name);
		else
			print_option_help(match.spec);
	}
	if (names_only)
		putchar('\n');
	return true;
}

/* "$(cat args)" passes on what an editor added, which would make a path lead nowhere. */
static int check_word(const char *word, struct auxflow_error *error)
{
	size_t length = strlen(word);

	if (!strncmp(word, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		return auxflow_fail(
			error,
			"the argument '%s' starts with a byte order mark; save the file "
			"that it came from without one",
			word + strlen(BYTE_ORDER_MARK));
	if (length && word[length - 1] == '\r')
		return auxflow_fail(
			error,
			"the argument '%.*s' ends with a carriage return; save the file "
			"that it came from with LF line ends",
			(int)length - 1, word);
	return 0;
}

static int parse_word(struct parser *parser, const char *word)
{
	return word[1] == '-' ? parse_name(parser, word + 2) : parse_letters(parser, word + 1);
}

void options_list(const struct option_group *groups, int argc, char **argv, option_visitor *visit,
		  void *argument)
{
	struct auxflow_error ignored;
	struct parser parser = { groups, argv + 1, argv + argc, &ignored, visit, argument };

	while (parser.next < parser.end && strcmp(*parser.next, "--")) {
		const char *word = *parser.next++;

		if (word[0] == '-' && word[1])
			parse_word(&parser, word);
	}
}

struct removal {
	const struct option_group *unwanted;
	bool is_due;
};

static void note_unwanted(void *argument, const char *name, const char *value, bool negated)
{
	struct removal *removal = argument;

	for (size_t i = 0; i < removal->unwanted->count; i++)
		removal->is_due |= name == removal->unwanted->specs[i].name;
}

int options_remove(const struct option_group *groups, const struct option_group *unwanted, int argc,
		   char **argv)
{
	struct auxflow_error ignored;
	struct removal removal = { unwanted, false };
	struct parser parser = { groups, argv + 1, argv + argc, &ignored, note_unwanted, &removal };
	char **kept = argv + 1;

	while (parser.next < parser.end) {
		char **first = parser.next++;

		removal.is_due = false;
		if (**first == '-' && (*first)[1])
			parse_word(&parser, *first);
		while (!removal.is_due && first < parser.next)
			*kept++ = *first++;
	}

	int left = (int)(kept - argv);

	while ((*kept++ = *parser.next++))
		;
	return left;
}

int options_parse(const struct option_group *groups, const char *usage, int argc, char **argv,
		  struct auxflow_error *error)
{
	struct parser parser = { groups, argv + 1, argv + argc, error, NULL, NULL };

	for (int i = 1; i < argc && strcmp(argv[i], "--"); i++)
		if (check_word(argv[i], error))
			return OPTIONS_FAILED;
	while (parser.next < parser.end && (*parser.next)[0] == '-' && (*parser.next)[1]) {
		const char *word = *parser.next++;

		if (!strcmp(word, "--"))
			break;
		if (answer(groups, usage, word))
			return OPTIONS_ANSWERED;
		if (parse_word(&parser, word))
			return OPTIONS_FAILED;
	}
	return (int)(parser.next - argv);
}
