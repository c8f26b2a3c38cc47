/*
 * kernel_made vdso|bpf|kernel: spends half a second in code that has no file. The BPF program is
 * only test-run, and attached to nothing; where it cannot be loaded the exit status is 77.
 */
#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#define INSTRUCTIONS 3000

static int descriptor;

static void read_clock(uint64_t count)
{
	struct timespec now;

	/* The coarse clock is read in the vDSO whatever the machine's clock source. */
	for (count /= 10; count; count--)
		clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static void read_random(uint64_t count)
{
	static char bytes[1 << 18];

	if (count && read(descriptor, bytes, sizeof(bytes)) < 0)
		err(1, "read");
}

static int load_bpf(void)
{
	static struct bpf_insn program[INSTRUCTIONS];
	static union bpf_attr attr;

	program[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	for (int i = 1; i < INSTRUCTIONS - 1; i++)
		program[i] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 12345 };
	program[INSTRUCTIONS - 1].code = BPF_JMP | BPF_EXIT;
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insn_cnt = INSTRUCTIONS;
	attr.insns = (uintptr_t)program;
	attr.license = (uintptr_t) "GPL";
	strcpy(attr.prog_name, "multiply");
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

static void run_bpf(uint64_t count)
{
	static char packet[64];
	static union bpf_attr attr;

	attr.test.prog_fd = (uint32_t)descriptor;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = (uint32_t)(count / INSTRUCTIONS);
	if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)))
		err(77, "cannot run a BPF program");
}

int main(int argc, char **argv)
{
	const char *mode = argv[argc - 1];

	if (!strcmp(mode, "vdso")) {
		burn(read_clock, 500 * MS);
	} else if (!strcmp(mode, "kernel")) {
		descriptor = open("/dev/urandom", O_RDONLY);
		burn(read_random, 500 * MS);
	} else if (!strcmp(mode, "bpf")) {
		descriptor = load_bpf();
		if (descriptor < 0)
			err(77, "cannot load a BPF program");
		burn(run_bpf, 500 * MS);
	} else {
		errx(2, "usage: kernel_made vdso|bpf|kernel");
	}
	return 0;
}
