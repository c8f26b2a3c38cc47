# Source lines, inlined calls and discriminators agree with llvm-symbolizer's.

load ../lib
load ../symbols

setup() {
	scratch_setup
	need g++ clang++ llvm-symbolizer jq
}

# compile COMPILER [FLAG...]: makes `program`, and lists its `addresses`.
compile() {
	"$@" -O2 -ffunction-sections -c "$SOURCE/tests/workloads/inlined.cc"
	"$1" inlined.o -o program
	every_address 5 program >addresses
}

# assert_agrees FILE [FILE_FOR_LLVM]: and on something worth agreeing on.
assert_agrees() {
	agrees_with_llvm addresses "$@"
	[ "$(cut -f 2 ours | sort -u | wc -l)" -gt 20 ]
	cut -f 5 ours | grep -q -v '^0$'
}

@test "DWARF 4 and 5 from gcc" {
	for version in 4 5; do
		compile g++ -gdwarf-$version
		assert_agrees program
	done
	symbolize name --demangle program <addresses | grep -qF 'geo::order(std::vector<int, std::allocator<int> >&, int)'
}

@test "DWARF 4 and 5 from clang, which writes no table of address ranges" {
	for version in 4 5; do
		compile clang++ -gdwarf-$version -fdebug-info-for-profiling
		assert_agrees program
	done
}

@test "split DWARF, and its absence" {
	for compiler in "g++ -gdwarf-4" "g++ -gdwarf-5" "clang++ -gdwarf-5 -fdebug-info-for-profiling"; do
		# shellcheck disable=SC2086
		compile $compiler -gsplit-dwarf
		assert_agrees program
	done
	rm inlined.dwo
	run symbolize name --lines program <addresses
	[[ $output == *$'inlined.cc\t'* && $output == *"inlined.dwo of this build was not found"* ]]
}

@test "compressed sections, dwz, and functions that the linker discarded" {
	need dwz
	compile g++ -g
	for method in zlib zlib-gnu zstd; do
		objcopy --compress-debug-sections=$method program packed
		assert_agrees packed program
	done
	cp program a && cp program b && dwz -m common.debug a b
	assert_agrees a program

	# With code this low in the file, the discarded functions at address 0 overlap it.
	g++ inlined.o -Wl,--gc-sections,-z,noseparate-code -o lean
	for file in program lean; do
		start=$((16#$(address_of $file main)))
		seq $start $((start + 99)) | xargs printf '%x\n' | symbolize name --lines $file | cut -f 2- >$file.lines
	done
	diff program.lines lean.lines
}

@test "the C library, through its debug package" {
	libc=$(realpath "$(cc -print-file-name=libc.so.6)")
	libc_has_debug_file || skip "the C library's debug package is not installed"
	symbolize list "$libc" | awk 'NR % 8 == 0 && $2 > 40 && !$4 { print $1 }' | while read -r start; do
		printf '0x%x\n' $((16#$start + 40))
	done >addresses
	assert_agrees "$libc"
}
