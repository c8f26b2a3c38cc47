/* host SCRIPT: evaluates JavaScript with Duktape, and prints the result. */
#include <stdio.h>

/* The linters read this file where Duktape is not installed. */
#if __has_include(<duktape.h>)
#include <duktape.h>

int main(int argc, char **argv)
{
	duk_context *context = duk_create_heap_default();
	int failed = argc != 2 || !context || duk_peval_string(context, argv[1]);

	if (argc == 2 && context)
		puts(duk_safe_to_string(context, -1));
	duk_destroy_heap(context);
	return failed;
}
#endif
