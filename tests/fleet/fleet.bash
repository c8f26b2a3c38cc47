# What the tests of a fleet share.
# shellcheck shell=bash

# shellcheck source=../report.bash
. "$SOURCE/tests/report.bash"
# shellcheck source=servers.bash
. "$SOURCE/tests/fleet/servers.bash"
unset OPLENS_CREDENTIALS XDG_STATE_HOME

# A midnight.
DAY=1700006400

# flush START SAMPLES [SECONDS]: adds a flush of one stack to SESSION.
flush() {
	mksession "$SESSION" <<<"window $1 ${3:-10}"$'\n'"$2 main work"
}

tend() {
	tendsession "$SESSION" "$@"
}

# standin [OPTION...]: starts standin.mjs, and sets STANDIN to its URL.
standin() {
	need node
	rm -f port
	background node "$SOURCE/tests/fleet/standin.mjs" "$@"
	wait_until test -s port
	STANDIN=http://127.0.0.1:$(<port)
	export STANDIN DAY
}

# fails PART COMMAND...: it ends with status 1, and an error that holds PART.
fails() {
	local status=0
	"${@:2}" >failure.out 2>failure.err || status=$?
	cat failure.err
	[ "$status" = 1 ] && grep ' error: ' failure.err | grep -qF -- "$1"
}

# prints TEXT COMMAND...
prints() {
	local actual
	actual=$("${@:2}") || return
	[ "$actual" = "$1" ] || { echo "wanted $1, and got $actual from ${*:2}" >&2; return 1; }
}
