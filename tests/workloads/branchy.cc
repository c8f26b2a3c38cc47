// branchy MILLIONS: one line with a common and a rare side, an inlined call, and a constructor.
#include <cstdlib>

static volatile unsigned long sink;
// Dividing by it makes the loop's step slow enough to be sampled on any CPU.
static volatile unsigned one = 1;

static inline __attribute__((always_inline)) void common(unsigned long value)
{
	sink = sink / (value | 1) + value * value;
}

static __attribute__((noinline)) void rare(unsigned long value)
{
	sink = value;
}

struct Run {
	explicit Run(unsigned long count);
};

__attribute__((noinline)) Run::Run(unsigned long count)
{
	for (unsigned long i = 0; i < count; i += one / one / one / one)
		i % 1000 != 7 ? common(i) : rare(i);
}

int main(int argc, char **argv)
{
	Run run(argc == 2 ? std::strtoul(argv[1], nullptr, 10) * 1000000 : 0);
}
