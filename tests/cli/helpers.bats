# The helpers of the other tests fail when the product does.

load ../lib
load ../report
load ../stacks

# breaks COMMAND: from now on it crashes.
breaks() {
	mkdir -p broken
	printf '#!/bin/sh\nkill -SEGV $$\n' >"broken/$1"
	chmod +x "broken/$1"
	PATH=$PWD/broken:$PATH
}

@test "a count from a command that failed equals nothing, and is no number" {
	breaks opreport
	breaks opexport
	[ "$(unknown_samples)" != 0 ]
	[ "$(account received)" != "$(account stored)" ]
	[ "$(opreport | some_lines)" != "$(opreport | some_lines)" ]
	run -1 assert_that "$(opreport | samples) < 5"
	run -1 assert_stacks main '< 5'
}

@test "a misspelt counter or column is not a count of zero" {
	demo_rows | make_session
	[ "$(account dropped.idle --session-dir="$SESSION")" = 0 ]
	run -1 account dropped.idel --session-dir="$SESSION"
	run -1 samples imgae=app <<<image,samples
}

@test "a comparison needs all of its numbers" {
	assert_that "1e3 + 2.5 - -1 > sqrt(4) && 0.79e9 > 1e-05"
	run -1 assert_that "null < 1"
	run -1 assert_that "1 +  + 2 > 0"
	run -1 assert_that " - 2 < 1"
}

# tries_of STOLEN_MS FAILURE: how often a test runs that fails in this way, while so much is stolen.
tries_of() {
	printf '%s\n' "load '$SOURCE/tests/lib'" "stolen_ms() { [ -e began ] && echo $1 || echo 0; }" \
		"@test failing { touch began; echo >>'$PWD/tries'; $2; }" >inner.bats
	rm -f tries
	if "$BATS_ROOT/bin/bats" inner.bats >inner.out 3>&-; then return 1; fi
	wc -l <tries
}

@test "only a bound that is missed while the hypervisor withholds a CPU gets a second try" {
	printf '%s\n' 1.8.0 "$BATS_VERSION" | sort -CV || skip "this bats cannot repeat a test"
	[ "$(tries_of 100 'assert_within 1 5 3')" = 2 ]
	grep 'repeated: failing: the hypervisor took 100 ms' inner.out
	[ "$(tries_of 10 'assert_within 1 5 3')" = 1 ]
	[ "$(tries_of 100 'assert_that "1 == 0"')" = 1 ]
	[ "$(tries_of 100 false)" = 1 ]
}

@test "unlisted thunks excuse only a small share of the kernel's samples" {
	has_unlisted_thunks() { true; }
	opreport() { printf '%s\n' image,samples /proc/kallsyms,1000 "[unknown],$UNKNOWN"; }
	account() { echo "$UNKNOWN"; }
	[ "$(UNKNOWN=3 unknown_samples)" = 0 ]
	[ "$(UNKNOWN=100 unknown_samples)" = 88 ]
}

@test "no test skips on the product's word, or negates in a way that hides a failure" {
	cd "$SOURCE/tests"
	local product='(op(erf|report|help|control|trace|top|import|export|annotate)|ocount|symbolize)'
	run -1 grep -rnE --include='*.bats' --include='*.bash' "^\s*(as_user )?$product .*\|\| skip" .
	# bats ignores the status of `! command`.
	run -0 awk '/^@test/ { inside = 1 } /^}/ { inside = 0 } inside && /^\t+! / && !/\|\|/ { print FILENAME, FNR }' ./*/*.bats
	[ -z "$output" ]
}
