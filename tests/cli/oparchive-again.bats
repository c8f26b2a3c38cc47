# Adding to an archive, and being stopped on the way: no session loses its code or its sources.
load ../lib
load ../report
load ../annotate

setup() {
	scratch_setup
	need cc readelf objcopy
}

archive() {
	oparchive --session-dir="$SESSION" "$@"
}

# version N [FLAG...]: builds and records session:vN, whose code differs and whose loop says vN.
version() {
	mkdir -p src
	sed "s/2654435761/265443576$1/; s|/\* loop \*/|/* v$1 */|" "$SOURCE/tests/workloads/annotated.c" >src/app.c
	build_app "${@:2}"
	app_rows >rows
	${AFTER_BUILD:-true}
	make_session "v$1" <rows
}

strip_app() {
	objcopy --only-keep-debug app app.dbg
	objcopy --strip-all --add-gnu-debuglink=app.dbg app
}

# is_whole N [ARCHIVE]: that session has its own code and source, and raises no doubt.
is_whole() {
	opannotate -s "archive:${2:-kept}" "session:v$1" 2>err | grep "^   300 30.0000 :.* v$1 "
	opannotate -sa "archive:${2:-kept}" "session:v$1" 2>>err | grep -F "/* v$1 */"
	diff err /dev/null
}

# three_versions [FLAG...]
three_versions() {
	for n in 1 2 3; do
		version $n "$@"
		archive -s -o kept session:v$n
	done
	rm -r app* src
	for n in 1 2 3; do is_whole $n; done
}

@test "each session that is added keeps its own build and source" {
	three_versions -Wl,--build-id
	[ "$(find kept/usr/lib/debug/.build-id -type f | wc -l)" = 2 ]
	oparchive -s -o again.d archive:kept 'session:v*'
	for n in 1 2 3; do is_whole $n again.d; done
}

@test "so it does without a build-id" {
	three_versions -Wl,--build-id=none
}

@test "and with a separate debug file" {
	AFTER_BUILD=strip_app
	three_versions -Wl,--build-id
}

@test "and with a separate debug file, but no build-id" {
	AFTER_BUILD=strip_app
	three_versions -Wl,--build-id=none
}

@test "and with split DWARF" {
	three_versions -Wl,--build-id -gsplit-dwarf
}

@test "a session that is archived again keeps the build and source that only the archive still has" {
	version 1
	archive -s -o kept session:v1
	echo '/* edited */' >src/app.c
	touch -d '+1 hour' src/app.c
	archive -s -o kept session:v1
	version 2
	archive -s -o kept session:v1,v2 2>told
	run -1 grep 'no code' told
	rm -r app src
	is_whole 1
	is_whole 2
}

@test "a session without sources is not shown those of another" {
	version 1
	archive -o bare-first session:v1
	archive -s -o bare-last session:v1
	version 2
	touch -d '-1 day' src/app.c
	archive -s -o bare-first session:v2
	archive -o bare-last session:v2
	rm -r app src
	opannotate -s archive:bare-first session:v1 2>&1 | grep 'was not found'
	opannotate -s archive:bare-last session:v2 2>&1 | grep 'was not found'
	is_whole 2 bare-first
	is_whole 1 bare-last
}

@test "adding a saved session leaves the archive's current one, and a build that nobody needs goes" {
	version 1
	app_rows | make_session
	archive -o kept
	archive -o kept session:v1
	[ "$(opreport --format=csv archive:kept | samples)" = 1000 ]
	archive -o lean
	rm -r "$SESSION"
	version 2
	app_rows | make_session
	archive -o lean
	[ ! -e lean/usr/lib/debug ]
}

@test "a file where the archive has a folder is refused, and the archive stays as it was" {
	version 1
	archive -s -o kept session:v1
	version 2
	mkdir -p kept/usr/lib
	touch kept/usr/lib/debug
	cp -r kept before
	run -1 archive -s -o kept session:v2
	[[ $output == *"cannot write kept: Not a directory"* ]]
	diff -r before kept
}

@test "a signal in the middle of a copy leaves no new archive, and an earlier one as it was" {
	killed() { (ulimit -c 0 -f 512 && archive "$@"); }
	version 1
	archive -o kept session:v1
	find kept | sort >before
	version 2
	head -c 1M /dev/zero >>app
	mkdir empty
	for folder in new empty kept; do
		run "-$((128 + $(kill -l XFSZ)))" killed -o $folder session:v2
	done
	[ ! -e new ]
	[ -z "$(ls -A empty)" ]
	find kept | sort | diff before -
}
