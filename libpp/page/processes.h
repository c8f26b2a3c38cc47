/* The processes that a page can choose among: the largest, and then all the rest as one. */
#ifndef PP_PAGE_PROCESSES_H
#define PP_PAGE_PROCESSES_H

#include "libpp/format/report.h"

struct pp_page_processes {
	OP_VEC(const char *) names; /* none unless there is a choice */
	uint32_t *by_context;
};

struct pp_page_processes *pp_page_processes_create(const struct pp_report *report);
void pp_page_processes_destroy(struct pp_page_processes *processes);
OP_DEFINE_AUTO(pp_page_processes)

#endif
