// Functions that end in tail calls when optimised, and an exception that passes through them.
#include <cstdio>

#define OPAQUE extern "C" __attribute__((noipa))

OPAQUE int picky(int n)
{
	if (n == 3)
		throw n;
	return 10 * n;
}

OPAQUE int inner(int n)
{
	return picky(n);
}

OPAQUE int direct(int n)
{
	if (n == 5)
		return -1;
	return inner(n);
}

int (*volatile pointer)(int) = picky;

OPAQUE int indirect(int n)
{
	return pointer(n);
}

int main(int argc, char **)
{
	int sum = 0;

	if (argc > 1)
		return indirect(1) != 10;
	for (int n = 1; n <= 5; n++) {
		try {
			sum += direct(n);
		} catch (int) {
			sum += 1;
		}
		// At the depth of the call that the exception left.
		sum += picky(100);
		try {
			sum += indirect(n);
		} catch (int) {
			sum += 1;
		}
	}
	std::printf("%d\n", sum);
}
