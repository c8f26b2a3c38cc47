# Judging recorded stacks. Each function reads the session in ./oprofile_data, or in $STACKS_SESSION,
# and takes what the specification $STACKS_OF selects.
# shellcheck shell=bash

folded() {
	opexport --session-dir="${STACKS_SESSION:-oprofile_data}" --format=folded ${STACKS_OF:+"$STACKS_OF"}
}

# stack_share REGEX: the percentage of samples whose folded stack matches.
stack_share() {
	folded | pattern=$1 awk '{ all += $NF }
		$0 ~ ENVIRON["pattern"] { matched += $NF }
		END { if (!all) exit 1; printf "%.2f\n", 100 * matched / all }' || no_result "there are no stacks"
}

# assert_stacks REGEX COMPARISON: as in `assert_stacks ';main;' '>= 99'`.
assert_stacks() {
	assert_that "$(stack_share "$1") $2" || { echo "for $1 in:"; folded | sort -t ' ' -k 2 | cut -c 1-300 | head -n 40; false; }
}

# The stacks of `stacks mixed`.
assert_mixed_stacks() {
	assert_stacks ';_start;.*;main;ends_in_a_call;never_returns[; ]' '>= 99'
	assert_stacks ';sorts;.*;compare;hot[; ]' '> 0'
	assert_stacks ';signals;.*;handler;hot[; ]' '> 0'
	assert_stacks ';reads_clock;[^;]*clock_gettime[^;]*;' '> 0'
	assert_stacks ";never_returns;$(printf 'recurses;%.0s' {1..60})hot[; ]" '> 0'
	assert_stacks ';never_returns;hot' '== 0'
}

# The stacks of `stacks generated`: anonymous code is both a leaf and a caller.
assert_generated_stacks() {
	assert_stacks ';main;enters_generated_code;anon [^;]*$' '> 15'
	assert_stacks ';main;enters_generated_code;anon [^;]*;hot[; ]' '> 15'
	assert_stacks ';main;enters_generated_code[; ]' '>= 95'
}
