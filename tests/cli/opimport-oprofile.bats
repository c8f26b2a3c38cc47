#!/usr/bin/env bats
# opimport of sessions that OProfile wrote.

load ../lib
load ../import

MTIME=1500000000
LEAF=CPU_CLK_UNHALTED.100000.0.all.all.all
DEP='old/samples/current/{root}/opt/app/prog/{dep}'
OWN="$DEP/{root}/opt/app/prog"

setup_file() {
	workload three_to_one "$BATS_FILE_TMPDIR/prog" -fPIE -pie
}

setup() {
	scratch_setup
	mkdir -p root/opt/app
	cp "$BATS_FILE_TMPDIR/prog" root/opt/app
	touch -d @$MTIME root/opt/app/prog
	ONE=$(offset_of root/opt/app/prog one_part) THREE=$(offset_of root/opt/app/prog three_parts)
	sample_file "$OWN/$LEAF" $MTIME 0 0 "$ONE" 10 "$THREE" 25 "$THREE" 5
}

csv() {
	opreport --session-dir="$SESSION" --format=csv "$@" 2>/dev/null
}

counter() {
	account "$1" --session-dir="$SESSION"
}

@test "programs, the kernel, modules and anonymous regions keep their counts and names" {
	sample_file "$DEP/{root}/proc/kallsyms/$LEAF" 0 1 0 0x110 7
	sample_file "$DEP/{kern}/ext4/$LEAF" 0 1 0 0x20 3
	sample_file "$DEP/{anon:anon}/77.0x40000000.0x4043dfff/$LEAF" 0 0 0 0x30 9
	sample_file "$DEP/{anon:[vdso]}/77.0x7000.0x8fff/$LEAF" 0 0 0 0x40 2
	printf '%s\n' 'ffffffff92000000 T _text' 'ffffffff92000100 T busy' 'ffffffff92001000 T _etext' >kallsyms
	run -0 opimport --session-dir="$SESSION" --root=root --kallsyms=/dev/fd/8 old 8<kallsyms
	[[ $output != *warning* ]]
	rm -r root kallsyms
	csv -l >report.csv
	[ "$(samples event=CPU_CLK_UNHALTED application=/opt/app/prog <report.csv)" = 61 ]
	[ "$(samples symbol=three_parts <report.csv)" = 30 ]
	[ "$(samples symbol=busy <report.csv)" = 7 ]
	[ "$(samples image=ext4 <report.csv)" = 3 ]
	[ "$(samples 'image=anon (tgid:77 range:0x40000000-0x4043dfff)' <report.csv)" = 9 ]
	[ "$(samples 'image=[vdso]*' <report.csv)" = 2 ]
}

@test "arcs name the function that called, even from its last instruction" {
	local size
	size=$((0x$(nm -S root/opt/app/prog | awk '$4 == "three_parts" { print $2 }')))
	sample_file "$OWN/{cg}/{root}/opt/app/prog/$LEAF" $MTIME 0 0 $(((THREE + size) << 32 | (ONE + 1))) 4
	sample_file "$OWN/$LEAF" $MTIME 0 0 $((ONE + 1)) 4
	opimport --session-dir="$SESSION" --root=root old
	opreport --session-dir="$SESSION" -c | grep -B1 '^4 .*one_part' | grep -E '^  4 +100.000 +three_parts'
}

@test "a binary whose mtime has changed names nothing, unless it is forced" {
	touch root/opt/app/prog
	run -0 opimport --session-dir="$SESSION" --image-path=root/opt/app old
	[[ $output == *"/opt/app/prog will have no names: its mtime"* ]]
	[ "$(csv -l --image-path=root/opt/app | samples symbol=/opt/app/prog)" = 40 ]
	opimport --session-dir="$SESSION" --image-path=root/opt/app --force old
	[ "$(csv -l | samples symbol=one_part)" = 10 ]
}

@test "JIT code is named from the file that opjitconv left" {
	local region="$DEP/{anon:anon}"
	sample_file "$region/77.0x0.0xfffff/$LEAF" 0 0 0 $((ONE + 1)) 9
	cp root/opt/app/prog "$region/77.jo"
	opimport --session-dir="$SESSION" old
	[ "$(csv -l | samples 'image=anon*' symbol=one_part)" = 9 ]
}

@test "--force does not take this machine's file for one that --root lacks" {
	sample_file "$DEP/{root}$BATS_FILE_TMPDIR/prog/$LEAF" $MTIME 0 0 "$ONE" 7
	opimport --session-dir="$SESSION" --root=root --force old
	[ "$(csv -l | samples symbol=one_part)" = 10 ]
	opimport --session-dir="$SESSION" --force old
	[ "$(csv -l | samples symbol=one_part)" = 7 ]
}

@test "Java signatures are decoded, and a method that was compiled twice is one row" {
	local region="$DEP/{anon:anon}" raw='Ljava/util/Arrays;fill([[ILjava/lang/String;J)V'
	sample_file "$region/77.0x0.0xfffff/$LEAF" 0 0 0 $((ONE + 1)) 9 $((THREE + 1)) 2
	objcopy --redefine-sym "one_part=$raw" --redefine-sym "three_parts=$raw~1" root/opt/app/prog "$region/77.jo"
	opimport --session-dir="$SESSION" old
	opreport --session-dir="$SESSION" -l | grep -E '^11 .* java\.util\.Arrays\.fill\(int\[\]\[\], String, long\)$'
}

