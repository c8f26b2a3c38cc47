# For tests of opexport, on the sessions of report.bash.
# shellcheck shell=bash

export_as() {
	opexport --session-dir="$SESSION" --format="$1" "${@:2}"
}

pprof() {
	go tool pprof -symbolize=none "$@"
}

# These print "SAMPLES NAME" for each name that has samples of its own, in order.
sum_by_name() {
	awk '{ count = $1; sub(/^ *[0-9]+ +/, ""); sum[$0] += count }
		END { for (name in sum) if (sum[name]) print sum[name], name }' | LC_ALL=C sort | some_lines
}

# own_in_opreport [OPTION...]; with --inclusive, each name's total instead.
own_in_opreport() {
	local field=samples
	if [[ $* == *--inclusive* ]]; then field=total_samples; fi
	opreport --session-dir="$SESSION" -l --format=json "$@" |
		jq -r ".[] | \"\\(.$field) \\(.symbol)\"" | sum_by_name
}

# own_in_pprof FILE [OPTION...]
own_in_pprof() {
	pprof -top -sample_index=samples -nodefraction=0 "${@:2}" "$1" |
		sed -E '1,/flat%/d; s/ \((partial-)?inline\)$//; s/^ *([0-9]+)( +[^ ]+){4} +/\1 /' | sum_by_name
}

# own_in_callgrind FILE [OPTION...]
own_in_callgrind() {
	callgrind_annotate --auto=no --threshold=100 --show-percs=no "${@:2}" "$1" |
		sed -E '1,/file:function/d; /^ *[0-9]/!d; :comma; s/^( *[0-9]+),/\1/; t comma
			s/^ *([0-9]+) +[^:]*:/\1 /; s/ \[[^[]*\]$//; /^[0-9]+ \[application /d' | sum_by_name
}

hostile_rows() {
	cat <<-'EOF'
		app /src/%23%20a;b%0Ac comm=%1B[2J%FF cgroup=/x%0Ay
		1 main semi;colon
		2 main new%0Aline%0Dfn=(1)%20x
		4 main %1B]0;title%07
		8 main bad%FF%FEutf8
		16 main ends%2012
		32 main (7)%20<script>"'&
		64 main %20%23lead:1:2
		128 main 9lives
	EOF
}
