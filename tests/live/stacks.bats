# Call stacks of our own programs.

load ../lib
load ../bpf
load ../stacks

@test "stacks reach main through callbacks, signals, the vDSO and recursion, with no frame pointers" {
	workload stacks stacks -fomit-frame-pointer
	operf -g ./stacks mixed 1500
	assert_mixed_stacks
}

@test "so they do in a static program, and with each linker" {
	local flags
	for flags in -static "-fuse-ld=lld -no-pie" -fuse-ld=mold; do
		# shellcheck disable=SC2086
		cc $flags -x c -o linked - <<<'int main(void) {}' || skip "cannot link with $flags"
		# shellcheck disable=SC2086
		workload stacks stacks -fomit-frame-pointer $flags
		operf -g ./stacks mixed 400
		assert_stacks ';main;ends_in_a_call;never_returns[; ]' '>= 97'
	done
}

@test "generated code keeps its callers, with a frame or without" {
	workload stacks stacks -fomit-frame-pointer
	operf -g ./stacks generated 500
	assert_generated_stacks
}

@test "a stack larger than the copy is marked as cut, and counted" {
	need_sampling_without_bpf
	workload stacks stacks -fomit-frame-pointer
	for mode in deep wide; do
		without_bpf operf -g ./stacks $mode 300
		assert_stacks "^stacks;\\[truncated\\];${mode}[; ]" '> 90'
		assert_that "$(account stack.copy_end) > 200"
	done
}

@test "past the copy, frame pointers lead on to main" {
	workload stacks stacks -fno-omit-frame-pointer
	operf -g --stack-size=32K ./stacks wide 300
	assert_stacks ';main;wide[; ]' '> 90'
}

@test "a depth cuts stacks, and says so" {
	workload stacks stacks
	operf --callgraph=5 ./stacks deep 200
	assert_stacks '^stacks;\[truncated\];deep;deep;deep;deep;hot ' '> 80'
	assert_that "$(account stack.depth) > 100"
}

@test "--unwind=fp follows frame pointers alone" {
	workload stacks stacks -O0 -fno-omit-frame-pointer
	operf -g --unwind=fp ./stacks wide 300
	assert_stacks ';main;wide[; ]' '> 90'
	assert_stacks 'truncated' '< 10'
}

@test "a stripped Go program's frameless functions keep their callers" {
	need go
	GOCACHE=${XDG_CACHE_HOME:-$BUILD}/go-cache go build -ldflags=-s -o stacks "$SOURCE/tests/workloads/stacks.go"
	operf -g ./stacks
	assert_stacks '^stacks;runtime.goexit[^;]*;runtime.main;main.main;main.middle;main.leaf[; ]' '> 85'
	assert_stacks 'main.main;main.leaf' '== 0'
}

@test "95% of real programs' stacks reach their root" {
	operf -g "$SOURCE/tests/workloads/real-programs" 0
	assert_stacks '\[truncated\]' '<= 5'
}
