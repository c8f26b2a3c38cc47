# optop: as plain text, and full-screen in a tmux of the test's own.
load ../lib

setup() {
	scratch_setup
	export TMPDIR=$BATS_TEST_TMPDIR/tmp LC_ALL=C.UTF-8
	mkdir "$TMPDIR"
	workload three_to_one spin
}

teardown() {
	if [ -S socket ]; then
		screen
		tmux -S socket kill-server
	fi
	scratch_teardown
}

screen() {
	tmux -S socket capture-pane -p
}

shows() {
	screen | grep -qE -- "$1"
}

lacks() {
	! shows "$1"
}

# press PATTERN KEY...: sends the keys, and waits for the screen to show the pattern.
press() {
	tmux -S socket send-keys "${@:2}"
	wait_until shows "$1"
}

# start_screen COMMAND_LINE: runs it in a shell that has job control, and sets OPTOP_PID.
start_screen() {
	need tmux pgrep
	tmux -u -S socket -f /dev/null new-session -d -x 100 -y 24 \
		env PS1='ready> ' bash --norc --noediting 3>&-
	wait_until shows '^ready>'
	press 'Symbols +2 Images' "stty -g >modes; $1" Enter
	OPTOP_PID=$(pgrep -x optop -P "$(tmux -S socket display -p '#{pane_pid}')")
}

# Earlier prompts are back on the screen before optop has ended, so only a last, empty one counts.
is_at_prompt() {
	[[ $(screen) =~ ready\>\ *$ ]]
}

terminal_is_restored() {
	wait_until is_at_prompt
	[ "$(tmux -S socket display -p '#{alternate_on} #{cursor_flag}')" = "0 1" ]
	press "^same-${BASH_LINENO[0]}\$" "stty -g | cmp - modes && echo same-${BASH_LINENO[0]}" Enter
}

has_no_folder() {
	[ -z "$(ls -A "$TMPDIR")" ]
}

# sum NAME <TABLES: the samples of a symbol, from tables that have totals.
sum() {
	awk -v name="$1" '$NF == name { sum += $3 } END { print sum + 0 }'
}

@test "piped, it prints tables that add up to the run, and ends as its command does" {
	run -3 --separate-stderr optop -i 200ms sh -c './spin 200; exit 3'
	local three one
	three=$(sum three_parts <<<"$output") one=$(sum one_part <<<"$output")
	assert_within 10 "100 * $three / ($three + $one)" 75
	[[ ${lines[0]} =~ ^[0-9:]{8}\ sh:\ .*\ samples\ in\  ]]
	[[ $output != *$'\e'* ]]
	has_no_folder
}

@test "it stops after N refreshes or on a closed pipe, and ends its command" {
	run -0 optop -n 3 -i 100ms --view=applications sh -c 'echo $$ >pid; exec ./spin 100000'
	[ "$(grep -c ' samples' <<<"$output")" = 3 ]
	has_ended "$(<pid)"
	optop -i 100ms ./spin 100000 | grep -m 1 three_parts
	has_no_folder
}

@test "a process is left running, and a program that has gone keeps its names" {
	background ./spin 100000
	optop -i 100ms --pid "$BACKGROUND_PID" --filter=THREE | grep -m 1 '% .* three_parts$'
	run ! has_ended "$BACKGROUND_PID"
	optop -i 1h sh -c './spin 100; rm spin' | grep three_parts
}

