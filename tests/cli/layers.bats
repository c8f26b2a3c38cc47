# The arrows of doc/architecture.md: what each folder includes, and what each command links.
load ../lib

# includes_only FOLDER [OTHER...]: of the tree's headers, FOLDER's files take only its own and those
# of the others.
includes_only() {
	local IFS='|'
	(cd "$SOURCE" && grep -rn --include='*.[ch]' '^#include ' "$1") >includes || return
	! grep -E ':#include ".*/' includes | grep -vE ":#include \"($*)/"
}

# links_none PATTERN COMMAND...: no command has or imports a symbol that begins so.
links_none() {
	local command
	for command in "${@:2}"; do
		nm "$BUILD/bin/$command" >symbols && grep -qw main symbols || return
		if grep -E " [[:alpha:]] ($1)" symbols; then echo "in $command" && return 1; fi
	done
}

@test "each part of libop includes only the parts below it" {
	includes_only libop/base
	includes_only libop/cli libop/base
	includes_only libop/confine libop/base
	includes_only libop/store libop/base
	includes_only libop/elf libop/base libop/store
	includes_only libop/event libop/base libop/store events
	includes_only libop/control libop/{base,store,elf,event}
}

@test "no files of the store include each other in a circle" {
	(cd "$SOURCE" && grep -o '^#include "libop/store/[a-z_]*' libop/store/*.[ch]) |
		sed 's/\.[ch]:#include "/ /' >arrows
	[ -s arrows ]
	tsort arrows
}

@test "no files of the page include each other in a circle" {
	(cd "$SOURCE" && grep -o '^#include "libpp/page/[a-z_]*' libpp/page/*.[ch]) |
		sed 's/\.[ch]:#include "/ /' >arrows
	[ -s arrows ]
	tsort arrows
}

@test "no library includes one above or beside it" {
	includes_only libopagent
	includes_only daemon libop libopagent
	includes_only libpp libop
	includes_only libpp/symbol libop
	includes_only libpp/query libop libpp/symbol
	includes_only libprobe libop daemon libpp
	includes_only libprobe/find libop daemon libpp
	includes_only libprobe/plan libop libprobe/find
	includes_only libprobe/arm libop daemon libprobe/plan
	includes_only opreport libop libpp
	includes_only opcontrol libop daemon libpp libprobe libopagent
	run -1 includes_only libpp/query libop
}

@test "each stage of the pipeline includes only those that it hands to or asks" {
	stage_includes_only() {
		(cd "$SOURCE" && grep -rhoE '^#include "daemon/[a-z]+/' "daemon/$1") | cut -d/ -f2 | sort -u >found
		printf '%s\n' "$@" | sort | comm -23 found - | diff - /dev/null
	}
	stage_includes_only host
	stage_includes_only track
	stage_includes_only unwind track
	stage_includes_only collect source track
	stage_includes_only jit collect track
	stage_includes_only place collect jit source track unwind
	run -1 stage_includes_only place collect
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
	run -1 grep -E 'lib(curl|debuginfod|pfm)' needed
}

@test "no files that read ELF or find symbols call each other in a circle" {
	need nm
	for folder in libop/elf libpp/symbol; do
		(cd "$BUILD" && nm -A -g "$folder"/*.o) | awk -F '[: ]+' '
			$(NF - 1) == "U" { uses[$1, $NF] } $(NF - 1) == "T" { home[$NF] = $1 }
			END { for (use in uses) { split(use, part, SUBSEP); if (part[2] in home) print part[1], home[part[2]] } }' >arrows
		[ -s arrows ]
		tsort arrows
	done
}
