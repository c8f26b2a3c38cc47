# V8's frames, in Node.js. tests/runtimes/matrix runs these with every version.

load ../lib
load ../stacks
load runtimes

scripts=$SOURCE/tests/runtimes/node

# use_node [VERSION]
use_node() {
	need_bpf_source
	use_runtime nodejs node "$@"
	# These keep a program in the lower tiers; --no-opt alone turns off only TurboFan.
	unoptimized=(--no-opt)
	[[ $("$RUNTIME" --version) == v1[89].* ]] || unoptimized+=(--no-maglev)
}

# scene NAME SECONDS [NODE_OPTION...]
scene() {
	operf -g "$RUNTIME" "${@:3}" "$scripts/scenes.js" "$1" "$2"
}

check_running_program() {
	need_cgroup
	background "$RUNTIME" "$scripts/shares.js" heavy.log
	wait_until test -s heavy.log
	profile_running 2
	assert_stacks ';_start;.*;node::Start.*;main;(heavy|light);spin[; ]' '>= 95'
	assert_script_stacks ';main;(heavy|light);spin;mix ' '> 10'
	assert_within 3 "$(script_share ';main;heavy[; ]')" "$(<heavy.log)"
}

# line_share FUNCTION: the percentage of its own samples that are on the line marked as its.
line_share() {
	local line
	line=$(printf '%x' "$(grep -n "// line of $1" "$scripts/scenes.js" | cut -d : -f 1)")
	opreport -l --details --frames=script --include-symbols="$1" |
		awk -v line="$line" '/^ / && $1 ~ "^0*" line "$" { print $3; found = 1 } END { exit !found }'
}

check_tier() {
	scene nested 0.4 "$@"
	assert_that "$(script_share ';nested;repeat;outer;middle;inner ') > 0.85 * $(script_share ';nested[; ]')"
	assert_that "$(script_share ';nested[; ]') > 30 && $(line_share inner) > 85"
}

@test "a program that was started before the daemon has whole stacks, with the shares of its own clock" {
	use_node
	check_running_program
}

@test "so it does in the oldest version" {
	use_node 18
	check_running_program
}

@test "so it does in the newest version" {
	use_node 24
	check_running_program
}

@test "interpreted functions have their lines, and the interpreter gives way to them" {
	use_node
	check_tier "${unoptimized[@]}" --no-sparkplug
	assert_that "$(stack_share ';middle;inner ') > 0.4 * $(script_share ';middle;inner ')"
	assert_stacks ';dispatch[; ]' '== 0'
	STACKS_OF=--frames=native assert_stacks ';dispatch[; ]|;inner[; ]' '== 0'
}

@test "so do functions in baseline code" {
	use_node
	check_tier "${unoptimized[@]}" --always-sparkplug
}

@test "so do optimized functions, and those inlined in them" {
	use_node
	check_tier
}

@test "a frame that was deoptimized during a call keeps the inlined function that made it" {
	use_node
	scene deoptimized 0.3 --allow-natives-syntax
	assert_script_stacks ';deoptimized;both;first;works;repeat[; ]' '> 30'
	assert_script_stacks ';(both|last);works;repeat[; ]' '== 0'
}

@test "Maglev's functions have their lines too, and a sample that may lack an inlined one is counted" {
	use_node 24
	scene nested 0.4 --no-turbofan
	local all whole
	all=$(script_share ';nested;repeat;outer[; ]')
	whole=$(script_share ';nested;repeat;outer;middle;inner ')
	assert_that "$all > 30 && $whole > 0.75 * $all"
	assert_that "$whole + 100 * $(account script.inlined) / $(account stored) > 0.95 * $all"
	assert_script_stacks ';repeat;(middle|inner)|;outer;inner|;inner;' '== 0'
	assert_that "$(line_share inner) > 40"
}

@test "generators, tasks, callbacks, regular expressions and workers have their frames" {
	use_node
	scene mixed 1.2
	assert_script_stacks ';mixed;repeat;größe_函数;outer[; ]' '> 5'
	assert_script_stacks ';mixed;repeat;[^;]*;generator;outer[; ]' '> 5'
	assert_script_stacks ';mixed;repeat;sorts;compare;outer[; ]' '> 5'
	assert_script_stacks ';matches;\(regular expression\) ' '> 5'
	assert_script_stacks ';task;repeat;outer[; ]' '> 5'
	assert_script_stacks ';inThread;repeat;outer[; ]' '> 5'
	assert_that "$(account stack.whole) >= 0.95 * $(account stored)"
}

@test "functions that take over each other's addresses are not mixed up" {
	use_node
	scene churn 1.5 --expose-gc --stress-compaction
	assert_script_stacks ';made_left[; ]' '> 1'
	assert_script_stacks ';made_right[; ]' '> 1'
	assert_script_stacks 'made_left;rightWork|made_right;leftWork|made_[a-z]*;made_' '== 0'
}

@test "C code that keeps no frame pointer has its callers in the script" {
	use_node
	scene hashes 0.4
	assert_that "$(stack_share ';hashes;repeat;hash;pbkdf2Sync;.*PBKDF2') > 0.95 * $(stack_share ';node::Start.*PBKDF2')"
}

@test "frames beyond those that are captured cut the stack, and are counted" {
	use_node
	scene deep 0.3
	assert_script_stacks '^[^;]*;\[truncated\];(descend;)+' '> 20'
	assert_that "$(account script.depth) > 100"
}

@test "an ES module is a file, whose lines may end in any way" {
	use_node
	printf '// \xe2\x82\xac\r\n\r\nfunction hot() {\r\n\tlet n = 0;\r\n\tfor (let i = 0; i < 3e8; i++) n = n * 3 + i | 0;\r\n\treturn n;\r\n}\r\nhot();\r\nsetTimeout(() => {}, 300);\r\n' >'my app.mjs'
	operf -g "$RUNTIME" 'my app.mjs'
	assert_script_stacks ';\(top level\);hot ' '> 30'
	opannotate --source --frames=script | grep -E '^ *[0-9]{2,} +[0-9.]+ +:.*for \(let i'
}

@test "the TypeScript compiler has whole stacks, with the names that V8's own profiler gives" {
	use_node
	local tsc=$SOURCE/build-aux/js/node_modules/typescript/lib/tsc.js
	[ -e "$tsc" ] || skip "the linters' TypeScript is not installed"
	echo 'export const names: string[] = [1, 2].map(String);' >a.ts
	operf -g --events=cpu-clock:1000000 "$RUNTIME" --cpu-prof --cpu-prof-name=truth.json \
		"$tsc" --noEmit --lib es2020,dom a.ts
	assert_that "$(account stack.whole) >= 0.95 * $(account stored)"
	assert_that "$(account script.changed) + $(account script.unreadable) < 0.05 * $(account stored)"
	assert_script_stacks ';executeCommandLine;.*;checkSourceFile;' '> 5'
	assert_that "$(STACKS_OF=--frames=script folded | "$RUNTIME" "$scripts/compare.js" truth.json executeCommandLine) > 97"
}

@test "a version that is not known gets native frames, a count and advice" {
	once_in_matrix
	workload v8_future node99 -rdynamic
	operf -g ./node99
	assert_stacks ';main;(burn;)?run_script[; ]' '> 80'
	assert_that "$(account script.version) > 0.8 * $(account stored)"
	run -0 opreport --stats
	[[ $output == *"V8 99.0 in "*"not known"*"--perf-basic-prof"* ]]
}
