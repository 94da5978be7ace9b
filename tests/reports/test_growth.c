/* The tables of the call stacks and the reports stay quick and small as a recording grows. */
#include "callstack/exact/paths/tree.h"
#include "callstack/exact/threads.h"
#include "callstack/perf/stacks.h"
#include "machine/fixture.h"

#include <stdlib.h>

#define CALLEES 100000
#define THREADS 5000
#define NAMESAKES 100000

START_TEST(all_but_a_few_callees_are_found_by_a_hash)
{
	struct tree tree = { 0 };
	uint32_t kept = tree_add_root(&tree), merged = tree_add_root(&tree);
	size_t wrong = 0;

	/* Half of the callees of each root are also those of the other. */
	for (uint32_t name = 1; name <= 2 * CALLEES; name++) {
		uint32_t node = tree_child(&tree, kept, name);

		tree.nodes[node].weight = 1;
		node = tree_child(&tree, merged, name + CALLEES);
		tree.nodes[node].weight = 2;
	}
	ck_assert_uint_eq(tree.unlisted.count, 2 * (2 * CALLEES - TREE_LISTED));
	ck_assert(tree_merge(&tree, kept, merged));
	ck_assert_uint_eq(tree.unlisted.count, 3 * CALLEES - TREE_LISTED);
	for (uint32_t name = 1; name <= 3 * CALLEES; name++) {
		uint64_t weight = (name <= 2 * CALLEES ? 1 : 0) + (name > CALLEES ? 2 : 0);
		uint32_t node = tree_child(&tree, kept, name);

		wrong += tree.nodes[node].weight != weight;
	}
	ck_assert_uint_eq(wrong, 0);
	tree_free(&tree);
}

/* Follows one call of @task on @queue, and returns the depth that a branch sample is given. */
static int32_t make_call(struct call_stacks *stacks, const struct auxflow_task *task,
			 uint32_t queue)
{
	static const struct perf_event_attr attr = { .config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS };
	static const struct auxflow_event event = { .attr = &attr, .synthesized = true };
	static const struct auxflow_edge edge = { .from = 0x10,
						  .to = 0x20,
						  .flags = AUXFLOW_FLAG_CALL };
	static const struct auxflow_step step = { .edge = &edge, .kinds = AUXFLOW_STEP_BRANCH };
	struct auxflow_origin origin = { .context.task = task, .queue = queue, .host_task = task };
	struct auxflow_run run = { .origin = &origin, .steps = &step, .count = 1 };
	struct auxflow_flow flow = { .runs = &run, .run_count = 1, .step_count = 1 };
	struct auxflow_sample sample;
	struct auxflow_samples samples = { .items = &sample, .capacity = 1 };
	struct stack_input input = { .flow = flow, .samples = &samples };
	struct auxflow_error error;

	call_stacks_clean_up(stacks);
	auxflow_samples_add(&samples, &event, &run, 0);
	ck_assert_int_eq(call_stacks_follow(stacks, &input, &error), 0);
	return sample.depth;
}

static const struct auxflow_task *task_of(struct fixture *fixture, int32_t pid)
{
	return fixture_context(fixture, FIXTURE_USER, pid, pid).task;
}

static void exit_from(struct fixture *fixture, int32_t pid)
{
	datafile_exit(&fixture->file, fixture_stamp(fixture, FIXTURE_USER, pid, pid), 1);
}

START_TEST(the_stacks_of_exited_threads_are_freed)
{
	struct fixture *fixture = fixture_open(NULL, (struct auxflow_image_options){ 0 });
	struct auxflow_itrace itrace = { 0 };
	struct call_stacks *stacks = call_stacks_create(
		&(struct call_stack_options){ .itrace = &itrace,
					      .depths = true,
					      .host = auxflow_machines_host(fixture->machines) });
	const struct auxflow_task *sleeping = task_of(fixture, FIXTURE_PID);
	const struct auxflow_task *exiting = task_of(fixture, FIXTURE_PID + 1);

	make_call(stacks, sleeping, 0);
	make_call(stacks, exiting, 1);
	exit_from(fixture, FIXTURE_PID + 1);
	for (int32_t pid = FIXTURE_PID + 2; pid < FIXTURE_PID + THREADS; pid++) {
		ck_assert_int_eq(make_call(stacks, task_of(fixture, pid), 0), 1);
		exit_from(fixture, pid);
	}
	ck_assert_uint_lt(call_stacks_count(stacks), THREADS / 4);
	/* One has not exited, and the other is still on its CPU. */
	ck_assert_int_eq(make_call(stacks, sleeping, 0), 2);
	ck_assert_int_eq(make_call(stacks, exiting, 1), 2);
	call_stacks_destroy(stacks);
	fixture_close(fixture);
}

