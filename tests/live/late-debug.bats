# A report that has kept symbols for a stripped program reads its file only if that can add names.
load ../lib

@test "a debug file that arrives after the recording names a stripped program" {
	need objcopy
	workload three_to_one full
	objcopy --only-keep-debug full later.dbg
	objcopy --strip-all --add-gnu-debuglink=later.dbg full app
	mv later.dbg elsewhere
	operf ./app 200
	opreport -l >before
	grep -E ' app\+0x[0-9a-f]+$' before
	mv elsewhere later.dbg
	opreport -l | grep three_parts
}
