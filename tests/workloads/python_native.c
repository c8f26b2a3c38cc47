/* What the scripts call through ctypes. A sample in one of these proves which script called it. */
#include <stdint.h>

#include "burn.h"

DEFINE_LOOP(native_left, 1)
DEFINE_LOOP(native_right, 2)

void native_calls_back(void (*callback)(void))
{
	callback();
	__asm__ volatile("");
}
