/*
 * moved_text HOW MILLISECONDS: puts anonymous memory in the place of the page that holds `hot`,
 * prints "moved", and runs it. HOW is "mremap", "mprotect" (which the kernel reports), or
 * "other", for which the page gets other code.
 */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"

enum { ALIGNMENT = 65536 };

__attribute__((section(".text.hot_page"), aligned(ALIGNMENT))) DEFINE_LOOP(hot, 1)

	__asm__(".section .text.hot_page\n.skip 65536\n.text");

int main(int argc, char **argv)
{
	size_t size = (size_t)getpagesize();
	char *copy = map(NULL, size, READ_WRITE, MAP_PRIVATE, -1);
	loop_fn volatile loop = hot;

	if (argc != 3)
		return 2;
	if (!strcmp(argv[1], "other"))
		write_loop(copy);
	else
		memcpy(copy, (void *)loop, size);
	if (strcmp(argv[1], "mprotect") != 0)
		mprotect(copy, size, PROT_READ | PROT_EXEC);
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, (void *)loop) == MAP_FAILED)
		err(1, "mremap");
	mprotect((void *)loop, size, PROT_READ | PROT_EXEC);
	puts("moved");
	fflush(stdout);
	burn(loop, strtol(argv[2], NULL, 10) * MS);
	_exit(0); /* the page may have held the code that ends a program */
}
