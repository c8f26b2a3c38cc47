#!/usr/bin/env bats
# opreport's flat layouts, options and bad input.

load ../lib
load ../report

@test "by image, libraries and the kernel nest under their application" {
	demo_rows | make_session
	report >actual
	diff -u - actual <<'EOF'
CPU: Test CPU, speed 2000 MHz (estimated)
Counted cpu-clock events (CPU time) with a unit mask of 0x00 (No unit mask) count 1000000
cpu-clock:1000000|
  samples|      %|
------------------
      700 70.0000 app
	cpu-clock:1000000|
	  samples|      %|
	------------------
	      450 64.2857 app
	      150 21.4286 libw.so
	       60  8.5714 kallsyms
	       40  5.7143 anon (tgid:77 range:0x40000000-0x400fffff)
      300 30.0000 tool
	cpu-clock:1000000|
	  samples|      %|
	------------------
	      200 66.6667 tool
	      100 33.3333 kallsyms
EOF
}

@test "the session's grouping chooses the layout, and --by overrides it" {
	{ echo fact grouping lib; demo_rows; } | make_session
	expect -n <<'EOF'
      640 64.0000 app
	      450 70.3125 app
	      150 23.4375 libw.so
	       40  6.2500 anon (tgid:77 range:0x40000000-0x400fffff)
      200 20.0000 tool
      160 16.0000 kallsyms
EOF
	echo fact grouping none | make_session
	expect -n -f -t 10 <<'EOF'
      450 45.0000 /src/demo/app
      200 20.0000 /src/demo/tool
      160 16.0000 /proc/kallsyms
      150 15.0000 /lib/libw.so
EOF
	expect -n -% -t 15 --by=application <<'EOF'
      700 70.0000 app
	      450 45.0000 app
	      150 15.0000 libw.so
      300 30.0000 tool
	      200 20.0000 tool
EOF
}

@test "by symbol, the image and the application appear only where they differ" {
	demo_rows | make_session
	expect -l <<'EOF'
samples  %        image name               app name                 symbol name
450      45.0000  app                      app                      hot
200      20.0000  tool                     tool                     parse
150      15.0000  libw.so                  app                      lib_spin
100      10.0000  kallsyms                 tool                     read_zero
60        6.0000  kallsyms                 app                      read_zero
40        4.0000  anon (tgid:77 range:0x40000000-0x400fffff) app                      anon (tgid:77 range:0x40000000-0x400fffff)
EOF
	expect -l image:/src/demo/tool <<'EOF'
samples  %        image name               symbol name
200      66.6667  tool                     parse
100      33.3333  kallsyms                 read_zero
EOF
	expect -l -m lib -t 16 <<'EOF'
samples  %        app name                 symbol name
450      45.0000  app                      hot
200      20.0000  tool                     parse
160      16.0000  kallsyms                 read_zero
EOF
	expect -l -x image:/src/demo/app <<'EOF'
samples  %        symbol name
450      100.000  hot
EOF
}

@test "details, lines, addresses and running totals" {
	printf '%s\n' '300 hot+4' '100 hot+12' '100 cold' | make_session
	expect -d -g -a <<'EOF'
vma      samples  cum. samples  %        cum. %     linenr info                 symbol name
00001000 400      400           80.0000  80.0000    demo.c:160                  hot
  00001004 300      300           75.0000  75.0000    demo.c:160
  0000100c 100      400           25.0000  100.000    demo.c:161
00001100 100      500           20.0000  100.000    demo.c:170                  cold
  00001100 100      100           100.000  100.000    demo.c:170
EOF
}

@test "sorting, and the tiniest shares" {
	printf '%s\n' '1 b' '199998 c' '1 a' | make_session
	expect -ln <<'EOF'
199998   99.9990  c
1        5.0e-04  a
1        5.0e-04  b
EOF
	[ "$(report -ln -s vma | awk '{ printf $3 }')" = bca ]
	[ "$(report -ln -s symbol -r | awk '{ printf $3 }')" = cba ]
}

