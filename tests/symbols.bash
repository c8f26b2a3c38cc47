# What the tests of names share. They use tests/tools/symbolize.c, and so need no kernel.
# shellcheck shell=bash

# address_of FILE SYMBOL: as nm has it.
address_of() {
	"${NM:-nm}" "$1" | awk -v name="$2" '$3 == name { sub(/^0+/, "", $1); print $1; found = 1; exit }
		END { exit !found }'
}

# chain_at ADDRESS [OPTION...] FILE: the functions there, innermost first, on one line.
chain_at() {
	symbolize name "${@:2}" <<<"$1" | cut -f 2 | paste -s -d ' '
}

# every_address STEP FILE: in each of its functions.
every_address() {
	local start size rest
	symbolize list "$2" | while read -r start size rest; do
		[[ $rest == *alias ]] || seq $((16#$start)) "$1" $((16#$start + size - 1))
	done | sort -un | xargs printf '0x%x\n'
}

# line_of TEXT: its line in tests/workloads/named.c.
line_of() {
	grep -n -F "$1" "$SOURCE/tests/workloads/named.c" | cut -d : -f 1
}

# inlined_address FILE FUNCTION: where that function of named.c runs the hot line, by addr2line.
inlined_address() {
	local start
	start=$(address_of "$1" "$2") || return
	seq $((16#$start)) $((16#$start + 63)) | xargs printf '%x\n' | addr2line -a -p -e "$1" |
		sed -n "s/^0x0*\([0-9a-f]*\): .*named.c:$(line_of 'the hot line')\b.*/\1/p" | sed -n 1p
}

# assert_hot_line ADDRESS [OPTION...] FILE: named.c's hot line is there, inlined into hot.
assert_hot_line() {
	diff <(symbolize name --lines "${@:2}" <<<"$1" | cut -f 2-4) - <<-END
		mix	$SOURCE/tests/workloads/named.c	$(line_of 'the hot line')
		hot	$SOURCE/tests/workloads/named.c	$(line_of 'the call')
	END
}

# agrees_with_llvm ADDRESSES FILE [FILE_FOR_LLVM]: every frame has the same file, line and
# discriminator, and every inlined one the same name. Leaves the frames in `ours`.
agrees_with_llvm() {
	symbolize name --lines "$2" <"$1" | tac | awk -F '\t' -v OFS='\t' '
		$1 "" != outer { outer = $1 ""; $2 = "" }
		{ sub(/.*\//, "", $3); if (!$4) $3 = ""; print }' | tac >ours
	llvm-symbolizer --output-style=JSON --no-demangle --obj="${3:-$2}" <"$1" | jq -r '
		.Address[2:] as $address | .Symbol | .[-1].FunctionName = "" | .[] |
		[$address, .FunctionName, if .Line > 0 then .FileName | split("/")[-1] else "" end,
			.Line, .Discriminator] | @tsv' >theirs
	[ -s theirs ] && diff ours theirs
}
