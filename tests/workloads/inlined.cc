// Deeply inlined code, a lambda, a cold part, and a large function that nothing calls.
#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <vector>

long never_called(std::vector<long> &values)
{
	std::stable_sort(values.begin(), values.end());
	std::make_heap(values.begin(), values.end());
	return values[0];
}

namespace geo
{
__attribute__((noinline)) int order(std::vector<int> &values, int base)
{
	if (!base)
		throw std::invalid_argument("base");
	std::sort(values.begin(), values.end(),
		  [base](int a, int b) { return a % base < b % base; });
	return values[0];
}
} // namespace geo

int main(int argc, char **)
{
	std::vector<int> values;
	auto first = [&](int base) __attribute__((noinline))
	{
		return geo::order(values, base) + static_cast<int>(values.size());
	};

	for (int i = 0; i < argc * 100; i++)
		values.push_back(i * i);
	std::printf("%d\n", first(argc));
}
