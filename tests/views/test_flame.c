/* Short names and the callee-first view. browser.py tries the script. */
#include "../../plugins/common/short_names.h"
#include "reports/reports.h"

#include <stdlib.h>

static char *fitted(const char *name, size_t room)
{
	struct auxflow_text brief = { 0 }, label = { 0 };

	name_without_arguments(&brief, name);
	name_to_fit(&label, name, brief.data, room);

	char *result = test_format("%s", label.data);

	auxflow_text_free(&brief);
	auxflow_text_free(&label);
	return result;
}

START_TEST(long_names_keep_the_function_s_own)
{
	static const char vector[] =
		"std::vector<int, std::allocator<int> >::push_back(int const&)";
	static const struct {
		const char *name;
		size_t room;
		const char *label;
	} cases[] = {
		{ vector, 80, vector },
		{ vector, 40, "std::vector<…>::push_back" },
		{ vector, 16, "std::v…push_back" },
		{ vector, 9, "push_back" },
		{ vector, 8, "pus…back" },
		{ vector, 5, "push…" },
		{ "a::b<char>::operator<<(std::ostream&, int) const", 30, "a::b<…>::operator<<" },
		{ "f(int)::{lambda(int)#1}::operator()(int) const", 40,
		  "f(…)::{lambda(…)#1}::operator()" },
		{ "std::operator<< <std::char_traits<char> >(int)", 30, "std::operator<<" },
		{ "x<&y::operator> >::operator->() const", 30, "x<…>::operator->" },
		{ "(anonymous namespace)::run(char const*)", 30, "(anonymous namespace)::run" },
		{ "<alloc::vec::Vec<T, A> as core::ops::Drop>::drop", 46,
		  "<alloc::vec::Vec<…> as core::ops::Drop>::drop" },
		{ "Map<fn(u8) -> u8, Iter>::next", 20, "Map<…>::next" },
		{ "never<closed::at<all", 16, "never<closed::at" },
		{ "step (prog, a.c)", 10, "step" },
		{ "größenänderung", 9, "größ…rung" },
	};

	for (size_t i = 0; i < AUXFLOW_COUNT(cases); i++)
		ck_assert_str_eq(fitted(cases[i].name, cases[i].room), cases[i].label);
}

START_TEST(no_label_is_longer_than_its_room)
{
	static const char *const parts[] = { "<", ">", "(", ")",	"::", "operator",
					     "a", "é", " ", "\x80\x80", "[",  "->" };
	uint64_t state = test_seed();

	for (int i = 0; i < 2000; i++) {
		size_t room = 3 + test_random_below(&state, 20), length = 0;
		const char *name = "";

		for (size_t count = test_random_below(&state, 16); count; count--)
			name = test_format("%s%s", name, TEST_PICK(&state, parts));
		for (const char *at = fitted(name, room); *at; at++)
			length += (*at & 0xc0) != 0x80;
		ck_assert_msg(length <= room, "'%s' in %zu", name, room);
	}
}

/* Prints each frame of an SVG as its path and its weight. */
#define PATHS                                                                                      \
	"python3 -c 'import sys, xml.etree.ElementTree as x\n"                                     \
	"path = []\n"                                                                              \
	"for g in x.parse(sys.stdin.buffer).find(\"*[@id=\\\"frames\\\"]\"):\n"                    \
	"  path[(int(g[1].get(\"y\")) - 76) // 17:] = [g[0].text.rsplit(\" (\", 1)[0]]\n"          \
	"  if path[1:]: print(\";\".join(path[1:]), g.get(\"data-at\").split()[1])' | sort"
/* Prints the same of folded stacks, where it is wide enough to draw. */
#define PREFIXES                                                                                   \
	"sed 's/_\\[i\\]//g' | awk '{ w = $NF; all += w; sub(/ [0-9]+$/, \"\"); "                  \
	"n = split($0, f, \";\"); p = f[1]; s[p] += w; "                                           \
	"for (i = 2; i <= n; i++) s[p = p \";\" f[i]] += w } "                                     \
	"END { for (p in s) if (s[p] >= int(all / 10000)) print p, s[p] }' | sort"
#define TURN                                                                                       \
	"awk '{ w = $NF; sub(/ [0-9]+$/, \"\"); n = split($0, f, \";\"); "                         \
	"for (p = f[n]; --n;) p = p \";\" f[n]; print p, w }'"

START_TEST(the_reversed_graph_has_the_same_stacks)
{
	const char *folder = test_recording("threads");
	const char *expected =
		report_through(folder, "flamegraph --no-inline --folded", TURN " | " PREFIXES);

	test_assert_contains(expected, ";work;");
	test_assert_same_text(
		expected, report_through(folder, "flamegraph --no-inline --reverse -o -", PATHS));
	test_assert_same_text(report_through(folder, "flamegraph --folded", TURN),
			      report_through(folder, "flamegraph --folded --reverse", "cat"));
}

TEST_SUITE("flame", long_names_keep_the_function_s_own, no_label_is_longer_than_its_room,
	   the_reversed_graph_has_the_same_stacks)