@test "-i and -e take exact names, the kernel's too, and shrink the totals" {
	{ demo_rows; echo '25 _Z1fii'; } | make_session
	expect -n -m lib -i 'read_zero,f(int, int)' <<'EOF'
160      86.4865  kallsyms                 read_zero
25       13.5135  tool                     f(int, int)
EOF
	[ "$(total -l -e hot,f)" = 550 ]
	run -0 --separate-stderr report -ln -i hot,ho*
	[[ $stderr == *'no sampled function is called "ho*"'* && $output == *hot ]]
	refused 'no sample is left' -i nothing
}

@test "shares follow the period, and counts are samples" {
	printf '%s\n' 'event page-faults frequency=1000' '90x1 rare' '10x91 busy' | make_session
	expect -ln <<'EOF'
10       91.0000  busy
90        9.0000  rare
EOF
}

@test "the header names a fallback, the levels and multiplexing" {
	make_session <<'EOF'
event cpu-clock frequency=999 requested=CPU_CLK_UNHALTED kernel=0
tally time.enabled_ns 1000
tally time.running_ns 250
5 hot
EOF
	[ "$(report | sed -n 2p)" = "Counted cpu-clock events (CPU time; user space only; in place of CPU_CLK_UNHALTED, which could not be counted; multiplexed, with a counter 25.0% of the time) with a unit mask of 0x00 (No unit mask) frequency 999 Hz" ]
}

@test "events stand side by side, and one event at two rates is one column" {
	make_session <<'EOF'
event CPU_CLK_UNHALTED count=100000
30 hot
event instructions count=500
1 hot
3 cold
event CPU_CLK_UNHALTED count=200000
5 cold
EOF
	expect <<'EOF'
These 2 are summed in one column
CPU_CLK_UNHALT...| instructions:500|
  samples|      %|  samples|      %|
------------------------------------
       35 100.000         4 100.000 app
EOF
	expect -ln -t 50 <<'EOF'
30       75.0000  1        25.0000  hot
5        25.0000  3        75.0000  cold
EOF
}

@test "threads have names, and threads on CPUs in several processes are reported" {
	make_session <<'EOF'
app /src/demo/app tgid=5 tid=5 cpu=0
10 hot
app /src/demo/app tgid=5 tid=6 cpu=1 comm=worker
30 hot
app /src/demo/app tgid=9 tid=9 cpu=1 comm=child
20 cold
EOF
	expect <<'EOF'
Processes with a thread ID of 5 (app) on CPU 0
Processes with a thread ID of 6 (worker) on CPU 1
Processes with a thread ID of 9 (child) on CPU 1
      tid:5 cpu:0|      tid:6 cpu:1|      tid:9 cpu:1|
  samples|      %|  samples|      %|  samples|      %|
------------------------------------------------------
       10 100.000        30 100.000        20 100.000 app
EOF
	expect -l -m tgid <<'EOF'
Samples on CPU 0
Samples on CPU 1
samples  %        samples  %        symbol name
10       100.000  30       60.0000  hot
0              0  20       40.0000  cold
EOF
	report -m tid,cpu | grep -qx 'Processes with a thread group ID of 9 (child)'
	expect -n -m all <<<'       60 100.000 app'
}

@test "more threads than fit are summed, with a warning" {
	for tid in $(seq 600); do printf 'app /src/demo/app tgid=1 tid=%d\n1 hot\n' "$tid"; done | make_session
	run -0 --separate-stderr report -n
	[[ $output == '      600 100.000 app' && $stderr == *'600 column groups'* ]]
	[ "$(report -n --format=csv | wc -l)" = 600 ]
}

@test "two builds under one path are told apart; one kernel in two boots is one" {
	printf '%s\n' '30 /src/demo/app@1!hot_old' '20 /src/demo/app@2!hot_new' '5 kernel@1!idle' '5 kernel@2!idle' |
		make_session
	run -0 report -ln -m lib
	[[ ${lines[0]} =~ ^30\ .*\ app\ \(build:[0-9a-f]{8}\)\ +hot_old$ ]]
	[[ ${lines[1]} =~ ^20\ .*\ app\ \(build:[0-9a-f]{8}\)\ +hot_new$ ]]
	[ "${lines[2]}" = '10       16.6667  kallsyms                 idle' ]
	expect -n -m lib -i hot_old <<<'30       100.000  hot_old'
}

