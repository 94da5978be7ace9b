/* The recordings of tests/recorder/recordings.mk, for suites that visit them all. */
#ifndef USER_RECORDINGS_H
#define USER_RECORDINGS_H

#include "support/support.h"

size_t recording_count(void);
/* In alphabetical order. */
const char *recording_folder(size_t index);
bool recording_is_pipe(const char *folder);
/* A shell command that runs "PROGRAM script ARGUMENTS" in the folder, on whatever it holds. */
const char *recording_command(const char *folder, const char *program, const char *arguments);

#endif
