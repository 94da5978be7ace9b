/* Small recordings for the suites of the commands, and of what they host. */
#ifndef TESTS_COMMANDS_SMALL_RECORDINGS_H
#define TESTS_COMMANDS_SMALL_RECORDINGS_H

#include "system/system.h"

/* A few rounds of a loop, in a file that the recording calls @path. The code is in "code". */
const char *small_recording_mapping(const char *path);
const char *small_recording_with_build_id(const char *path, const uint8_t id[20]);
/* Makes the ELF file @path, which has that code where a small recording with a build id seeks it.
 */
void wrap_small_code(const char *folder, const char *build_id, const char *path);

/* A file with symbols that runs at LOW_CODE and HIGH_CODE by turns. */
const char *small_recording_at_two_addresses(void);

/* The recording "calls" in a new folder, with its three files below "root". */
const char *small_recording_with_root(void);
#define CALLS_PROGRAM BUILD_ROOT "/programs/calls"

/* Evaluates a Python expression about the JSON that @command prints, which is called j. */
char *ask_json(const char *folder, const char *command, const char *expression);

#endif
