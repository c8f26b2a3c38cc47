/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The fields of the kernel's structures that are read. Their offsets come from its BTF. */
#ifndef OPD_SOURCE_BPF_KERNEL_BPF_H
#define OPD_SOURCE_BPF_KERNEL_BPF_H

#include "daemon/source/bpf/base.bpf.h"

enum { PF_IO_WORKER = 0x10, PF_FORKNOEXEC = 0x40, PF_KTHREAD = 0x200000 };

enum { TASK_UNINTERRUPTIBLE = 0x2, TASK_WAKING = 0x200, TASK_NOLOAD = 0x400 };
enum cgroup_subsys_id { perf_event_cgrp_id };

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

struct kernfs_node {
	uint64_t id;
};

struct cgroup {
	struct kernfs_node *kn;
};

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};

struct css_set {
	struct cgroup_subsys_state *subsys[1];
};

struct rq {
	uint64_t clock;
};

struct cfs_rq {
	struct rq *rq;
};

struct sched_entity {
	uint64_t sum_exec_runtime;
	struct cfs_rq *cfs_rq;
};

struct sched_info {
	unsigned long long run_delay, last_arrival, last_queued;
};

struct task_struct {
	unsigned int __state; /* NOLINT(bugprone-reserved-identifier): the kernel's name */
	int on_cpu, exit_state;
	struct sched_entity se;
	struct sched_info sched_info;
	struct css_set *cgroups;
	struct task_struct *real_parent;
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

struct bpf_iter_meta {
	struct seq_file *seq;
};

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};

#pragma clang attribute pop

#endif
