#!/usr/bin/env bats
# Specifications, history and differences.

load ../lib
load ../report

# From 2023-11-14 22:13:20 UTC: busy, busier, off for a minute, idle, and busy again.
history_rows() {
	cat <<'EOF'
window 1700000000 10
app /src/demo/app cgroup=/system.slice/app.service
5000 hot
window 1700000010 10
15000 hot
app /src/demo/tool cgroup=/user.slice
5000 parse
window 1700000080 10
window 1700000090 10
10000 parse
EOF
}

@test "image:, lib-image:, their exclusions and bare words" {
	demo_rows | make_session
	[ "$(total image:/src/demo/app)" = 700 ]
	[ "$(total 'image:*/t*,app')" = 1000 ]
	[ "$(total 'lib-image:*libw*')" = 150 ]
	[ "$(total image:tool lib-image:kallsyms)" = 100 ]
	[ "$(total image-exclude:tool,libw.so)" = 550 ]
	[ "$(total lib-image-exclude:app,anon)" = 510 ]
	[ "$(total libw.so tool)" = 450 ]
	refused 'a library is chosen with lib-image:' image:libw.so
	run -0 --separate-stderr report -n image:app,gone
	[[ $stderr == *'image:gone matches no application'* && $output == *app* ]]
}

@test "where each image is listed as an application, image: takes it for one" {
	{ echo fact grouping none; echo fact vmlinux none; demo_rows; } | make_session
	[ "$(total image:/lib/libw.so)" = 150 ]
	expect -n image:no-vmlinux <<<'      160 100.000 no-vmlinux'
}

@test "a file is found through links and relative paths, and after it has gone" {
	mkdir real
	ln -s real link
	printf '%s\n' "app $(pwd -P)/real/a,b" '7 hot' 'app /elsewhere/a,b' '1 hot' | make_session
	[ "$(total 'image:./link/a\,b')" = 7 ]
	touch real/a,b
	run -0 --separate-stderr report -n "image:$PWD/link/a,b"
	[[ $output == '        7 100.000 a,b' && -z $stderr ]]
}

@test "events, CPUs, threads, cgroups and thread names" {
	make_session <<'EOF'
event cpu-clock requested=CPU_CLK_UNHALTED
app /a tgid=5 tid=6 cpu=1 cgroup=/system.slice/db.service/pool comm=writer
1 f
app /a tgid=7 tid=7 cpu=0 cgroup=/system.slice/dbx.service
2 f
event faults:pp count=50 mask=0x41
app /b
4 f
EOF
	[ "$(total event:FAULTS)" = 4 ]
	[ "$(total event:CPU_CLK_UNHALTED)" = 3 ]
	[ "$(total count:50 unit-mask:0x41)" = 4 ]
	[ "$(total cpu:0,1)" = 3 ]
	[ "$(total tgid:5 tid:6,7)" = 1 ]
	[ "$(total cgroup:/system.slice)" = 3 ]
	[ "$(total cgroup:db.service)" = 1 ]
	[ "$(total 'cgroup:/sys/fs/cgroup/*/db*.service')" = 3 ]
	[ "$(total 'COMM:wr*')" = 1 ]
}

@test "sessions add up, by name or glob, and archive: reads another folder" {
	echo 1 hot | make_session a
	echo 2 hot | make_session b
	echo 4 hot | make_session
	expect -ln session:a,b <<<'3        100.000  hot'
	[ "$(total 'session:*' session-exclude:b)" = 5 ]
	refused 'no session "c"; it has a, b, current' session:c
	mkdir -p archive/var/lib
	echo 8 hot | mksession archive/var/lib/oprofile
	[ "$(total archive:archive)" = 8 ]
	report -ln '{' archive:archive '}' '{' '}' | grep -q '^4 .* hot$'
	refused 'archive:nowhere is no archive' archive:nowhere
}

@test "a malformed specification names its fault" {
	demo_rows | make_session
	refused 'did you mean image:?' imgae:app
	refused 'cpu: takes numbers' cpu:one
	refused 'needs a value' image:
	refused 'given twice' image:app image:app
	refused 'given twice' since:-1h since:-2h
	refused 'is not a time' since:soon
	refused 'not later than' since:-1h until:-2h
	refused 'recorded with --separate=cpu' cpu:0
	refused 'spaces around the braces' '{session:a}' '{session:b}'
	refused 'COMMON { OLD } { NEW }' '{' session:a '}'
	refused 'both sides' '{' '}' '{}'
	refused 'shows no differences' -c '{' tid:1 '}' '{}'
	refused '--clickhouse' host:web1
}

