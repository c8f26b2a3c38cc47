# The table layout, which opreport uses on a terminal.
load ../lib
load ../report

export LC_ALL=C.UTF-8 COLUMNS=80

table() {
	report --layout=table "$@"
}

# on_terminal COMMAND...: what it writes to a terminal, without the carriage returns.
on_terminal() {
	TERM=xterm script -qec "$(printf '%q ' "$@")" /dev/null | tr -d '\r'
}

long_rows() {
	local type='std::__cxx11::basic_string<char,%20std::char_traits<char>,%20std::allocator<char>%20>'
	cat <<-EOF
		app /opt/a-program-whose-name-goes-on-and-on
		500 main void%20std::vector<$type>::_M_realloc_insert<$type>(int,%20$type)%20[clone%20.isra.0]
		300 main /lib/libwith-quite-a-long-name.so.6.0.30!ns::matrix<$type>::operator<<($type)
		200 main 日本語の長い名前日本語の長い名前日本語の長い名前日本語の長い名前日本語の長い名前
		app /opt/other
		100 main evil%1b[31m%0aname
	EOF
}

@test "the table says what ran and what it took, and names regions and the kernel plainly" {
	demo_rows | make_session
	diff -u - <(table -l) <<'EOF'
2 programs · 2023-11-14 22:13:20, for 10s
1.000 s of CPU time · 1,000 samples · 0% lost · 4.0% unnamed

share     time            function   image      application
45.0%  0.450 s  ████████  hot        app        app
20.0%  0.200 s  ███▌      parse      tool       tool
15.0%  0.150 s  ██▋       lib_spin   libw.so    app
10.0%  0.100 s  █▊        read_zero  [kernel]   tool
 6.0%  0.060 s  █▏        read_zero  [kernel]   app
 4.0%  0.040 s  ▊         [unnamed]  [JIT] app  app
EOF
	table --tree | grep -F '4.0% cut'
	LC_ALL=C table --tree >out
	LC_ALL=C run -1 grep '[^ -~]' out
}

@test "a terminal gets the table in colour, and a pipe or a file gets OProfile's columns" {
	need script
	demo_rows | make_session
	on_terminal opreport --session-dir="$SESSION" -l >out
	grep -q $'\033\\[36m█' out
	NO_COLOR=1 on_terminal opreport --session-dir="$SESSION" -l | diff - <(table -l)
	on_terminal opreport --session-dir="$SESSION" -l --layout=classic | diff - <(report -l)
	on_terminal opreport --session-dir="$SESSION" -l -o file.txt
	diff file.txt <(report -l)
	grep -q '^samples  %' file.txt
	refused '--layout is for text' --layout=table --format=csv
}

@test "no line is wider than the screen, and no name can command it" {
	long_rows | make_session old
	long_rows | make_session
	for COLUMNS in 60 80 160; do
		for options in '' -l '-l -f' --inclusive -c --tree --tree=callers '-l { session:old } { }'; do
			# shellcheck disable=SC2086
			table $options >out
			[ "$(wc -L <out)" -le "$COLUMNS" ] || { cat out && false; }
			run -1 grep $'\033' out
		done
	done
}

@test "a long name loses its tags and arguments before its own name" {
	long_rows | make_session
	COLUMNS=120 table -l >out
	cat out
	grep -F ' std::vector<…>::_M_realloc_insert<…>(…) ' out
	grep -F ' ns::matrix<…>::operator<<(…) ' out
	COLUMNS=60 table -l | grep -F '_M_realloc_insert'
}

@test "the largest rows come first, with a count and the sum of the rest" {
	{ echo 'app /app' && for i in {1..30}; do echo "$i f$i"; done; } | make_session
	table -l >out
	[ "$(grep -c ' f[0-9]*$' out)" = 20 ]
	grep -E '^11.8% +55 ms +10 more functions$' out
	[ "$(table -l --top=all | grep -c ' f[0-9]*$')" = 30 ]
	[ "$(table -l -t 1 | grep -c ' f[0-9]*$')" = 26 ]
	table -l --top=2 | grep -F '28 more functions'
}

@test "threads are rows, ranked by their time" {
	for i in {1..10}; do
		printf '%s\n' "app /app comm=worker tgid=100 tid=$((100 + i))" "$((10 * i)) work"
	done | make_session
	table -n >out
	cat out
	[ "$(wc -l <out)" = 10 ]
	head -n 1 out | grep -E '^18.2% +100 ms .* worker \(110\)$'
	table -ln | head -n 1 | grep -E 'work +worker \(110\)$'
	table -n -m tid | grep -E '^100.0% +550 ms .* app$'
}

@test "an application's regions are one image, and no library is shown as an application" {
	printf '%s\n' 'fact grouping none' 'app /usr/bin/java' '30 anon@7!run' '20 anon@8!run' \
		'10 /lib/libc.so!copy' | make_session
	table -l >out
	cat out
	grep -E '^83.3% .* run +\[JIT\] java$' out
	run -1 grep application out
}

@test "events that were sampled together show their ratio" {
	make_session <<-'EOF'
		app /app
		event cycles count=1000
		100 fast
		300 slow
		event instructions count=2000
		150 fast
		30 slow
		event cache-references count=10
		200 slow
		event cache-misses count=1
		500 slow
	EOF
	COLUMNS=160 table -l >out
	cat out
	grep -E 'IPC +cache miss' out
	grep -E ' 3\.00 +- .* fast$' out
	grep -E ' 0\.20 +25\.0% .* slow$' out
}

@test "a difference gives both totals, and each row's change in time" {
	printf '%s\n' 'app /app' '400 hot' '600 steady' '90 gone' | make_session old
	printf '%s\n' 'app /app' '1400 hot' '600 steady' | make_session
	diff -u - <(table -l '{' session:old '}' '{' '}' | tail -n +3) <<'EOF'
1.090 s → 2.000 s of CPU time · +83.5%, beyond noise

    old      new    change                      function
0.400 s  1.400 s  +1.000 s  +250.0%*  ████████  hot
0.090 s  0.000 s  -0.090 s     gone*  ▊         gone
0.600 s  0.600 s   0.000 s     0.0%             steady
A star marks a change that is larger than noise.
EOF
}

@test "operf ends with the top rows if standard error is a terminal" {
	need script
	workload three_to_one three_to_one
	on_terminal operf -d "$SESSION" ./three_to_one 20 >out
	cat out
	grep -E '%.*three_parts' out
	operf -d "$SESSION" ./three_to_one 5 2>err
	run -1 grep three_parts err
	# It took no sample, so the session is still that of the run before.
	on_terminal operf -d "$SESSION" -e cpu-clock:900000000 true >out
	run -1 grep three_parts out
}

@test "the ending of an output file chooses its format" {
	demo_rows | make_session
	for format in csv json svg html; do
		report -o "out.$format"
		diff <(head -c 15 "out.$format") <(report --format=$format | head -c 15)
	done
	report --format=text -o text.csv
	diff text.csv <(report)
}

@test "-h is help, and common slips are pointed the right way" {
	for command in opreport opannotate oparchive opgprof opexport ophelp oprofiled; do
		diff <($command -h) <($command --help)
	done
	demo_rows | make_session
	refused 'a function is chosen with -i' -l hot
	printf 'PERFILE2 and so on' >perf.data
	refused 'run opimport on it' perf.data
}
