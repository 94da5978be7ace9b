/*
 * What the auxflow program needs of sessions, plugins and outputs, beyond what other hosts get. The
 * rules of the public headers for owners and threads hold here too.
 */
#ifndef PRIVATE_HOST_H
#define PRIVATE_HOST_H

#include <auxflow/damage.h>
#include <auxflow/module.h>
#include <auxflow/output.h>
#include <auxflow/pt_correlate.h>
#include <auxflow/pt_packet.h>
#include <private/export.h>

/* Puts "prefix: " in front of the message and returns -1. */
AUXFLOW_PRIVATE int auxflow_fail_in(struct auxflow_error *error, const char *prefix);

AUXFLOW_PRIVATE struct auxflow_images *auxflow_session_images(struct auxflow_session *session);
/* Returns what the decoder has said of the trace, or all zeroes before AUXTRACE_INFO. */
AUXFLOW_PRIVATE const struct auxflow_trace *
auxflow_session_trace(const struct auxflow_session *session);
/* Returns the bytes of trace in the whole recording, or 0 if that is not known, as for a pipe. */
AUXFLOW_PRIVATE uint64_t auxflow_session_trace_size(const struct auxflow_session *session);
/* Does for text what auxflow_session_post() does for a record. */
AUXFLOW_PRIVATE int auxflow_session_post_text(struct auxflow_session *session, const char *text,
					      size_t size);
/* Passes on what a sink has posted so far, and waits while the output is behind. */
AUXFLOW_PRIVATE int auxflow_session_send(struct auxflow_session *session,
					 struct auxflow_error *error);
/* Checks fields that were read from a file in the same way as declared ones. */
AUXFLOW_PRIVATE int auxflow_fields_check(const struct auxflow_field *fields, size_t count,
					 struct auxflow_error *error);

/* Makes a module of a plugin that is part of the host. It has no options, and its ops get @self. */
AUXFLOW_PRIVATE struct auxflow_module *auxflow_module_wrap(const struct auxflow_plugin *plugin,
							   void *self, struct auxflow_error *error);
/* Reads a duration as a plugin's option does. */
AUXFLOW_PRIVATE int auxflow_parse_duration(const char *text, uint64_t *nanoseconds,
					   struct auxflow_error *error);
/* Returns the descriptor. Members that the plugin is too old to know are zero. */
AUXFLOW_PRIVATE const struct auxflow_plugin *
auxflow_module_plugin(const struct auxflow_module *module);
AUXFLOW_PRIVATE const char *auxflow_module_path(const struct auxflow_module *module);
/* Says whether a file would be found for this name. Nothing is loaded. */
AUXFLOW_PRIVATE bool auxflow_module_exists(const char *name);
/* Calls @visit once with each such name, folder by folder and sorted. Nothing is loaded. */
AUXFLOW_PRIVATE int auxflow_module_names(void (*visit)(void *argument, const char *name),
					 void *argument, struct auxflow_error *error);
/* Returns 1 if the library at @path defines @name, 0 if not, or -1. Nothing is loaded. */
AUXFLOW_PRIVATE int auxflow_library_exports(const char *path, const char *name,
					    struct auxflow_error *error);
/* Says whether a plugin for this AUXTRACE_INFO type comes with auxflow. */
AUXFLOW_PRIVATE bool auxflow_has_decoder(uint32_t aux_type);

/* Fails, with both names, if @path is an input. "-" is standard output. */
AUXFLOW_PRIVATE int auxflow_output_refuse_input(const char *path, struct auxflow_error *error);
/* The same, and it also fails if there was no memory to note some input. */
AUXFLOW_PRIVATE int auxflow_output_check(const char *path, struct auxflow_error *error);
/* Puts in @target the name that links at @path lead to, whether or not it exists. */
AUXFLOW_PRIVATE int auxflow_output_target(const char *path, char *target, size_t size,
					  struct auxflow_error *error);
/*
 * Gives the file a new name on its file system, in place of auxflow_output_finish(). It returns 0,
 * or -1 with errno set.
 */
AUXFLOW_PRIVATE int auxflow_output_link(struct auxflow_output *output, const char *name);
/* Says "PATH: cannot @action: " and what errno means, and returns -1. */
AUXFLOW_PRIVATE int auxflow_output_fail(const char *path, const char *action,
					struct auxflow_error *error);

/*
 * Works like auxflow_pt_parse(), but bytes that one of @errata has corrupted come back as one PAD
 * packet.
 */
AUXFLOW_PRIVATE struct auxflow_pt_packet auxflow_pt_parse_with_errata(const uint8_t *bytes,
								      size_t size,
								      uint8_t *item_size,
								      uint32_t errata);
AUXFLOW_PRIVATE bool auxflow_pt_correlation_is_dry(const char *arguments);
/*
 * Returns 1 if the trace shows that its guests' TSC packets hold the host's time, as after a
 * correlation, 0 if it does not, or -1. The arguments are only checked, and @source is left unread.
 */
AUXFLOW_PRIVATE int auxflow_pt_has_host_time(struct auxflow_source *source,
					     const struct auxflow_pt_correlation *job,
					     struct auxflow_error *error);

#endif
