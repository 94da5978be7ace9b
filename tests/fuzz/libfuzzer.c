/* libFuzzer's way into the target that FUZZ_TARGET names. */
#include "fuzz/fuzz.h"
#include <dlfcn.h>
#include <glob.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* libFuzzer passes no argument of ours. */
static struct sandbox sandbox;
static const struct fuzz_target *target;

static void close_sandbox(void)
{
	sandbox_close(&sandbox, false);
}

/* libFuzzer must know all counters before it starts, and none may go away. */
static void keep_plugins_loaded(void)
{
	glob_t plugins;

	if (glob(BUILD_ROOT "/plugins/*.so", 0, NULL, &plugins))
		errx(EXIT_FAILURE, "the plugins are not built");
	for (size_t i = 0; i < plugins.gl_pathc; i++)
		if (!dlopen(plugins.gl_pathv[i], RTLD_NOW | RTLD_NODELETE))
			errx(EXIT_FAILURE, "%s", dlerror());
	globfree(&plugins);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	target = fuzz_find_target(getenv("FUZZ_TARGET"));
	keep_plugins_loaded();
	sandbox_open(&sandbox);
	for (size_t i = 0; i < original_count(); i++)
		original_enter(&sandbox, i);
	return atexit(close_sandbox);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	fuzz_one(&sandbox, target, bytes, size);
	return 0;
}
