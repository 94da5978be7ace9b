// Templates, virtual calls, inlined functions, and exceptions that unwind through destructors.
#include <cstdio>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>

namespace calc
{
struct Node {
	virtual ~Node() = default;
	virtual long evaluate() const = 0;
};

struct Number : Node {
	long value;

	explicit Number(long initial) : value(initial)
	{
	}

	long evaluate() const override
	{
		return value;
	}
};

template <char Operator> struct Binary : Node {
	std::unique_ptr<Node> left, right;

	long evaluate() const override
	{
		long a = left->evaluate(), b = right->evaluate();

		if (Operator == '/' && !b)
			throw std::domain_error("division by zero");
		return Operator == '/' ? a / b : a + b;
	}
};

template <char Operator> std::unique_ptr<Node> combine(int depth, long seed);

__attribute__((noipa)) std::unique_ptr<Node> build(int depth, long seed)
{
	if (!depth)
		return std::make_unique<Number>(seed % 5);
	return seed % 3 ? combine<'+'>(depth, seed) : combine<'/'>(depth, seed);
}

template <char Operator> std::unique_ptr<Node> combine(int depth, long seed)
{
	auto node = std::make_unique<Binary<Operator>>();

	node->left = build(depth - 1, seed * 7 + 1);
	node->right = build(depth - 1, seed / 2 + 3);
	return node;
}
} // namespace calc

int main()
{
	std::map<std::string, int> outcomes;

	for (long seed = 0; seed < 12; seed++) {
		try {
			outcomes[std::to_string(calc::build(3, seed)->evaluate())]++;
		} catch (const std::exception &error) {
			outcomes[error.what()]++;
		}
	}
	std::printf("%d\n", outcomes["division by zero"]);
	return !outcomes["division by zero"];
}
