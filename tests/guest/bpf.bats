# The BPF source on arm64, and on an older kernel than the host's.

load ../lib
load ../stacks
load guest

@test "arm64 stacks are whole past untouched pages and 64 KB" {
	scene bpf
	STACKS_SESSION=hole assert_stacks ';_start;.*;main;hole;hot[; ]' '> 80'
	STACKS_SESSION=tall assert_stacks ';_start;.*;main;tall;.*;hot[; ]' '> 80'
	STACKS_SESSION=thread assert_stacks '^large;[^[]*;second;tall;.*;hot[; ]' '> 80'
}

@test "arm64 stacks are whole from a signal's handler that has a stack of its own" {
	scene bpf
	STACKS_SESSION=signal assert_stacks ';_start;.*;main;signals;.*;handler;hot[; ]' '> 80'
}

@test "arm64 stacks lead back to the goroutine from C, the system stack and morestack" {
	scene bpf
	[ -d c ] || skip "Go is not installed"
	STACKS_SESSION=c assert_stacks ';runtime.goexit;runtime.main;main.main;main.callsC;[^;]*;runtime.cgocall;runtime.asmcgocall;' '> 70'
	STACKS_SESSION=system assert_stacks ';main.main;main.usesSystemStack;.*runtime.callers;runtime.systemstack;' '> 60'
	STACKS_SESSION=grow assert_stacks ';runtime.goexit;.*;main.descends;runtime.morestack;runtime.newstack;' '> 40'
}
