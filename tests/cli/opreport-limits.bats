#!/usr/bin/env bats
# What reports of stacks do with more than they can hold.

load ../lib
load ../report

# A thousand random stacks, with just over ten million frames among them.
setup_file() {
	mkstacks "$BATS_FILE_TMPDIR/deep" 1000 7 50 10100
}

@test "a tree of more than ten million rows is refused, and its advice works" {
	SESSION=$BATS_FILE_TMPDIR/deep
	refused 'this tree has more than 10 million rows' --tree --format=json
	grep -q 'raise --threshold' refused.err
	refused 'this tree has more than 10 million rows' --tree=callers --threshold=0
	report --tree --threshold=10 | grep -E '^1000 +100.000 .* service::Worker::step_0$'
}

@test "under a memory limit a report ends with a message, and leaves no file" {
	SESSION=$BATS_FILE_TMPDIR/deep
	limited() (
		ulimit -d 32768
		report "$@"
	)
	mkdir out
	run -1 limited -c -o out/graph.txt
	[[ $output == 'opreport: out of memory; '*'choose fewer samples with since: and until:'* ]]
	[ -z "$(ls -A out)" ]
	limited -c until:@1700000010 | grep -E '^  10 +.* service::Worker::step_0$'
}

@test "a branch that is large on one side of a difference keeps its small count on the other" {
	make_session old <<<$'app /bin/app\n500 main shrinks leaf\n499 main stays\n1 main rare'
	make_session new <<<$'app /bin/app\n1 main shrinks leaf\n998 main stays\n1 main rare'
	for tree in --tree --tree=callers; do
		report "$tree" --threshold=5 '{' session:old '}' '{' session:new '}' >actual
		grep -E '^1 +0.1000 .* leaf$' actual
		run ! grep rare actual
	done
}
