# What the tests of the daemon's life share.
# shellcheck shell=bash

# A tenth of a second of work or so, in the sampled cgroup.
work() {
	in_cgroup awk 'BEGIN { for (i = 0; i < 3e6; i++) sum += i }'
}

# total [SPECIFICATION...]: the samples in SESSION, or 0.
total() {
	opreport --session-dir="$SESSION" --format=csv "$@" 2>/dev/null | samples
}

has_samples() {
	[ "$(total)" -gt 0 ]
}
