#!/bin/bash
set -eu
# repeat COUNT BYTES
repeat() {
	local i
	for ((i = 0; i < $1; i++)); do printf '%b' "$2"; done
}
pointer='\0\0\1\0\0\0\0\0' zero='\0\0\0\0\0\0\0\0'
for version in 0 1 2 3 4; do
	# Memory in which every pointer leads to more of the same, and is the thread's id too.
	{ printf '%b' "\\$version\\026\\1\\0\\0\\0\\0\\0" && repeat 127 "$pointer"; } >memory-$version
	# A capture: a frame with its names and lines, and an entry at 0x1010.
	printf '%b' "\\$version\\026\\0\\0\\0\\0\\0\\0$pointer\\1\\0\\0\\0\\0\\0\\0\\0\\2\\0\\0\\0\\1\\0\\0\\0" \
		'\7\0\0\0\4\0\4\0\4\0\1\2\1\0\0\0main\0\0\0\0a\0\0\041\0\0\0\0\350\2\330\1\0\0\0\0' \
		"\\020\\020\\0\\0\\0\\0\\0\\0$zero\\0\\0\\0\\0\\2\\0\\0\\0" >capture-$version
done
sed 's/0x0363/0x030e/' "$SOURCE/tests/workloads/python_future.c" |
	cc -D_GNU_SOURCE -I"$SOURCE/tests/workloads" -O2 -s -rdynamic -x c -o file -
