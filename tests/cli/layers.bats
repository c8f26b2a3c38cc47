# The arrows of doc/architecture.md: what each folder includes, and what each command links.
load ../lib

# Each folder, and what it may include besides its own headers and libop/base. A row also covers the
# folders inside that have none, and FOLDER/* stands for each of them alone.
layers() {
	local reading='libop libpp/symbol libpp/query'
	local tracking='libop/store libop/elf daemon/record daemon/host daemon/track'
	cat <<-EOF
		libop/base
		libop/cli
		libop/confine
		libop/store
		libop/elf libop/store
		libop/event libop/store events
		libop/control libop/store libop/elf libop/event
		libopagent
		daemon/record libop/store
		daemon/host libop/store libop/elf libop/event daemon/record
		daemon/track $tracking
		daemon/frames/native $tracking
		daemon/frames/jit $tracking
		daemon/frames/runtime $tracking daemon/frames/native libopagent
		daemon/frames $tracking
		daemon/collect $tracking libop/event daemon/frames
		daemon/source/bpf $tracking libop/event daemon/frames daemon/collect
		daemon/source/perf $tracking libop/event daemon/frames daemon/collect daemon/source/bpf
		daemon/source/import $tracking libop/event daemon/collect daemon/source/perf libopagent
		daemon/source/waits $tracking libop/event daemon/frames daemon/collect daemon/source/bpf daemon/source/perf
		daemon/service libop daemon
		libpp/symbol libop
		libpp/query libop libpp/symbol
		libpp/format $reading
		libpp/annotate $reading libpp/format
		libpp/page $reading libpp/format libpp/annotate
		libpp/export $reading libpp/format
		libpp/fleet $reading libpp/export
		libprobe/find libop daemon libpp
		libprobe/plan libop libprobe/find
		libprobe/arm libop daemon libprobe/plan
		libprobe libop daemon libpp
		opcontrol/* libop daemon libpp libprobe libopagent opcontrol/common
		opreport/* libop libpp opreport/common
	EOF
}

# Prints "FILE HEADER" for each include of one of the tree's headers, in all but the tests.
includes() {
	(cd "$SOURCE" && grep -ro --include='*.[ch]' '^#include "[^"]*/[^"]*' daemon lib*/ op*/) |
		sed 's/:#include "/ /'
}

# Prints those of the includes on standard input that the layers do not allow.
strays() {
	awk 'function parent(path) { return sub("/[^/]*$", "", path) ? path : "" }
		NR == FNR { row[$1] = $0; next }
		{
			for (own = parent($1); own != ""; own = parent(own))
				if (own in row || parent(own) "/*" in row) break
			key = own in row ? own : parent(own) "/*"
			allowed = own == "" ? "" : row[key] " " own (own == "libopagent" ? "" : " libop/base")
			for (i = split(allowed, folders); i && index($2, folders[i] "/") != 1; i--) continue
			if (!i) print
		}' <(layers) -
}

# links_none PATTERN COMMAND...: no command has or imports a symbol that begins so.
links_none() {
	local command
	for command in "${@:2}"; do
		nm "$BUILD/bin/$command" >symbols && grep -qw main symbols || return
		if grep -E " [[:alpha:]] ($1)" symbols; then echo "in $command" && return 1; fi
	done
}

@test "each folder includes only what lies below it" {
	includes >arrows
	grep -q '^daemon/track/tracker.c ' arrows
	strays <arrows | diff - /dev/null
}

@test "an include that goes up or sideways, or comes from a folder with no layer, is caught" {
	printf '%s\n' 'daemon/frames/jit/a.c daemon/collect/b.h' 'daemon/track/a.h daemon/frames/b.h' \
		'libpp/query/a.c daemon/host/b.h' 'opreport/opgprof/a.c opreport/opreport/b.h' \
		'libopagent/a.c libop/base/b.h' 'libpp/new/a.c libop/base/b.h' >arrows
	strays <arrows >caught
	diff caught arrows
}

@test "no headers include each other in a circle" {
	includes | tsort >/dev/null
}

@test "nor do any files, if each is taken together with its own header" {
	# libopagent's public header is one file by contract. The files of libpp/symbol share their
	# folder's types, and are held to their calls below.
	includes | grep -v -e ' libopagent/opagent\.h$' -e '^libpp/symbol/.*\.c ' |
		sed -E 's/\.[ch]( |$)/\1/g' | tsort >/dev/null
}

@test "of the libraries, only libop/cli prints or exits" {
	need nm
	(cd "$BUILD" && nm -A -u libop.a libopd.a libpp.a libprobe.a) >imports
	grep -E ' U (stdout|stderr|(__)?v?printf(_chk)?|puts|putchar|perror|exit|op_cli_.*)$' imports >found
	# alloc.o says that memory has run out.
	run -1 grep -vE '^libop\.a:(cli|output|progress|alloc)\.o:' found
}

@test "the commands that read do not link the pipeline" {
	need nm
	links_none 'opd_|pr_' opreport opannotate oparchive opgprof opexport
	run -1 links_none opd_ operf
}

@test "the daemon, and the commands that only collect, link neither bfd nor libpp" {
	need nm
	links_none 'bfd_|pp_|pr_' oprofiled opcontrol operf opimport ocount ophelp
}

@test "no command waits for a heavy library to start" {
	need readelf
	readelf -d "$BUILD"/bin/o* | grep NEEDED >needed
	run -1 grep -E 'lib(archive|curl|debuginfod|pfm)' needed
}

@test "no files of the libraries call each other in a circle" {
	need nm
	(cd "$SOURCE" && find daemon libop libpp libprobe -name '*.c') | while read -r file; do
		if [ -e "$BUILD/${file%.c}.o" ]; then echo "${file%.c}.o"; fi
	done >objects
	(cd "$BUILD" && xargs nm -A -g) <objects | awk -F '[: ]+' '
		$(NF - 1) == "U" { uses[$1, $NF] } $(NF - 1) == "T" { home[$NF] = $1 }
		END { for (use in uses) { split(use, part, SUBSEP); if (part[2] in home) print part[1], home[part[2]] } }' >arrows
	[ -s arrows ]
	tsort arrows >/dev/null
}