/* To compare each with all the others would take far longer than a test may. */
START_TEST(very_many_functions_of_one_name_get_labels)
{
	static const char *const paths[] = { "/one/program", "/other/program", "/one/library" };
	static const char *const starts[] = { "f (/one/program, 0x", "f (/other/program, 0x",
					      "f (library, 0x" };
	struct fixture *fixture = fixture_open(NULL, (struct auxflow_image_options){ 0 });
	struct auxflow_calls *calls = calloc(1, sizeof(*calls));
	struct functions *functions = functions_create(NULL);
	size_t wrong = 0;

	for (uint64_t i = 0; i < 3; i++)
		fixture_map(fixture, FIXTURE_USER,
			    (struct datafile_map){ FIXTURE_PID, FIXTURE_PID, (i + 1) << 20, 1 << 20,
						   0, paths[i] });

	const struct auxflow_space *space = task_of(fixture, FIXTURE_PID)->space;

	calls->edges = edges_create(functions, NULL);
	calls->tracker.functions = functions;
	for (uint32_t i = FUNCTION_GAP + 1; i < NAMESAKES; i++) {
		const struct auxflow_map *map = auxflow_space_find(space, (i % 3 + 1) << 20);

		functions_add(functions,
			      &(struct function){
				      .public = { .image = map->image, .map = map, .offset = i },
				      .name = "f" });
	}
	functions->all_count = true;
	for (uint32_t i = FUNCTION_GAP + 1; i < NAMESAKES; i++)
		wrong += strncmp(auxflow_calls_label(calls, i), starts[i % 3],
				 strlen(starts[i % 3])) != 0;
	ck_assert_uint_eq(wrong, 0);
	auxflow_calls_destroy(calls);
	fixture_close(fixture);
}

START_TEST(duplicates_borrow_the_table_of_functions)
{
	const struct auxflow_trace trace = { 0 };
	const struct auxflow_itrace itrace = { 0 };
	struct auxflow_calls *calls = calloc(1, sizeof(*calls));
	struct functions *functions = functions_create(NULL);
	struct auxflow_error error;

	calls->trace = &trace;
	calls->edges = edges_create(functions, NULL);
	calls->tracker.functions = functions;
	calls->tracker.itrace = &itrace;

	struct auxflow_calls *duplicate = auxflow_calls_duplicate(calls, NULL, &error);
	uint32_t added = functions_add(functions, &(struct function){ .name = "f" });

	ck_assert_str_eq(auxflow_calls_name(duplicate, added), "f");
	auxflow_calls_destroy(duplicate);
	ck_assert_str_eq(auxflow_calls_name(calls, added), "f");

	calls->tracker.options.in_shards = true;
	ck_assert_ptr_null(auxflow_calls_duplicate(calls, NULL, &error));
	test_assert_contains(error.message, "in_shards");
	auxflow_calls_destroy(calls);
}

START_TEST(an_edge_with_a_site_is_classified_once_for_all_processes)
{
	const struct space_ids one = { 1, 3, true }, other = { 2, 3, true };
	const struct space_ids without_sites = { 1, 3, false };
	struct auxflow_edge edge = { .id = 7, .from = 0x10, .has_site = true }, moved = edge;

	moved.id |= UINT64_C(1) << 32;
	moved.from += 0x1000;
	ck_assert_uint_eq(edge_info_key(&one, &edge), edge_info_key(&other, &moved));
	ck_assert_uint_ne(edge_info_key(&without_sites, &edge),
			  edge_info_key(&without_sites, &moved));
	edge.has_site = false;
	ck_assert_uint_ne(edge_info_key(&one, &edge), edge_info_key(&other, &edge));
}

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("growth", &cases);

	tcase_add_test(cases, all_but_a_few_callees_are_found_by_a_hash);
	tcase_add_test(cases, the_stacks_of_exited_threads_are_freed);
	tcase_add_test(cases, very_many_functions_of_one_name_get_labels);
	tcase_add_test(cases, duplicates_borrow_the_table_of_functions);
	tcase_add_test(cases, an_edge_with_a_site_is_classified_once_for_all_processes);
	return suite;
}
