# A line of the kernel, found by its text. It does nothing unless kernel-debug has left its files.
# shellcheck shell=dash
[ -f /results/debug/vmlinux ] || exit 0
# Mapped from the shared folder, it would be fetched a page at a time.
mkdir /debug
mount -t tmpfs -o size=500M debug /debug
trap 'umount /debug' EXIT
dd if=/results/debug/vmlinux of=/debug/vmlinux bs=1M
set -- --vmlinux=/debug/vmlinux --source-dir=/results/debug --format=json
values='pathname=result->name:string'
touch first second
if ! optrace "$@" -o hits.json "getname_flags@/result->uptr = filename/ $values" \
	-- cat first second 2>refusal.txt; then
	nearest=$(sed -n 's/.*the nearest line that has is \([^ ]*\) .*/\1/p' refusal.txt)
	optrace "$@" -o hits.json "$nearest $values" -- cat first second
fi
optrace "$@" --lines kernel:getname_flags >lines.json
