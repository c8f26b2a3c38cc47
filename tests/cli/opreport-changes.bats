# Differences in time and events: totals, rates, noise from how runs vary, and --fail-above.
load ../lib
load ../report

# run_of NAME HOT STEADY: a session in which each sample is a millisecond.
run_of() {
	make_session "$1" <<-EOF
		app /src/demo/app
		$2 main hot
		$3 main steady
	EOF
}

compare() {
	report "${@:3}" '{' "session:$1" '}' '{' "session:$2" '}'
}

# field SYMBOL NAME <CSV
field() {
	awk -F, -v symbol="$1" -v name="$2" '
		NR == 1 { for (i = 1; i <= NF; i++) at[$i] = i }
		NR > 1 && $at["symbol"] == symbol { print $at[name] }'
}

@test "a function that did not change has no change in time, whatever its share does" {
	run_of old 400 600
	run_of new 1400 600
	compare old new -l --format=csv >out
	[ "$(field steady diff_percent <out)" = -50.0000 ]
	[ "$(field steady change <out) $(field steady change_significant <out)" = '0.0000 false' ]
	[ "$(field hot change <out) $(field hot change_percent <out)" = '1.0000 250.0000' ]
	[ "$(field hot unit <out) $(field hot change_significant <out)" = 'seconds true' ]
	[ "$(field hot old_whole <out) $(field hot new_whole <out)" = '1.0000 2.0000' ]
	compare old new | grep -Fx 'Total cpu-clock: old 1.000 s, new 2.000 s, +100.0%*'
}

@test "doubling all work marks every row, and the largest change comes first" {
	run_of old 400 600
	run_of double 800 1200
	run_of less 10 700
	compare old double -l --format=csv >out
	[ "$(field hot change_significant <out) $(field steady change_significant <out)" = 'true true' ]
	[ "$(compare old less -l --format=csv | cut -d, -f4 | xargs)" = 'symbol hot steady' ]
}

@test "spans of a history are compared by their rates, and sessions by their amounts" {
	for window in 0 1 2 3; do
		printf '%s\n' "window $((1700000040 + 60 * window)) 60" 'app /src/demo/app' '6000 hot'
	done | make_session
	spans=('{' until:@1700000100 '}' '{' since:@1700000100 '}')
	report -l --format=csv "${spans[@]}" >out
	[ "$(field hot unit <out) $(field hot new_value <out) $(field hot change <out)" = 'cpus 0.1000 0.0000' ]
	report --fail-above=0 "${spans[@]}"
	report -l --format=csv --per=run "${spans[@]}" >out
	[ "$(field hot unit <out) $(field hot change <out)" = 'seconds 12.0000' ]
}

@test "several sessions are runs: their mean is compared, and their spread is the noise" {
	run_of a1 8000 10000
	run_of a2 12000 10000
	run_of a3 10000 10000
	run_of b1 13000 12000
	run_of b2 11000 12010
	run_of b3 12000 11990
	run_of b4 12000 12000
	compare 'a*' 'b*' -l --format=csv >out
	[ "$(field hot old_value <out) $(field hot new_value <out)" = '10.0000 12.0000' ]
	[ "$(field hot change_significant <out) $(field steady change_significant <out)" = 'false true' ]
	compare 'a*' 'b*' | grep -F 'old 20.00 s (mean of 3 runs), new 24.00 s (mean of 4 runs)'
	# By sampling alone, these shares would be far apart.
	compare a1 a2 -ln | grep -F '*'
	compare a1,a3 a2,b1 -ln >out
	run -1 grep -F '*' out
}

@test "--fail-above exits with 3 for growth beyond both the bound and noise" {
	run_of old 1000 9000
	run_of slow 1200 10800
	run_of few 10 90
	run_of more 12 108
	run -3 compare old slow --fail-above=10%
	[[ $output == *'the total went from 10.00 s to 12.00 s of cpu-clock (+20.0%), which fails'* ]]
	[[ $output == *'12000 100.000'* ]]
	run -0 compare old slow --fail-above=25
	run -0 compare slow old --fail-above=0
	run -0 compare few more --fail-above=10%
	[[ $output == *'noise could explain that'* ]]
	refused 'needs a difference' --fail-above=10 session:old
	refused 'takes a percentage' --fail-above=lots '{' session:old '}' '{' session:slow '}'
}

@test "--fail-above judges each function that -i or --focus chose" {
	run_of old 1000 9000
	run_of new 1500 8500
	run -0 compare old new --fail-above=10
	run -3 compare old new --fail-above=10 -i hot,steady
	[[ $output == *'hot went from 1.000 s to 1.500 s'* ]]
	run -3 compare old new --fail-above=10 --focus='hot,main'
	run -0 compare old new --fail-above=10 --focus=main
	run -0 compare old new --fail-above=10 -i steady --inclusive
}

