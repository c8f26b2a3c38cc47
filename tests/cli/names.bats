# Every address gets the name that the linker gave it, or none.

load ../lib
load ../symbols

# A program that calls through every kind of stub, and has aliases and functions without sizes.
write_stubs() {
	cat >stubs.c <<-'END'
		#include <stdio.h>
		#include <stdlib.h>
		static int one(void) { return 1; }
		static void *choose(void) { return one; }
		int chosen(void) __attribute__((ifunc("choose")));
		int main(int argc, char **argv)
		{
			void *(*volatile taken)(size_t) = malloc;
			puts(malloc(argc));
			return chosen() + !taken;
		}
	END
}

# assert_stubs OBJDUMP FILE: main's calls are named, going by where the disassembler says they go.
assert_stubs() {
	"$1" -d --no-show-raw-insn --disassemble=main "$2" |
		awk '$2 ~ /^(call|bl)$/ && $4 !~ /pc_thunk/ { print $3 }' >targets
	symbolize name "$2" <targets | cut -f 2 | xargs |
		diff - <(echo malloc@plt puts@plt chosen@plt)
}

@test "PLT stubs and ifuncs are named under every linker" {
	need ld.lld mold
	write_stubs
	local flags variants=("-Wl,-z,lazy" "-Wl,-z,now" "-no-pie -fno-pie" -fuse-ld=mold)
	if [ "$(uname -m)" = x86_64 ]; then
		variants+=(-fuse-ld=lld "-fcf-protection -Wl,-z,ibtplt" "-fuse-ld=lld -Wl,-z,retpolineplt")
	fi
	for flags in "${variants[@]}"; do
		echo "$flags"
		# shellcheck disable=SC2086
		cc -O0 -w $flags stubs.c -o stubs
		assert_stubs objdump stubs
	done
}

@test "32-bit programs are named" {
	write_stubs
	cc -m32 -w stubs.c -o stubs 2>/dev/null || skip "the compiler cannot make 32-bit programs"
	need ld.lld mold
	for flags in -pie "-no-pie -fno-pie" -fuse-ld=lld -fuse-ld=mold "-fcf-protection -Wl,-z,ibtplt"; do
		# shellcheck disable=SC2086
		cc -m32 -O0 -w $flags stubs.c -o stubs
		assert_stubs objdump stubs
	done
	cc -m32 -g -w stubs.c -o stubs
	symbolize name --lines stubs <<<"$(address_of stubs one)" | grep -q $'\tone\t.*/stubs.c\t3\t'
}

@test "arm64 programs are named on any machine" {
	need aarch64-linux-gnu-gcc
	write_stubs
	for flags in -pie "-no-pie -Wl,-z,force-bti,-z,pac-plt"; do
		# shellcheck disable=SC2086
		aarch64-linux-gnu-gcc -O0 -w $flags stubs.c -o stubs 2>/dev/null
		assert_stubs aarch64-linux-gnu-objdump stubs
	done
	symbolize list stubs >functions
	run -1 grep -F '$' functions
}

@test "names and lines are the same in every layout" {
	need ld.lld mold
	cc -D_GNU_SOURCE -O2 -g -fPIC -c "$SOURCE/tests/workloads/named.c"
	for linker in bfd lld mold; do
		for kind in -pie -no-pie -static -shared; do
			cc -fuse-ld=$linker $kind named.o -o named
			assert_hot_line "$(inlined_address named hot)" named
		done
	done
}

@test "stripped code is split by its unwind rules, and never given a neighbour's name" {
	workload named full -rdynamic
	strip full -o stripped
	hot=$(address_of full hot)
	run --separate-stderr symbolize name stripped <<<"$(inlined_address full hot)"
	[[ $output == *$'\t'"stripped+0x$hot"$'\t'* ]]
	# shellcheck disable=SC2154
	[[ $stderr == "stripped: it is stripped; install its debug package"*"(build-id "* ]]
	[ "$(chain_at "$(address_of full main)" stripped)" = main ]

	objcopy -R .eh_frame -R .eh_frame_hdr stripped bare
	[ "$(chain_at "$hot" bare)" = bare ]
}

@test "a program without section headers keeps its exported names and its bounds" {
	need llvm-objcopy
	workload named full -rdynamic
	llvm-objcopy --strip-sections full bare
	hot=$(address_of full hot)
	[ "$(chain_at "$hot" bare)" = "bare+0x$hot" ]
	[ "$(chain_at "$(address_of full main)" bare)" = main ]
}

