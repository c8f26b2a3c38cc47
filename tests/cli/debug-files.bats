# Names, lines and code come from the sampled build or from nowhere, wherever its files now are.
# shellcheck disable=SC2154

load ../lib
load ../symbols

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	workload named full -rdynamic
	workload named other -rdynamic -DHOT=impostor
	workload named no-id -Wl,--build-id=none
}

setup() {
	scratch_setup
	cp "$BATS_FILE_TMPDIR"/{full,other,no-id} .
	hot=$(inlined_address full hot)
	id=$(readelf -n full | sed -n 's/.*Build ID: //p')
	unnamed="app+0x$(address_of full hot)"
}

# split FILE: makes `app`, which is stripped and links to `app.dbg`.
split() {
	objcopy --only-keep-debug "$1" app.dbg
	objcopy --strip-all --add-gnu-debuglink=app.dbg "$1" app
}

# put FILE PATH: moves it there.
put() {
	mkdir -p "$(dirname "$2")" && mv "$1" "$2"
}

@test "a debug file is found in each usual place" {
	split full
	assert_hot_line "$hot" "$PWD/app"
	last=app.dbg
	for place in .debug/app.dbg "root/usr/lib/debug$PWD/app.dbg" "root$PWD/.debug/app.dbg" \
		"root/usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug" extra/app.dbg \
		"extra/.build-id/${id:0:2}/${id:2}.debug"; do
		put "$last" "$place"
		assert_hot_line "$hot" --root=root --image-path=extra "$PWD/app"
		last=$place
	done
	[ "$(chain_at "$hot" "$PWD/app")" = "$unnamed" ]
}

@test "the debug file of another build is refused, with a build-id or without" {
	split full
	objcopy --only-keep-debug other app.dbg
	run symbolize name --lines app <<<"$hot"
	[[ $output == *"$unnamed"* && $output == *"app.dbg is the debug file of another build"* ]]

	split no-id
	assert_hot_line "$(inlined_address no-id hot)" app
	echo >>app.dbg
	[[ $(chain_at "$(inlined_address no-id hot)" --lines app) == app+0x* ]]
}

@test "a rebuilt, missing or damaged file names nothing, and says which it is" {
	cp other app
	run symbolize name --path=app full <<<"$hot"
	[[ $output == *$'\tapp\t'* && $output == *"changed: app is not the build that was sampled"* ]]
	run symbolize name --path=app no-id <<<"$hot"
	[[ $output == *$'\tapp\t'* && $output == *changed:* ]]
	head -c 5000 full >app
	run symbolize name --path=app full <<<"$hot"
	[[ $output == *$'\tapp\t'* && $output == *"damaged: app is cut short"* ]]
	rm app
	run symbolize name --path=app full <<<"$hot"
	[[ $output == *"missing: app was not found; give the folder"* ]]
	mkfifo app
	run symbolize name --path=app full <<<"$hot"
	[[ $output == *"app is not a regular file"* ]]

	mkdir -p builds/monday && cp full builds/monday/app
	assert_hot_line "$hot" --path=app --image-path=builds full
}

@test "MiniDebugInfo adds to the exported names, and is kept" {
	need xz
	grep -q 'define HAVE_LZMA' "$BUILD/config.h" || skip "built without liblzma"
	objcopy --only-keep-debug full mini && objcopy -S --keep-symbol=hot mini && xz mini
	objcopy --strip-all --add-section .gnu_debugdata=mini.xz full app
	symbolize keep --session=s app
	for source in --path=app "--path=gone --session=s"; do
		# shellcheck disable=SC2086
		[ "$(chain_at "$hot" $source app) $(chain_at "$(address_of full main)" $source app)" = "hot main" ]
	done
}

