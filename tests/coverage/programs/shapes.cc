// Templates, virtual calls and an exception. One class and one instance are never used.
#include <cstdio>

struct Shape {
	virtual int corners() const
	{
		return 0;
	}
};

struct Square : Shape {
	int corners() const override
	{
		return 4;
	}
};

template <typename A, typename B> A larger(A a, B b)
{
	if (a < b)
		return static_cast<A>(b);
	return a;
}

static int checked(int corners)
{
	if (corners > 3)
		throw corners;
	return corners;
}

int main(int count, char **)
{
	Square square;
	Shape plain;
	const Shape *shape = count > 20 ? &plain : &square;

	std::printf("%d %f\n", larger(7, 2L), larger(3.0, 1));
	if (count > 20)
		std::printf("%ld\n", larger(1L, 'a'));
	try {
		checked(shape->corners());
		std::puts("few");
	} catch (int) {
		std::puts("many");
	}
	return 0;
}
