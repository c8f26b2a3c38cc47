# Time off the CPU on arm64, and on an older kernel than the host's.

load ../lib
load ../waits
load guest

@test "on Linux 6.1 each part of a program has its wall time, with kernel frames" {
	scene waits
	run -1 grep 'without BPF' parts.log
	STACKS_SESSION=parts CLOCK=parts.clock assert_parts 3
	assert_that "$(STACKS_SESSION=parts spent ';block_in_read;.*;vfs_read;pipe_read ') > 450"
}

@test "there too a thread that never wakes is counted, and an uninterruptible wait is told apart" {
	scene waits
	assert_that "$(STACKS_SESSION=stuck spent ';stay;never_wake;.*sys_') > 450"
	assert_that "$(STACKS_SESSION=vfork spent 'kernel_clone' event:uninterruptible) > 280"
}

@test "so has each part for a plain user on arm64" {
	scene waits
	STACKS_SESSION=user CLOCK=user.clock assert_parts 6
}
