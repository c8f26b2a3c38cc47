# An archive as one file, and an archive that is written again.
load ../lib
load ../report
load ../annotate

setup() {
	scratch_setup
	need cc readelf tar zstd
	pkg-config --exists libarchive || skip "libarchive is not installed"
	build_app
	mkdir tmp
	export TMPDIR=$PWD/tmp
}

archive() {
	oparchive --session-dir="$SESSION" "$@"
}

is_tidy() {
	[ -z "$(ls -A tmp)" ]
}

@test "one private file holds it all, and every tool opens it" {
	app_rows | make_session
	report -l >symbols
	annotate -s | grep ':.*/\*' | grep -v '^ \*' >lines
	archive --sources -o slow.tar.zst
	[ "$(stat -c %a slow.tar.zst)" = 600 ]
	tar -tf slow.tar.zst | grep -Fx "${APP#/}"
	rm -r app src "$SESSION"
	for place in archive:slow.tar.zst --session-dir=slow.tar.zst; do
		opreport -l $place | diff symbols -
		opannotate -s $place 2>err | grep ':.*/\*' | grep -v '^ \*' | diff lines -
		[ ! -s err ]
		opexport --format=folded $place | grep -F 'main;cold;hot 900'
		opgprof $place
		oparchive -o again.tar.gz $place
		opreport -l archive:again.tar.gz | diff symbols -
	done
	opreport --sessions --session-dir=slow.tar.zst | grep '^current'
	opreport --fail-above=0 '{' archive:slow.tar.zst '}' '{' archive:again.tar.gz '}'
	is_tidy
}

@test "a folder that was packed with tar opens too" {
	app_rows | make_session
	archive -o kept
	tar -czf kept.tgz kept
	tar -cf session.tar session
	[ "$(opreport --format=csv archive:kept.tgz | samples)" = 1000 ]
	[ "$(opreport --format=csv --session-dir=session.tar | samples)" = 1000 ]
	[ "$(opreport --format=csv --session-dir=kept | samples)" = 1000 ]
}

@test "paths that climb, links and special files lead nowhere" {
	app_rows | make_session
	archive -o odd.tar
	mkdir outside parts
	echo text >parts/file
	ln -s "$PWD/outside" parts/link
	mkfifo parts/fifo
	tar -rf odd.tar -C parts link fifo
	for name in link/through ../../../outside/climbed "$PWD/outside/absolute"; do
		tar -Prf odd.tar -C parts --transform="s,^file,$name," file
	done
	[ "$(opreport --format=csv archive:odd.tar | samples)" = 1000 ]
	[ -z "$(ls -A outside)" ]
	is_tidy
}

@test "a file that is too large, cut short or no archive is refused, and leaves nothing" {
	app_rows | make_session
	archive -o whole.tar
	head -c 9000 whole.tar >cut.tar
	truncate -s 1G zeros
	tar -Scf bomb.tar zeros
	tar -cf other.tar src
	fails_with 'cannot open cut.tar' opreport archive:cut.tar
	fails_with 'that may be unpacked' opreport archive:bomb.tar
	fails_with 'holds no session' opreport archive:other.tar
	fails_with 'opimport' opreport --session-dir=src/app.c
	fails_with 'no sample files found' archive -o none.tar.zst image:/none
	[ ! -e none.tar.zst ]
	is_tidy
}

@test "what was unpacked goes even if the tool is killed" {
	app_rows | make_session
	archive -o kept.tar.zst
	mkfifo unread
	opreport archive:kept.tar.zst -o unread 3>&- &
	has_unpacked() { compgen -G 'tmp/*/*/var'; }
	wait_until has_unpacked
	kill -KILL $!
	wait_until is_tidy
}

@test "another user's file cannot have root read a private source" {
	need_root
	app_rows | make_session
	archive -o kept.tar.zst
	chmod 600 src/app.c
	opannotate -s archive:kept.tar.zst | grep -F '/* loop */'
	chown nobody kept.tar.zst
	opannotate -s archive:kept.tar.zst >out
	grep -E '^ +300 30.0000' out
	run -1 grep -F '/* loop */' out
}

@test "an archive can be written again, which replaces only the sessions and files of the same names" {
	app_rows | make_session before
	app_rows | make_session
	archive -o kept session:before,current
	echo mine >kept/notes
	rm -r "$SESSION"
	build_app -fno-omit-frame-pointer -Wl,--build-id=0x0123456789abcdef
	printf '%s\n' "app $APP" "70 $(at hot 15)" | make_session
	archive -o kept
	[ "$(opreport --format=csv archive:kept | samples)" = 70 ]
	[ "$(opreport --format=csv archive:kept session:before | samples)" = 1000 ]
	cmp app "kept$APP"
	[ "$(cat kept/notes)" = mine ]
	tree_of kept >files
	limited() { (trap '' XFSZ && ulimit -f 8 && archive "$@"); }
	fails_with 'too large' limited -o kept
	tree_of kept | diff files -
	chmod 755 kept
	fails_with 'is no archive of yours' archive -o kept
}
