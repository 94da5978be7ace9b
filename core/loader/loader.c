/* Opens a plugin's file, checks its descriptor, and keeps the values of its options. */
#include "loader/loader.h"

#include <assert.h>
#include <dlfcn.h>
#include <errno.h>
#include <private/host.h>
#include <stdlib.h>
#include <sys/stat.h>

#define ENTRY "auxflow_plugin_entry"
#define NO_ENTRY "not a plugin: it has no " ENTRY "()"
/* The first interface version of this soname. */
#define OLDEST_PLUGIN_VERSION 2

struct auxflow_module {
	struct auxflow_plugin plugin;
	void *library;
	void *self; /* for a plugin that is part of the host */
	const char *path;
	struct auxflow_setting *settings;
	struct auxflow_arena arena;
	unsigned shares;
	bool given_by_path;
};

static int take_descriptor(struct auxflow_module *module, struct auxflow_error *error)
{
	const struct auxflow_plugin *(*entry)(uint32_t);
	void *symbol = dlsym(module->library, ENTRY);

	if (!symbol)
		return auxflow_fail(error, NO_ENTRY);
	memcpy(&entry, &symbol, sizeof(entry));

	const struct auxflow_plugin *ops = entry(AUXFLOW_PLUGIN_VERSION);

	if (!ops)
		return auxflow_fail(error, "it does not support plugin interface version %d",
				    AUXFLOW_PLUGIN_VERSION);
	if (!ops->version || ops->version > AUXFLOW_PLUGIN_VERSION)
		return auxflow_fail(error, "it needs plugin interface version %u, and this is %d",
				    ops->version, AUXFLOW_PLUGIN_VERSION);
	if (ops->version < OLDEST_PLUGIN_VERSION)
		return auxflow_fail(error, "it was built for plugin interface version %u" REBUILD,
				    ops->version);
	if (ops->size < offsetof(struct auxflow_plugin, summary) || ops->size % sizeof(void *))
		return auxflow_fail(error, "its descriptor gives %u as its size", ops->size);
	memcpy(&module->plugin, ops, ops->size < sizeof(*ops) ? ops->size : sizeof(*ops));
	return module->plugin.name ? 0 : auxflow_fail(error, "its descriptor has no name");
}

static bool is_well_formed(const struct auxflow_option *option)
{
	return option->key && *option->key && !strpbrk(option->key, ",= ") &&
	       option->type <= AUXFLOW_OPTION_CHOICE &&
	       (option->type != AUXFLOW_OPTION_CHOICE || option->value_name);
}

static int take_fallbacks(struct auxflow_module *module, struct auxflow_error *error)
{
	const struct auxflow_plugin *plugin = &module->plugin;

	module->settings = calloc(plugin->option_count + 1, sizeof(*module->settings));
	if (!module->settings)
		return auxflow_out_of_memory(error);
	for (size_t i = 0; i < plugin->option_count; i++) {
		if (!plugin->options || !is_well_formed(&plugin->options[i]))
			return auxflow_fail(error, "its option number %zu is badly declared",
					    i + 1);

		const struct auxflow_option *option = &plugin->options[i];

		module->settings[i].text = option->fallback;
		if (option->fallback && setting_parse(option, &module->settings[i], error))
			return auxflow_fail_in(error, option->key);
	}
	return 0;
}

