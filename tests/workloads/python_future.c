/* Exports what CPython does, and a version that is yet to come. */
#include "burn.h"

const unsigned long Py_Version = 0x036300f0;
char _PyRuntime[4096] = "xdebugpy";

DEFINE_LOOP(PyEval_EvalCode, 1)

int main(void)
{
	return !burn(PyEval_EvalCode, 200 * MS);
}
