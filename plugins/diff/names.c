#include "names.h"

#define CLONE " [clone "

/* Returns the length of ".isra.0" or its like at @at, or 0. */
static size_t mark_of_a_copy(const char *at)
{
	static const char *const marks[] = { ".constprop", ".isra",	   ".lto_priv",	 ".llvm",
					     ".__uniq",	   ".specialized", ".localalias" };

	for (size_t i = 0; i < AUXFLOW_COUNT(marks); i++)
		if (!strncmp(at, marks[i], strlen(marks[i])) && strchr(".] ", at[strlen(marks[i])]))
			return strlen(marks[i]);
	return 0;
}

static size_t number_after(const char *at)
{
	size_t digits = *at == '.' ? strspn(at + 1, "0123456789") : 0;

	return digits ? digits + 1 : 0;
}

/* "f.part.0" is called by "f", so it keeps a name of its own, and only loses its number. */
void name_across_builds(struct auxflow_text *out, const char *name)
{
	while (*name) {
		size_t plain = strcspn(name + 1, ". ") + 1;
		size_t clone = strncmp(name, CLONE, strlen(CLONE)) ? 0 : strlen(CLONE);
		size_t mark = mark_of_a_copy(name + clone);

		if (mark) {
			name += clone + mark;
			name += number_after(name);
			name += clone && *name == ']';
		} else if (!strncmp(name, ".part.", 6)) {
			auxflow_text_string(out, ".part");
			name += 5 + number_after(name + 5);
		} else {
			auxflow_text_append(out, name, plain);
			name += plain;
		}
	}
	auxflow_text_append(out, "", 1);
}