@test "a side with no sample of the chosen function counts as zero" {
	printf '%s\n' 'app /src/demo/app' '9000 main steady' | make_session without
	run_of with 500 9000
	run -0 compare with without --fail-above=10 -i hot
	run -3 compare without with --fail-above=10 -i hot
	[[ $output == *'hot went from 0'*' to 500 ms'* ]]
	run -3 compare without with --fail-above=10 --focus=hot
	for view in -l --tree --format=csv --format=json --format=html --layout=table; do
		run -0 compare with without -i hot -l "$view"
		[[ $output == *hot* && $output != *-nan* ]]
		run -0 compare without with -i hot -l "$view"
		[[ $output == *hot* && $output != *-nan* ]]
	done
	refused 'no sample is left' --fail-above=10 -i hto '{' session:without '}' '{' session:with '}'
}

@test "--fail-above refuses each name that neither side has a sample of" {
	run_of old 1000 9000
	for choice in -ihot,wram --focus=hot,wram --focus='hot,wr*'; do
		run -1 compare old old -l --fail-above=10 "$choice"
		[[ $output == *"cannot judge \"${choice#*,}\", as neither side"* ]]
	done
	# It is only a caller, so it has samples only with what it calls.
	run -1 compare old old --tree --fail-above=10 -i hot,main
	run -0 compare old old --inclusive --fail-above=10 -i hot,main
	run -0 compare old old --fail-above=10 -e wram --ignore=wram
	run -0 compare old old -l -i hot,wram
}

@test "a warning names the side that it is about" {
	printf '%s\n' 'app /src/demo/app' '9000 main steady' | make_session without
	run_of with 500 9000
	compare without with -l -i hot,steady 2>told
	[ "$(cat told)" = 'opreport warning: the old side: --include-symbols: no sampled function is called "hot"' ]
	compare with without -l --focus=hot,steady 2>&1 | grep 'the new side: --focus'
}

@test "a function that grew within noise passes with a warning" {
	run_of old 10 9000
	run_of new 13 9000
	run -0 compare old new --fail-above=10 -i hot,steady
	[[ $output == *'hot went from'*'(+30.0%), but noise could explain that'* ]]
}

@test "counts of every event have no noise of sampling" {
	# calls NAME COUNT HOT [LINE]: a session with a sample for every COUNT events.
	calls() {
		printf '%s\n' "event probe:default count=$2" 'app /app' "$3 hot" '10 steady' "${@:4}" | make_session "$1"
	}
	calls old 1 90
	calls same 1 90
	calls new 1 120
	calls new2 1 120
	run -3 compare old new --fail-above=10
	[[ $output == *'from 100 to 130 of probe:default (+30.0%), which fails'* ]]
	run -3 compare old,same new,new2 --fail-above=10
	run -0 compare old,same same,old --fail-above=0
	compare old new -l --format=csv >out
	[ "$(field hot change_significant <out) $(field steady change_significant <out)" = 'true false' ]
	[ "$(field hot significant <out)" = true ]
	[ "$(compare old same -l --format=csv | field hot significant)" = false ]
	compare old new --format=html | grep -qF '"isExact":true'

	calls sampled 2 60
	calls lossy 1 120 'tally kernel.lost 50'
	run -0 compare old sampled --fail-above=10
	run -0 compare old lossy --fail-above=10
}

@test "--fail-above refuses sides that counted different events" {
	printf '%s\n' 'event cycles count=1000' 'app /app' '100 hot' | make_session old
	run_of new 100 100
	run -1 compare old new --fail-above=10
	[[ $output == *'cannot compare different events'* ]]
}

@test "a function that now only calls others shows no old count of its own" {
	printf '%s\n' 'app /app' '70 main' '30 main hot' | make_session old
	printf '%s\n' 'app /app' '100 main hot' | make_session new
	[ "$(compare old new --inclusive -n | awk '$NF == "main" { print $1, $2, $3 }')" = '0 0 100' ]
}

@test "--top keeps the largest rows of lists and trees, in the order asked for" {
	demo_rows | make_session
	[ "$(report -ln --top=2 | awk '{ print $NF }' | xargs)" = 'hot parse' ]
	[ "$(report -ln --top=3 --sort=symbol | awk '{ print $NF }' | xargs)" = 'hot lib_spin parse' ]
	[ "$(report --tree -n --top=4 | awk '{ print $NF }' | xargs)" = 'app main left hot' ]
	[ "$(report -l --top=2 --format=csv | wc -l)" = 3 ]
	[ "$(report -n --top=1 | grep -c tool)" = 0 ]
	[ "$(report -ln --top=all | wc -l)" = 6 ]
	refused 'takes a number of rows' --top=0
	refused 'none to choose' --top=3 --stats
}
