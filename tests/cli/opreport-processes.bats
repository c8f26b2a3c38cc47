#!/usr/bin/env bats
# Processes, hosts and seconds in the tools that read.

load ../lib
load ../report

# 2023-11-14 22:13:20 UTC.
T=1700000000

# Two workers and the rest of their application, and a pid that was used twice.
process_rows() {
	cat <<-EOF
		fact host web1
		window $T 10
		second $T
		app /demo/python tgid=11 started=$((T - 100)) main=/srv/web.py
		10 main serve
		app /demo/python tgid=12 started=$((T - 100))
		10 main serve
		app /demo/python
		4 main serve
		second $((T + 3))
		app /demo/python tgid=12 started=$((T - 99)) main=/srv/rogue.py comm=other
		90 main spin
		app /demo/cc tgid=13 started=$T
		6 main parse
		second $((T + 7))
		app /demo/cc tgid=13 started=$((T + 6))
		5 main parse
	EOF
}

@test "processes change no report that does not ask for them" {
	local options
	process_rows | make_session
	process_rows | sed -E '/^second/d; s/ (tgid|started|main)=[^ ]*//g' | mksession plain
	for options in '' -l -c --tree --by=thread --layout=table --format=csv -X; do
		# shellcheck disable=SC2086
		diff <(report $options | sed 's/title="[^"]*"//') \
			<(opreport --session-dir=plain $options | sed 's/title="[^"]*"//')
	done
	diff <(opexport --session-dir="$SESSION" -f pprof) <(opexport --session-dir=plain -f pprof)
	diff <(report tgid:11,12 | wc -l) <(report image:python | wc -l)
}

@test "--by=process has a row for each life of a process, and one for the rest" {
	process_rows | make_session
	expect --by=process -n <<-'EOF'
		      100 80.0000 python rogue.py (12)
		       10  8.0000 python web.py (11)
		        6  4.8000 cc (13, started 2023-11-14 22:13:20)
		        5  4.0000 cc (13, started 2023-11-14 22:13:26)
		        4  3.2000 python (others)
	EOF
	report --by=process --format=csv >rows.csv
	[ "$(samples tgid=12 application=/demo/python main=/srv/rogue.py started=2023-11-14T22:11:40Z <rows.csv)" = 100 ]
	[ "$(samples tgid= <rows.csv)" = 4 ]
	[ "$(report --by=process -l --format=csv | samples tgid=12 symbol=serve)" = 10 ]
	[ "$(report --by=host --format=csv | samples host=web1)" = 125 ]
	refused 'opreport --by=process lists them' tgid:99
}

@test "the other tools group and choose by process" {
	process_rows | make_session
	opexport --session-dir="$SESSION" -f folded --by=process | grep -qxF 'python rogue.py (12);main;spin 90'
	[ "$(opexport --session-dir="$SESSION" -f folded tgid:11)" = 'python;main;serve 10' ]
	opannotate --session-dir="$SESSION" --source --by=process image:python | grep -q 'group ID of 12'
	run -1 opgprof --session-dir="$SESSION" --by=process /demo/cc
	[[ $output == *tgid:PID* ]]
	oparchive --session-dir="$SESSION" -o copy
	diff <(report --by=process --interval=1s) <(opreport archive:copy --by=process --interval=1s)
}

@test "the load is exact to the second after a merge, and reports on code say what they cover" {
	local span=(since:2023-11-14T22:13:23Z until:2023-11-14T22:13:25Z) hour
	process_rows | make_session
	for hour in 1 2; do
		printf '%s\n' "window $((T + hour * 1800)) 10" "second $((T + hour * 1800))" '1 idle' | make_session
		tendsession "$SESSION" seal
	done
	tendsession "$SESSION" maintain $((T + 7 * 86400))
	[ -d "$SESSION/samples/current/00000001-00000003.merged" ]
	expect --interval=1s --by=process "${span[@]}" -n 2>told <<-'EOF'
		2023-11-14 22:13:23      1s        96     0.10  ####################  python rogue.py (12) 94%, cc (13) 6%
		2023-11-14 22:13:24      1s         0     0.00
	EOF
	[ "$(total --by=process "${span[@]}" 2>>told)" = 96 ]
	[ "$(total --timeline tgid:12 "${span[@]}" 2>>told)" = 90 ]
	[ ! -s told ]
	[ "$(total -l "${span[@]}" 2>told)" = 125 ]
	grep -q 'cover 2023-11-14 22:13:20 to 2023-11-14 22:13:30 (10s), which is more than was asked' told
	[ "$(total --interval=1s -i spin 2>told)" = 90 ]
	grep -q 'rows are up to 1m long, and not 1s: code is kept no finer' told
}

@test "samples with no load or no processes say so, and are all counted" {
	process_rows | make_session
	printf '%s\n' "window $((T + 10)) 10" '7 main' | make_session
	tendsession "$SESSION" seal
	[ "$(total --interval=1s 2>told)" = 132 ]
	grep -q 'rows are up to 10s long, and not 1s: they were recorded without the load' told
	opreport --session-dir="$SOURCE/tests/data/format-1" --by=process --format=csv >rows.csv
	[ "$(samples <rows.csv)" = "$(opreport --session-dir="$SOURCE/tests/data/format-1" --format=csv | samples)" ]
	printf '%s\n' 'app /bin/app cgroup=' '7 main' | mksession bare
	opreport --session-dir=bare --by=process 2>&1 | grep -q 'these rows are whole applications'
	opreport --session-dir=bare --by=cgroup 2>&1 | grep -q 'these samples have no cgroups'
}

@test "a container's id is shortened, and may be typed either way" {
	local id=0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
	printf '%s\n' "app /bin/app cgroup=/system.slice/docker-$id.scope" '7 main' | make_session
	report --by=cgroup | grep -q ' /system.slice/docker-0123456789ab.scope$'
	report --by=cgroup -f | grep -q "$id"
	[ "$(total cgroup:docker-0123456789ab.scope)" = 7 ]
	[ "$(total "cgroup:docker-$id.scope")" = 7 ]
}
