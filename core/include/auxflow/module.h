/*
 * Lets a host open a plugin's file and set its options, to run it as the command of a session. Such
 * an opened file is called a module. Other plugins need only be named in the session's options.
 *
 * The host owns a module, and closes it after the session is destroyed. Only one thread may use it
 * at a time.
 */
#ifndef AUXFLOW_MODULE_H
#define AUXFLOW_MODULE_H

#include <auxflow/plugin.h>

/*
 * Opens "NAME-OR-PATH[,key=value]...", in which a backslash protects the next character. A name is
 * sought as NAME.so in AUXFLOW_PLUGIN_PATH and then among the plugins that come with the library.
 * Only a word with a slash is a path.
 */
AUXFLOW_API struct auxflow_module *auxflow_module_open(const char *request,
						       struct auxflow_error *error);
AUXFLOW_API void auxflow_module_close(struct auxflow_module *module);

/* Checks and copies @value, which is NULL for a flag that stands alone. Errors lack the key. */
AUXFLOW_API int auxflow_module_set(struct auxflow_module *module, const char *key,
				   const char *value, struct auxflow_error *error);

#endif
