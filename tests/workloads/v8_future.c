/* Exports what Node.js does, and a version of V8 that is yet to come. */
#include "burn.h"

const int v8dbg_SmiTag = 0;
const int v8_major __asm__("_ZN2v88internal7Version6major_E") = 99;

DEFINE_LOOP(run_script, 1)

int main(void)
{
	return !burn(run_script, 200 * MS);
}
