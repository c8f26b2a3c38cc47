#!/usr/bin/env bats
# opimport of perf.data files: generated ones, and recordings from real hardware.

load ../lib
load ../import

setup_file() {
	workload mkperf "$BATS_FILE_TMPDIR/mkperf" -lzstd
	workload three_to_one "$BATS_FILE_TMPDIR/prog" -fPIE -pie -Wl,--build-id
	export PATH=$BATS_FILE_TMPDIR:$PATH
}

csv() {
	opreport --session-dir="$SESSION" --format=csv "$@" 2>/dev/null
}

# What mkperf writes in that even number of rounds.
assert_rounds() {
	diff <(counts_by_us "$SESSION") - <<-END
		cycles:P a.so $((150 * $1))
		cycles:P b.so $((150 * $1))
		cycles:P fake_net $((100 * $1))
		cycles:P kallsyms $((200 * $1))
		cycles:P prog $((400 * $1))
	END
}

mkperf_of_prog() {
	local prog=$BATS_FILE_TMPDIR/prog
	mkperf --build-id="$(readelf -n "$prog" | sed -n 's/.*Build ID: //p')" \
		--offset="$(offset_of "$prog" one_part)" "$@"
}

@test "every form of recording gives the same counts, from a file or standard input" {
	for form in "" --pipe --zstd=81 "--zstd=83 --pipe" --stacks; do
		# shellcheck disable=SC2086
		mkperf $form 20 >perf.data
		run -0 opimport --session-dir="$SESSION" perf.data
		[[ $output == *"20000 samples imported"* && $output != *warning* ]]
		assert_rounds 20
		opimport --session-dir="$SESSION" - < <(cat perf.data)
		assert_rounds 20
	done
}

@test "a long recording with no marks between its passes is still put in order" {
	mkperf --no-rounds 300 >perf.data
	opimport --session-dir="$SESSION" perf.data
	assert_rounds 300
}

@test "a whole file that was compressed with zstd is read" {
	need zstd
	mkperf 2 | zstd -q >perf.data.zst
	opimport --session-dir="$SESSION" perf.data.zst
	assert_rounds 2
}

@test "both kinds of core of a hybrid CPU count, as one event" {
	mkperf --hybrid 2 >perf.data
	opimport --session-dir="$SESSION" perf.data
	assert_rounds 2
}

@test "the generated recording reads the same in perf report" {
	need perf
	mkperf 20 >perf.data
	assert_equals_perf perf.data
}

