# operf --user, by which root records for a plain user; and opcontrol --check.

load ../lib
load ../bpf
load ../waits

setup() {
	scratch_setup
	need_root
	user_setup operf opreport opcontrol
	workload three_to_one three_to_one
}

# verdict ROW FILE: what opcontrol --check said.
verdict() {
	sed -En "s/^$1 +(yes|partly|no) .*/\\1/p" "$2"
}

@test "the command has the user's ids, groups and environment, and no capability" {
	# shellcheck disable=SC2016
	SUDO_USER=someone KEPT=yes operf --user=nobody sh -c 'id; grep ^Cap[IPEA] /proc/self/status
		echo "$HOME $USER $LOGNAME ${SUDO_USER-none} $KEPT"; exit 3' >said || [ $? = 3 ]
	cat said
	[ "$(head -n 1 said)" = "$(id nobody)" ]
	[ "$(grep -c '^Cap.*:.0*$' said)" = 4 ]
	[ "$(tail -n 1 said)" = "$(getent passwd nobody | cut -d: -f6) nobody nobody none yes" ]
}

@test "the command is sought on PATH as the user would seek it" {
	mkdir -m 700 private
	printf '#!/bin/sh\necho private\n' >private/whoami
	chmod +x private/whoami
	[ "$(PATH=$PWD/private:$PATH operf --user=65534 whoami)" = nobody ]
	run -126 operf --user=nobody private/whoami
}

@test "the session is the user's, who reads its stacks and can add to it" {
	operf --user=nobody -g ./three_to_one 20
	[ -z "$(find oprofile_data ! -user nobody)" ]
	as_user opreport -l --format=csv >symbols.csv
	assert_that "$(csv_sum samples symbol=three_parts <symbols.csv) > 0"
	as_user opreport --tree | grep -q __libc_start_main
	operf --user=nobody ./three_to_one 20
	as_user opreport session:previous >/dev/null
	[ -z "$(find oprofile_data ! -user nobody)" ]
}

@test "nothing is written where the user could not write, through a link or otherwise" {
	mkdir -m 755 roots
	ln -s roots link
	chown -h nobody link
	for folder in roots roots/new link link/new; do
		run -1 operf --user=nobody --session-dir=$folder touch ran
		[[ $output == *'Permission denied'* ]]
	done
	operf --user=nobody ./three_to_one 5
	echo untouched >roots/file
	as_user ln -sf "$PWD/roots/file" oprofile_data/samples/operf.log
	operf --user=nobody ./three_to_one 5
	[ "$(ls roots)" = file ]
	[ "$(cat roots/file)" = untouched ]
	[ ! -e ran ]
}

@test "the worker is the user's, but closed to them" {
	# shellcheck disable=SC2016
	operf --user=nobody sh -c 'worker=$(pgrep -P $PPID oplens-worker)
		grep ^Uid /proc/$worker/status; ls /proc/$worker/fd || echo closed' >said
	[ "$(xargs <said)" = 'Uid: 65534 65534 65534 65534 closed' ]
}

@test "the kernel's functions are named, and the session does not tell where they lie" {
	local text address
	text=$(awk '$3 == "_stext" { print $1; exit }' /proc/kallsyms)
	[ $((0x$text)) != 0 ] || skip "the kernel hides its addresses from root"
	operf --user=nobody -g dd if=/dev/urandom of=/dev/null bs=1M count=200
	as_user opreport -l --format=csv >symbols.csv
	assert_that "$(csv_sum samples 'image=*kallsyms' 'symbol=*chacha*' <symbols.csv) > 0"
	opreport -l --format=csv | diff symbols.csv -
	# Each function is as far from a fixed address as it truly is from the text's start.
	as_user opreport -l -w | awk '$1 ~ /^ffff/ && $NF ~ /chacha/ { print $1, $NF; exit }' >stored
	read -r address name <stored
	[ $((0x$address - 0xffffffff81000000)) = \
		$((0x$(awk -v name="$name" '$3 == name { print $1; exit }' /proc/kallsyms) - 0x$text)) ]
}

@test "without BPF and CAP_SYS_ADMIN, the kernel still has names and a wait its stack" {
	need_sampling_without_bpf
	without_bpf grep -q '^0*[1-9a-f][0-9a-f]* . _stext$' /proc/kallsyms ||
		skip "the kernel hides its addresses"
	without_bpf operf --user=nobody --wall sh -c \
		'dd if=/dev/urandom of=/dev/null bs=1M count=50; sleep 0.5'
	chown -R "$(id -u)" oprofile_data
	assert_that "$(spent '^dd;.*chacha') > 0"
	assert_that "$(spent '^sleep;.*nanosleep') > 400"
}

@test "a program that the user may not read leaves no symbols in their session" {
	chmod 711 three_to_one
	operf --user=nobody --keep=binaries ./three_to_one 20
	as_user opreport -l --format=csv >symbols.csv
	assert_that "$(csv_sum samples 'image=*three_to_one' <symbols.csv) > 0"
	run -1 grep three_parts symbols.csv
	run -1 grep -r three_parts oprofile_data
}

@test "--user is refused for an unknown user, twice, and without root" {
	run -1 operf --user=no-such-user true
	[[ $output == *'there is no user "no-such-user"'* ]]
	run -1 operf --user=nobody --user=root true
	run -1 as_user operf --user=root true
	[[ $output == *'sudo operf --user=root COMMAND'* ]]
}

@test "opcontrol --check fits a screen, and agrees with what operf then does" {
	opcontrol --check >root
	as_user opcontrol --check >plain
	cat root plain
	for screen in root plain; do
		[ "$(wc -l <$screen)" -le 24 ]
		[ "$(tail -n +2 $screen | wc -L)" -le 80 ]
		[ "$(grep -Ec '^.{15}(yes|partly|no) ' $screen)" = 7 ]
		# Whatever is missing has a way out, and each way out is for something.
		[ "$(grep -Ec '^.{15}(partly|no) ' $screen)" = "$(grep -c ' \[[0-9]\]$' $screen)" ]
		[ "$(grep -o '\[[0-9]\]$' $screen | sort -u)" = "$(grep -o '^\[[0-9]\]' $screen)" ]
	done
	operf --wall --verbose --session-dir=s ./three_to_one 5 2>said
	agrees() { if "${@:3}"; then [ "$(verdict "$1" "$2")" != yes ]; else [ "$(verdict "$1" "$2")" = yes ]; fi; }
	agrees Stacks root grep -q 'stacks are taken without BPF' said
	agrees Waits root grep -q 'waits are recorded without BPF' said
	operf --session-dir=s ./three_to_one 5
	agrees Counters root grep -q cpu-clock <(opreport --session-dir=s)
	[ "$(cat /proc/sys/kernel/perf_event_paranoid)" -lt 2 ] || {
		[ "$(verdict 'Kernel names' plain) $(verdict 'Whole machine' plain)" = 'no no' ]
		grep -qx ' *sudo operf --user=nobody -g COMMAND' plain
	}
}
