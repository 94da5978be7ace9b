/* The cache of text: it prints what the plain printer does, and its store keeps what it is given.
 */
#include "changing/changing.h"
#include "script/cache/store.h"
#include "support/support.h"

#define SITES 20000

static const char *const lines[] = {
	"--itrace=be",
	"--itrace=b --ns -F pid,tid,time,flags,ip,addr,sym,symoff,dso,dsoff",
	"--itrace=b -F+ipc,+insn,+insnlen,+srcline",
	"--call-trace",
	"--call-ret-trace -F+ip,+addr",
	"--insn-trace=disasm",
	"--itrace=i20ig --dialect 6.12",
	"--itrace=i20ig --dialect 6.1",
	"--itrace=i50il4 -F ip,dso,brstack",
	"--itrace=i50il4 -F ip,dso,brstacksym",
};

/* Processes of one program at different addresses, whose maps change, under a changing kernel. */
static const char *record_processes(void)
{
	const char *folder = test_directory();

	changing_write(
		&(struct changing_settings){
			.changes = CHANGE(EXEC) | CHANGE(FORK) | CHANGE(OVERLAP) | CHANGE(TWICE) |
				   CHANGE(REPLACE) | CHANGE(SAME_PATH) | CHANGE(JIT) |
				   CHANGE(POKE) | CHANGE(KSYMBOL),
			.seed = (uint32_t)test_seed(),
			.branches = 30000,
			.cpus = 3,
			.processes = 6,
			.functions = 16,
			.slice = 300,
			.period = 600,
			.psb_period = 512,
			.kernel = true,
			.cyc = true,
		},
		folder);
	return folder;
}

static void assert_cached_as_plain(const char *folder, const char *arguments)
{
	static const int jobs[] = { 1, 2, 7 };
	const char *command = test_format("$AUXFLOW script $(cat args) %s", arguments);

	test_output(folder, "AUXFLOW_REFERENCE=1 %s --jobs 1 >plain", command);
	for (size_t i = 0; i < AUXFLOW_COUNT(jobs); i++)
		ck_assert_uint_gt(
			test_assert_same_output(folder, "cat plain",
						test_format("%s --jobs %d", command, jobs[i]), 0),
			0);
}

START_TEST(processes_at_different_addresses_print_as_without_the_cache)
{
	assert_cached_as_plain(record_processes(), lines[_i]);
}
END_TEST

/* One site is then hidden in some processes and shown in others. */
START_TEST(a_filter_on_an_address_holds_only_where_the_code_has_that_address)
{
	const char *folder = record_processes();
	const char *address = test_output(
		folder,
		"$AUXFLOW script $(cat args) --itrace=b -F ip,sym,symoff,dso | grep -v unknown | "
		"awk '$2 $3 in first && first[$2 $3] != $1 { printf $1; exit } "
		"{ first[$2 $3] = $1 }'");

	ck_assert_msg(*address, "no instruction ran at two addresses");
	assert_cached_as_plain(folder, test_format("--itrace=b -S 0x%s", address));
	assert_cached_as_plain(folder, test_format("--itrace=b -F+callindent -S 0x%s", address));
}
END_TEST

/* The sites lie in three pages of a table, up to the highest that there is. */
static uint32_t site_at(uint32_t index)
{
	return index % 3 == 2 ? UINT32_MAX - index : index % 3 * SITES_PER_PAGE + index;
}

START_TEST(one_user_finds_what_another_has_added)
{
	struct store_owner owner = STORE_OWNER_INITIALIZER;
	struct store_user adder = { 0 }, finder = { 0 };
	const struct store_key table_key = { { 1 } };

	ck_assert(store_acquire(&adder, &owner, 1) && store_acquire(&finder, &owner, 1));

	struct site_table *table = store_site_table(&adder, &table_key);
	size_t wrong = 0;

	ck_assert_ptr_eq(store_site_table(&finder, &table_key), table);
	for (uint32_t i = 0; i < SITES; i++) {
		wrong += site_table_find(table, site_at(i)) != NULL;
		site_table_add(&adder, table, site_at(i), &i, sizeof(i));
		store_add(&adder, &(struct store_key){ .words[7] = i }, &i, sizeof(i));
	}
	for (uint32_t i = 0; i < SITES; i++) {
		wrong += *(const uint32_t *)site_table_find(table, site_at(i)) != i;
		wrong += *(const uint32_t *)store_find(&finder,
						       &(struct store_key){ .words[7] = i }) != i;
	}
	ck_assert_uint_eq(wrong, 0);
	store_release(&adder);
	store_release(&finder);
	store_owner_free(&owner);
}
END_TEST

START_TEST(a_full_store_is_replaced_but_lasts_while_it_is_held)
{
	struct store_owner owner = STORE_OWNER_INITIALIZER;
	struct store_user filler = { 0 }, holder = { 0 };
	struct store_key first = { 0 }, key = { 0 };

	owner.limit = 1;
	ck_assert(store_acquire(&filler, &owner, 1) && store_acquire(&holder, &owner, 1));
	ck_assert(!store_is_usable(&filler, 2));
	while (store_add(&filler, &key, "text", sizeof("text")) && key.words[0] < 1000000)
		key.words[0]++;
	ck_assert(!store_is_usable(&holder, 1));
	ck_assert(store_acquire(&filler, &owner, 1) && store_is_usable(&filler, 1));
	ck_assert_ptr_null(store_find(&filler, &first));
	ck_assert_str_eq(store_find(&holder, &first), "text");
	store_release(&filler);
	store_release(&holder);
	store_owner_free(&owner);
}
END_TEST

Suite *test_suite(void)
{
	TCase *cases;
	Suite *suite = test_new_suite("cache", &cases);

	tcase_add_loop_test(cases, processes_at_different_addresses_print_as_without_the_cache, 0,
			    AUXFLOW_COUNT(lines));
	tcase_add_test(cases, a_filter_on_an_address_holds_only_where_the_code_has_that_address);
	tcase_add_test(cases, one_user_finds_what_another_has_added);
	tcase_add_test(cases, a_full_store_is_replaced_but_lasts_while_it_is_held);
	return suite;
}
