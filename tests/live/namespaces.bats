# Recording from inside a PID namespace, as in a container.

load ../lib

SPIN='BEGIN { for (i = 0; i < 1e7; i++) sum += i }'

setup() {
	scratch_setup
	need_root
	unshare --pid --fork --mount-proc true || skip "needs PID namespaces"
}

@test "processes outside the namespace are counted as such, under no other's name" {
	background sh -c 'while :; do :; done'
	run -0 unshare --pid --fork --mount-proc sh -ec "
		opcontrol --session-dir=session --start
		awk '$SPIN'
		opcontrol --shutdown"
	opreport --session-dir=session --format=csv >images.csv
	cat images.csv
	assert_that "$(samples 'application=[outside]' 'image=[outside]' <images.csv) > 0"
	assert_that "$(samples 'image=[outside]' <images.csv) == $(samples 'application=[outside]' \
		'image=[outside]' <images.csv)"
	assert_that "$(samples 'application=*awk' 'image=*awk' <images.csv) > 0"
	[[ $(opreport --session-dir=session --stats) == *unknown.outside*--pid=host* ]]
}

@test "the /proc of another namespace is not taken for ours" {
	run -0 unshare --pid --fork operf awk "$SPIN"
	[[ $output == *"/proc is that of another PID namespace"* ]]
	opreport --format=csv >images.csv
	assert_that "$(share 'application=*awk' <images.csv) > 95"
	assert_that "$(unknown_samples) == 0"
}

@test "a shifted clock is refused, and a program that has one is sampled" {
	unshare --time --fork true || skip "needs time namespaces"
	run ! unshare --time --monotonic=-1 --fork operf true
	[[ $output == *"time namespace"* ]]
	unshare --time --fork operf unshare --time --monotonic=-1 --fork awk "$SPIN"
	assert_that "$(opreport --format=csv | share 'application=*awk') > 90"
}
