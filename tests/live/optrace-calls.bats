# A hit at a function's entry is one call, whatever the compiler has made of the function.

load ../lib
load ../trace

setup() {
	scratch_setup
	need jq
	need_root
	[ -d /sys/bus/event_source/devices/uprobe ] || skip "this kernel has no uprobes"
}

COUNTS='map({(.probe): .count}) | add'

@test "the turns of a loop that begins at a function's entry are not calls" {
	workload entry_loops loops
	optrace --format=json -o hits --count 'drain*' drain%return take loops_over -- ./loops
	is "$COUNTS"' | [.drain, .["drain%return"], .drain_to, .drain_then, .drain_inline, .loops_over]' \
		'[10,10,10,10,10,10]'
	is "$COUNTS | .take" 70
}

@test "each such call is printed once in each channel, with the values that it began with" {
	workload entry_loops loops
	optrace --format=json -o hits --stack=1 --channel a 'drain left' --channel b 'drain left' -- ./loops
	is 'group_by(.channel) | map(length)' '[10,10]'
	is 'map([.values.left, .stack[0].symbol]) | unique' '[[7,"drain"]]'
}

@test "a uretprobe is not put on a loop, where it would report a return for each turn" {
	[ "$(uname -m)" = x86_64 ] || skip "here the function moves an argument before its loop"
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
	as_user optrace --format=json --stack=1 drain -- ./loops >hits
	is 'map(.stack[0].symbol) | [length, unique]' '[10,["drain"]]'
	OPTRACE=(as_user optrace)
	refuses "to tell calls from a loop's turns" --count '*' -- ./loops
}
