#!/usr/bin/env bats
# oparchive: what is read back must be the same once the session and the binaries are gone.

load ../lib
load ../report
load ../annotate

setup() {
	scratch_setup
	need cc readelf
	build_app
}

archive() {
	oparchive --session-dir="$SESSION" "$@"
}

# views WORD...: what the tools make of the samples.
views() {
	opreport "$@" -lg --inline
	opreport "$@" -c
	opreport "$@" --timeline --interval=10s
	opreport "$@" --stats
	opannotate "$@" -a --objdump-params=-l | grep -v 'Command line'
}

@test "an archive reports and annotates when all else is gone" {
	{ echo 'window 1700000000 10'; app_rows; echo 'window 1700000020 10'; app_rows; } | make_session
	views --session-dir="$SESSION" >before
	opgprof --session-dir="$SESSION" -o before.out
	archive -o kept
	rm -r "$SESSION" app src
	mv kept moved
	views archive:moved 2>err | diff -u before -
	opgprof archive:moved -o - | cmp - before.out
	[ -f "moved/$APP" ]
}

@test "it is private" {
	app_rows | make_session
	chmod 4755 app
	mkdir -m 755 kept
	(umask 0 && archive -o kept --sources)
	[ -z "$(find kept -maxdepth 0 -perm /077)" ]
	[ -z "$(find kept -type f -perm /7177)" ]
}

@test "sources come along on request, with their age" {
	app_rows | make_session
	archive -o bare
	archive -o kept --sources
	touch -d '+1 hour' src/app.c
	archive -o newer --sources
	rm -r "$SESSION" app src
	opannotate -s archive:kept 2>err | grep '^   300 30.0000 :.*loop'
	[ ! -s err ]
	opannotate -sa archive:kept | grep -F '/* loop */'
	opannotate -s archive:newer 2>&1 | grep 'is newer than'
	opannotate -s archive:bare 2>&1 | grep 'was not found'
}

@test "a separate debug file comes along" {
	need objcopy
	app_rows | make_session
	objcopy --only-keep-debug app app.dbg
	objcopy --strip-all --add-gnu-debuglink=app.dbg app
	archive -o kept
	rm app app.dbg
	opannotate -s archive:kept | grep '^   300 30.0000 :.*loop'
}

@test "two builds under one path both keep their code, with or without build-ids" {
	for id in sha1 none; do
		rm -rf "$SESSION" kept
		build_app -Wl,--build-id=$id
		app_rows | make_session
		mkdir -p old && cp app old/
		build_app -O2 -Wl,--build-id=$id
		printf 'app %s\n50 hot\n' "$APP" | make_session
		annotate -a -p old | grep -v 'Command line' >before
		archive -p old -o kept
		rm -r app old
		opannotate -a archive:kept | grep -v 'Command line' | diff -u before -
		[ "$(margin_sum <before)" = 1050 ]
		run -1 grep 'no code' before
	done
}

@test "only what is selected is taken" {
	cp app other
	cc -shared -fPIC -o lib.so src/app.c
	{ app_rows; echo "40 main $PWD/lib.so!hot"; echo "app $PWD/other"; echo '9 hot'; } | make_session
	archive -o one "image:$APP"
	[ "$(opreport archive:one --format=csv | samples)" = 1040 ]
	[ -f "one/$PWD/lib.so" ]
	[ ! -e "one/$PWD/other" ]
	archive -o own -x
	[ "$(opreport archive:own --format=csv | samples)" = 1009 ]
	[ ! -e "own/$PWD/lib.so" ]
}

@test "sessions keep their names, and archives can be compared and archived again" {
	app_rows | make_session first
	printf 'app %s\n10 hot\n30 cold\n' "$APP" | make_session
	archive -o both session:first,current
	archive -o now
	oparchive -o again archive:both session:first
	rm app
	[ "$(opreport archive:both --format=csv | samples)" = 40 ]
	[ "$(opreport archive:again session:first -l --format=csv | samples symbol=hot)" = 900 ]
	opreport -l '{' archive:both session:first '}' '{' archive:now '}' | grep -E '\+650.*cold'
	report -l -R now '{' archive:both session:first '}' '{}' | grep -E '\+650.*cold'
}

@test "--list-files only lists" {
	app_rows | make_session
	archive -l --sources -o kept >list
	[ "$(cat list)" = "$SESSION/samples/current"$'\n'"$APP"$'\n'"$PWD/src/app.c" ]
	[ ! -e kept ]
}

@test "a folder that holds anything is refused, and a failure leaves nothing" {
	app_rows | make_session
	fails_with 'give --output-directory' archive
	fails_with 'is not empty' archive -o src
	fails_with 'no sample files found' archive -o kept image:/none
	[ ! -e kept ]
	limited() { (trap '' XFSZ && ulimit -f 8 && archive "$@"); }
	fails_with 'too large' limited -o kept
	[ ! -e kept ]
}
