#include "session/loader.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool exists_in(char path[PATH_MAX], const char *folder, size_t length, const char *below,
		      const char *name)
{
	return length &&
	       snprintf(path, PATH_MAX, "%.*s%s/%s.so", (int)length, folder, below, name) <
		       PATH_MAX &&
	       !access(path, F_OK);
}

/* An empty entry is skipped, where PATH would take it for the current directory. */
static bool find_on_path(char path[PATH_MAX], const char *name)
{
	for (const char *list = getenv("AUXFLOW_PLUGIN_PATH"); list && *list;) {
		size_t length = strcspn(list, ":");

		if (exists_in(path, list, length, "", name))
			return true;
		list += length + (list[length] == ':');
	}
	return false;
}

/* Ours lie beside the library: in plugins/ in the build tree, in auxflow/ once installed. */
static bool find_built_in(char path[PATH_MAX], const char *name)
{
	static const char anchor;
	Dl_info library;
	const char *slash = dladdr(&anchor, &library) ? strrchr(library.dli_fname, '/') : NULL;
	size_t length = slash ? (size_t)(slash - library.dli_fname) : 0;

	return slash && (exists_in(path, library.dli_fname, length, "/plugins", name) ||
			 exists_in(path, library.dli_fname, length, "/auxflow", name));
}

static int take_descriptor(struct plugin *plugin, struct auxflow_error *error)
{
	const struct auxflow_plugin *(*entry)(uint32_t);
	void *symbol = dlsym(plugin->library, "auxflow_plugin_entry");

	if (!symbol)
		return auxflow_fail(error, "not a plugin: it has no auxflow_plugin_entry()");
	memcpy(&entry, &symbol, sizeof(entry));

	const struct auxflow_plugin *ops = entry(AUXFLOW_PLUGIN_VERSION);

	if (!ops)
		return auxflow_fail(error, "it does not support plugin interface version %d",
				    AUXFLOW_PLUGIN_VERSION);
	if (!ops->version || ops->version > AUXFLOW_PLUGIN_VERSION)
		return auxflow_fail(error, "it needs plugin interface version %u, and this is %d",
				    ops->version, AUXFLOW_PLUGIN_VERSION);
	memcpy(&plugin->ops, ops, ops->size < sizeof(*ops) ? ops->size : sizeof(*ops));
	return plugin->ops.name ? 0 : auxflow_fail(error, "its descriptor has no name");
}

int plugin_load(struct plugin *plugin, const char *name, struct auxflow_error *error)
{
	char found[PATH_MAX];
	const char *path = strchr(name, '/') ? name : found;

	*plugin = (struct plugin){ 0 };
	if (path == found && !find_on_path(found, name) && !find_built_in(found, name))
		return auxflow_fail(error,
				    "no plugin named '%s' beside libauxflow or in "
				    "AUXFLOW_PLUGIN_PATH",
				    name);
	plugin->library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
	if (!plugin->library)
		return auxflow_fail(error, "cannot load plugin %s", dlerror());
	if (!take_descriptor(plugin, error))
		return 0;
	plugin_unload(plugin);
	return auxflow_fail_in(error, path);
}

void plugin_unload(struct plugin *plugin)
{
	if (plugin->created && plugin->ops.destroy)
		plugin->ops.destroy(plugin->self);
	if (plugin->library)
		dlclose(plugin->library);
	*plugin = (struct plugin){ 0 };
}
