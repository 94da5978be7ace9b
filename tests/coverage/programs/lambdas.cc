// Lambdas, a local class and overloads, none of which has a name that the linker knows.
#include <cstdlib>

static volatile int sink;

static void store(int value)
{
	sink = value;
}

static void store(long value)
{
	sink = static_cast<int>(value / 2);
}

template <typename Action> static void repeat(int times, Action action)
{
	for (int i = 0; i < times; i++)
		action(i);
}

int main(int count, char **words)
{
	struct Failure {
		static void report(int code)
		{
			sink = -code;
		}
	};
	auto on_success = [](int value) { store(value); };
	auto on_failure = [](int code) { Failure::report(code); };

	for (int i = 1; i < count; i++) {
		long mark = std::strtol(words[i], nullptr, 10);

		mark < 0 ? on_failure(i) : on_success(i);
		if (mark > 90)
			repeat(count, [mark](int turn) { store(mark + turn); });
	}
	return 0;
}
