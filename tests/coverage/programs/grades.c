/* Sorts the marks on its command line into grades. Some of it runs only on other input. */
#include <stdio.h>
#include <stdlib.h>

static int counts[4];

static int clamp(int mark)
{
	if (mark < 0)
		mark = 0;
	else if (mark > 100)
		mark = 100;
	return mark;
}

static int grade_of(int mark)
{
	switch (mark / 10) {
	case 10:
	case 9:
		return 0;
	case 8:
		return 1;
	case 7:
	case 6:
		return 2;
	default:
		return 3;
	}
}

static void complain(const char *word)
{
	fprintf(stderr, "not a mark: %s\n", word);
	exit(1);
}

static long factorial(long n)
{
	if (n < 2)
		return 1;
	return n * factorial(n - 1);
}

int main(int count, char **words)
{
	for (int i = 1; i < count; i++) {
		char *end;
		int mark = (int)strtol(words[i], &end, 10);

		if (end == words[i] || *end)
			complain(words[i]);
		counts[grade_of(clamp(mark))]++;
	}
	for (int grade = 0; grade < 4; grade++) {
		if (!counts[grade])
			continue;
		printf("%c: %d, in %ld orders\n", 'A' + grade, counts[grade],
		       factorial(counts[grade]));
	}
	return 0;
}
