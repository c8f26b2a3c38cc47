/*
 * OProfile says what a sample file holds in its path below the session:
 *
 *	APPLICATION/{dep}/IMAGE[/{cg}/CALLEE]/EVENT.COUNT.UNITMASK.TGID.TID.CPU
 *
 * Each of the three is {root}/PATH, {kern}/NAME or {anon:NAME}/TGID.START.END.
 */
#ifndef OPD_SOURCE_IMPORT_OPROFILE_PATH_H
#define OPD_SOURCE_IMPORT_OPROFILE_PATH_H

#include <stdbool.h>
#include <stdint.h>

enum opd_oprofile_kind { OPD_OPROFILE_FILE, OPD_OPROFILE_KERNEL, OPD_OPROFILE_ANON };

struct opd_oprofile_place {
	enum opd_oprofile_kind kind;
	const char *name;
	int32_t tgid; /* these three for an anonymous region; the end is exclusive */
	uint64_t start, end;
};

struct opd_oprofile_path {
	struct opd_oprofile_place application, image, callee;
	bool has_arcs;
	const char *event;
	uint64_t count, unit_mask;
	int32_t tgid, tid, cpu; /* or OP_NOT_SEPARATED */
};

/* Cuts `text` into the strings of the result. False if it is no sample file's path. */
bool opd_oprofile_path_parse(char *text, struct opd_oprofile_path *ret);

#endif
