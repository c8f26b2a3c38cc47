# Typing the commands of a page of the manual. In a ```console block, a line that begins with "$ " is a
# command, one that begins with "> " continues it, and any other is output. A transcript has the same form.
# shellcheck shell=bash

# transcript_in PAGE HEADING: the console blocks under that heading, up to the next one.
transcript_in() {
	heading=$2 awk '
		/^```/ { fenced = !fenced; shown = $0 == "```console"; next }
		!fenced && /^#+ / { sub(/^#+ /, ""); within = $0 == ENVIRON["heading"] }
		within && shown' "$1" | some_lines
}

# type_in <TRANSCRIPT: runs its commands in turn, and prints them with their own output. A command that
# fails ends it. The reader of the page fills in a pid by hand, and so it is taken here from the first row
# of the report before.
type_in() {
	local line commands=() command pid
	while IFS= read -r line; do
		case $line in
		'$ '*) commands+=("${line#'$ '}") ;;
		'> '*) commands[-1]+=$'\n'${line#'> '} ;;
		esac
	done
	for command in "${commands[@]}"; do
		if [[ $command =~ tgid:[0-9]+ ]]; then
			pid=$(grep -m 1 -o '([0-9]*)' .output | head -n 1 | tr -d '()')
			command=${command/"${BASH_REMATCH[0]}"/tgid:$pid}
		fi
		echo "\$ ${command//$'\n'/$'\n'> }"
		case $command in
		*'&') eval "$command" </dev/null && wait_until has_warmed_up $! ;;
		'kill $!') eval "$command" ;;
		*) on_terminal "${command//'$!'/${!:-}}" | tee .output && [ "${PIPESTATUS[0]}" = 0 ] ;;
		esac || return
	done
}

on_terminal() {
	SHELL=$BASH script -qec "$1" /dev/null </dev/null | sed 's/\r$//'
	return "${PIPESTATUS[0]}"
}

# A person takes a moment over the next command, in which a service gets past its start.
has_warmed_up() {
	awk -v second="$(getconf CLK_TCK)" '{ exit $14 + $15 < second }' "/proc/$1/stat"
}

# output_of TEXT <TRANSCRIPT: of the first command that holds the text.
output_of() {
	text=$1 awk '
		/^\$ / { if (found) exit; commands = 1 }
		commands && /^[$>] / { found = found || index($0, ENVIRON["text"]); next }
		{ commands = 0 }
		found' | some_lines
}
