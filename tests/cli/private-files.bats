# A file that a binary names is read only if the binary's owner could read it.

load ../lib
load ../report
load ../annotate

# The test's own user has no name and no groups.
OWNER=61234

setup() {
	scratch_setup
	need_root
	need cc readelf objcopy
	USER_HOME=$(mktemp -d /tmp/oplens-user.XXXXXX)
	chmod 755 "$USER_HOME"
	cd "$USER_HOME" || return
	umask 022
	# Its source is marked, so that a leak of any line shows.
	mkdir src
	sed 's|$| /* SECRET */|' "$SOURCE/tests/workloads/annotated.c" >src/app.c
}

# owned_app [FLAG...]: the user's program, with samples in SESSION.
owned_app() {
	build_app "$@"
	chown "$OWNER" app
	app_rows | make_session
}

# Everything that any tool writes goes into out/.
write_all() {
	rm -rf out && mkdir out
	opannotate "$@" -s >out/source 2>out/source.err
	opannotate "$@" -sa >out/mixed 2>out/mixed.err
	opannotate "$@" -s -o out/tree 2>out/tree.err || true
	opreport "$@" --format=html >out/page.html
	oparchive "$@" --sources -o out/archive 2>out/archive.err
}

assert_refused() {
	write_all "$@"
	run -1 grep -rl SECRET out
	for said in out/*.err out/page.html; do grep -q 'is not read, since.*--search-dirs' "$said"; done
	[ "$(margin_sum <out/source)" = 1000 ]
}

assert_shown() {
	write_all "$@"
	for shown in out/{source,mixed,tree,page.html,archive}; do grep -rq SECRET "$shown"; done
}

@test "a source is shown only if the owner may read it, and may enter each folder on the way" {
	owned_app
	assert_shown --session-dir="$SESSION"
	chmod 600 src/app.c
	assert_refused --session-dir="$SESSION"
	grep -q "user $OWNER" out/source.err
	chmod 644 src/app.c && chmod 700 src
	assert_refused --session-dir="$SESSION"
	chown -R "$OWNER" src
	assert_shown --session-dir="$SESSION"
	# Root's own program may name root's own files.
	chown -R 0 src app
	assert_shown --session-dir="$SESSION"
	chmod 777 app
	assert_refused --session-dir="$SESSION"
}

@test "links do not help, and neither does the working directory" {
	owned_app
	mkdir -m 700 private
	mv src/app.c private/
	ln -s ../private/app.c src/app.c
	assert_refused --session-dir="$SESSION"
	# A user's link, where root's program looks for its source.
	chown 0 app
	chown -h "$OWNER" src/app.c
	assert_refused --session-dir="$SESSION"

	rm -r src "$SESSION"
	cp "$SOURCE/tests/workloads/annotated.c" app.c
	cc -O0 -g -fdebug-prefix-map="$PWD"=. -o app app.c
	chown "$OWNER" app
	app_rows | make_session
	cd private
	annotate -s >shown 2>err
	run -1 grep SECRET shown
	grep 'is not read' err
}

@test "groups and access control lists count" {
	need setfacl
	OWNER=$(id -u nobody)
	owned_app
	chmod 640 src/app.c
	assert_refused --session-dir="$SESSION"
	chgrp "$(id -g nobody)" src/app.c
	annotate -s | grep -q SECRET
	chgrp 0 src/app.c
	setfacl -m "u:$OWNER:r" src/app.c || skip "the file system has no access control lists"
	annotate -s | grep -q SECRET
	setfacl -m "u:$OWNER:-,o::r" src/app.c
	assert_refused --session-dir="$SESSION"
}

@test "--search-dirs opens a folder, but not the private files in it or beyond it" {
	owned_app
	chmod 700 src
	annotate -s --search-dirs=src | grep -q SECRET
	chmod 600 src/app.c
	annotate -s --search-dirs=src >shown
	mkdir other && ln -s ../src/app.c other/
	annotate -s --search-dirs=other >>shown
	run -1 grep SECRET shown
}

@test "a kept copy or an archived one has the rights of its original" {
	owned_app
	symbolize keep --session="$SESSION" --mode=binaries "$APP"
	oparchive --session-dir="$SESSION" -o bare
	oparchive --session-dir="$SESSION" --sources -o whole
	rm app
	chmod 600 src/app.c
	assert_refused --session-dir="$SESSION"
	assert_refused archive:bare
	mv out/archive again
	assert_refused archive:again
	assert_shown archive:whole
	chown "$OWNER" src/app.c
	assert_shown --session-dir="$SESSION"
	assert_shown archive:again
	# With no record, as from the first release, or with another machine's, it is anybody's.
	rm "$SESSION"/symbols/*.owners
	assert_refused --session-dir="$SESSION"
	sed -i 's/.*/0@0123456789abcdef/' bare/var/lib/oprofile/symbols/*.owners
	assert_refused archive:bare
}

