# What every scene may call. SESSION is a folder for its samples.
# shellcheck shell=dash

# load_module NAME...: those that the scene's `modules:` line names.
load_module() {
	local name file
	for name; do
		while read -r file; do
			grep -q "^$(echo "${file%.ko}" | tr - _) " /proc/modules || insmod "/modules/$file"
		done <"/modules/$name.list"
	done
}

# limit_sample_rate HZ: also stops the kernel from lowering the limit, as it does when emulated.
limit_sample_rate() {
	sysctl -qw kernel.perf_cpu_time_max_percent=25 kernel.perf_event_max_sample_rate="$1" \
		kernel.perf_cpu_time_max_percent=0
}

# start [OPCONTROL_OPTION...]: samples the whole machine.
start() {
	opcontrol --session-dir="$SESSION" "$@" --start
}

# report: shuts the daemon down, and leaves opreport's tables in files. Warnings go to `warnings`.
report() {
	opcontrol --shutdown
	opreport --session-dir="$SESSION" >images.txt 2>warnings
	opreport --session-dir="$SESSION" -l --format=csv >symbols.csv
	opreport --session-dir="$SESSION" --stats >stats.txt
	opreport --session-dir="$SESSION" --stats --format=csv >stats.csv
}

# as_nobody COMMAND_LINE
as_nobody() {
	su nobody -c "PATH=$PATH; $1"
}
