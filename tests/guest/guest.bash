# What the bats files of this folder load, after ../lib. The header of `run` describes scenes.
# shellcheck shell=bash

machine_of() {
	grep -s '^# machine:' "$SOURCE/tests/guest/scenes/$1.sh" | awk '{ m = $3 } END { print m ? m : "exact" }'
}

# Plays all scenes of a machine, so that the tests of one run share its boot.
play_machine() {
	local results=$1 machine=$2 script name names=() status=0
	for script in "$SOURCE"/tests/guest/scenes/*.sh; do
		name=$(basename "$script" .sh)
		if [ "$(machine_of "$name")" = "$machine" ]; then names+=("$name"); fi
	done
	mkdir -p "$results"
	HOME=$GUEST_HOME "$SOURCE/tests/guest/run" "$results" "${names[@]}" \
		>"$results/$machine.log" 2>&1 3>&- || status=$?
	echo $status >"$results/$machine.status"
}

# scene NAME: moves to the folder that the scene left, and fails if the scene did.
scene() {
	local results=$BATS_RUN_TMPDIR/guest machine
	machine=$(machine_of "$1")
	[ -f "$results/$machine.status" ] || play_machine "$results" "$machine"
	if [ "$(cat "$results/$machine.status")" = 77 ]; then
		skip "$(tail -n 1 "$results/$machine.log")"
	fi
	if [ ! -f "$results/$1/status" ]; then
		tail -n 40 "$results/$machine.log" "$results/$machine.console"
		return 1
	fi
	cd "$results/$1" || return
	cat log
	[ "$(cat status)" = 0 ]
}

# The downloads outlive each test's own HOME.
GUEST_HOME=$HOME
