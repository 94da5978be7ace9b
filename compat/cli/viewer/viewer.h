/*
 * "report" and "annotate" are the real perf's. For a trace that is to be sampled, auxflow makes the
 * samples first, and perf reads those in place of the recording.
 */
#ifndef COMPAT_CLI_VIEWER_VIEWER_H
#define COMPAT_CLI_VIEWER_VIEWER_H

/* @words are all of perf's arguments, and @argv is the subcommand among them. As handover(). */
int viewer_main(char **words, char **argv);

#endif
