# A command's arguments can hold passwords, and are kept only on request.

load ../lib

setup() {
	scratch_setup
	machine_has sampling || skip "this user may not sample"
	workload three_to_one three_to_one
	printf '#!/bin/sh\nexec ./three_to_one "$1"\n' >'my app'
	chmod +x 'my app'
}

# Leaves all that shows the command in `shown`.
show() {
	opreport --format=html "$@" >shown
	opexport --format=callgrind "$@" >>shown
}

@test "operf stores the program's name, and its arguments only on request" {
	operf './my app' 20 --password=hunter2
	show
	grep -qx 'cmd: ./my app' shown
	run -1 grep -r hunter2 shown oprofile_data
	operf --with-arguments './my app' 20 --password=hunter2
	show
	[ "$(grep -c 'my app 20 --password=hunter2' shown)" = 2 ]
	operf --append './my app' 20
	show
	run -1 grep hunter2 shown
}

@test "arguments that a session holds unasked are not shown" {
	printf '%s\n' 'fact command ./app%20--password=hunter2' 'app /bin/app' '5 main' | mksession "$SESSION"
	show --session-dir="$SESSION"
	grep -qx 'cmd: ./app' shown
	run -1 grep hunter2 shown
}

@test "opimport takes the program's name from perf's command line, and the rest only on request" {
	need perf
	local options
	for options in '-qe cpu-clock --freq 500 -N' '-q -N -e cpu-clock --'; do
		# shellcheck disable=SC2086
		perf record $options './my app' 20 -- hunter2 || skip "perf cannot record here"
		opimport perf.data
		show
		grep -qx 'cmd: ./my app' shown
		run -1 grep -r hunter2 shown oprofile_data
	done
	opimport --with-arguments perf.data
	show
	grep -q '^cmd: .* record .*my app 20 -- hunter2$' shown
}
