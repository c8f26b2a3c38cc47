# Not even root may see the kernel's addresses.
# shellcheck shell=dash
sysctl -qw kernel.kptr_restrict=2
start
dd if=/dev/zero of=/dev/null bs=1M count=200
report