@test "a debug file is neither read, nor archived, nor kept" {
	owned_app
	mkdir -m 700 .debug
	objcopy --only-keep-debug app .debug/app.debug
	objcopy --strip-all app
	chown "$OWNER" app
	opreport --session-dir="$SESSION" -lg >shown 2>err
	opexport --session-dir="$SESSION" --format=folded >>shown
	run -1 grep -w cold shown
	grep 'app.debug is not read.*--image-path' err
	oparchive --session-dir="$SESSION" -o archive 2>err
	grep 'app.debug is not read' err
	[ -z "$(find archive -name '*.debug')" ]
	run -1 symbolize keep --session="$SESSION" --mode=binaries "$APP"
	[[ $output == *'app.debug is not read'* ]]
	run -1 grep -rw cold "$SESSION/symbols"
	opreport --session-dir="$SESSION" -l --image-path=.debug | grep -w cold
	chmod 755 .debug
	opreport --session-dir="$SESSION" -l | grep -w cold
}

@test "nor is split DWARF" {
	owned_app -gsplit-dwarf
	opreport --session-dir="$SESSION" -l --inline | grep -w mix
	chmod 600 ./*.dwo
	opreport --session-dir="$SESSION" -l --inline >shown 2>err
	run -1 grep -w mix shown
	grep '\.dwo is not read' err
	oparchive --session-dir="$SESSION" -o archive
	[ -z "$(find archive -name '*.dwo')" ]
	# libdw would wait for ever.
	dwo=$(echo ./*.dwo)
	rm "$dwo" && mkfifo "$dwo"
	timeout 20 opreport --session-dir="$SESSION" -l --inline
}

@test "nor is a dwz file" {
	need dwz
	build_app
	cp app twin
	dwz -m "$PWD/shared.dwz" app twin
	chown "$OWNER" app
	app_rows | make_session
	opreport --session-dir="$SESSION" -l --inline | grep -w mix
	chmod 600 shared.dwz
	opreport --session-dir="$SESSION" -l --inline >shown 2>err
	run -1 grep -w mix shown
	grep 'shared.dwz is not read' err
	oparchive --session-dir="$SESSION" -o archive
	[ -z "$(find archive -name '*.dwz')" ]
}

@test "an annotated copy is no more open than its source" {
	owned_app
	annotate -s -o open
	chown "$OWNER" src && chmod 700 src
	annotate -s -o closed
	[ "$(stat -c %a {open,closed}/"$PWD"/src/app.c | xargs)" = '644 600' ]
}

@test "optrace shows a function's source only if the owner may read it" {
	build_app
	chown "$OWNER" app
	optrace --lines=hot -- ./app | grep SECRET
	chmod 600 src/app.c
	run -0 optrace --lines=hot -- ./app
	[[ $output == *'is not read'*--source-dir* && $output != *SECRET* ]]
}
