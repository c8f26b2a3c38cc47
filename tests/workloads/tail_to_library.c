/* When optimised, nap ends in a jump to the C library, and doze in a jump to nap. */
#include <unistd.h>

__attribute__((noipa)) static int nap(unsigned microseconds)
{
	return usleep(microseconds);
}

__attribute__((noipa)) static int doze(unsigned microseconds)
{
	return nap(2 * microseconds);
}

int main(void)
{
	return nap(2000) + doze(1000) != 0;
}
