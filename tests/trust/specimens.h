/* Small recordings for the suites of the summary, doctor, pack and verify. */
#ifndef TESTS_TRUST_SPECIMENS_H
#define TESTS_TRUST_SPECIMENS_H

#include "system/system.h"

/* A few rounds of a loop, in a file that the recording calls @path. The code is in "code". */
const char *specimen_mapping(const char *path);
const char *specimen_with_build_id(const char *path, const uint8_t id[20]);
/* Makes the ELF file @path, which has that code where a specimen with a build id seeks it. */
void specimen_wrap_code(const char *folder, const char *build_id, const char *path);

/* The recording "calls" in a new folder, with its three files below "root". */
const char *specimen_with_root(void);
#define SPECIMEN_PROGRAM BUILD_ROOT "/programs/calls"

/* Evaluates a Python expression about the JSON that @command prints, which is called j. */
char *ask_json(const char *folder, const char *command, const char *expression);

#endif
