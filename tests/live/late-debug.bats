# A stripped program whose debug file is there for only the recording, or only the report.
load ../lib

strip_app() {
	need objcopy
	workload three_to_one full
	objcopy --only-keep-debug full later.dbg
	objcopy --strip-all --add-gnu-debuglink=later.dbg full app
}

@test "a debug file's names are kept though the process ended before its samples were read" {
	strip_app
	operf sh -c 'kill -STOP $PPID; ./app 100; kill -CONT $PPID'
	rm later.dbg full
	opreport -l | grep three_parts
}

@test "a debug file that arrives after the recording names a stripped program" {
	strip_app
	mv later.dbg elsewhere
	operf ./app 200
	opreport -l >before
	grep -E ' app\+0x[0-9a-f]+$' before
	mv elsewhere later.dbg
	opreport -l | grep three_parts
}
