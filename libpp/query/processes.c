#include "libpp/query/processes.h"

#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libpp/query/moment.h"

/* Two recorders, or one whose clock was adjusted, may differ this much on a process's start. */
#define SAME_START_NS (2 * OP_SECOND)

struct life {
	const char *application, *host;
	struct op_process process;
	uint32_t next; /* with the same pid; or OP_NONE */
	bool shares_pid;
	uint32_t group;
};

/* The lives of one pid under one program. */
struct namesakes {
	const char *application, *host;
	int32_t pid, zero;

	uint32_t first;
};

struct census {
	struct life *lives; /* with room for one for each context */
	uint32_t life_count;
	OP_TABLE(struct namesakes) namesakes;
};

static bool may_be_same(uint64_t a_wall_ns, uint64_t b_wall_ns)
{
	return !a_wall_ns || !b_wall_ns ||
	       OP_MAX(a_wall_ns, b_wall_ns) - OP_MIN(a_wall_ns, b_wall_ns) < SAME_START_NS;
}

static uint32_t life_of(struct census *census, struct op_pack *pack, const struct op_context *who)
{
	struct op_process process = op_context_process(who);
	const char *host =
		op_intern(&pack->strings, op_extra_label(who->extra, PP_HOST_OF_CONTEXT));
	struct namesakes *namesakes = op_table_row(
		&census->namesakes, first, { who->application, host, process.pid, 0, OP_NONE });

	for (uint32_t id = namesakes->first; id != OP_NONE; id = census->lives[id].next) {
		struct op_process *known = &census->lives[id].process;

		if (!may_be_same(known->started_wall_ns, process.started_wall_ns))
			continue;
		known->started_wall_ns = known->started_wall_ns ?: process.started_wall_ns;
		known->main = known->main ?: process.main;
		return id;
	}
	if (namesakes->first != OP_NONE)
		census->lives[namesakes->first].shares_pid = true;
	census->lives[census->life_count] =
		(struct life){ who->application, host, process, namesakes->first,
			       namesakes->first != OP_NONE };
	return namesakes->first = census->life_count++;
}

static const char *as_it_is(const char *path)
{
	return path;
}

static const char *without_folders(const char *path)
{
	return *path == '[' ? path : op_basename(path);
}

static const char *label_of(struct op_pack *pack, const struct life *life, bool has_processes,
			    const char *(*shorten)(const char *path))
{
	const struct op_process *process = &life->process;
	OP_AUTO_BUF text = { 0 };

	op_buf_puts(&text, *life->application ? shorten(life->application) : "[unknown]");
	if (process->main)
		op_buf_printf(&text, " %s", shorten(process->main));
	if (process->pid != OP_NOT_SEPARATED) {
		op_buf_printf(&text, " (%" PRId32 "%s", process->pid,
			      life->shares_pid ? ", started " : "");
		if (life->shares_pid)
			pp_buf_moment(&text, process->started_wall_ns, PP_MOMENT_LOCAL);
		op_buf_puts(&text, ")");
	} else if (has_processes) {
		op_buf_puts(&text, " (others)");
	}
	if (*life->host)
		op_buf_printf(&text, " on %s", life->host);
	return op_intern(&pack->strings, op_buf_text(&text));
}

bool pp_has_processes(const struct op_pack *pack)
{
	op_for_each (count, &pack->counts)
		if (pack->contexts.items[count->context].tgid != OP_NOT_SEPARATED)
			return true;
	return false;
}

void pp_group_processes(struct pp_profile *profile, struct op_u32_vec *ret)
{
	struct op_pack *pack = profile->pack;
	bool has_processes = pp_has_processes(pack);
	OP_AUTO_FREE struct life *lives = op_calloc(pack->contexts.count + 1, sizeof(*lives));
	struct census census = { lives };

	op_for_each (who, &pack->contexts)
		op_vec_push(ret, life_of(&census, pack, who));
	for (struct life *life = lives; life < lives + census.life_count; life++) {
		struct pp_label label = { label_of(pack, life, has_processes, as_it_is),
					  label_of(pack, life, has_processes, without_folders) };

		life->group = op_table_id(&profile->groups, label,
					  { .name = label.full,
					    .image = OP_NONE,
					    .label = label,
					    .application = life->application,
					    .host = life->host,
					    .process = life->process });
	}
	op_for_each (id, ret)
		*id = lives[*id].group;
	op_table_deinit(&census.namesakes);
}
