/*
 * What the services of month.c sample, fitted to a recording of real programs:
 *
 *	operf -g -F 20000 tests/workloads/real-programs 60      (640,000 samples on x86-64)
 *	opreport -d --format=csv
 *
 * For each application and image, the expected number of distinct addresses and symbols among n of
 * its N samples is the sum of 1 - (1 - n/N)^k over their counts k. Those are the points below, and
 * `functions` is the size of the image's table of unwind rules, or of kallsyms. Each of the five
 * programs spent its time in one image of its own, in the kernel and libc, which all 14
 * applications shared, and in a few small libraries; JIT code is counted with those.
 *
 * An address's rank is drawn from a Pareto law, and ranks are scattered over functions whose sizes
 * follow another. Both laws are fitted to the points by least squares on logarithms, at each run.
 * Beyond the last point they are extrapolations, and the real programs repeated one task.
 */
#ifndef BENCH_MONTH_MODEL_H
#define BENCH_MONTH_MODEL_H

#include <math.h>

#include "libop/base/alloc.h"

enum { PROGRAMS = 5, KERNEL = PROGRAMS, LIBC, SMALL_LIBRARY, SHAPES, POINTS = 4 };

struct shape {
	unsigned functions;
	double samples[POINTS], addresses[POINTS], symbols[POINTS]; /* 0 after the last */
};

/* cc1plus, sqlite3, node, python3 and xz; the kernel and libc under cc1plus; Python's _json. */
static const struct shape shapes[SHAPES] = {
	{ 49003,
	  { 1e3, 1e4, 1e5, 333494 },
	  { 875, 6842, 37919, 76303 },
	  { 625, 2499, 5421, 6672 } },
	{ 2664, { 1e3, 1e4, 59371 }, { 564, 1991, 3286 }, { 113, 201, 283 } },
	{ 75923, { 1e3, 1e4, 32732 }, { 610, 3255, 6770 }, { 233, 942, 1822 } },
	{ 5360, { 1e3, 1e4, 38713 }, { 597, 2642, 4954 }, { 169, 427, 725 } },
	{ 354, { 1e3, 1e4, 35345 }, { 276, 852, 1207 }, { 11, 16, 19 } },
	{ 113432, { 1e3, 1e4, 23500 }, { 352, 1561, 2522 }, { 153, 419, 543 } },
	{ 3713, { 1e3, 1e4, 26895 }, { 312, 969, 1395 }, { 45, 74, 85 } },
	{ 27, { 1e3, 4542 }, { 269, 475 }, { 15, 23 } },
};

/*
 * Of each program's samples: in its own image, the kernel and libc. Small libraries have the rest.
 */
static const double shares[PROGRAMS][3] = { { .868, .061, .070 },
					    { .776, .087, .136 },
					    { .439, .063, .052 },
					    { .786, .046, .070 },
					    { .951, .046, .002 } };

struct pareto {
	double scale, exponent;
};

/* The share of draws that are at or above a rank. */
static inline double pareto_tail(struct pareto law, double rank)
{
	return pow(1 + rank / law.scale, -law.exponent);
}

static inline double pareto_rank(struct pareto law, double tail)
{
	return law.scale * (pow(tail, -1 / law.exponent) - 1);
}

static inline double pareto_distinct(struct pareto law, double draws)
{
	double distinct = 0, tail = 1;

	for (size_t rank = 0, width = 1; tail * draws > 0.01 && rank < 1 << 22;
	     rank += width, width = 1 + rank / 3) {
		double rest = pareto_tail(law, (double)(rank + width));

		distinct -= (double)width * expm1(-draws * (tail - rest) / (double)width);
		tail = rest;
	}
	return distinct + tail * draws;
}

static inline struct pareto pareto_fit(const double *draws, const double *distinct)
{
	struct pareto best = { 1, 1 };
	double least = INFINITY;

	for (int i = 0; i < 80 * 40; i++) {
		struct pareto law = { pow(1.15, i % 80), 0.3 * pow(1.1, floor(i / 40.0 / 2)) };
		double error = 0;

		for (size_t j = 0; j < POINTS && draws[j] > 0; j++)
			error += pow(log(pareto_distinct(law, draws[j]) / distinct[j]), 2);
		if (error < least) {
			least = error;
			best = law;
		}
	}
	return best;
}

#endif
