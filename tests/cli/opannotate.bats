#!/usr/bin/env bats
# opannotate, on a real program with counts that are known exactly.

load ../lib
load ../report
load ../annotate

setup() {
	scratch_setup
	need cc readelf
	build_app
}

# The sampled lines of annotated source, as "COUNT TEXT" with the comment that marks each.
marked() {
	sed -n 's|^ *\([0-9]\+\) .*/\* \([a-z]\+\) \*/$|\1 \2|p' | paste -sd,
}

@test "source has the counts on their lines, and totals for files and functions" {
	app_rows | make_session
	annotate -s >out 2>err
	[ ! -s err ]
	grep -qxF " * Total samples for file : \"$PWD/src/app.c\"" out
	grep -qxF ' *   1000 100.000' out
	grep -qxF $'   300 30.0000 :\twhile (rounds--) /* loop */' out
	grep -qxF '               :unsigned long total;' out
	grep -qF 'hot(unsigned long rounds) /* hot total:    900 90.0000 */' out
	[ "$(marked <out)" = "600 inlined,300 loop,100 call" ]
	annotate -s --inline | grep -F '/* mix total:    600 60.0000 */'
}

@test "several events stand side by side" {
	{ echo "event cycles"; app_rows; echo "event cache-misses"; echo "7 $(at hot 15)"; } | make_session
	annotate -s >out
	grep -qE '^ +(300 30.0000     7 100.000|7 100.000   300 30.0000)   :.*loop' out
	grep -qE '^ {31}:unsigned long total;' out
}

@test "assembly is objdump's, once, with every sample" {
	need objdump
	app_rows | make_session
	annotate -a >out
	[ "$(margin_sum <out)" = 1000 ]
	[ "$(grep -c '^[0-9a-f]* <hot>: /\* hot total:    900 90.0000 \*/$' out)" = 1 ]
	grep -qE '(call|bl) +[0-9a-f]+ <hot>$' out
	instructions() { sed -n 's/^.* \([0-9a-f]\+:\)\t/\1/p' | sed 's/ *<.*//; s/[[:space:]]\+/ /g'; }
	diff <(annotate -a -i cold | instructions) \
		<(objdump --no-show-raw-insn --disassemble=cold app | instructions)
	annotate -a | cmp - out
}

@test "calls to other libraries are named, with and without a PLT" {
	printf 'app %s\n1 main\n' "$APP" | make_session
	annotate -a | grep -E '<(__isoc23_)?strtoul@plt>'
	[ "$(uname -m)" = x86_64 ] || return 0
	build_app -fno-plt
	printf 'app %s\n1 main\n' "$APP" | make_session
	annotate -a >out
	grep -E 'strtoul@got>' out
	grep -F '<total>' out
}

@test "source and assembly come together" {
	app_rows | make_session
	annotate -sa >out
	[ "$(margin_sum <out)" = 1000 ]
	grep -A1 -m1 ':.*/\* inlined \*/' out | tail -1 | grep '^   600 60.0000 :'
}

@test "objdump's common parameters keep their meaning" {
	app_rows | make_session
	annotate -a --objdump-params='-l --show-raw-insn' >out
	grep -qx " *:$PWD/src/app.c:15" out
	grep -qE $':\t([0-9a-f]{2} )+ *\t[a-z]' out
	fails_with '"--reloc" has no meaning' annotate -a --objdump-params=--reloc
	[ "$(uname -m)" = x86_64 ] || return 0
	for option in --intel --objdump-params=-Mintel '--objdump-params=-M intel' --objdump-params=-M,intel; do
		annotate -a "$option" | grep -q 'QWORD PTR \[rbp'
	done
}

@test "stripped code is annotated under its address" {
	app_rows | make_session
	strip app
	annotate -a >out
	[ "$(margin_sum <out)" = 1000 ]
	grep -qE '^[0-9a-f]+ <app\+0x[0-9a-f]+>: .* 900 90.0000' out
	run -1 grep 'no code' out
	fails_with 'no sample has a source line' annotate -s
}

@test "another build's code is never shown, and the counts still are" {
	app_rows | make_session
	mkdir old && cp app old/
	build_app -O2
	fails_with 'none of the sampled code' annotate -a
	[ "$(margin_sum <failed.out)" = 1000 ]
	[ "$(grep -c '(no code)' failed.out)" = 3 ]
	grep -q 'not the build that was sampled' failed.err
	[ "$(annotate -s -p old | marked)" = "600 inlined,300 loop,100 call" ]
}

@test "the kernel and anonymous code without bytes list their addresses and the way out" {
	{ app_rows; printf '30 kernel!read_zero+4\n700 anon@7!?+16\n'; } | make_session
	annotate -a >out 2>err
	[ "$(margin_sum <out)" = 1730 ]
	grep -q -- --vmlinux out
	grep -q -- --keep-code err
}

@test "CRLF, CR, a BOM, Latin-1 and a missing last newline leave the lines right" {
	original=$SOURCE/tests/workloads/annotated.c
	for change in 's/\n/\r\n/g' 's/\n/\r/g' 's/^/\xef\xbb\xbf/' 's/hot loop/caf\xe9/' 's/\n$//'; do
		LC_ALL=C sed -z "$change" "$original" >src/app.c
		build_app
		rm -rf "$SESSION" tree
		app_rows | make_session
		annotate -s >out
		[ "$(marked <out)" = "600 inlined,300 loop,100 call" ]
		iconv -f UTF-8 -t UTF-8 out >/dev/null
		annotate -s -o tree
		sed -n 15p "tree/$PWD/src/app.c" | grep -x '   300 30.0000 :.*/\* loop \*/'
		sed -n 29,30p "tree/$PWD/src/app.c" | paste -sd, | grep -x ' *:},/\* '
	done
}

