#!/bin/bash
# Small ELF files of each class and kind, with stubs, an ifunc, links and a Go table.
set -eu

source='int puts(const char *);
static int one(void) { return 1; }
static void *choose(void) { return one; }
static int chosen(void) __attribute__((ifunc("choose")));
int run(void) { return puts("") + chosen(); }
__asm__(".section .gopclntab,\"a\"; .long 0xfffffff1, 0x08010000; .dc.a 1, 0, 4096, 72, 76, 0, 0, 80\n"
	".org 72; .asciz \"f.g\"; .org 80; .long 0, 12, 16, 0, 0; .text");'

build() {
	"${@:2}" -x c - -O1 -fPIC -nostdlib -Wl,--build-id,-z,max-page-size=16,-z,norelro -o "$1" <<<"$source"
}

build shared cc -shared
build object cc -r
build narrow cc -shared -m32 2>/dev/null || true
build arm64 aarch64-linux-gnu-gcc -shared 2>/dev/null || true
objcopy --strip-all --add-gnu-debuglink=shared --add-section .gnu_debugdata=object shared stripped
llvm-objcopy --strip-sections shared bare 2>/dev/null || true
build dwarf cc -shared -g
objcopy --only-keep-debug --compress-debug-sections dwarf packed