@test "since: and until: take whole windows, and the report says what it covers" {
	history_rows | make_session
	expect -l since:2023-11-14T22:13:35 <<'EOF'
Covers 2023-11-14 22:13:30 to 2023-11-14 22:15:00 +0000 (1m30s)
Sampling was off from 2023-11-14 22:13:40 to 2023-11-14 22:14:40 (1m)
samples  %        app name                 symbol name
15000    50.0000  app                      hot
15000    50.0000  tool                     parse
EOF
	[ "$(TZ=JST-9 total 'until:2023-11-15 07:13:30')" = 5000 ]
	[ "$(TZ=JST-9 total since:2023-11-14T23:14+01:00)" = 10000 ]
	refused 'the session runs from 2023-11-14 22:13:20' since:-2h
}

@test "the timeline shows load, idle time and gaps" {
	history_rows | make_session
	expect --timeline <<'EOF'
Covers 2023-11-14 22:13:20 to 2023-11-14 22:15:00 +0000 (1m40s)
from                    for   samples     CPUs  load                  top applications
2023-11-14 22:13:20     10s      5000     0.50  #####                 app 100%
2023-11-14 22:13:30     10s     20000     2.00  ####################  app 75%, tool 25%
2023-11-14 22:13:40      1m         -        -  sampling was off
2023-11-14 22:14:40     10s         0     0.00
2023-11-14 22:14:50     10s     10000     1.00  ##########            tool 100%
EOF
	expect -n --interval=1h --by=cgroup <<'EOF'
2023-11-14 22:13:20     40s     35000     0.88  ####################  /system.slice/app.service 57%, /user.slice 43%
EOF
	[ "$(total --timeline)" = 35000 ]
}

@test "--by groups by cgroup and by thread name" {
	demo_rows | make_session
	expect -n -t 30 --by=cgroup <<'EOF'
      700 70.0000 /system.slice/app.service
	      450 64.2857 app
      300 30.0000 /user.slice/session-1.scope
	      200 66.6667 tool
	      100 33.3333 kallsyms
EOF
	expect -l -t 20 --by=thread <<'EOF'
samples  %        image name               thread name              symbol name
450      45.0000  app                      app                      hot
200      20.0000  tool                     worker                   parse
EOF
}

two_runs() {
	printf '%s\n' 'app /v1/app' '500 /v1/app@1!hot' '300 /v1/app@1!steady' '100 anon@1!?' '95 /v1/app@1!gone' \
		'5 /v1/app@1!tiny' | make_session old
	printf '%s\n' 'app /v2/app' '9 /v2/app@2!tiny' '290 /v2/app@2!steady' '600 /v2/app@2!hot' '60 anon@2!?' \
		'40 anon@3!?' '1 /v2/app@2!new' | make_session
}

@test "a difference of two spans pairs a program that moved between them" {
	for window in 0 1 2 3; do
		printf '%s\n' "window $((1700000040 + 60 * window)) 60" "app /opt/v$((window / 2))/app" \
			'100 work' '50 other' '50 /lib/libc.so!copy'
	done | mksession moved
	for _ in journal sealed; do
		opreport --session-dir=moved -l --format=csv '{' until:@1700000160 '}' '{' since:@1700000160 '}' >out
		[ "$(wc -l <out)" = 4 ]
		[ "$(samples symbol=work old_samples=200 <out)" = 200 ]
		tendsession moved seal
	done
}

@test "a difference pairs across rebuilds and regions, and marks what is beyond noise" {
	two_runs
	expect -l '{' session:old '}' '{' '}' <<'EOF'
Total cpu-clock: old 1.000 s, new 1.000 s, 0.0%
A star marks each change that is larger than sampling noise
samples  %        diff %    image name               symbol name
600      60.0000  +20.0000* app                      hot
290      29.0000  -3.3333   app                      steady
100      10.0000  0         anon                     anon
95       ---      ---*      app                      gone
9         0.9000  +80.0000  app                      tiny
1         0.1000  +++       app                      new
EOF
	[ "$(report -ln -t 9 '{' session:old '}' '{}' | awk '{ printf "%s ", $NF }')" = 'hot steady anon gone ' ]
}

@test "a difference by image, and between two times" {
	history_rows | make_session
	expect -n '{' until:2023-11-14T22:13:40 '}' '{' since:2023-11-14T22:14 '}' <<'EOF'
    10000 100.000  +400.00* tool
    20000     ---      ---* app
EOF
	[ "$(total -l cgroup:/user.slice '{' until:@1700000020 '}' '{' since:@1700000020 '}')" = 10000 ]
}

@test "where nothing is current, the error lists the sessions that there are" {
	demo_rows | make_session before
	demo_rows | make_session previous
	refused 'give session:NAME for one of the others: before, previous'
	oparchive --session-dir="$SESSION" -o kept session:previous
	refused 'give session:NAME for one of the others: previous' archive:kept
}
