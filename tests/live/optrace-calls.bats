# A hit at a function's entry is one call, whatever the compiler has made of the function.

load ../lib
load ../trace

setup() {
	scratch_setup
	need jq
	need_root
	need_uprobes
}

COUNTS='map({(.probe): .count}) | add'

@test "the turns of a loop that begins at a function's entry are not calls" {
	workload entry_loops loops
	optrace --format=json -o hits --count drain 'drain_t*' drain%return take loops_over -- ./loops 2>warnings
	is "$COUNTS"' | [.drain, .["drain%return"], .drain_to, .drain_then, .loops_over]' \
		'[10,10,10,10,10]'
	is "$COUNTS | .take" 70
	[ ! -s warnings ]
}

@test "an inlined copy loses no call to its caller's loop, and a loop that may be its own is told of" {
	workload entry_loops loops
	optrace --format=json -o hits --count try_take drain_inline -- ./loops 2>warnings
	is "$COUNTS | .try_take" 70
	is "$COUNTS | .drain_inline" 10 || grep 'copy of drain_inline begins with a loop' warnings
}

@test "each such call is printed once in each channel, with the values that it began with" {
	workload entry_loops loops
	optrace --format=json -o hits --stack=1 --stack-size=1K --channel a 'drain left' --channel b 'drain left' -- ./loops
	is 'group_by(.channel) | map(length)' '[10,10]'
	is 'map([.values.left, .stack[0].symbol]) | unique' '[[7,"drain"]]'
}

@test "a uretprobe is not put on a loop, where it would report a return for each turn" {
	workload entry_loops loops
	refuses 'begins with a loop' --uretprobe drain_then%return -- ./loops
	optrace --format=json -o hits --uretprobe --latency drain_then -- ./loops 2>warnings
	is 'map(.count)' '[10]'
	[ ! -s warnings ]
}

@test "a plain user's calls of a loop are counted too, or refused for want of breakpoints" {
	user_setup optrace
	machine_has breakpoints as_user || skip "users have no hardware breakpoints here"
	workload entry_loops loops
	as_user optrace --format=json --stack=1 --stack-size=1K drain -- ./loops >hits
	is 'map(.stack[0].symbol) | [length, unique]' '[10,["drain"]]'
	OPTRACE=(as_user optrace)
	refuses "to tell calls from a loop's turns" --count '*' --exclude try_take --exclude drain_inline -- ./loops
}

# destructors_are_counted COMPILER OPTION...
destructors_are_counted() {
	"$@" -g -o objects "$SOURCE/tests/workloads/destructors.cpp"
	optrace --format=json -o hits --count '*::~*' Shared::Shared -- ./objects
	is 'map({(.function | sub(".*::"; "")): .count}) | add |
		[.["~Called", "~Inlined", "~Shared", "~Local", "~Chain", "Shared"]]' '[22,11,11,11,22,11]'
}

@test "the variants of a constructor or destructor make one call together" {
	for level in -O0 -O2 -Os; do
		destructors_are_counted c++ $level
	done
	objcopy --strip-debug objects
	optrace --format=json -o hits --count 'Called::~Called' 'Called::~Called%return' -- ./objects
	is 'map(.count)' '[22,22]'
	optrace --format=json -o hits --count _ZN6CalledD0Ev -- ./objects
	is 'map(.count)' '[10]'
}

@test "so do clang's" {
	need clang++
	destructors_are_counted clang++ -O0
	destructors_are_counted clang++ -O2
}