@test "kept symbols outlive the file and its debug file, and the richer copy wins" {
	strip full -o app
	symbolize keep --session=s app
	[ "$(chain_at "$hot" --session=s --path=gone/app app)" = "$unnamed" ]
	[ "$(chain_at "$hot" --session=s full)" = hot ]
	symbolize keep --session=s full
	symbolize keep --session=s app
	[ "$(chain_at "$hot" --session=s --path=gone/app app)" = hot ]

	split full
	put app.dbg container/bin/.debug/app.dbg
	symbolize keep --session=t --root=container --path=/bin/app app
	rm -r container
	[ "$(chain_at "$hot" --session=t --path=/bin/app app)" = hot ]
}

@test "keeping follows no link out of a container, and takes no other user's word" {
	split full
	mkdir -p container/bin && ln -s "$PWD/app.dbg" container/bin/app.dbg
	symbolize keep --session=s --root=container --path=/bin/app app
	[ "$(chain_at "$hot" --session=s --path=/bin/app app)" = "$unnamed" ]

	need_root
	objcopy --redefine-sym hot=forged full forgery && chown 65534 forgery
	symbolize keep --session=s forgery
	[ "$(chain_at "$hot" --session=s --path=/bin/app app)" = "$unnamed" ]
	symbolize keep --session=t forgery
	symbolize keep --session=t full
	[ "$(chain_at "$hot" --session=t --path=/bin/app app)" = hot ]
}

@test "kept binaries give lines and code, unless they are damaged" {
	for build in full no-id; do
		split $build
		address=$(inlined_address $build hot)
		symbolize keep --session=$build.s --mode=binaries --path="$PWD/app" app
		rm app.dbg
		options=("--session=$build.s" --path=gone app)
		assert_hot_line "$address" "${options[@]}"
		[ "$(symbolize code "${options[@]}" <<<"$address")" = "$(symbolize code $build <<<"$address")" ]
		printf 'damage' | dd of="$(echo $build.s/symbols/*.binary)" bs=1 seek=4200 conv=notrunc status=none
		run -1 symbolize code "${options[@]}" <<<"$address"
		[[ $output == *".binary is damaged"* ]]
	done
}

