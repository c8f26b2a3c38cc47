/* Exports what Ruby does, and a version that is yet to come. */
#include "burn.h"

const int ruby_api_version[] = { 9, 9, 0 };

DEFINE_LOOP(ruby_run_node, 1)

int main(void)
{
	return !burn(ruby_run_node, 200 * MS);
}
