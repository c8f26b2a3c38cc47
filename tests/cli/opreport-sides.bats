#!/usr/bin/env bats
# What a difference takes for the same function, and for the same time.

load ../lib
load ../report
load ../twins

@test "static functions of one name keep their own rows, however the program is linked" {
	build_twins a.c b.c
	mkdir old && cp twins old
	printf '%s\n' "app $PWD/old/twins" "900 $(work_of a)" "100 $(work_of b)" | make_session old
	build_twins b.c a.c
	printf '%s\n' "app $PWD/twins" "100 $(work_of a)" "900 $(work_of b)" | make_session
	report -l '{' session:old '}' '{' '}' >difference
	grep -E '^900 +90.0000 +\+800.0+\* +work \[b.c\]$' difference
	grep -E '^100 +10.0000 +-88.8889\* +work \[a.c\]$' difference
	opexport --session-dir="$SESSION" --format=folded >folded
	diff folded - <<-'EOF'
		twins;work [a.c] 100
		twins;work [b.c] 900
	EOF
}

@test "a static function does not pair with a namesake that only the other side sampled" {
	build_twins a.c b.c
	printf '%s\n' "app $PWD/twins" "500 $(work_of a)" | make_session old
	printf '%s\n' "app $PWD/twins" "500 $(work_of b)" | make_session
	report -l '{' session:old '}' '{' '}' >difference
	grep -E -- '\+\+\+.* work \[b.c\]$' difference
	grep -E -- '---.* work \[a.c\]$' difference
}

@test "a function is chosen without its ABI tags" {
	printf '%s\n' 'app /bin/app' '30 main _Z10make_wordsB5cxx11i' '5 main _Z4makei' | make_session
	for name in make_words 'make_words(int)' 'make_words[abi:cxx11]'; do
		[ "$(total -l -i "$name")" = 30 ]
	done
	[ "$(total -l --focus=make_words)" = 30 ]
	[ "$(total -l -e make_words)" = 5 ]
}

three_minutes() {
	make_session <<-'EOF'
		app /bin/app
		window 1700000040 60
		100 early
		window 1700000100 60
		500 middle
		window 1700000160 60
		200 late
	EOF
}

@test "a step of the history that both sides touch is in neither" {
	three_minutes
	report -l --format=csv '{' until:@1700000130 '}' '{' since:@1700000130 '}' >csv 2>warnings
	[ "$(samples <csv)" = 200 ]
	run -1 grep middle csv
	grep 'keeps 2023-11-14 22:15:00 to 2023-11-14 22:16:00 +0000 as one step' warnings
	report -l --format=csv '{' since:@1700000130 '}' '{' until:@1700000130 '}' >csv
	[ "$(samples <csv)" = 100 ]
	report -l --format=csv '{' until:@1700000100 '}' '{' since:@1700000100 '}' >csv 2>warnings
	[ "$(samples <csv)" = 700 ]
	[ ! -s warnings ]
}

@test "sides that lie within one step are refused" {
	three_minutes
	refused 'both sides fall in it' -l '{' since:@1700000110 until:@1700000120 '}' \
		'{' since:@1700000130 until:@1700000140 '}'
}

@test "the timer answers to the count and mask of the event that it replaced" {
	make_session <<-'EOF'
		event cpu-clock count=250000 requested=GLOBAL_POWER_EVENTS:50000:0x1
		app /bin/app
		30 main
	EOF
	[ "$(total event:global_power_events count:50000 unit-mask:1)" = 30 ]
	[ "$(total count:250000)" = 30 ]
	refused 'count:60000 matches no sampled event' count:60000
	report | grep 'in place of GLOBAL_POWER_EVENTS, which'
}
