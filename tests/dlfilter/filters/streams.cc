// Numbers the lines through both of C++'s ways to standard output.
#include <cstdio>
#include <iostream>

static long lines;

extern "C" int filter_event(void *, const void *, void *)
{
	std::cout << ++lines;
	std::printf(": ");
	if (lines % 100 == 0)
		std::cout << std::endl;
	return 0;
}
