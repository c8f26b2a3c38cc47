# Stacks through code whose unwind rules are wrong or missing, and stacks that programs make.

load ../lib
load ../bpf
load ../stacks

@test "a zero under a wrong rule is not taken for the root" {
	workload odd_stacks odd -fomit-frame-pointer
	operf -g ./odd shared 200
	assert_stacks ';_start;.*;main;repeats;shares_rule;shares_rule[; ]' '> 85'
	assert_stacks '^odd;shares_rule' '== 0'
}

@test "LuaJIT's helpers, which lie under its interpreter's rule, reach main" {
	need luajit
	operf -g luajit -joff -e 'local s = 0 while os.clock() < 0.3 do for i = 1, 1e5 do s = (s * 31 + i) % 1000003 end end'
	assert_stacks ';lua_cpcall;.*;lua_pcall;' '> 90'
}

@test "a frame is found from a register that calls need not preserve" {
	workload odd_stacks odd -fomit-frame-pointer
	operf -g ./odd scratch 200
	assert_stacks ';main;repeats;uses_scratch;counts[; ]' '> 85'
}

@test "so it is in OpenSSL's AES-GCM" {
	need openssl
	operf -g openssl speed -seconds 1 -bytes 16384 -evp aes-128-gcm
	assert_stacks '\[truncated\]' '< 5'
}

@test "a frame is found where its rule reads below the stack pointer, as in OpenSSL's SHA-512" {
	need openssl
	operf -g openssl speed -seconds 1 -bytes 16384 sha512
	assert_stacks '\[truncated\]' '< 5'
}

@test "a leaf with no rule keeps its caller, or is marked" {
	workload odd_stacks odd -fno-omit-frame-pointer
	operf -g ./odd bare 200
	assert_stacks ';main;repeats;bare[; ]' '> 85'
	# Generated code can be read only while its process lives.
	operf -g ./odd generated 800
	assert_stacks ';main;repeats;anon ' '> 30'
	assert_stacks ';main;anon ' '== 0'
}

@test "a fiber's stack is whole at its entry" {
	local mode pointers
	for pointers in -fomit-frame-pointer -fno-omit-frame-pointer; do
		workload odd_stacks odd $pointers
		for mode in context zero trampoline; do
			operf -g ./odd $mode 150
			assert_stacks '^odd;([^;[]*;)?fiber;repeats[; ]' '> 85'
		done
	done
}

@test "without BPF, a copy that stops at an untouched page has a reason of its own" {
	need_sampling_without_bpf
	[ "$(getconf PAGESIZE)" = 4096 ] || skip "its frame is too small to hold an untouched page"
	workload odd_stacks odd -fomit-frame-pointer -fno-stack-clash-protection
	without_bpf operf -g ./odd untouched 200
	assert_that "$(account stack.absent_page) > 100 && $(account stack.bad_frame) == 0"
}

@test "rules are read from .debug_frame, compressed or not" {
	local flags
	# Nothing but a table can tell this frame.
	for flags in -gz=none -gz=zlib; do
		workload odd_stacks odd -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables $flags
		operf -g ./odd scratch 200
		assert_stacks ';_start;.*;main;repeats;uses_scratch;counts[; ]' '> 85'
	done
}

@test "a program with no rules at all is unwound by its instructions" {
	workload stacks stacks -g0 -fomit-frame-pointer -fno-asynchronous-unwind-tables -fno-unwind-tables
	operf -g ./stacks mixed 1500
	assert_mixed_stacks
}

@test "so is musl, shared and static" {
	local flags
	need musl-gcc
	for flags in -pie "-static -Wl,--strip-debug"; do
		# shellcheck disable=SC2086
		WORKLOAD_CC=musl-gcc workload stacks stacks -fomit-frame-pointer $flags
		operf -g ./stacks mixed 600
		assert_stacks '^stacks;_start;.*;main;ends_in_a_call;never_returns[; ]' '>= 97'
		assert_stacks ';sorts;.*;compare;hot[; ]' '> 0'
		assert_stacks ';signals;.*;handler;hot[; ]' '> 0'
	done
}

# build_switches [FLAG...]: with $OPLENS_GO, if that names another compiler.
build_switches() {
	need "${OPLENS_GO:-go}"
	GOCACHE=${XDG_CACHE_HOME:-$BUILD}/go-cache CC=cc CGO_ENABLED=1 \
		"${OPLENS_GO:-go}" build -ldflags=-s -o switches "$@" "$SOURCE/tests/workloads/switches.go"
}

@test "a stripped Go program's stacks lead back from C, the system stack and morestack" {
	need_bpf_source
	build_switches
	operf -g ./switches broken
	assert_stacks '^switches;runtime.goexit;runtime.main;main.main;main.breaksChain;[^;]*;runtime.cgocall;runtime.asmcgocall;' '> 80'
	operf -g ./switches system
	assert_stacks ';main.main;main.usesSystemStack;runtime.callers;runtime.systemstack;' '> 70'
	operf -g ./switches grow
	assert_stacks '^switches;runtime.goexit;.*;main.descends;runtime.morestack;runtime.newstack;' '> 40'
	assert_stacks truncated '< 5'
}

@test "Go's signal handler is no root, and leads back to the goroutine" {
	need_bpf_source
	build_switches
	operf -g ./switches signal
	assert_stacks '^switches;(runtime.sigtramp|__restore_rt)' '== 0'
	assert_stacks '^switches;runtime.goexit;.*;main.signals;.*;runtime.sigtramp' '> 0'
	assert_stacks ';main.signals;.*_sys_rt_sigreturn' '> 0'
}

@test "without BPF, they do where frame pointers lead back" {
	need_sampling_without_bpf
	build_switches
	without_bpf operf -g ./switches broken
	assert_stacks '^switches;\[truncated\];runtime.asmcgocall;' '> 80'
	assert_that "$(account stack.switched) > 100"
	# On arm64 the kernel's chain does not lead back.
	[ "$(uname -m)" = x86_64 ] || return 0
	without_bpf operf -g ./switches c
	assert_stacks '^switches;runtime.goexit;runtime.main;main.main;main.callsC;[^;]*;runtime.cgocall;runtime.asmcgocall;' '> 80'
	without_bpf operf -g ./switches system
	assert_stacks ';main.main;main.usesSystemStack;runtime.callers;runtime.systemstack;' '> 70'
	assert_stacks 'usesSystemStack;runtime.systemstack;' '== 0'
}

@test "a stripped, position-independent Go program with C in it is named and unwound" {
	build_switches -buildmode=pie
	operf -g ./switches yield
	assert_stacks '^switches;runtime.mcall;' '> 20'
}

@test "the stacks of Go's scheduler are whole" {
	build_switches
	operf -g ./switches yield
	assert_stacks '^switches;runtime.mcall;' '> 20'
	assert_stacks '\[truncated\];runtime.mcall;' '== 0'
}

@test "generated code with no frame pointers keeps every caller" {
	workload odd_stacks odd -fno-omit-frame-pointer
	operf -g ./odd nested 800
	assert_stacks ';main;repeats;anon [^;]*;anon [^;]*;anon [^;]*$' '> 30'
	assert_stacks '_start;.*;anon ' "== $(stack_share '_start;.*;main;repeats;anon ')"
}
