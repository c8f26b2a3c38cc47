# A program's holes cost its owner nothing, and must not be read or stored by a recorder.
# shellcheck disable=SC2016

load ../lib

GIB=$((1 << 30))

# field FILE OFFSET: a 64-bit number of its headers.
field() {
	od -An -tu8 -j "$2" -N 8 "$1" | tr -d ' '
}

# set_field FILE OFFSET VALUE
set_field() {
	local byte
	for byte in {0..7}; do printf '%b' "\\x$(printf %02x $(($3 >> 8 * byte & 255)))"; done |
		dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

# section_at FILE NAME: where its header lies.
section_at() {
	local index
	index=$(readelf -SW "$1" 2>/dev/null | sed -n "s/^ *\[ *\([0-9]*\)\] $2 .*/\1/p")
	echo $(($(field "$1" 40) + 64 * index))
}

# stretch FILE SECTION SIZE: moves it to the end of the file, where a hole makes up that size.
stretch() {
	local header end
	header=$(section_at "$1" "$2")
	end=$((($(stat -c %s "$1") + 4095) / 4096 * 4096))
	dd if="$1" of=contents bs=1 skip="$(field "$1" $((header + 24)))" \
		count="$(field "$1" $((header + 32)))" status=none
	truncate -s $end "$1" && cat contents >>"$1" && truncate -s $((end + $3)) "$1"
	set_field "$1" $((header + 24)) $end
	set_field "$1" $((header + 32)) "$3"
}

# Records `app`, which must be named, with under a tenth of its holes read or stored.
assert_cheap() {
	local bytes
	[ "$(du -k app | cut -f 1)" -lt 1024 ] || skip "this file system has no holes"
	[ -r /proc/self/io ] || skip "the kernel does not count what a process reads"
	# A shell's count includes that of all the children that it has waited for.
	bytes=$(sh -c '"$@" >&2 && sed -n "s/^rchar: //p" /proc/$$/io' sh \
		operf -g --events=cpu-clock:500000:0:0:1 "$@" ./app plain 100)
	assert_that "$bytes > 0 && $bytes < $GIB / 10"
	assert_that "$(du -sk oprofile_data | cut -f 1) < 16384"
	rm app
	assert_that "$(opreport -l --format=csv | share 'image=*app' symbol=inner) > 80"
}

@test "a hole after a program is not read, with a build-id or without, nor filled in its copy" {
	for id in sha1 none; do
		workload housed app -Wl,--build-id=$id
		truncate -s $GIB app
		assert_cheap --keep=binaries --keep-quota=4G
	done
}

@test "nor is one in its code, symbols, names or relocations" {
	workload housed app
	stretch app .fini $GIB
	stretch app .symtab $((GIB / 6 / 24 * 24))
	stretch app .strtab $((GIB / 3))
	stretch app .rela.dyn $((GIB / 6 / 24 * 24))
	assert_cheap
}

@test "a sparse file has the identity of a full copy of it" {
	workload housed app -Wl,--build-id=none
	truncate -s 3M app && echo end >>app && truncate -s 5M app
	operf --events=cpu-clock:500000:0:0:1 --keep=none ./app plain 100
	cp --sparse=never app full && mv full app
	assert_that "$(opreport -l --format=csv | share 'image=*app' symbol=inner) > 80"
}

@test "a header that claims millions of sections is refused before libelf sees it" {
	workload housed app
	table=$(field app 40)
	set_field app $((table + 32)) 8000000
	head -c 2 /dev/zero | dd of=app bs=1 seek=60 conv=notrunc status=none
	truncate -s $GIB app
	run symbolize name app <<<0
	[[ $output == *"its ELF header is damaged"* ]]
}
