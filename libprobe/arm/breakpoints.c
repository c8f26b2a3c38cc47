#include "libprobe/arm/breakpoints.h"

#include <errno.h>
#include <sys/ioctl.h>

#include "libop/event/open.h"

void pr_breakpoints_deinit(struct pr_breakpoints *breakpoints)
{
	op_table_deinit(&breakpoints->ids);
}

static void remove_breakpoint(struct pr_breakpoint *breakpoint)
{
	op_for_each (fd, &breakpoint->fds) {
		struct opd_totals reading;

		if (opd_totals_read(*fd, &reading))
			breakpoint->site->lost += reading.lost;
		close(*fd);
	}
	op_vec_deinit(&breakpoint->fds);
}

void pr_breakpoints_clear(struct pr_breakpoint_vec *set)
{
	op_for_each (breakpoint, set)
		remove_breakpoint(breakpoint);
	op_vec_deinit(set);
}

static struct op_error *set_on_cpu(struct pr_breakpoints *breakpoints,
				   struct pr_breakpoint *breakpoint, const struct pr_ring *ring)
{
	struct pr_request request = { PR_OPEN_BREAKPOINT, pr_site_flags(breakpoint->site),
				      breakpoint->tid, ring->cpu,
				      .number = breakpoint->runtime_addr };
	struct perf_event_attr attr = pr_terms_attr(breakpoints->rings->terms, request.flags);
	struct op_perf_scope scope = { breakpoint->tid, (int)ring->cpu, false };
	int fd = pr_ask(breakpoints->rings->socket_fd, &request, -1, NULL);
	uint64_t id;

	attr.type = PERF_TYPE_BREAKPOINT;
	if (fd < 0 && errno == ECHILD)
		return pr_stranger_error(breakpoint->tid);
	if (fd < 0 && (errno == ENOSPC || errno == ESRCH))
		return op_error_errno("cannot set a breakpoint");
	if (fd < 0)
		return op_perf_error(errno, "a hardware breakpoint", &attr, scope);
	op_vec_push(&breakpoint->fds, fd);
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) ||
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
		return op_error_errno("cannot connect a breakpoint to its ring");
	op_table_id(&breakpoints->ids, site, { id, breakpoint->site });
	return NULL;
}

static struct op_error *too_many(const struct pr_breakpoint_vec *set,
				 const struct pr_breakpoint_vec *wanted, int32_t tid)
{
	size_t have = 0, need = 0, jumps = 0;

	op_for_each (breakpoint, set)
		have += breakpoint->tid == tid;
	op_for_each (breakpoint, wanted) {
		need += breakpoint->tid == tid;
		jumps += breakpoint->tid == tid && breakpoint->site->roles & PR_CALL_LOOPS &&
			 !(breakpoint->site->roles & PR_CALL_ARRIVES);
	}

	OP_AUTO_FREE char *why =
		op_asprintf(", %zu of them to tell calls from a loop's turns", jumps);

	return op_error_new(
		ENOSPC,
		"the probes have %zu places%s, and this CPU has %zu hardware breakpoints; "
		"more need root, or CAP_SYS_ADMIN",
		need, jumps ? why : "", have);
}

static bool has(const struct pr_breakpoint_vec *set, const struct pr_breakpoint *breakpoint)
{
	op_for_each (other, set)
		if (other->tid == breakpoint->tid && other->site == breakpoint->site &&
		    other->runtime_addr == breakpoint->runtime_addr)
			return true;
	return false;
}

struct op_error *pr_breakpoints_update(struct pr_breakpoints *breakpoints,
				       struct pr_breakpoint_vec *set,
				       const struct pr_breakpoint_vec *wanted)
{
	OP_AUTO(op_error) *first = NULL;

	for (size_t i = set->count; i--;)
		if (!has(wanted, &set->items[i])) {
			remove_breakpoint(&set->items[i]);
			op_vec_splice(set, i, 1, 0);
		}
	op_for_each (each, wanted) {
		struct pr_breakpoint breakpoint = {
			each->site, each->runtime_addr, each->tid, { 0 }
		};
		OP_AUTO(op_error) *error = NULL;

		if (has(set, each))
			continue;
		op_for_each (ring, &breakpoints->rings->all)
			if (!error && ring->channel == pr_site_channel(each->site))
				error = set_on_cpu(breakpoints, &breakpoint, ring);
		if (!error) {
			op_vec_push(set, breakpoint);
			continue;
		}
		remove_breakpoint(&breakpoint);
		if (!first && error->code != ESRCH)
			first = error->code == ENOSPC ? too_many(set, wanted, each->tid) :
							op_steal(error);
	}
	return op_steal(first);
}

struct pr_site *pr_breakpoints_site(const struct pr_breakpoints *breakpoints, uint64_t id)
{
	uint32_t row = op_table_find(&breakpoints->ids, site, { id, NULL });

	return row == OP_NONE ? NULL : breakpoints->ids.items[row].site;
}
