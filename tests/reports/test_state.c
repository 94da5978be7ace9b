/* The state that the host allocates for a plugin whose descriptor gives its size. */
#include "loader/loader.h"
#include "support/support.h"

#include <dlfcn.h>

struct state {
	int *destroyed;
	uint64_t zero;
};

/* The test's own setup, through which create() learns what to do. */
struct request {
	struct auxflow_setup setup;
	int result, destroyed;
};

static int create(struct auxflow_setup *setup, void **self, struct auxflow_error *error)
{
	struct request *request = (struct request *)setup;
	struct state *state = *self;

	ck_assert(!state->destroyed && !state->zero);
	state->destroyed = &request->destroyed;
	return request->result;
}

static void destroy(void *self)
{
	++*((struct state *)self)->destroyed;
}

START_TEST(it_is_destroyed_once_whatever_create_returns)
{
	struct auxflow_needs needs = { 0 };
	struct request request = { .setup.needs = &needs, .result = _i };
	struct auxflow_error error;
	struct plugin plugin;

	/* This program is linked statically, and the plugin needs the shared library. */
	ck_assert_ptr_nonnull(dlopen(BUILD_ROOT "/libauxflow.so", RTLD_NOW));
	ck_assert_int_eq(plugin_load(&plugin, BUILD_ROOT "/plugins/latency.so", &error), 0);
	plugin.ops.state_size = sizeof(struct state);
	plugin.ops.create = create;
	plugin.ops.destroy = destroy;
	ck_assert_int_eq(plugin_create(&plugin, &request.setup, &error), _i < 0 ? -1 : 0);
	ck_assert_int_eq(plugin.created, _i > 0);
	ck_assert_int_eq(request.destroyed, 0);
	plugin_unload(&plugin);
	ck_assert_int_eq(request.destroyed, 1);
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("state", &cases);

	tcase_add_loop_test(cases, it_is_destroyed_once_whatever_create_returns, -1, 2);
	return suite;
}
