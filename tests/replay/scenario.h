/*
 * Scenarios: short text, compiled to real perf records and sent through the pipeline with no
 * kernel. Statements end at a semicolon. Each record is a millisecond after the last. Addresses
 * are hexadecimal, a TASK is PID or PID/TID, and in a PATH a "+" stands for a space.
 *
 * Records:
 *	fork TASK PARENT	exec TASK NAME		comm TASK NAME		exit TASK
 *	mmap TASK START END OFFSET PATH [id=BUILD | inode=N]	else the build-id is the path's
 *	user TASK ADDRESS [TIMES]			kernel TASK ADDRESS [TIMES]
 *	bpf ADDRESS SIZE NAME	unbpf ADDRESS SIZE	lost N			throttle
 *	cgroup ID PATH		later samples are in it
 *	period N		of later samples
 *	cpu N			later records go to that ring
 *
 * The source:
 *	round			drains the rings, the last first
 *	scan			reads every process of the host
 *	overflow		a tracking ring was found full
 *	flush			a round, and the end of a pack
 *	sleep MILLISECONDS	step SECONDS (of the wall clock)
 *
 * The host, from now on:
 *	running PID PROGRAM	with no mappings yet	has PID START END OFFSET PATH
 *	thread TASK NAME	file INODE [CONTENTS]	module START END NAME	nomodules
 *	announce PATH START SIZE NAME	in a perf map if PATH ends in .map, and else in a jitdump
 *	forked PATH START SIZE NAME	the same, by a fork of the jitdump's process
 *	empty PATH		unlink PATH		of such a file
 */
#ifndef TESTS_REPLAY_SCENARIO_H
#define TESTS_REPLAY_SCENARIO_H

#include "daemon/collect/pipeline.h"

struct replay_options {
	struct opd_collect_options collect;
	/* If not 0, records go to rings at random, and are drained in random rounds. */
	uint64_t shuffle_seed;
	bool in_pid_namespace;
	bool knows_idle_routines; /* which are the first 0x100 bytes of the kernel */
};

/* All the packs of the scenario, merged. It checks that the account holds. */
struct op_pack *replay(const char *scenario, const struct replay_options *options);

/* "APPLICATION IMAGE+OFFSET SAMPLES" for each of these, in order, with "; " between them. */
char *replay_summary(const struct op_pack *pack);

/* The scenario gives this summary. */
#define assert_replay(scenario, summary) assert_replay_at(scenario, summary, __FILE__, __LINE__)
void assert_replay_at(const char *scenario, const char *summary, const char *file, int line);

#endif
