# Stacks that only the BPF source can finish, each in a session of its own.
# shellcheck shell=dash
# program: large large_stacks.c -fomit-frame-pointer -fno-stack-clash-protection
# go: switches switches.go

for mode in hole tall thread signal; do
	operf -g --frequency=199 --session-dir=$mode large $mode 400
done
if [ -x /programs/switches ]; then
	for mode in c system grow; do
		operf -g --frequency=499 --session-dir=$mode switches $mode
	done
fi
