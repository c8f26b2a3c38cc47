#!/usr/bin/env bats
# opcontrol without a daemon: settings, and bad input.

load ../lib

setup() {
	scratch_setup
	RC=$HOME/.oprofile/daemonrc
	opcontrol --session-dir="$SESSION"
}

# refused PART ARGUMENT...: one line that holds PART, status 1, and no change to the settings.
refused() {
	local before
	before=$(cat "$RC")
	run -1 opcontrol "${@:2}"
	[[ $output == "opcontrol error: "*"$1"* && ${#lines[@]} == 1 ]]
	[ "$(cat "$RC")" = "$before" ]
}

@test "--status has OProfile's lines first" {
	opcontrol --separate=kernel,cpu --no-vmlinux -c 8 --buffer-size 65536
	run -0 opcontrol status
	diff - <(head -n 7 <<<"$output") <<-END
		Daemon not running
		Session-dir: $SESSION
		Separate options: library kernel cpu
		vmlinux file: none
		Image filter: none
		Call-graph depth: 8
		Frequency: 999
	END
}

@test "settings are stored under OProfile's keys, and each goes back to its default" {
	local pristine option
	pristine=$(opcontrol --status)
	set -- --separate=all --image=/bin/sh --callgraph=16 --flush-interval=2 --unwind=FP \
		--stack-size=64K --ring-size=1M --keep=binaries --keep-quota=10M --keep-code \
		--max-age=1w --max-size=2GiB --group="$(id -gn)" --vmlinux=/bin/sh
	opcontrol --setup "$@"
	for line in SEPARATE_LIB=1 SEPARATE_CPU=1 CALLGRAPH=16 NR_CHOSEN=0 UNWIND=fp \
		MAX_AGE=7d MAX_SIZE=2G KEEP_CODE=yes "IMAGE_FILTER=$(realpath /bin/sh)"; do
		grep -qx "$line" "$RC"
	done
	[[ $(opcontrol --status) == *$'\nMaximum age: 7d\nMaximum size: 2G\n'* ]]
	for option; do opcontrol "${option%%=*}=default"; done
	[ "$(opcontrol --status)" = "$pristine" ]
}

@test "OProfile's idle settings pass in silence, as options and as keys" {
	printf 'CPU_BUF_SIZE=0\nXENIMAGE=none\nnote_size=1\n' >>"$RC"
	cp "$RC" before
	run -0 opcontrol --buffer-size 1 --buffer-watershed=1 --cpu-buffer-size=2 --note-table-size=3 \
		-r c0100000,c0300000 --xen=x --xen-range=1,2 --active-domains=1,2 --s390hwsampbufsize=3
	[ -z "$output" ]
	diff before "$RC"
}

@test "a report finds the stored folder, and says when operf's is in the way" {
	echo 8 daemons | mksession "$SESSION"
	[ "$(opreport -l --format=csv | samples symbol=daemons)" = 8 ]
	echo 3 operfs | mksession oprofile_data
	opreport -l --format=csv >report.csv 2>notices
	[ "$(samples symbol=operfs <report.csv)" = 3 ]
	grep -F -e "--session-dir=$SESSION reads that" notices
}

@test "the first event of a command replaces the stored ones" {
	need_root
	opcontrol -e cpu-clock:2000000 --event=page-faults:100
	[[ $(opcontrol --status) == *$'Event 0: cpu-clock:2000000:0:1:1\nEvent 1: page-faults:100:0:1:1\n'* ]]
	opcontrol --event=context-switches:50:0:1:0
	[ "$(opcontrol --status | grep ^Event)" = "Event 0: context-switches:50:0:1:0" ]
	opcontrol --event=default
	grep -qx NR_CHOSEN=0 "$RC"
}

@test "paths are stored whole, with their spaces" {
	opcontrol --session-dir "./my \$data/"
	[[ $(cd / && opcontrol --status) == *"Session-dir: $PWD/my \$data"$'\n'* ]]
}

@test "the folder of a reset is that of the next start, and a question changes nothing" {
	opcontrol --session-dir=next --reset
	opcontrol --session-dir=other --status
	[[ $(opcontrol --status) == *"Session-dir: $PWD/next"$'\n'* ]]
}

@test "a frequency that the stored counts override is remarked on" {
	need_root
	opcontrol --event=cpu-clock:2000000
	run -0 opcontrol --frequency=99
	[[ $output == *"--frequency has no effect"*"--event=default"* ]]
	run -0 opcontrol --frequency=99 --event=cpu-clock
	[ -z "$output" ]
}

@test "bad settings and actions are refused in one sentence" {
	touch file
	refused "did you mean --frequency" --frequncy=9
	refused "did you mean start" strat
	refused NO_SUCH_EVENT --callgraph=3 --event=NO_SUCH_EVENT:100000
	refused "from 1 to" --frequency=0
	refused "from 0 to 4096" --callgraph=-1
	refused "lib, kernel, thread" --separate=process
	refused "dwarf|fp" --unwind=lbr
	refused "500M or 2G" --max-size=big
	refused "no group" --group=no-such-group
	refused cgroup --cgroup=/no/such/cgroup
	refused --no-vmlinux --vmlinux=missing
	refused "not an ELF" --vmlinux=file
	refused "Not a directory" --session-dir=file/session
	refused "is empty" --session-dir= --reset
	refused "one action" --start --stop
	refused "does not go with --dump" --callgraph=2 --dump
	refused "needs a setting" --setup
	refused "needs a name" save
	refused a/b --save=a/b
	refused "no daemon is running" --dump
}

@test "with no daemon, stopping and clearing succeed" {
	for action in --stop -h; do
		run -0 --separate-stderr opcontrol $action
		# shellcheck disable=SC2154
		[[ -z $output && $stderr == "Daemon not running" ]]
	done
	for action in --init --deinit --reset; do
		run -0 opcontrol $action
		[ -z "$output" ]
	done
	run -0 opcontrol -V save first
	[[ $output == *"nothing was saved"* ]]
}

@test "help and the version" {
	run -0 opcontrol
	[[ $output == Usage:*--shutdown*--max-age=TIME* ]]
	[ "$(opcontrol '-?' 2>&1)" = "$output" ]
	[[ $(opcontrol -v) == "opcontrol: oplens "* && $(oprofiled -v) == "oprofiled: oplens "* ]]
}

@test "a damaged daemonrc stops a start, but neither its repair nor a shutdown" {
	printf 'CALLGRAPH=deep\nMAX_SIZ=2G\n' >>"$RC"
	refused "line $(($(wc -l <"$RC") - 1)): CALLGRAPH" --start
	run -0 opcontrol --shutdown
	run -0 opcontrol --callgraph=4
	[[ $output == *"MAX_SIZ; did you mean MAX_SIZE?" ]]
	[[ $(opcontrol --status) == *"Call-graph depth: 4"* ]]
}

@test "commands that store at once lose no change" {
	local pids=() option
	for option in --callgraph=5 --keep=none --max-age=1d --max-size=1G --unwind=fp; do
		opcontrol $option 3>&- &
		pids+=($!)
	done
	wait "${pids[@]}"
	[ "$(grep -cxE 'CALLGRAPH=5|KEEP=none|MAX_AGE=1d|MAX_SIZE=1G|UNWIND=fp' "$RC")" = 5 ]
}

@test "the manual names every option" {
	local command option
	for command in opcontrol oprofiled; do
		for option in $($command --help 2>&1 | sed -nE 's/^ {1,6}(-., )?(--[a-z0-9-]+).*/\2/p'); do
			sed 's/\\-/-/g' "$SOURCE"/doc/man/{opcontrol.1,"$command".?} | grep -q -e "$option" ||
				{ echo "$command $option"; false; }
		done
	done
}

# completions WORD...: what bash offers for the last word.
completions() {
	# shellcheck source=../../opcontrol/completion.bash
	. "$SOURCE/opcontrol/completion.bash"
	COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
	_oplens "$1"
	echo "${COMPREPLY[*]}"
}

@test "completion offers verbs, values, and every command's options" {
	[ "$(completions opcontrol sta)" = "start start-daemon status" ]
	[ "$(completions opcontrol --keep)" = "--keep= --keep-quota= --keep-code" ]
	[ "$(completions opcontrol --unwind = d)" = dwarf ]
	[ "$(completions opcontrol --keep =)" = "symbols binaries none" ]
	[ "$(completions opreport --format =)" = "text csv json xml html svg" ]
	[ "$(completions opreport --frames =)" = "mixed script native" ]
	[ "$(completions opreport --by =)" = "application image cgroup thread process host" ]
	[ "$(completions opreport --demangle =)" = "none normal smart" ]
	[ "$(completions opannotate --color = a)" = "auto always" ]
	[ "$(completions opexport --format =)" = "folded pprof callgrind llvm" ]
	for command in "$BUILD"/bin/o*; do
		[[ " $(completions "$command" --) " == *" --version "* ]] || { echo "$command"; false; }
	done
}
