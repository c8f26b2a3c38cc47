// Calls two methods for n = 1 to 5, and pushes five items onto each of two vectors.
#include <cstdio>
#include <string>
#include <vector>

namespace Baz
{
struct Foo {
	int total = 0;

	__attribute__((noinline)) void dolart(int n)
	{
		total += n;
		asm volatile("" ::: "memory");
	}

	__attribute__((noinline)) int dofizz(int n)
	{
		asm volatile("" : "+r"(n)::"memory");
		return n;
	}
};
} // namespace Baz

__attribute__((noinline)) int picky(int n)
{
	if (n == 3)
		throw n;
	return 10 * n;
}

int main()
{
	std::vector<int> numbers;
	std::vector<std::string> words;
	Baz::Foo foo;
	int sum = 0;

	for (int n = 1; n <= 5; n++) {
		foo.dolart(n);
		numbers.push_back(foo.dofizz(n));
		words.push_back(std::to_string(n));
		try {
			sum += picky(n);
		} catch (int) {
			sum += 1;
		}
	}
	std::printf("%zu %zu %d %d\n", numbers.size(), words.size(), foo.total, sum);
	return 0;
}