@test "recordings from real hardware have perf report's counts in every image" {
	need perf
	[ -d "$SHARED/data/perf-data" ] || skip "there is no $SHARED/data/perf-data"
	for file in "$SHARED"/data/perf-data/*.data; do
		echo "$file"
		assert_equals_perf "$file"
	done
}

@test "a binary names its samples only if it has the recorded build-id" {
	mkperf_of_prog 2 >perf.data
	mkdir right wrong
	cp "$BATS_FILE_TMPDIR/prog" right
	cp "$BATS_FILE_TMPDIR/mkperf" wrong/prog
	opimport --session-dir="$SESSION" --image-path=wrong perf.data
	[ "$(csv -l | samples image=/opt/prog symbol=/opt/prog)" = 800 ]
	opimport --session-dir="$SESSION" --image-path=wrong,right perf.data
	rm -r right
	[ "$(csv -l | samples symbol=one_part)" = 800 ]
}

@test "with no recorded build-id, a supplied binary names its samples only with --force" {
	mkdir -p root/opt
	cp "$BATS_FILE_TMPDIR/prog" root/opt
	for form in --zstd=81 --pipe; do
		mkperf $form --offset="$(offset_of root/opt/prog one_part)" 2 >perf.data
		run -0 opimport --session-dir="$SESSION" --root=root - <perf.data
		[[ $output == *"3 sampled files have no names"*--force* ]]
		[ "$(csv -l | samples image=/opt/prog symbol=/opt/prog)" = 800 ]
		opimport --session-dir="$SESSION" --root=root --force - < <(cat perf.data)
		[ "$(csv -l | samples symbol=one_part)" = 800 ]
	done
}

@test "--force overrides no build-id, and names no path that was two files" {
	mkdir given
	cp "$BATS_FILE_TMPDIR/prog" given
	for doubt in --build-id=0123456789abcdef --rebuilt; do
		mkperf $doubt --offset="$(offset_of given/prog one_part)" 2 >perf.data
		run -0 opimport --session-dir="$SESSION" --image-path=given --force perf.data
		[ "$(csv -l | samples image=/opt/prog symbol=/opt/prog)" = 800 ]
	done
	[[ $output == *"/opt/prog was more than one file"* ]]
}

@test "a device and inode that the kernel flagged as a build-id are not taken for one" {
	mkdir given
	cp "$BATS_FILE_TMPDIR/prog" given
	for major in 0 8 254 259; do
		mkperf_of_prog --leaked=$major 2 >perf.data
		opimport --session-dir="$SESSION" --image-path=given perf.data
		[ "$(csv -l | samples symbol=one_part)" = 800 ]
	done
	# perf copies the false one into its table.
	mkperf --leaked=8 --build-id=0100000034120000 --offset="$(offset_of given/prog one_part)" 2 >perf.data
	opimport --session-dir="$SESSION" --image-path=given --force perf.data
	[ "$(csv -l | samples symbol=one_part)" = 800 ]
}

@test "deferred user chains are joined to their samples, and a stack that lacks its own is cut" {
	for form in "" --pipe; do
		# shellcheck disable=SC2086
		mkperf_of_prog $form --stacks --deferred 20 >perf.data
		opimport --session-dir="$SESSION" --image-path="$BATS_FILE_TMPDIR" perf.data
		assert_rounds 20
		opexport --session-dir="$SESSION" --format=folded >folded
		[ "$(awk '/^prog;.*one_part;/ { sum += $NF } END { print sum }' folded)" = 18000 ]
		grep -E '^prog;\[truncated\];[^;]*fake_net[^;]* 2000$' folded
		[ "$(account stack.no_user_state --session-dir="$SESSION")" = 2000 ]
	done
}

@test "a kallsyms names the kernel only if its text is where the recording has it" {
	mkperf 2 >perf.data
	printf '%s\n' 'ffffffff81000000 T _text' 'ffffffff81000100 T busy' 'ffffffff81001000 T _etext' >kallsyms
	opimport --session-dir="$SESSION" --kallsyms=kallsyms perf.data
	[ "$(csv -l | samples symbol=busy)" = 400 ]
	sed -i s/ffffffff81/ffffffff92/ kallsyms
	run -1 opimport --session-dir="$SESSION" --kallsyms=kallsyms perf.data
	[[ $output == *"does not have the kernel where the recording does"* ]]
}

@test "call chains become stacks, unless they are not wanted" {
	mkperf_of_prog --stacks 2 >perf.data
	opimport --session-dir="$SESSION" perf.data
	opreport --session-dir="$SESSION" --stats | grep -q 'stack\.'
	opimport --session-dir="$SESSION" --callgraph=0 perf.data
	run -0 opreport --session-dir="$SESSION" --stats
	[[ $output != *stack.* ]]
}

@test "an import ends at the file's mtime, and can be cut by time" {
	mkperf 10 >perf.data
	touch -d 2020-02-02T10:00:10Z perf.data
	opimport --session-dir="$SESSION" perf.data
	assert_within 10 "$(csv since:2020-02-02T10:00:06Z | samples)" 4000
}

@test "a cut file is imported up to the cut, with a warning" {
	for form in "" --pipe --zstd=81; do
		# shellcheck disable=SC2086
		mkperf $form 20 >whole.data
		head -c $(($(stat -c %s whole.data) / 2 | 1)) whole.data >cut.data
		run -0 opimport --session-dir="$SESSION" cut.data
		[[ $output == *"warning: cut.data is cut off at byte"* ]]
		assert_within 1500 "$(csv | samples)" 10000
	done
}

@test "a file that perf never finished, or that is damaged within, gives what it can" {
	mkperf 4 >perf.data
	cp perf.data damaged.data
	head -c 100000 perf.data >unfinished.data
	integer 8 0 | dd of=unfinished.data bs=1 seek=48 conv=notrunc status=none
	run -0 opimport --session-dir="$SESSION" unfinished.data
	[[ $output == *"perf did not finish it"* ]]
	assert_within 100 "$(csv | samples event=cycles)" 2050
	integer 200 0 | dd of=damaged.data bs=1 seek=100000 conv=notrunc status=none
	run -0 opimport --session-dir="$SESSION" damaged.data
	[[ $output == *"is damaged at byte"* ]]
	assert_within 100 "$(csv | samples)" 2050
}

@test "what is not a recording is refused by name, and no session is touched" {
	mkperf 2 >perf.data
	opimport --session-dir="$SESSION" perf.data
	: >empty
	echo hello >text
	gzip <perf.data >packed
	head -c 60 perf.data >stub
	mkperf 0 >idle
	printf 2ELIFREP%s 12345678 >swapped
	cp "$BATS_FILE_TMPDIR/prog" .
	mkdir folder
	for case in "empty:is empty" "text:is text" packed:gzip "stub:cut or damaged" \
		"idle:holds no samples" swapped:big-endian prog:ELF "folder:no samples of OProfile" \
		"missing:No such file"; do
		run -1 opimport --session-dir="$SESSION" "${case%%:*}"
		[[ $output == *"${case%%:*}"*"${case#*:}"* ]]
	done
	assert_rounds 2
	[ ! -e "$SESSION/samples/previous" ]
}

@test "earlier samples are set aside under a free name, or added to on request" {
	for rounds in 2 4 6; do
		mkperf $rounds >perf.data
		run -0 opimport --session-dir="$SESSION" perf.data
	done
	[[ $output == *"now session:previous-2"* ]]
	[ "$(csv session:previous | samples)" = 2000 ]
	[ "$(csv session:previous-2 | samples)" = 4000 ]
	opimport --session-dir="$SESSION" --append perf.data
	assert_rounds 12
}

@test "an import that is stopped before it has stored anything leaves the current session" {
	mkperf 2 >perf.data
	opimport --session-dir="$SESSION" perf.data
	mkperf --pipe 20 >pipe.data
	mkfifo fifo
	opimport --session-dir="$SESSION" - <fifo 2>told 3>&- &
	local pid=$! pipe
	exec {pipe}>fifo
	# This is more than a pipe holds, so the import is under way when it returns.
	cat pipe.data >&"$pipe"
	kill $pid
	wait $pid || true
	# On a busy machine, the time to store may have come. Either way, something is current.
	[ "$(csv | samples)" -gt 0 ]
	exec {pipe}>&-
}

@test "bad command lines say what is wanted" {
	run -1 opimport
	[[ $output == *"nothing to import"* ]]
	run -1 opimport a b
	[[ $output == *--append* ]]
	run -1 opimport --sesion-dir=x a
	[[ $output == *"did you mean --session-dir"* ]]
	run -1 opimport --root=nowhere a
	[[ $output == *"--root nowhere"* ]]
}
