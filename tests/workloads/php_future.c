/* Exports what PHP does, and has the banner of a version that is yet to come. */
#include "burn.h"

const char banner[] = "X-Powered-By: PHP/12.9.0";
char executor_globals[2048];

DEFINE_LOOP(zend_execute, 1)

int main(void)
{
	return !burn(zend_execute, 200 * MS);
}
