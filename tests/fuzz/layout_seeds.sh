#!/bin/bash
# The BTF of a structure with unnamed members, a typedef, an array and a bitfield.
set -eu
clang --target=bpfel -g -O2 -x c -c -o types.o - <<'END'
typedef const int pid_t;
struct task {
	char name[16];
	enum { RUNNING } state : 3;
	union { struct { struct task *parent; pid_t pid; }; };
	struct { int base; } thread;
} task;
END
objcopy -I elf64-little --dump-section .BTF=task.btf types.o
rm types.o
