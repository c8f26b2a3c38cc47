# Recording with BPF and without it.
# shellcheck shell=bash

# has_capability NUMBER
has_capability() {
	(("0x$(awk '/^CapEff/ { print $2 }' /proc/self/status)" >> $1 & 1))
}

need_bpf() {
	need_root
	has_capability 21 || skip "needs CAP_SYS_ADMIN"
	[ -e /proc/sys/kernel/unprivileged_bpf_disabled ] || skip "the kernel has no BPF"
	grep -q '^Seccomp:.0' /proc/self/status || skip "a seccomp filter may forbid BPF"
	! grep -qs '\[confidentiality\]' /sys/kernel/security/lockdown || skip "the kernel is locked down"
	grep -Eq '^ *0 +0 +4294967295$' /proc/self/uid_map || skip "root in a user namespace may not use BPF"
	[ -f "$BUILD/daemon/source/bpf/filter.bpf.elf" ] || skip "built without the BPF programs"
}

# kernel_can_freeze RELEASE VERSION: as uname has them. Debian's true release is in the version.
kernel_can_freeze() {
	local release=$1
	if [[ $2 =~ Debian\ ([0-9.]+) ]]; then release=${BASH_REMATCH[1]}; fi
	[[ $release =~ ^(5\.19\.|6\.[02]\.|6\.1\.([12]?[0-9]|3[0-5])([^0-9]|$)|6\.3\.[0-9]([^0-9]|$)) ]]
}

need_bpf_source() {
	need_bpf
	[ -e /sys/kernel/btf/vmlinux ] || skip "the kernel has no BTF"
	printf '%s\n' 5.15 "$(uname -r)" | sort -CV || skip "the kernel is older than 5.15"
	if kernel_can_freeze "$(uname -r)" "$(uname -v)"; then
		skip "Linux $(uname -r) can freeze when BPF reads a program's memory, so BPF is not used"
	fi
}

# without_bpf COMMAND...
without_bpf() {
	if has_capability 21 || has_capability 39; then
		setpriv --bounding-set=-sys_admin,-bpf "$@"
	else
		"$@"
	fi
}

# Without CAP_SYS_ADMIN, some kernels let root sample nothing.
need_sampling_without_bpf() {
	machine_has sampling without_bpf || skip "nothing may be sampled without CAP_SYS_ADMIN"
}