@test "a recompiled JIT function is one row, but static namesakes are two" {
	printf '%s\n' '5 anon@1!jitted' '4 anon@1!jitted#2' '2 helper' '1 helper#2' | make_session
	[ "$(report -ln | awk '{ printf "%s %s, ", $1, $NF }')" = '9 jitted, 2 helper, 1 helper, ' ]
	[ "$(report -n --tree | grep -c jitted)" = 1 ]
	[ "$(report -nw | grep -c jitted)" = 2 ]
}

@test "names stay text" {
	printf '%s\n' 'app /tmp/a%0ab%1b[2J' '1 x%ff%0d' | make_session
	expect -n <<<'        1 100.000 a\x0ab\x1b[2J'
	expect -ln <<<'1        100.000  x\xff\x0d'
}

@test "--stats shows the account, what lacks symbols, and notes" {
	make_session <<'EOF'
950 hot
30 anon@7!?
tally dropped.idle 15
tally dropped.backlog 5
tally kernel.lost 15
tally throttles 2
tally stack.copy_end 98
note a%20map%20was%20refused
EOF
	report --stats 2>/dev/null | sed 's/  */ /g' >stats
	for line in 'received 1000 100.00%' 'stored 980 98.00%' 'dropped 20 2.00%' 'dropped.idle 15' 'kernel.lost 15' \
		'throttles 2' 'stack.copy_end 98 10.00%' 'image.nameless 30 3.06% anon (tgid:7' 'a map was refused'; do
		grep -qF " $line" stats
	done
	run -0 --separate-stderr report
	[[ $stderr == *'2.00% of the samples were lost (20 of 1000)'* ]]
}

@test "no warning at 0.1% lost, nor for idle time" {
	printf '%s\n' '999 hot' 'tally kernel.lost 1' 'tally dropped.idle 5000' | make_session
	run -0 --separate-stderr report
	[ -z "$stderr" ]
}

@test "heavy throttling is warned of" {
	printf '%s\n' '600 hot' 'tally throttles 150' | make_session
	run -0 --separate-stderr report
	[[ $stderr == *'throttled cpu-clock 150 times'* ]]
}

@test "an empty session says so, and still has its account" {
	refused 'No sample found: '
	echo tally dropped.idle 5 | make_session
	refused 'No sample found: ' -l
	report --stats | grep -q 'dropped.idle  *5'
}

@test "./oprofile_data is found, and named" {
	demo_rows | mksession oprofile_data
	run -0 --separate-stderr opreport -n
	[ "$stderr" = "Using $(pwd -P)/oprofile_data/samples/ for samples directory." ]
}

@test "bad options name the way out, and leave the output file alone" {
	demo_rows | make_session
	refused 'did you mean --symbols?' --symbls
	refused 'from 0 to 100' -t 101
	refused 'from 0 to 100' -t nan
	refused '--sort takes sample, image' -s size
	refused '--merge takes cpu' -m pid
	refused '--format takes text' --format=yaml
	refused 'different reports' -c -d
	refused '--merge=lib' -x -m lib
	refused '--root: cannot find' -R /nonexistent
	echo kept >out
	refused 'too strict' -o out image:none
	[ "$(cat out)" = kept ]
	report -l -o out
	report -l | cmp - out
	run -1 report -o /dev/full
}

@test "a closed pipe ends it quietly, even if the signal was ignored" {
	seq -f '1 function%g' 4000 | make_session
	(trap '' PIPE && report -d 2>errors | head -1)
	[ ! -s errors ]
}

@test "the output is the same in every run and locale" {
	demo_rows | make_session
	report -c -g >first
	LC_ALL=de_DE.UTF-8 LANG=de_DE.UTF-8 report -c -g | cmp - first
}

@test "a file, or a folder inside the session's, is told from the session folder" {
	mkdir -p outer/samples/current outer/symbols
	touch perf.data
	for inner in outer/samples outer/samples/current/; do
		run -1 opreport --session-dir=$inner
		[[ $output == *"give --session-dir=$PWD/outer,"* ]]
	done
	run -1 opreport --session-dir=perf.data
	[[ $output == *"is a file"*opimport* ]]
}

@test "--stats lists every image without names, and does not repeat its advice for the small ones" {
	printf '%s\n' '900 hot' '50 anon@7!?' '40 anon@8!?' '1 anon@9!?' | make_session
	report --stats >stats
	[ "$(grep -c image.nameless stats)" = 3 ]
	[ "$(grep -c 'no runtime announced' stats)" = 2 ]
}
