# What optrace lists and refuses, none of which takes a probe.

load ../lib
load ../trace

setup_file() {
	build_traced
}

setup() {
	scratch_setup
	need jq
	cp "$PROGRAMS"/* .
}

@test "--list gives demangled names, inlined functions and USDT probes" {
	[ "$(optrace --list 'Baz::Foo::do*' -- ./calls)" = $'Baz::Foo::dofizz\nBaz::Foo::dolart' ]
	optrace --format=json --list ./traced:note >hits
	is 'map([.probe, .function, .places, .inlined])' '[["./traced:note","note",2,2]]'
	[ "$(optrace --list './libplugin.so:usdt:*')" = $'usdt:life:loaded\nusdt:my_events:run' ]
	optrace --list 'libc:inet_p*' | grep -qx libc:inet_pton
}

@test "--lines numbers the lines that have code, and its JSON names a probe for each" {
	optrace --lines inspect -- ./traced >text
	grep -q '^ *6  *sink += shape->id;' text
	grep -q '^  */\* A line without code' text
	optrace --format=json --lines inspect -- ./traced >hits
	is 'map(select(.source | test("the middle|without code")) | [.probe, .offset, .has_code])' \
		'[[null,4,false],["inspect:6",6,true]]'
}

@test "--vars gives each variable's type, and whether it exists there" {
	optrace --format=json --vars inspect -- ./traced-O0 >hits
	is 'map([.name, .kind, .available])' \
		'[["shape","argument",true],["turn","argument",true],["doubled","local",false]]'
	is '.[0].type' '"struct shape *"'
	optrace --vars 'usdt:./libplugin.so:my_events:run' | grep -qx '    s64 arg2'
}

@test "a moved source is found through --source-dir, with a BOM and CRLF" {
	mkdir src moved
	printf 'int main(void)\n{\n\tvolatile int a = 1;\n\treturn a - 1;\n}\n' >src/a.c
	cc -g -o a src/a.c
	{ printf '\xef\xbb\xbf'; sed 's/$/\r/' src/a.c; } >moved/a.c
	rm -r src
	refuses --source-dir --list 'main@/a - 1;$/' -- ./a
	[ "$(optrace --source-dir=moved --list 'main@/a - 1;$/' -- ./a)" = main:3 ]
}

@test "what cannot be timed or weighed is refused, and nothing runs" {
	refuses 'only a whole function can be timed' --latency inspect%return -- ./traced
	refuses 'inlined everywhere' --latency note -- ./traced
	refuses 'go with --slower-than' --latency --count inspect -- ./traced
	refuses 'several channels' --latency inspect --channel b step -- ./traced
	refuses "such as 200us, 5ms or 10s, and not 'soon'" --slower-than=soon inspect -- ./traced
	refuses "and not '0'" --duration=0 inspect -- ./traced
	refuses 'add --session-dir' --weight=turn inspect -- ./traced
	refuses 'in --weight: cannot read tern' --weight=tern --session-dir=s inspect -- ./traced
	refuses 'takes one value' --weight=turn+1 --session-dir=s inspect -- ./traced
	[ ! -e s ]
}

@test "a place that is not there is refused with the nearest that is, and nothing runs" {
	refuses 'did you mean inspect?' inspekt -- ./traced load ./libplugin.so
	refuses 'did you mean Baz::Foo::dolart?' dolart -- ./calls
	refuses 'inet_pton' libc:inet_ptn -- ./calls
	refuses 'libc:fork' fork -- ./traced
	refuses 'the nearest line that has is inspect:5' inspect:4 -- ./traced
	refuses 'the nearest line that has is traced_calls.cpp:' traced_calls.cpp:1 -- ./calls
	refuses 'matches 2 lines; choose one of inspect:5' 'inspect@/note/' -- ./traced
	refuses 'no line of inspect matches' 'inspect@/absent/' -- ./traced
	refuses 'inlined everywhere' note%return -- ./traced
	refuses 'over the limit of 1000' 'libc:*' -- ./calls
	refuses 'over the limit of 2' --max-places=2 '*' -- ./calls
	refuses 'not an ELF' "$SOURCE/COPYING:main" -- ./calls
}

@test "a value that is not there is refused with those that are" {
	echo 'int main(int argc, char **argv) { int gone; return argc > 5; }' >a.c
	cc -g -O2 -o a a.c
	refuses 'optimised out; those that exist there are argc, argv' 'main gone' -- ./a
	refuses 'no such variable; those that exist there are n' step --if 'm == 2' -- ./traced
	refuses 'has no member nam; it has name, tag' 'inspect shape->nam' -- ./traced
	refuses 'only FUNCTION%return has it' 'step retval' -- ./traced
	refuses 'compares a string with a number' step --if 'comm == 3' -- ./traced
	strip --strip-debug traced
	refuses 'build it with -g' 'step n' -- ./traced
	refuses 'build it with -g' step:1 -- ./traced
}

@test "a kernel without kprobes says so" {
	[ ! -d /sys/bus/event_source/devices/kprobe ] || skip "this kernel has kprobes"
	refuses 'without kprobes' kernel:vfs_read -- ./calls
}

@test "a bad command line is refused in one sentence" {
	refuses 'there is no probe' -- ./calls
	refuses 'nothing to trace' main
	refuses 'one target' main --pid 1 -- ./calls
	refuses 'the channel b has no probe' --channel a main --channel b -- ./calls
	refuses 'two channels called a' --channel a main --channel a main -- ./calls
	refuses 'cannot read the filter' main --if 'a = 2' -- ./calls
	refuses "no type 'text'" 'main argv:text' -- ./calls
	refuses 'use text or json' --format=xml main -- ./calls
	refuses --count --cuont main -- ./calls
	refuses 'cannot write' -o absent/hits main -- ./calls
	run -127 optrace main -- ./absent
}

@test "a line that the linker removed has no code, though its addresses fall in another function" {
	{
		echo 'volatile int sink; void removed(void) {'
		seq -f 'sink = %g;' 1000
		echo '} int main(void) {'
		seq -f 'sink = %g;' 100
		echo '}'
	} >gc.c
	cc -g -ffunction-sections -Wl,--gc-sections -o gc gc.c
	for line in 150 190 450 500; do refuses "gc.c:$line has no code" --list gc.c:$line -- ./gc; done
	optrace --list gc.c:1010 -- ./gc | grep -q gc.c:1010
}
