# The recorder notes whose code was, so that reports read only the sources that its user could.

load ../lib

@test "a JIT's source is shown to root only if the JIT's user may read it" {
	need_root
	user_setup operf
	chmod 755 "$USER_HOME"
	workload generated generated
	operf --session-dir="$SESSION" setpriv --reuid=65534 --regid=65534 --clear-groups \
		./generated moves 100 >pid
	yes SECRET | head -n 50 >script.src
	chmod 600 script.src
	opannotate --session-dir="$SESSION" -s >shown 2>err
	opreport --session-dir="$SESSION" --format=html >>shown
	run -1 grep -c SECRET shown
	grep 'script.src is not read' err
	chown 65534 script.src
	opannotate --session-dir="$SESSION" -s | grep -c SECRET
}

@test "a kept binary's source is shown to root only if the binary's owner may read it" {
	need_root
	user_setup operf
	sed 's|$| /* SECRET */|' "$SOURCE/tests/workloads/annotated.c" >app.c
	cc -O0 -g -o app "$PWD/app.c"
	chown 65534 app
	chmod 600 app.c
	operf --session-dir="$SESSION" --keep=binaries ./app 30000000
	rm app
	opannotate --session-dir="$SESSION" -s >shown 2>err
	run -1 grep -c SECRET shown
	grep 'app.c is not read' err
	chown 65534 app.c
	opannotate --session-dir="$SESSION" -s | grep -c SECRET
}

@test "a binary of root's in another root folder is anybody's, though its process has ended" {
	need_root
	sed 's|$| /* SECRET */|' "$SOURCE/tests/workloads/annotated.c" >app.c
	echo 'int usleep(unsigned); __attribute__((constructor)) void doze(void) { usleep(400000); }' >doze.c
	mkdir jail
	cc -O0 -g -static -o jail/app "$PWD/app.c" doze.c
	chmod 600 app.c
	# The recorder opens the file while the program dozes, and reads its samples once it has gone.
	# shellcheck disable=SC2016
	operf --session-dir="$SESSION" --keep=binaries --events=cpu-clock:5000000:0:0:1 sh -c \
		'chroot jail /app 60000000 & sleep 0.2; kill -STOP $PPID; wait; kill -CONT $PPID'
	opannotate --session-dir="$SESSION" -s >shown 2>err
	run -1 grep -c SECRET shown
	grep 'app.c is not read' err
}

@test "the recorder keeps a debug file only if the binary's owner may read it" {
	need_root
	need objcopy
	user_setup operf
	cc -O0 -g -o app "$SOURCE/tests/workloads/annotated.c"
	mkdir -m 700 .debug
	objcopy --only-keep-debug app .debug/app.debug
	objcopy --strip-all app
	chown 65534 app .debug/app.debug
	operf --session-dir="$SESSION" --keep=binaries ./app 30000000 2>err
	grep 'app.debug is not read' err
	run -1 grep -rl annotated.c "$SESSION/symbols"
	chown 65534 .debug
	operf --session-dir="$SESSION" --keep=binaries ./app 30000000
	grep -rl annotated.c "$SESSION/symbols"
}
