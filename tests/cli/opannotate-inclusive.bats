# opannotate --inclusive: each line with the samples that passed through it.
load ../lib
load ../report
load ../annotate

setup() {
	scratch_setup
	need cc readelf
	build_app
}

# counts PATTERN <TEXT: the own and the inclusive samples of the lines that match.
counts() {
	awk -v pattern="$1" '$0 ~ pattern && $1 ~ /^[0-9]+$/ && /^ / { print $1, $3 }' | paste -sd,
}

@test "a call has the samples of all that it called, and of what was inlined there" {
	app_rows | make_session
	annotate -s --inclusive >out
	cat out
	[ "$(counts '/. call ./' <out)" = '100 1000' ]
	[ "$(counts '/. loop ./' <out)" = '300 300' ]
	[ "$(counts '/. inlined ./' <out)" = '600 600' ]
	[ "$(counts '= mix\\(' <out)" = '0 600' ]
	grep -E 'main total: +0 +0 +1000 100.000' out
}

@test "a sample counts once on a line, however often it recurses" {
	printf '%s\n' "app $APP" "40 $(at main 27) $(at cold 22) $(at cold 22) $(at cold 22) $(at hot 15)" |
		make_session
	[ "$(annotate -s --inclusive | counts '/. call ./')" = '0 40' ]
	annotate -a --inclusive | grep -E 'cold total: +0 +0 +40 100.000'
}

@test "-i chooses the functions to show, and keeps the samples of their callees" {
	app_rows | make_session
	annotate -s --inclusive -i cold >out
	[ "$(counts '/. call ./' <out)" = '100 1000' ]
	[ -z "$(counts '/. loop ./' <out)" ]
	[ "$(annotate -a --inclusive -i main | grep -c 'total:')" = 1 ]
}

@test "in a real profile, the call instruction has the samples" {
	operf -g -d "$SESSION" ./app 100000000 >/dev/null
	annotate -a --inclusive -i cold >out
	cat out
	awk '/(call|bl).*<hot>/ { share = $4 } END { exit !(share > 70) }' out
}

@test "without stacks, it says how to get them" {
	printf '%s\n' "app $APP" "40 $(at hot 15)" | make_session
	annotate -s --inclusive >out 2>err
	[ "$(counts '/. loop ./' <out)" = '40 40' ]
	grep -F "record with operf -g" err
}