# operf_run STORED UNMAPPED LOST
operf_run() {
	printf '%s\r\n' '' 'Profiling started at Fri Jul 14 02:40:00 2017' "Nr. non-backtrace samples: $1" \
		"Nr. samples lost due to no permanent mapping: $2" 'Nr. backtraces skipped due to no file mapping: 99' \
		"Nr. samples lost reported by perf_events kernel: $3"
}

@test "the samples that the log calls lost are in the account, for this session's runs alone" {
	{ operf_run 500 70 70 && operf_run 30 5 1 && operf_run 10 2 2 && operf_run 900 80 80; } >old/samples/operf.log
	opimport --session-dir="$SESSION" --root=root old
	[ "$(counter dropped.oprofile) $(counter kernel.lost) $(counter received) $(counter stored)" = "7 3 47 40" ]
	run -0 opreport --session-dir="$SESSION"
	[[ $output == *"20.00% of the samples were lost"* ]]
	operf_run 500 70 1 >old/samples/operf.log
	run -0 opimport --session-dir="$SESSION" --root=root old
	[[ $output == *"operf.log tells of 71 lost samples"* ]]
	[ "$(counter received)" = 40 ]
}

@test "the daemon's log repeats its totals, and the last ones count" {
	printf '%s\n' 'oprofiled started Fri Jul 14 02:40:00 2017' \
		'Nr. non-backtrace samples: 20' 'Nr. samples lost cpu buffer overflow: 1' \
		'Nr. non-backtrace samples: 40' 'Nr. lost kernel samples: 4' 'Nr. samples lost due to no mm: 4294967295' \
		'Nr. samples lost cpu buffer overflow: 2' 'Nr. samples lost cpu buffer overflow: 3' >old/samples/oprofiled.log
	opimport --session-dir="$SESSION" --root=root old
	[ "$(counter dropped.oprofile) $(counter kernel.lost)" = "4 5" ]
}

@test "threads, CPUs, events and saved sessions stay apart" {
	sample_file "$OWN/INST_RETIRED.5000.1.7.8.1" $MTIME 0 0 "$ONE" 6
	mv old/samples/current old/samples/monday
	run -1 opimport --session-dir="$SESSION" old
	[[ $output == *"--session from: monday"* ]]
	opimport --session-dir="$SESSION" --session=monday old
	[ "$(csv event:INST_RETIRED tgid:7 tid:8 cpu:1 | samples)" = 6 ]
	[ "$(csv | samples event=CPU_CLK_UNHALTED)" = 40 ]
}

@test "the abi file gives the byte order, however it was saved" {
	BIG_ENDIAN=1 sample_file "$OWN/$LEAF" $MTIME 0 0 "$ONE" 10
	run -1 opimport --session-dir="$SESSION" old
	[[ $output == *"is the abi file the right one"* ]]
	printf '\xef\xbb\xbf\r\nLittle_Endian  0\r\n' >old/abi
	opimport --session-dir="$SESSION" --root=root old
	[ "$(csv -l | samples symbol=one_part)" = 10 ]
	mv old/abi elsewhere
	opimport -o "$SESSION" -a elsewhere old
	[ "$(csv | samples)" = 10 ]
	opimport -o "$SESSION" --abi=<(cat elsewhere) old
	[ "$(csv | samples)" = 10 ]
}

@test "an archive brings its own binaries" {
	mkdir -p root/var/lib
	mv old root/var/lib/oprofile
	opimport --session-dir="$SESSION" root
	[ "$(csv -l | samples symbol=one_part)" = 10 ]
}

@test "a damaged sample file is named, and the rest is imported" {
	sample_file "$DEP/{root}/lib/cut.so/$LEAF" 0 0 0 1 1 2 2 3 4
	truncate -s -10 "$DEP/{root}/lib/cut.so/$LEAF"
	mkdir "$DEP/{root}/lib/junk.so"
	echo junk >"$DEP/{root}/lib/junk.so/$LEAF"
	run -0 opimport --session-dir="$SESSION" --root=root old
	[[ $output == *"cut.so/$LEAF is cut off"* && $output == *"junk.so/$LEAF is not a sample file"* ]]
	[ "$(csv | samples)" = 43 ]
}

@test "OProfile's own files are never changed, and one of them alone is not a session" {
	cp -a old before
	opimport --session-dir=old --root=root old
	diff -r before/samples/current old/samples/current
	[ "$(SESSION=old csv | samples)" = 40 ]
	run -1 opimport -o out "$OWN/$LEAF"
	[[ $output == *"one sample file of OProfile"*"give the session's folder"* ]]
}

@test "a real session reports as OProfile reported it" {
	[ -f "$SHARED/data/oprofile-session.tar.gz" ] || skip "there is no $SHARED/data"
	tar -xzf "$SHARED/data/oprofile-session.tar.gz"
	opimport --session-dir="$SESSION" oprofile_data
	diff <(tail -n +3 opreport-l.txt) <(opreport --session-dir="$SESSION" -l | tail -n +3)
	diff <(grep ' demo ' opreport-c.txt) <(opreport --session-dir="$SESSION" -c | grep ' demo ')
}