@test "aliases and versions are chosen as perf chooses them" {
	cat >aliases.c <<-'END'
		#define ALIAS(name, ...) int name(void) __attribute__((alias("__inner"), ##__VA_ARGS__))
		static int __inner(void) { return 1; }
		ALIAS(a_weak_and_long_name, weak);
		ALIAS(__reserved_and_long);
		ALIAS(brief);
		ALIAS(the_choice);
		__attribute__((symver("go@V1"))) int a(void) { return 2; }
		__attribute__((symver("go@@V2"))) int b(void) { return 3; }
	END
	echo 'V1 { local: a; b; }; V2 { } V1;' >versions
	gcc -shared -fPIC aliases.c -Wl,--version-script=versions -o aliases.so
	[ "$(chain_at "$(address_of aliases.so brief)" aliases.so)" = the_choice ]
	[ "$(chain_at "$(address_of aliases.so a)" aliases.so)" = go@V1 ]
	[ "$(chain_at "$(address_of aliases.so b)" aliases.so)" = go@@V2 ]
	symbolize list aliases.so | grep -q ' brief alias$'
}

@test "Go is named with and without its symbol table" {
	need go
	cat >main.go <<-'END'
		package main
		type counter struct{ n int }
		//go:noinline
		func (c *counter) spin() { c.n++ }
		func main() { new(counter).spin() }
	END
	go build -o full main.go
	strip full -o stripped
	address=$(address_of full 'main.(*counter).spin')
	[ "$(chain_at "$address" stripped)" = 'main.(*counter).spin' ]
	symbolize name --lines full <<<"$address" | grep -q $'main.go\t4\t'
}

@test "a Windows program is named through bfd" {
	need clang lld-link
	[ "$(uname -m)" = x86_64 ] || skip "this bfd may not know the format"
	echo 'int first(void) { return 1; } int second(void) { return first(); }' >pe.c
	clang --target=x86_64-windows -c pe.c -o pe.obj
	lld-link /entry:second /subsystem:console /debug:symtab pe.obj /out:pe.exe
	[ "$(chain_at "$(address_of pe.exe second)" pe.exe)" = second ]
}

# A stand-in for vmlinux, linked where a kernel is, and its kallsyms as it ran 0x1e00000 higher.
make_kernel() {
	cat >kernel.c <<-'END'
		__asm__(".text\n.globl _stext\n_stext: nop");
		int schedule(int n)
		{
			return n + VERSION;
		}
	END
	cc -g -DVERSION="${2:-1}" -fPIC -nostdlib -static -Wl,-e,_stext,--build-id,-Ttext=0xffffffff81000000 \
		kernel.c -o "$1"
	schedule=$(printf %x $((16#$(address_of "$1" schedule) + 0x1e00000)))
	printf '%s\n' 'ffffffff82e00000 T _stext' "$schedule T schedule" 'ffffffff82e01000 T _etext' >kallsyms
}

@test "vmlinux gives lines and code despite KASLR, and only for its own build" {
	make_kernel other 2
	make_kernel vmlinux
	symbolize keep --session=s --kernel --kallsyms=kallsyms vmlinux
	symbolize name --session=s --kernel --vmlinux=vmlinux --lines vmlinux <<<"$schedule" |
		grep -q "^$schedule"$'\tschedule\t.*/kernel.c\t3\t'
	[ "$(symbolize code --session=s --kernel --vmlinux=vmlinux vmlinux <<<"$schedule")" = \
		"$(symbolize code vmlinux <<<"$(address_of vmlinux schedule)")" ]

	run symbolize name --session=s --kernel --vmlinux=other --lines vmlinux <<<"$schedule"
	[[ $output == *$'\tschedule\t\t0\t'* && $output == *"warning: other is not the build that was sampled"* ]]
}

@test "without kallsyms, vmlinux names a kernel only if its place is known" {
	make_kernel vmlinux
	[ "$(chain_at "$schedule" --kernel --stext=ffffffff82e00000 --vmlinux=vmlinux vmlinux)" = schedule ]
	[ "$(chain_at "$(address_of vmlinux schedule)" --kernel --vmlinux=vmlinux vmlinux)" = /no-vmlinux ]
}

@test "a module's sections are found wherever the kernel put them" {
	cat >module.c <<-'END'
		int usual(int n) { return n + 1; }
		__attribute__((section(".text.unlikely"))) int rare(int n) { return n * 3; }
	END
	mkdir -p modules/kernel/drivers
	module=modules/kernel/drivers/my-driver.ko
	cc -g -c module.c && ld -r --build-id module.o -o $module
	options=(--module=my_driver --start=ffffffffc0000000 --image-path=modules --lines "$module")
	symbolize name "${options[@]}" <<<ffffffffc0000004 | grep -q $'\tusual\t.*/module.c\t1\t'

	printf 'ffffffffc0000%s t %s\t[my_driver]\n' 800 usual 400 rare >kallsyms
	symbolize keep --session=s --kallsyms=kallsyms "${options[@]}"
	symbolize name --session=s "${options[@]}" <<<ffffffffc0000404 | grep -q $'\trare\t.*/module.c\t2\t'
	symbolize name --session=s "${options[@]}" <<<ffffffffc0000804 | grep -q $'\tusual\t.*/module.c\t1\t'
	[ "$(symbolize code --session=s "${options[@]}" <<<ffffffffc0000800)" = \
		"$(objcopy -O binary -j .text module.o text && od -An -tx1 -N4 text | tr -d ' ')" ]
}
