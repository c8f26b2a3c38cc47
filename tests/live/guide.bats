# The commands of doc/guide.md, typed as they stand there. Each answer that the guide claims must be in
# what they print now, and in the output that the guide shows.

load ../lib
load ../bpf
load ../waits
load guide

GUIDE=$SOURCE/doc/guide.md

setup() {
	scratch_setup
	need script cc
	need_cgroup
	cp "$SOURCE"/doc/examples/* .
	mkdir shims
	printf '#!/bin/sh\nexec "$@"\n' >shims/sudo
	chmod +x shims/sudo
	export PATH=$PWD/shims:$BUILD/bin:/usr/bin:$PATH USER=root
	export COLUMNS=96 LC_ALL=C.UTF-8 TERM=xterm NO_COLOR=1
	unset JAVA_TOOL_OPTIONS
}

# follow HEADING JUDGE [RUNNER...]: the function JUDGE reads the file in $TRANSCRIPT.
follow() {
	transcript_in "$GUIDE" "$1" >shown
	export -f wait_until
	in_cgroup "${@:3}" bash -c '. "$SOURCE/tests/live/guide.bash"; type_in' <shown >typed 3>&- ||
		{ cat typed && false; }
	cat typed
	TRANSCRIPT=shown "$2"
	TRANSCRIPT=typed "$2"
	# Tables still have the columns that the guide shows, which are those of the timer.
	machine_has counters || diff <(column_names <shown) <(column_names <typed | grep -xFf <(column_names <shown))
}

column_names() {
	grep -E '^ *(share|total|old|calls|from) +(time|new|total|for) ' | awk '{ print $1, $2, $3 }' | sort -u |
		some_lines
}

# printed COMMAND REGEX: a line of the output of the command that holds this text.
printed() {
	output_of "$1" <"$TRANSCRIPT" | grep -E -- "$2" || { echo "$TRANSCRIPT: $1 gave no $2" >&2 && false; }
}

# leads COMMAND REGEX: the first row of its table.
leads() {
	printed "$1" '█' | head -n 1 | grep -E -- "$2"
}

# share_of COMMAND REGEX: the percentage with which that row begins.
share_of() {
	printed "$1" "$2" | grep -m 1 -Eo '^ *[0-9.]+%' | tr -d ' %' | some_lines
}

# hottest_line COMMAND: of annotated source.
hottest_line() {
	printed "$1" '^ *[0-9]+ +[0-9.]+ :' | sort -rn | head -n 1
}

the_search_is_slow() {
	leads 'operf' 'find_customer +invoices'
	assert_that "$(share_of --tree ' find_customer') > 50"
	[[ $(hottest_line opannotate) =~ 'found->id != id'|'found++' ]]
	printed session:previous ' · -[3-9][0-9]\.[0-9]%, beyond noise'
	leads session:previous ' -[89][0-9]\.[0-9]%\* .* find_customer'
}

@test "a slow program" {
	follow "A slow program" the_search_is_slow
	grep -q '<html' profile.html
}

the_tree_shows_find_price() {
	assert_that "$(share_of --tree ' find_price +shop.py') > 50"
}

find_price_is_slow() {
	the_tree_shows_find_price
	assert_that "$(share_of --tree ' handle +shop.py') > 90"
	[[ $(hottest_line opannotate) =~ 'if name == item'|'for name, price in PRICES' ]]
}

@test "a slow Python service" {
	need python3
	need_bpf_source
	follow "Python" find_price_is_slow
}

@test "the README's example" {
	need python3
	need_bpf_source
	ln -s "$SOURCE/doc" doc
	GUIDE=$SOURCE/README.md follow oplens the_tree_shows_find_price
}

java_is_slow_in_the_same_place() {
	assert_that "$(share_of opreport ' Shop.findPrice\(int\) +Shop.java') > 40"
	leads opreport 'Shop.findPrice'
}

@test "a slow Java service" {
	need javac java
	follow "Java" java_is_slow_in_the_same_place
}

the_lock_is_held_too_long() {
	local in_charge in_bank
	leads operf ' charge '
	printed operf 'of wall time'
	assert_that "$(share_of opreport 'calls .*pthread_mutex_lock') > 40"
	assert_that "$(share_of opreport 'calls ask_bank') > 15"
	in_charge=$(printed optrace '^ +200 +[0-9.]+ s .* charge$' | awk '{ print $2 }')
	in_bank=$(printed optrace '^ +200 +[0-9.]+ s .* ask_bank$' | awk '{ print $2 }')
	assert_that "$in_bank >= 2 && $in_charge > 1.5 * $in_bank"
}

@test "a service that waits" {
	need_wait_hooks
	follow "A service that waits" the_lock_is_held_too_long
}

# Leaves in ./lib what the service would hold had the job run at 03:10, in a zone where it is now past 9.
record_last_night() {
	local began hours
	cp "$SOURCE/daemon/service/daemonrc" config
	opcontrol --config=config --session-dir="$PWD/live" --cgroup="$CGROUP"
	began=$((EPOCHSECONDS / 60))
	CGROUP='' background oprofiled --foreground --config=config
	wait_until opcontrol --config=config --dump
	background python3 shop.py
	wait_until has_warmed_up "$BACKGROUND_PID"
	kill "$BACKGROUND_PID"
	in_cgroup python3 nightly.py
	opcontrol --config=config --dump
	mkdir -p lib/oprofile
	copysession live lib/oprofile/system $((6 * 60 + began % 60 - 10))
	tendsession lib/oprofile/system maintain "$EPOCHSECONDS" $((30 * 86400))
	hours=$((began / 60 % 24 - 9))
	export TZ=LOCAL$hours
}

the_job_made_the_spike() {
	printed --timeline '03:1[01]:.* python3'
	leads --by=process 'python3[.0-9]* nightly\.py \([0-9]+\)'
	assert_that "$(share_of tgid: ' count_duplicates') > 80"
}

@test "last night's spike" {
	need python3 unshare
	need_bpf_source
	[[ $SOURCE$BUILD$PWD != */var/lib/* ]] && unshare --mount mount --bind . /var/lib ||
		skip "cannot lay a folder over /var/lib"
	record_last_night
	follow "Last night's spike" the_job_made_the_spike \
		unshare --mount --propagation=private sh -c 'mount --bind lib /var/lib && exec "$@"' sh
}

the_build_fails() {
	printed --fail-above ' a run · \+[0-9.]+%, beyond noise'
	leads --fail-above '%\* .* find_customer'
	printed --fail-above 'which fails --fail-above=10%'
	printed --fail-above '^exit status 3$'
}

@test "a regression in CI" {
	follow "A regression in CI" the_build_fails
}

@test "no section of the guide is left out above" {
	local heading
	while read -r heading; do
		transcript_in "$GUIDE" "$heading" &>/dev/null || continue
		grep -qF "follow \"$heading\"" "$BATS_TEST_FILENAME"
	done < <(sed -n 's/^##* //p' "$GUIDE")
}