@test "damaged kept symbols are noticed, and the file stands in for them" {
	symbolize keep --session=s full
	sed -i 's/hot/hut/' s/symbols/*.symbols
	run symbolize name --session=s --path=gone full <<<"$hot"
	[[ $output == *$'\tgone\t'* && $output == *"damaged: cannot use s/symbols/$id.symbols: its checksum is wrong"* ]]
	[ "$(chain_at "$hot" --session=s full)" = hot ]
}

@test "the quota is never passed, and symbols come before binaries" {
	run -1 symbolize keep --session=s --quota=100 full
	[[ $output == *"would pass their quota of 100 bytes"* ]]
	symbolize keep --session=s --mode=none full
	[ -z "$(ls -A s/symbols)" ]
	run -1 symbolize keep --session=s --mode=BINARIES --quota=8000 full
	[ "$(ls -A s/symbols)" = "$id.symbols" ]
}

@test "inlined functions keep their names after dwz, and never take another build's" {
	need dwz
	for version in "" -5; do
		cp full a && cp other b
		dwz $version -m common.debug -M "$PWD/common.debug" a b
		assert_hot_line "$hot" a
		put common.debug extra/common.debug
		assert_hot_line "$hot" --image-path=extra a
		workload named c -DLIBRARY -shared && cp c d
		dwz $version -m common.debug c d
		run symbolize name --lines a <<<"$hot"
		[[ $output == *"[inlined]"* && $output == *"the dwz file $PWD/common.debug of this build was not found"* ]]
	done
}

@test "the files listed for an archive are enough" {
	need dwz
	mkdir work && cd work
	cp ../full a && cp ../other b && dwz -m common.debug -M "$PWD/common.debug" a b
	split a
	cc -D_GNU_SOURCE -O2 -g -gsplit-dwarf -c "$SOURCE/tests/workloads/named.c" && cc named.o -o parted
	for program in app parted; do symbolize files "$PWD/$program"; done | while read -r path archived; do
		install -D "$path" "../archive$archived"
	done
	cp app parted .. && cd .. && rm -r work
	assert_hot_line "$hot" --root=archive --path="$PWD/work/app" app
	assert_hot_line "$hot" --root=archive --path="$PWD/work/parted" parted
}

# This debuginfod cannot be told to listen on loopback alone, so it gets a network that has no more.
@test "debuginfod supplies debug files and binaries" {
	need debuginfod curl unshare nsenter python3
	need_root
	grep -q 'define HAVE_DEBUGINFOD' "$BUILD/config.h" || skip "built without libdebuginfod"
	unshare --net true || skip "cannot make a network namespace"
	split full
	put app.dbg served/app.dbg && cp app served/
	background unshare --net debuginfod -p 8002 -d :memory: -c 1 -F served >server.log 2>&1
	wait_until grep -q 'started http server' server.log
	beside_server() { nsenter --target="$BACKGROUND_PID" --net "$@"; }
	beside_server python3 -c 'import fcntl, socket, struct
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))'
	export no_proxy=127.0.0.1
	for kind in debuginfo executable; do
		wait_until beside_server curl -sf -o /dev/null "http://127.0.0.1:8002/buildid/$id/$kind"
	done
	symbolize() { beside_server "$BUILD/bin/symbolize" "$@"; }

	[ "$(chain_at "$hot" app)" = "$unnamed" ]
	export DEBUGINFOD_URLS=http://127.0.0.1:8002 DEBUGINFOD_CACHE_PATH=$PWD/cache
	assert_hot_line "$hot" app
	[ "$(symbolize code --path=gone app <<<"$hot")" = "$(symbolize code full <<<"$hot")" ]
	strip other -o unknown
	[[ $(chain_at "$hot" unknown 2>said) == unknown+0x* ]]
	run -1 grep 'no answer' said
	DEBUGINFOD_URLS=http://127.0.0.1:8003 DEBUGINFOD_CACHE_PATH=$PWD/empty chain_at "$hot" app 2>said
	grep 'DEBUGINFOD_URLS gave no answer about .*app: Connection refused' said
}

@test "a dwz file is kept with the binaries, and names inlined functions once it is gone" {
	need dwz
	for version in "" -5; do
		rm -rf s && cp full a && cp other b
		dwz $version -m common.debug a b
		split a
		symbolize keep --session=s --mode=binaries "$PWD/app"
		rm common.debug app.dbg
		assert_hot_line "$hot" --session=s --path=gone/app app
	done
}

# The two have one build-id and the same code, and differ in the name of one function.
twins() {
	workload named one -Wl,--build-id=0x0123456789abcdef "$@"
	workload named two -Wl,--build-id=0x0123456789abcdef -DHOT=toh "$@"
	hot=$(address_of one hot)
	[ "$hot" = "$(address_of two toh)" ]
}

assert_refused() {
	run symbolize name --lines app <<<"$hot"
	[[ $output != *toh* && $output == *"is the debug file of another build"* ]] || return
	symbolize keep --session=s "$PWD/app"
	[[ $(chain_at "$hot" --session=s --path=gone/app app) != *toh* ]]
}

@test "a debug file with the same build-id and layout is refused by the link's checksum" {
	twins
	split one
	[ "$(chain_at "$hot" app)" = hot ]
	objcopy --only-keep-debug two app.dbg
	assert_refused
}

@test "or with no link, by the names that the program exports" {
	twins -rdynamic -Dstatic= -fgnu89-inline
	strip -o app one
	objcopy --only-keep-debug one app.debug
	assert_hot_line "$(inlined_address one hot)" app
	objcopy --only-keep-debug two app.debug
	assert_refused
}

@test "a debug file that was compressed after its link was made is still taken" {
	split full
	objcopy --compress-debug-sections app.dbg
	assert_hot_line "$hot" app
}

@test "the checksum of a debug file counts its holes" {
	objcopy --only-keep-debug no-id app.dbg
	truncate -s 3M app.dbg && echo end >>app.dbg && truncate -s 5M app.dbg
	objcopy --strip-all --add-gnu-debuglink=app.dbg no-id app
	assert_hot_line "$(inlined_address no-id hot)" app
}
