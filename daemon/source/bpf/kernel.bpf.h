/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields of the kernel's structures that are read. libbpf finds each in the kernel's BTF. */
#ifndef OPD_SOURCE_BPF_KERNEL_BPF_H
#define OPD_SOURCE_BPF_KERNEL_BPF_H

#include "daemon/source/bpf/base.bpf.h"

enum { PF_IO_WORKER = 0x10, PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x200000 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct super_block {
	uint32_t s_dev;
};

struct inode {
	struct super_block *i_sb;
	unsigned long i_ino;
	long long i_size;
};

struct dentry {
	struct inode *d_inode;
};

struct path {
	struct dentry *dentry;
};

struct fs_struct {
	struct path root;
};

struct file {
	struct inode *f_inode;
};

struct mm_struct {
	unsigned long start_code, start_stack;
	struct file *exe_file;
};

struct vm_area_struct {
	unsigned long vm_start;
	struct file *vm_file;
};

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct thread_struct {
#ifdef __TARGET_ARCH_x86
	unsigned long fsbase;
#else
	struct {
		unsigned long tp_value;
	} uw;
#endif
};

struct task_struct {
	unsigned int flags;
	struct mm_struct *mm;
	struct fs_struct *fs;
	int pid, tgid;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	uint64_t start_time, self_exec_id;
	unsigned long sas_ss_sp, sas_ss_size;
	struct thread_struct thread;
};

#pragma clang attribute pop

#endif
