# Stacks through wrong and missing rules, each in a session of its own.
# shellcheck shell=dash
# program: odd odd_stacks.c -fomit-frame-pointer
# program: ruleless stacks.c -g0 -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables

for mode in shared scratch bare context zero trampoline; do
	operf -g --frequency=199 --session-dir=$mode odd $mode 400
done
operf -g --frequency=199 --session-dir=ruleless ruleless mixed 1500