@test "a symbol table is read once, and serves later refreshes" {
	named() { grep -c three_parts tables; }
	has_named() { [ "$(named)" -ge "$1" ]; }
	background ./spin 100000
	background optop -i 100ms --pid "$BACKGROUND_PID" >tables
	wait_until has_named 5
	rm -r spin "$TMPDIR"/optop.*/symbols/*
	wait_until has_named $(($(named) + 3))
}

@test "the machine and a cgroup are sampled without stacks unless they are asked for" {
	need_cgroup
	background ./spin 100000
	optop -n 1 -i 300ms >machine.txt
	grep -q 'the machine: ' machine.txt
	grep -qE '^ +Share +Samples' machine.txt
	optop -i 100ms --cgroup "$CGROUP" | grep -m 1 -E '^ *[0-9.]+% +[0-9]+ +spin +three_parts'
	optop -i 100ms -g --cgroup "$CGROUP" | grep -m 1 -E '^ *[0-9.]+% +[0-9.]+% .* three_parts'
}

@test "bad options, targets and folders are refused by name" {
	run -1 optop --interval=1ms
	[[ $output == *"--interval takes a time from 100ms to 1h"* ]]
	run -1 optop --window=1h
	[[ $output == *"at most 600 intervals"* ]]
	run -1 optop --view=threads
	run -1 optop --pid 2147483647
	[[ $output == *"there is no process"* ]]
	run -127 optop ./missing
	TMPDIR=/no/such run -1 optop ./spin 1
	[[ $output == *"set TMPDIR"* ]]
	has_no_folder
}

@test "keys go down to callers, lines and code, and filter, pause, help and quit" {
	start_screen 'optop -i 200ms ./spin 100000; echo status $?'
	wait_until shows '% .* spin +three_parts'
	press PAUSED p
	press 'Filter: THREE' / THREE
	lacks ' main$'
	press 'Called by' Enter Enter
	shows '100.00% .* main$'
	press 'three_to_one.c:[0-9]+ +.*DEFINE_LOOP' l
	press '% .* [0-9a-f]+ +[a-z]' d
	wait_until shows 'Address +Instruction'
	press 'Filter: THREE' Left
	press ' main$' Left
	press '% .* spin +/' 2
	press ' of spin' Enter
	press 'forget the samples' '?'
	press 'Symbols' x
	tmux -S socket send-keys p
	wait_until lacks PAUSED
	press '^status 0' q
	terminal_is_restored
	has_no_folder
}

@test "it survives resizing and Ctrl-Z, and gives the terminal back on a signal" {
	start_screen 'optop -i 200ms ./spin 100000'
	for size in '1 1' '20 4' '200 60' '60 12'; do
		tmux -S socket resize-window -x "${size% *}" -y "${size#* }"
		sleep 0.1
	done
	last_line_has_hints() { screen | sed -n 12p | grep -q '^q quit'; }
	wait_until last_line_has_hints
	press Stopped C-z
	terminal_is_restored
	press '% .* three_parts' fg Enter
	press PAUSED p
	kill -TERM "$OPTOP_PID"
	wait_until has_ended "$OPTOP_PID"
	terminal_is_restored
	has_no_folder
}

@test "a closed terminal ends it, and leaves nothing" {
	start_screen 'optop ./spin 100000'
	tmux -S socket kill-server
	rm socket
	wait_until has_ended "$OPTOP_PID"
	has_no_folder
}

@test "hostile names stay text, a command's output stays off the screen, and its end stays on it" {
	need objcopy
	objcopy --redefine-sym three_parts=$'a\e]2;owned\a\xff\n%s漢字' spin $'b\e[2Jad'
	start_screen "optop sh -c 'echo noise; exec ./b*ad 100'"
	wait_until shows ENDED
	screen | grep -F 'a\x1b]2;owned\x07\xff\x0a%s漢字' | grep -F 'b\x1b[2Jad'
	lacks noise
	[ "$(tmux -S socket display -p '#{pane_title}')" != owned ]
	tmux -S socket send-keys C-c
	terminal_is_restored
}

@test "--wall shows wall time with each row's kind of wait, then CPU time, then idle threads" {
	workload waiting waiting
	optop --wall -i 300ms ./waiting stuck 1000 >tables
	grep -Eq 'waiting: wall, .* threads' tables
	grep -q 'waiting: cpu-clock, ' tables
	grep -q 'doze \[asleep in .*nanosleep' tables
	start_screen 'optop --wall -i 200ms -w 1s ./waiting stuck 60000'
	wait_until shows 'wall, .* 1 idle left out'
	press 'cpu-clock, ' e
	press 'wall, .* 1 of them idle' e
	wait_until shows '\[asleep in '
	tmux -S socket send-keys q
}

@test "the terminal is restored although a worker was killed on the way" {
	need_root
	start_screen 'optop ./spin 100000'
	local worker
	worker=$(pgrep -P "$OPTOP_PID" -x oplens-worker)
	kill -KILL "$worker"
	wait_until shows 'new worker'
	tmux -S socket send-keys q
	terminal_is_restored
}
