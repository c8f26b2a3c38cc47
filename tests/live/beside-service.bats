#!/usr/bin/env bats
# The service belongs to the operator. Each test has a mount namespace, in which /var/lib and the
# folder of the system's settings are its own.

load ../lib
load daemon

DEFAULT=/var/lib/oprofile HISTORY=/var/lib/oprofile/system

# inside COMMAND...
inside() {
	nsenter --target "$HOLDER" --mount --wd="$PWD" -- "$@" 3>&-
}

setup() {
	scratch_setup
	need unshare nsenter
	need_cgroup
	read -ra UNIT_COMMAND < <(sed -n 's/^ExecStart=[^ ]*/oprofiled/p' "$BUILD/oprofiled.service")
	CONFIG=${UNIT_COMMAND[-1]#--config=}
	local etc=${CONFIG%/oprofile/daemonrc}
	[[ -d $etc && $etc != /etc && $SOURCE$BUILD$PWD != */var/lib/* ]] ||
		skip "cannot lay empty folders over /var/lib and $etc"
	unshare --mount --propagation=private mount -t tmpfs tmpfs /var/lib || skip "cannot mount a tmpfs"
	# shellcheck disable=SC2016
	CGROUP='' background unshare --mount --propagation=private sh -c \
		'mount -t tmpfs -o mode=755 tmpfs /var/lib && mount -t tmpfs -o mode=755 tmpfs "$0" &&
		touch ready && exec sleep 600' "$etc"
	wait_until test -e ready
	HOLDER=$BACKGROUND_PID
	inside install -D -m 644 "$SOURCE/daemon/service/daemonrc" "$CONFIG"
	inside opcontrol --system --cgroup="$CGROUP" --frequency=999
}

teardown() {
	if [ -n "${HOLDER:-}" ]; then inside opcontrol --deinit >/dev/null 2>&1 || true; fi
	scratch_teardown
}

service_start() {
	CGROUP='' background nsenter --target "$HOLDER" --mount -- "${UNIT_COMMAND[@]}"
	SERVICE_PID=$BACKGROUND_PID
	wait_until inside opcontrol --system --dump 2>/dev/null
}

# run_as NAME: work by a program of that name.
run_as() {
	cp "$(realpath "$(command -v awk)")" "$1"
	in_cgroup "./$1" 'BEGIN { for (i = 0; i < 3e6; i++) sum += i }'
}

# samples_of NAME [OPREPORT_OPTION...]
samples_of() {
	inside opreport --format=csv "${@:2}" >report.csv 2>notices && samples "image=*/$1" <report.csv
}

# Sets EARLIER to the samples of the program "earlier", which the history then holds.
service_with_history() {
	service_start
	run_as earlier
	inside opcontrol --system --dump
	EARLIER=$(samples_of earlier --system)
	[ "$EARLIER" -gt 10 ]
	inside cat "$CONFIG" >settings
}

assert_service_is_as_it_was() {
	[[ $(inside opcontrol --system --status) == "Daemon running: pid $SERVICE_PID"$'\n'* ]]
	[ "$(samples_of earlier --system)" = "$EARLIER" ]
	inside cat "$CONFIG" | diff settings -
}

@test "the line from 2004 and the quickstart each get a profile of their own" {
	service_with_history
	inside opcontrol --reset
	inside opcontrol -V --event=CPU_CLK_UNHALTED:50000:0:1:1 --no-vmlinux --start
	run_as later
	inside opcontrol -V --shutdown
	[[ $(samples_of later) -gt 10 && $(samples "image=*/earlier" <report.csv) == 0 ]]
	grep "profile in $DEFAULT, and not the service's history; --system" notices
	[ "$(samples_of earlier --session-dir=$DEFAULT)" = 0 ]
	assert_service_is_as_it_was

	# A checkout in which building is already done.
	mkdir -p checkout/build checkout/build-aux
	cp "$SOURCE/quickstart" checkout
	ln -s "$SOURCE/tests" checkout
	ln -s "$BUILD/bin" checkout/build
	for step in install-deps build-tree; do ln -s /bin/true checkout/build-aux/$step; done
	run -0 inside checkout/quickstart 1
	[[ $output == *"Profiling the whole machine"*"By image: opreport session:machine"*"By symbol"* ]]
	assert_service_is_as_it_was
}

@test "no plain command changes the service, whether it is running or not" {
	service_with_history
	for action in --stop --shutdown --deinit --reset --save=mine --max-age=1s; do
		inside opcontrol $action
	done
	[[ $(inside opcontrol --shutdown 2>&1) == *"only opcontrol --system acts on it" ]]
	ln -s $HISTORY link
	for state in running stopped; do
		for action in --start --stop --shutdown --reset --save=mine --max-age=1s; do
			run -1 inside opcontrol --session-dir=$HISTORY $action
			[[ $output == *"service's history"*--system* ]]
		done
		for command in 'operf true' 'operf --append true' oprofiled; do
			read -ra words <<<"$command"
			run -1 inside "${words[0]}" --session-dir=link/ "${words[@]:1}"
			[[ $output == *"service's history"* ]]
		done
		[ $state = stopped ] || assert_service_is_as_it_was
		inside opcontrol --system --shutdown
	done
	[ "$(samples_of earlier --system)" = "$EARLIER" ]
}

@test "with no other session, a plain dump and a plain report are the history's" {
	service_start
	run_as earlier
	inside opcontrol --dump
	[ "$(samples_of earlier)" -gt 10 ]
	grep -x "Using $HISTORY/samples/ for samples directory." notices
	[ "$(samples_of earlier --session-dir=$DEFAULT)" -gt 10 ]
	inside opannotate --system --assembly "$PWD/earlier" >/dev/null
	inside opexport --system --format=folded | grep -q earlier
	inside oparchive --system -o archive "$PWD/earlier"
	run -1 inside opreport --system --session-dir=$DEFAULT
	[[ $output == *"give one" ]]

	# A daemon that has yet to flush is a session, and the history does not pass for it.
	inside opcontrol --system --save=incident
	run_as earlier
	inside opcontrol --system --dump
	inside opcontrol --cgroup="$CGROUP" --start-daemon
	run -1 inside opreport
	[ "$(samples_of earlier session:incident)" -gt 10 ]
}

@test "--system --reset says how much goes, with a daemon and without" {
	service_with_history
	for _ in running stopped; do
		run -0 inside opcontrol --system --reset
		[[ ${lines[0]} =~ ^Erasing.*\ [1-9][0-9]*\ KiB,\ with\ ([0-9]+)\ samples\ from\ 2.*\ to\ 2 ]]
		[ "${BASH_REMATCH[1]}" -gt 10 ]
		run -1 inside opreport --system "$PWD/earlier"
		run_as earlier
		inside opcontrol --system --shutdown
	done
}

@test "the service's group reads the history, and not root's own profile" {
	inside install -d -m 700 $DEFAULT
	inside opcontrol --system --group=65534
	service_with_history
	inside opcontrol --cgroup="$CGROUP" --start
	inside opcontrol --shutdown
	user_setup opreport
	run -0 inside setpriv --reuid=65534 --regid=65534 --clear-groups bin/opreport
	[[ $output == *earlier* ]]
	run -2 inside setpriv --reuid=65534 --regid=65534 --clear-groups ls $DEFAULT/samples
}

# Lays out a history and settings as the first release left them, beside data of OProfile's.
first_release() {
	inside sed -i "s|^SESSION_DIR=.*|SESSION_DIR=$DEFAULT|" "$CONFIG"
	inside rm -rf $DEFAULT
	inside install -d -m 700 $DEFAULT/{,samples,symbols} "$DEFAULT/samples/old/{root}"
	inside cp -r "$SOURCE/tests/data/format-1/samples/current" $DEFAULT/samples/current
	inside cp -r $DEFAULT/samples/{current,incident}
	inside chmod -R go= $DEFAULT
	inside touch $DEFAULT/symbols/README
	opreport --session-dir="$SOURCE/tests/data/format-1" --format=csv >stored.csv
}

assert_first_release_is_whole() {
	inside opreport --system --format=csv until:2025-01-01 | diff stored.csv -
	inside opreport --format=csv session:incident | diff stored.csv -
}

@test "a history of the first release is found, and whoever comes first moves it whole" {
	for first in service 'opcontrol --reset' "operf --session-dir=$DEFAULT true" crash; do
		first_release
		assert_first_release_is_whole
		if [ "$first" = crash ]; then
			inside mkdir -p $DEFAULT/.moving/samples
			inside mv $DEFAULT/samples/current $DEFAULT/.moving/samples
			first=service
		fi
		if [ "$first" = service ]; then
			service_start
			inside opcontrol --system --shutdown
		else
			read -ra words <<<"$first"
			run -0 inside "${words[@]}"
			[[ $output == *"have moved to $HISTORY"* ]]
		fi
		inside opcontrol --reset
		assert_first_release_is_whole
		inside test -e $HISTORY/symbols/README -a -d "$DEFAULT/samples/old/{root}"
	done
}

@test "a service that starts later leaves plain opcontrol's profile alone" {
	inside opcontrol --cgroup="$CGROUP" --start
	run_as mine
	service_start
	inside opcontrol --shutdown
	[ "$(samples_of mine)" -gt 10 ]
	run -1 inside opreport --system "$PWD/mine"
}

@test "a report on a service that has never run says how to start it" {
	run -1 inside opreport --system
	[[ $output == *"no history in $HISTORY; start it with: sudo systemctl"* ]]
}
