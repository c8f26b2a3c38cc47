# What the tests of opimport share: perf report as an oracle, and sessions as OProfile writes them.
# shellcheck shell=bash

# Both print "EVENT IMAGE SAMPLES" lines, with the images and hybrid events named alike.
counts_by_perf() {
	perf report -f -n --no-children --no-group -g none --sort dso --stdio -t '|' -i "$1" 2>/dev/null |
		awk -F '|' '
			/^# Samples: .* of events? / { split($0, parts, "\047"); event = parts[2] }
			/^#/ || NF < 3 { next }
			{
				image = $3
				gsub(/^ +| +$| \(deleted\)/, "", image)
				if (image == "[kernel.kallsyms]" || image ~ /^\[kernel\.vmlinux\]$|^vmlinux/) image = "kallsyms"
				else if (image ~ /^\[JIT\]|^perf-[0-9]+\.map$/) image = "anon"
				else if (image ~ /^bpf_/) image = "[bpf]"
				else if (image != "[unknown]" && image != "[vdso]") gsub(/^\[|\]$/, "", image)
				gsub(/^cpu_[a-z]+\/|\/$/, "", event)
				sums[event " " image] += $2
			}
			END { for (key in sums) print key, sums[key] }' | LC_ALL=C sort
}

counts_by_us() {
	opreport --session-dir="$1" --format=csv 2>/dev/null | awk -F , '
		NR == 1 { for (i = 1; i <= NF; i++) column[$i] = i; next }
		{
			image = $column["image"]
			sub(/ \(tgid:.*/, "", image)
			sub(/.*\//, "", image)
			sums[$column["event"] " " image] += $column["samples"]
		}
		END { for (key in sums) print key, sums[key] }' | LC_ALL=C sort
}

# assert_equals_perf FILE: imports it, and compares each image's samples.
assert_equals_perf() {
	rm -rf compared
	opimport --session-dir=compared "$1" || return
	counts_by_perf "$1" >perf.counts
	counts_by_us compared >our.counts
	[ -s perf.counts ] && diff perf.counts our.counts
}

# integer SIZE VALUE: little-endian, unless BIG_ENDIAN is set.
integer() {
	local i byte escapes=
	for ((i = 0; i < $1; i++)); do
		printf -v byte '\\x%02x' $((i < 8 ? $2 >> 8 * i & 255 : 0))
		if [ -n "${BIG_ENDIAN:-}" ]; then escapes=$byte$escapes; else escapes+=$byte; fi
	done
	printf %b "$escapes"
}

# sample_file PATH MTIME IS_KERNEL CALLEE_IS_KERNEL [KEY SAMPLES]...
sample_file() {
	local path=$1
	mkdir -p "${path%/*}"
	{
		printf 'DAE\n'
		integer 4 0x13; integer 16 0; integer 4 "$3"; integer 12 0
		integer 8 "$2"; integer 4 "$4"; integer 20 0
		shift 4
		integer 4 128; integer 4 $(($# / 2 + 1)); integer 40 0
		for (( ; $#; )); do
			integer 8 "$1"; integer 4 "$2"; integer 4 0
			shift 2
		done
	} >"$path"
}

# offset_of BINARY FUNCTION: in the file, for a position-independent one from the GNU linker.
offset_of() {
	echo $((0x$(nm "$1" | awk -v name="$2" '$3 == name { print $1 }')))
}
