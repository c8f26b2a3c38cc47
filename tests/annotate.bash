# For tests of opannotate, oparchive and opgprof: exact counts on a real program.
# shellcheck shell=bash

# build_app [FLAG...]: compiles src/app.c, which is made if it is missing, into app. Sets APP.
build_app() {
	mkdir -p src
	[ -e src/app.c ] || cp "$SOURCE/tests/workloads/annotated.c" src/app.c
	APP=$PWD/app
	cc -O0 -g -o app "$PWD/src/app.c" "$@"
}

# at FUNCTION LINE: a frame for mksession, at the first instruction of that line of the program.
at() {
	local start address
	start=$(nm "$APP" | awk -v name="$1" '$3 == name { print $1 }')
	address=$(readelf -W --debug-dump=decodedline "$APP" | awk -v line="$2" '$2 == line { print $3; exit }')
	echo "$1+$((address - 0x$start))"
}

# 600 samples in the inlined function, 300 in the loop around it, and 100 at the call.
app_rows() {
	echo "app $APP"
	echo "600 $(at main 27) $(at cold 22) $(at hot 8)"
	echo "300 $(at main 27) $(at cold 22) $(at hot 15)"
	echo "100 $(at main 27) $(at cold 22)"
}

annotate() {
	opannotate --session-dir="$SESSION" "$@"
}

# margin_sum <TEXT: the sum of the first column.
margin_sum() {
	awk '/^ *[0-9]+ +[0-9.e-]+ .*:/ && !/^[0-9a-f]+ </ { sum += $1 } END { print sum + 0 }'
}

# fails_with PART COMMAND...: it exits with 1 and an error that holds PART.
fails_with() {
	local status=0
	"${@:2}" >failed.out 2>failed.err || status=$?
	cat failed.err
	[ "$status" = 1 ] && grep ' error: ' failed.err | grep -qF -- "$1"
}

tree_of() {
	(cd "$1" && find . -type f | sort)
}
