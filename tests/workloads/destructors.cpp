// Classes whose constructors and destructors the compiler makes in several variants. Of each class,
// 10 objects are deleted and one more ends with its scope.
#define APART __attribute__((noinline))

static volatile long sink;

struct Called {
	APART virtual ~Called()
	{
		sink = sink + 1;
	}
};

struct Inlined {
	virtual ~Inlined()
	{
		sink = sink + 2;
	}
};

struct Shared : virtual Called {
	APART Shared()
	{
		sink = sink + 3;
	}
	APART ~Shared() override
	{
		sink = sink + 4;
	}
};

namespace
{
struct Local {
	virtual ~Local()
	{
		sink = sink + 5;
	}
};
} // namespace

// Each of these owns a second one.
struct Chain {
	Chain *next;

	explicit Chain(Chain *owned) : next(owned)
	{
	}
	Chain() : Chain(new Chain(nullptr))
	{
	}
	virtual ~Chain()
	{
		sink = sink + 6;
		delete next;
	}
};

template <typename T> static void use()
{
	T scoped;

	for (int i = 0; i < 10; i++) {
		T *volatile object = new T;

		delete object;
	}
}

int main()
{
	use<Called>();
	use<Inlined>();
	use<Shared>();
	use<Local>();
	use<Chain>();
}
