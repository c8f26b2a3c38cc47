# Every sample is in the right image, whatever kind of memory its code is in.

load ../lib
load attribution

ALL_KINDS=(program mmap mprotect heap stack memfd zero shared sysv)

# region_at ADDRESS: the names of the report's images whose range holds it.
region_at() {
	local name
	grep -o '[^,"]* (tgid:[0-9]* range:[^)]*)' images.csv | while read -r name; do
		[[ $name =~ range:(0x[0-9a-f]+)-(0x[0-9a-f]+) ]]
		if ((BASH_REMATCH[1] <= $1 && $1 <= BASH_REMATCH[2])); then echo "$name"; fi
	done
}

# Holds the report against what `regions` printed, and lists each kind's image in `names`.
assert_regions_match_clock() {
	local kind address ns name parts=()
	while read -r kind address ns; do
		if [ "$kind" = program ]; then name='*regions'; else name=$(region_at "$address"); fi
		echo "$kind $name" | tee -a names
		parts+=("$(samples 'application=*regions' "image=$name" <images.csv)" "$ns")
	done <clock
	assert_matches_clock "${parts[@]}"
	assert_little_unknown
}

assert_regions_named() {
	grep -q '^mmap anon (tgid:' names
	grep -q '^mprotect anon (tgid:' names
	grep -qE '^heap (\[heap\]|anon) \(tgid:' names
	grep -q '^stack \[stack\] (tgid:' names
	grep -q '^memfd \[memfd:code\] (tgid:' names
	grep -q '^zero \[/dev/zero\] (tgid:' names
	grep -q '^sysv \[SysV\] (tgid:' names
}

@test "a program, two plugins at one address and anonymous code match their own clock" {
	workload self_timing self_timing -ldl
	workload self_timing a.so -shared -fPIC -DPLUGIN=in_plugin_a
	workload self_timing b.so -shared -fPIC -DPLUGIN=in_plugin_b
	daemon_start --event=cpu-clock
	in_cgroup ./self_timing ./a.so ./b.so >clock
	stop_and_report
	read -r program_ns a_ns b_ns anonymous_ns <clock
	assert_matches_clock \
		"$(samples 'image=*self_timing' symbol=in_program <symbols.csv)" "$program_ns" \
		"$(samples 'image=*a.so' symbol=in_plugin_a <symbols.csv)" "$a_ns" \
		"$(samples 'image=*b.so' symbol=in_plugin_b <symbols.csv)" "$b_ns" \
		"$(samples 'image=anon (tgid:*' <symbols.csv)" "$anonymous_ns"
}

@test "a server that copied its drivers into memory before the daemon began matches its clock" {
	workload regions regions
	before_daemon ./regions --stop 700 program drivers >clock
	stop_and_report
	assert_regions_match_clock
	end=$(printf %x $((0x4043dfff | ($(getconf PAGESIZE) - 1))))
	grep -qx "drivers anon (tgid:$BACKGROUND_PID range:0x40000000-0x$end)" names
}

@test "each kind of anonymous region is a bucket of its own" {
	workload regions regions -z execstack
	daemon_start
	in_cgroup ./regions 150 "${ALL_KINDS[@]}" >clock
	stop_and_report
	assert_regions_match_clock
	assert_regions_named
}

@test "so is each kind that was made before the daemon began" {
	workload regions regions -z execstack
	before_daemon ./regions --stop 150 "${ALL_KINDS[@]}" >clock
	stop_and_report
	assert_regions_match_clock
	assert_regions_named
}

@test "code that mremap moved is found at its new address" {
	workload regions regions
	daemon_start
	in_cgroup ./regions 800 program moved >clock
	stop_and_report
	assert_regions_match_clock
}

@test "the vDSO is an image" {
	workload kernel_made kernel_made
	daemon_start
	in_cgroup ./kernel_made vdso
	stop_and_report
	assert_that "$(share 'application=*kernel_made' 'image=[vdso]*' <images.csv) > 25"
	assert_little_unknown
}

@test "kernel time is charged to its application, under the kernel's names" {
	workload kernel_made kernel_made
	daemon_start
	in_cgroup ./kernel_made kernel
	stop_and_report
	assert_that "$(share 'application=*kernel_made' 'image=*kallsyms' <images.csv) > 90"
	assert_that "$(share 'symbol=*chacha*' <symbols.csv) > 25"
}

@test "a BPF program has its name, after it is unloaded" {
	need_root
	[ "$(cat /proc/sys/net/core/bpf_jit_enable)" != 0 ] || skip "the kernel interprets BPF"
	workload kernel_made kernel_made
	daemon_start
	run in_cgroup ./kernel_made bpf
	[ "$status" != 77 ] || skip "$output"
	[ "$status" = 0 ]
	stop_and_report
	assert_that "$(share 'image=bpf_prog_*_multiply' 'symbol=bpf_prog_*_multiply' <symbols.csv) > 80"
}

@test "--image records only the programs named, and counts the rest as filtered" {
	workload three_to_one wanted
	cp wanted unwanted
	daemon_start --image="$PWD/wanted"
	in_cgroup ./wanted 100
	in_cgroup ./unwanted 100
	stop_and_report
	assert_that "$TOTAL > 0 && $(samples "application=$PWD/wanted" <images.csv) == $TOTAL"
	opreport --session-dir="$SESSION" --stats | grep -E 'dropped.filtered +[1-9]'
}
