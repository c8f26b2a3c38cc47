# What the tests of the daemon's life share.
# shellcheck shell=bash

# A tenth of a second of work or so, in the sampled cgroup.
work() {
	in_cgroup awk 'BEGIN { for (i = 0; i < 3e6; i++) sum += i }'
}

# total [SPECIFICATION...]: the samples in SESSION, or 0.
# shellcheck disable=SC2120
total() {
	if opreport --session-dir="$SESSION" --format=csv "$@" >total.csv 2>total.err; then
		samples <total.csv
	else
		grep -qi 'no sample' total.err && echo 0
	fi
}

has_samples() {
	[ "$(total)" -gt 0 ]
}