static int load(struct auxflow_module *module, struct auxflow_error *error)
{
	struct stat status;

	if (stat(module->path, &status))
		return auxflow_fail(error, "%s", strerror(errno));
	if (!S_ISREG(status.st_mode))
		return auxflow_fail(error, "not a plugin: it is no regular file");

	/* A listing opens every library in a folder, and must not run those that are no plugins. */
	int has_entry =
		module->given_by_path ? 1 : auxflow_library_exports(module->path, ENTRY, error);

	if (has_entry <= 0)
		return has_entry ? -1 : auxflow_fail(error, NO_ENTRY);
	if (plugin_check_soname(module->path, error))
		return -1;
	/* Its events may outlive the session, and they point to its constants. */
	module->library = dlopen(module->path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
	if (!module->library)
		return auxflow_fail(error, "cannot load it: %s", dlerror());
	return take_descriptor(module, error) ? -1 : take_fallbacks(module, error);
}

static int refuse_key(const struct auxflow_plugin *plugin, struct auxflow_error *error)
{
	struct auxflow_text keys = { 0 };

	for (size_t i = 0; i < plugin->option_count; i++)
		auxflow_text_printf(&keys, "%s%s", i ? ", " : "", plugin->options[i].key);
	if (!plugin->option_count)
		auxflow_text_string(&keys, "none");
	auxflow_fail(error, "unknown option; the plugin has %.*s", (int)keys.length,
		     keys.data ? keys.data : "");
	auxflow_text_free(&keys);
	return -1;
}

int auxflow_module_set(struct auxflow_module *module, const char *key, const char *value,
		       struct auxflow_error *error)
{
	const struct auxflow_plugin *plugin = &module->plugin;
	size_t i = 0;

	while (i < plugin->option_count && strcmp(plugin->options[i].key, key))
		i++;
	if (i == plugin->option_count)
		return refuse_key(plugin, error);
	if (!value && plugin->options[i].type != AUXFLOW_OPTION_FLAG)
		return auxflow_fail(error, "it needs a value");

	struct auxflow_setting setting = {
		.text = auxflow_arena_string(&module->arena, value ? value : "yes"),
		.given = true,
	};

	if (!setting.text)
		return auxflow_out_of_memory(error);
	if (setting_parse(&plugin->options[i], &setting, error))
		return -1;
	module->settings[i] = setting;
	return 0;
}

/* Cuts off the text up to the next comma, without its backslashes. *@rest is NULL at the end. */
static char *next_part(char **rest)
{
	char *part = *rest, *from = part, *to = part;

	while (*from && *from != ',') {
		from += *from == '\\' && from[1];
		*to++ = *from++;
	}
	*rest = *from ? from + 1 : NULL;
	*to = '\0';
	return part;
}

static int follow_request(struct auxflow_module *module, char *rest, struct auxflow_error *error)
{
	const char *name = next_part(&rest);
	char found[PATH_MAX];

	module->given_by_path = strchr(name, '/');
	if (module->given_by_path)
		module->path = name;
	else if (plugin_path_find(name, found))
		module->path = auxflow_arena_string(&module->arena, found);
	else
		return auxflow_fail(error,
				    "no plugin named '%s' beside libauxflow or in "
				    "AUXFLOW_PLUGIN_PATH; a path needs a slash",
				    name);
	if (!module->path)
		return auxflow_out_of_memory(error);

	int result = load(module, error);

	while (!result && rest) {
		char *value = next_part(&rest);
		const char *key = strsep(&value, "=");

		result = auxflow_module_set(module, key, value, error) ? auxflow_fail_in(error, key)
								       : 0;
	}
	return result ? auxflow_fail_in(error, module->path) : 0;
}

struct auxflow_module *auxflow_module_open(const char *request, struct auxflow_error *error)
{
	struct auxflow_module *module = calloc(1, sizeof(*module));
	char *copy = module ? auxflow_arena_string(&module_share(module)->arena, request) : NULL;

	if (!(copy ? follow_request(module, copy, error) : auxflow_out_of_memory(error)))
		return module;
	auxflow_module_close(module);
	return NULL;
}

struct auxflow_module *auxflow_module_wrap(const struct auxflow_plugin *plugin, void *self,
					   struct auxflow_error *error)
{
	struct auxflow_module *module = malloc(sizeof(*module));

	if (!module) {
		auxflow_out_of_memory(error);
		return NULL;
	}
	*module = (struct auxflow_module){ .plugin = *plugin, .path = plugin->name, .self = self };
	return module_share(module);
}

struct auxflow_module *module_share(struct auxflow_module *module)
{
	module->shares++;
	return module;
}

void auxflow_module_close(struct auxflow_module *module)
{
	assert(!module || module->shares);
	if (!module || --module->shares)
		return;
	if (module->library)
		dlclose(module->library);
	free(module->settings);
	auxflow_arena_free(&module->arena);
	free(module);
}

const struct auxflow_plugin *auxflow_module_plugin(const struct auxflow_module *module)
{
	return &module->plugin;
}

const char *auxflow_module_path(const struct auxflow_module *module)
{
	return module->path;
}

const struct auxflow_setting *module_settings(const struct auxflow_module *module)
{
	return module->settings;
}

struct plugin plugin_of(struct auxflow_module *module)
{
	return (struct plugin){ .ops = module->plugin,
				.module = module_share(module),
				.self = module->self };
}

int plugin_load(struct plugin *plugin, const char *name, struct auxflow_error *error)
{
	struct auxflow_module *module = auxflow_module_open(name, error);

	if (!module)
		return -1;
	*plugin = (struct plugin){ .ops = module->plugin, .module = module };
	return 0;
}

int plugin_failed(const struct plugin *plugin, struct auxflow_error *error)
{
	const struct auxflow_module *module = plugin->module;

	if (!error->message[0])
		auxflow_fail(error, "it failed without saying why");
	return auxflow_fail_in(error, module->given_by_path ? module->path : plugin->ops.name);
}

int plugin_create(struct plugin *plugin, struct auxflow_setup *setup, struct auxflow_error *error)
{
	const struct auxflow_plugin *ops = &plugin->ops;

	if (ops->state_size && !(plugin->self = plugin->state = calloc(1, ops->state_size)))
		return auxflow_out_of_memory(error);

	bool others_need_counts = setup->needs->counts;

	setup->needs->counts = false;

	int result = ops->create ? ops->create(setup, &plugin->self, blank(error)) : 1;

	plugin->needs_counts = setup->needs->counts;
	setup->needs->counts |= others_need_counts;
	if (result < 0)
		return plugin_failed(plugin, error);
	plugin->created = result;
	plugin->any_worker = setup->any_worker;
	plugin->rough_order = setup->rough_order;
	plugin->every_branch = setup->every_branch;
	plugin->record_types = setup->record_types;
	if (setup->wants_exits && ops->combine)
		plugin->record_types |= UINT64_C(1) << PERF_RECORD_EXIT;
	plugin->wants_switches = setup->wants_switches;
	plugin->wants_errors = setup->wants_errors;
	return 0;
}

void plugin_unload(struct plugin *plugin)
{
	if ((plugin->created || plugin->state) && plugin->ops.destroy)
		plugin->ops.destroy(plugin->self);
	free(plugin->state);
	auxflow_module_close(plugin->module);
	*plugin = (struct plugin){ 0 };
}
