/* The input is a command line, with blanks between words, and after a form feed a .perfconfig. */
#include "script/options.h"
#include "fuzz/fuzz.h"
#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#define MOST_WORDS 48

/* Slashes are needed only as in "10%/2" and "1/3", so no word can name a path outside the sandbox.
 */
static bool stays_in_the_sandbox(const char *text)
{
	for (const char *slash = text; (slash = strchr(slash, '/')); slash++)
		if (slash == text || (!isdigit((unsigned char)slash[-1]) && slash[-1] != '%'))
			return false;
	return !strstr(text, "..");
}

/* Scripts and filters are programs of their own, and the rest would leave files behind. */
static bool only_prints(char *const *words, int count)
{
	struct script_options options;
	struct auxflow_error error;
	char *copy[MOST_WORDS + 1];
	const struct extension_options *extensions = &options.extensions;

	memcpy(copy, words, sizeof(copy));

	bool runs = script_options_parse(&options, count, copy, &error) > 0;
	bool does_more = extensions->script || extensions->generate || extensions->dlfilter ||
			 options.print.per_event_dump || (runs && extensions->operands[0]);

	script_options_free(&options);
	return !does_more;
}

static void run_line(struct sandbox *sandbox, const struct original *original, char *line)
{
	char script[] = "script", inject[] = "inject", input[] = "-iperf.data";
	char symfs[] = "--symfs=.", output[] = "-o-";
	char *rest, *first = strtok_r(line, " ", &rest);
	bool injects = first && !strcmp(first, inject);
	char *words[MOST_WORDS + 1] = { injects ? inject : script, input, symfs };
	int count = 3;

	while (first && count < MOST_WORDS - 1 && (words[count] = strtok_r(NULL, " ", &rest)))
		count++;
	if (injects)
		words[count++] = output;
	/* Time correlation changes its input. */
	write_file(original->data_path, original->data.data, original->data.length);
	if (injects || only_prints(words, count))
		sandbox_run_words(sandbox, words);
}

static void run(struct sandbox *sandbox, const struct fuzz_input *input)
{
	static const char *const originals[] = { "ptwrite", "cycles", "guest-raw" };
	const char *name = originals[input->choices.original % AUXFLOW_COUNT(originals)];
	const struct original *original = original_enter(sandbox, original_named(name));
	char *line = must_have(strndup(input->bytes, input->size));
	char *config = strchr(line, '\f');

	if (config) {
		*config++ = '\0';
		write_file("config", config, strlen(config));
	}
	setenv("PERF_CONFIG", config ? "config" : "", 1);
	setenv("AUXFLOW_DIALECT", input->choices.flags & FUZZ_OLD_DIALECT ? "6.1" : "6.12", 1);
	if (stays_in_the_sandbox(line))
		run_line(sandbox, original, line);
	free(line);
}

static void make_seeds(struct sandbox *sandbox)
{
	static const char *const lines[] = {
		"script --time 10%/2,30%-40% --cpu=0-1,3 -c a,b --pid 1,2 --tid=3 --reltime",
		"script --time=234562.1,234562.999999999 -C0 --dsos a -S main,0x400000 "
		"--addr-range 9",
		"script -Fhw:comm,tid,time -F sw: -Ftrace:+ip -F synth:-sym,+tod --max-stack 3 -LG",
		"script --call-trace --graph-function a,b --stop-bt c --max-blocks=2 --no-demangle",
		"script --itrace=i10msg16l64s5e-o-ld+a+e-o --switch-on branches --switch-off "
		"cycles",
		"script --jobs=2 --dialect 6.1 --guest-code --guestmount . --kallsyms args -k args "
		"-fv",
		"script --help",
		"inject --force --vm-time-correlation=0xffffe42722c64c41:0x1,0x2",
		"inject --guest-data=perf.data,12,0x100,1.5",
		("script --itrace=i1ul\f[intel-pt]\n\tmax-loops = 10k ; note\n\tmispred-all\n"
		 "[call-graph \"a\"]\norder = \"caller\"\n[buildid]\ndir = a\\tb # c\n"),
	};

	for (size_t i = 0; i < sandbox->command_count; i++)
		sandbox_seed(sandbox, (struct fuzz_choices){ .original = i }, sandbox->commands[i],
			     strlen(sandbox->commands[i]));
	for (size_t i = 0; i < AUXFLOW_COUNT(lines); i++)
		sandbox_seed(sandbox, (struct fuzz_choices){ .original = i + 1 }, lines[i],
			     strlen(lines[i]));
}

const struct fuzz_target fuzz_options = { "options", run, make_seeds };