@test "control bytes in a source or a name reach no terminal" {
	sed -i 's/hot loop/\x1b]0;title\x07 \xc2\x9b/' src/app.c
	build_app
	{ app_rows; echo '5 /lib/x.so!a%1b[2J*/b'; } | make_session
	{ annotate -s && annotate -sa; } >out 2>&1
	grep -qF '\x1b]0;title\x07' out
	grep -qF '/* a\x1b[2J*\/b total:' out
	run -1 env LC_ALL=C grep $'[\x1b\x07\x9b]' out
}

@test "sources that are missing share one warning, which names the busiest" {
	for name in one two three; do echo "int $name(void) { return 1; }" >$name.c; done
	build_app one.c two.c three.c
	rm one.c two.c three.c
	{ app_rows; printf '%s\n' '5 one' '50 two' '1 three'; } | make_session
	for options in -s -sa '-s -o tree'; do
		# shellcheck disable=SC2086
		annotate $options >out 2>err
		[ "$(wc -l <err)" = 1 ]
		grep -qF "3 sources were not found, among them $PWD/two.c;" err
	done
	[ "$(annotate -s | grep -c 'Warning: the source .* was not found')" = 3 ]
	fails_with 'no source was found' annotate -s -o tree --include-file=one.c
	grep -qF 'one.c was not found; give its folder' failed.err
}

@test "a newer, shorter or missing source is said to be so" {
	app_rows | make_session
	touch -d '+1 hour' src/app.c
	annotate -s 2>err | grep 'Warning: .* is newer than'
	grep -q 'is newer than' err
	annotate -sa 2>&1 >/dev/null | grep 'is newer than'
	sed -i '12,$d' src/app.c && touch -d '-1 hour' src/app.c
	[ "$(annotate -s 2>err | margin_sum)" = 1000 ]
	grep -q 'ends before its sampled line 22' err
	rm src/app.c
	annotate -s 2>err | grep -xF '   300 30.0000 :/* line 15 */'
	grep -q 'app.c was not found' err
	mkfifo src/app.c
	annotate -s 2>&1 | grep 'not a regular file'
}

@test "search and base dirs find a source that has moved" {
	app_rows | make_session
	mv src moved
	[ "$(annotate -s -b "$PWD/src/" -d nowhere,moved | marked)" = "600 inlined,300 loop,100 call" ]
	annotate -s -d moved | grep -xF ' * Read from moved/app.c'
	fails_with '--base-dirs needs --search-dirs' annotate -s -b /src
}

@test "globs and thresholds choose files and functions" {
	{ app_rows; echo '10 /lib/w.so!spin'; } | make_session
	files() { annotate -s "$@" | sed -n 's|^ \* Total samples for file : ".*/\(.*\)"|\1|p' | paste -sd,; }
	[ "$(files)" = app.c,demo.c ]
	[ "$(files -t 5)" = app.c ]
	[ "$(files --include-file='*/demo.c')" = demo.c ]
	[ "$(files --exclude-file=demo.c)" = app.c ]
	[ "$(annotate -a -t 50 | margin_sum)" = 900 ]
	fails_with 'leave no sampled file' annotate -s --include-file=none.c
	fails_with 'lower the --threshold' annotate -a -t 99
}

@test "--context shows only what is around the samples" {
	app_rows | make_session
	annotate -s --context=1 >out
	[ "$(marked <out)" = "600 inlined,300 loop,100 call" ]
	grep -qF 'x = mix(x);' out
	grep -A2 -F '/* ... line 14 */' out | grep -q loop
	run -1 grep -F 'return x;' out
	[ "$(annotate -a --context=0 | grep -cE $'[0-9a-f]:\t')" = 3 ]
}

@test "hot lines are coloured on a terminal, unless NO_COLOR says otherwise" {
	need script
	app_rows | make_session
	on_terminal() { env TERM=xterm "$@" script -qec "opannotate --session-dir='$SESSION' -s" /dev/null </dev/null; }
	on_terminal NO_COLOR= | grep -F $'\e[1;31m   600'
	[ "$(on_terminal NO_COLOR=1 | grep -c $'\e\\[[0-9;]*m')" = 0 ]
	annotate -a --color=always | grep -qF $'\e[1;31m   600'
}

@test "--output-dir replaces its own files and nothing else" {
	app_rows | make_session
	annotate -s -o tree
	annotate -s -o tree
	[ "$(tree_of tree)" = ".$PWD/src/app.c" ]
	echo mine >"tree/$PWD/src/app.c"
	fails_with 'is in the way' annotate -s -o tree
	[ "$(cat "tree/$PWD/src/app.c")" = mine ]
	rm -r "tree/$PWD/src" && ln -s "$PWD/src" "tree/$PWD/src"
	fails_with 'is a link' annotate -s -o tree
	cmp src/app.c "$SOURCE/tests/workloads/annotated.c"
}

@test "--output-dir keeps relative names inside, and off their sources" {
	mkdir build
	(cd build && cc -O0 -g -fdebug-prefix-map="$PWD"=. -o ../app ../src/app.c)
	app_rows | make_session
	cd build
	annotate -s -o tree
	[ "$(tree_of .)" = ./tree/src/app.c ]
	fails_with 'is in the way' annotate -s -o ..
	cmp ../src/app.c "$SOURCE/tests/workloads/annotated.c"
}

@test "options that do not go together are refused" {
	fails_with 'give --source, --assembly or both' annotate
	fails_with 'for sources alone' annotate -a -o tree
	fails_with 'for sources alone' annotate -a --include-file=a.c
	fails_with 'needs --assembly' annotate -s --intel
	fails_with 'only opreport shows differences' annotate -s '{' a '}' '{}'
}
