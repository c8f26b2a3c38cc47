# A line of the kernel, found by its text. It does nothing unless kernel-debug has left its files.
# shellcheck shell=dash
# machine: smp
[ -f /results/debug/vmlinux ] || exit 0
# Mapped from the shared folder, it would be fetched a page at a time.
dd if=/results/debug/vmlinux of=/dev/vmlinux bs=1M
trap 'rm /dev/vmlinux' EXIT
set -- --vmlinux=/dev/vmlinux --source-dir=/results/debug --format=json
values='pathname=result->name:string'
touch first second
if ! time optrace "$@" -o hits.json "getname_flags@/result->uptr = filename/ $values" \
	-- cat first second 2>refusal.txt; then
	nearest=$(sed -n 's/.*the nearest line that has is \([^ ]*\) .*/\1/p' refusal.txt)
	optrace "$@" -o hits.json "$nearest $values" -- cat first second
fi
optrace "$@" --lines kernel:getname_flags >lines.json
