#include "libprobe/find/tracepoint.h"

#include <errno.h>
#include <linux/mount.h>
#include <sys/syscall.h>

#include "config.h"
#ifdef HAVE_TRACEFS
#include <traceevent/event-parse.h>
#endif

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libprobe/find/spec.h"

enum { MAX_FORMAT_SIZE = 1 << 20 };

static int open_events(int dir_fd, const char *path)
{
	return openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

struct op_error *pr_tracefs_open(int *ret_fd)
{
	*ret_fd = open_events(AT_FDCWD, "/sys/kernel/tracing/events");
	if (*ret_fd >= 0)
		return NULL;

	OP_AUTO_CLOSE int system_fd = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);
	OP_AUTO_CLOSE int mount_fd =
		system_fd < 0 || syscall(SYS_fsconfig, system_fd, FSCONFIG_CMD_CREATE, NULL, NULL,
					 0) ?
			-1 :
			(int)syscall(SYS_fsmount, system_fd, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);

	if (mount_fd >= 0 && (*ret_fd = open_events(mount_fd, "events")) >= 0)
		return NULL;
	if (errno == EPERM || errno == EACCES)
		return op_error_new(EPERM, "kernel tracepoints need root, or CAP_SYS_ADMIN");
	return op_error_new(ENOTSUP,
			    "this kernel has no tracepoints; it needs CONFIG_EVENT_TRACING");
}

void pr_tracefs_list(int events_fd, const char *system, const char *name, struct op_string_vec *ret)
{
	OP_AUTO_STRINGS systems = { 0 };

	op_error_destroy(op_list_dir(events_fd, ".", &systems));
	op_for_each (folder, &systems) {
		OP_AUTO_STRINGS events = { 0 };

		/* Those of ftrace are its own records, which nothing else can have. */
		if (!pr_glob_matches(system, *folder) || !strcmp(*folder, "ftrace"))
			continue;
		op_error_destroy(op_list_dir(events_fd, *folder, &events));
		op_for_each (event, &events)
			if (pr_glob_matches(name, *event) && strcmp(*event, "enable") != 0 &&
			    strcmp(*event, "filter") != 0)
				op_vec_push(ret, op_asprintf("%s:%s", *folder, *event));
	}
}

void pr_tracepoint_destroy(struct pr_tracepoint *tracepoint)
{
	if (!tracepoint)
		return;
	op_for_each (field, &tracepoint->fields)
		op_vec_deinit(&field->fetch.ops);
	op_vec_deinit(&tracepoint->fields);
	op_interner_deinit(&tracepoint->strings);
	free(tracepoint);
}

#ifdef HAVE_TRACEFS

/* Every argument of a system call is stored as an unsigned word, whatever its type. */
static struct pr_type argument_type(const struct tep_format_field *field)
{
	static const char *const signed_types[] = { "int", "pid_t", "clockid_t", "key_t", "mqd_t" };
	static const char *const buffers[] = { "buf", "ubuf", "u_msg_ptr", "optval", "list" };
	const char *type = field->type + (op_starts_with(field->type, "const ") ? 6 : 0);
	bool is_text = !strcmp(field->type, "const char *") ||
		       (!strcmp(type, "char *") && strstr(field->name, "name") &&
			strcmp(field->name, "name") != 0);

	for (size_t i = 0; i < OP_ARRAY_SIZE(buffers); i++)
		is_text &= strcmp(field->name, buffers[i]) != 0;
	if (strchr(type, '*'))
		return (struct pr_type){ is_text ? PR_STRING : PR_HEX, is_text ? 0 : 8 };
	for (size_t i = 0; i < OP_ARRAY_SIZE(signed_types); i++)
		if (!strcmp(type, signed_types[i]))
			return (struct pr_type){ PR_SIGNED, 4 };
	if (!strcmp(type, "long") || op_ends_with(type, "off_t"))
		return (struct pr_type){ PR_SIGNED, 8 };
	return (struct pr_type){ PR_UNSIGNED, !strcmp(type, "umode_t")	    ? 2 :
					      !strcmp(type, "unsigned int") ? 4 :
									      8 };
}

/* False for an array of anything but characters. */
static bool compile(const struct tep_format_field *field, bool is_argument, struct pr_fetch *ret)
{
	bool is_array = field->flags & TEP_FIELD_IS_ARRAY;
	bool has_characters = strstr(field->type, "char") && !strstr(field->type, "unsigned");
	uint32_t size = (uint32_t)field->size;

	if (is_array ? !has_characters : size - 1 >= 8)
		return false;
	pr_fetch_add(ret, PR_OP_RECORD, 0);
	pr_fetch_apply(ret, PR_OP_ADD, (uint64_t)field->offset);
	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		/*
		 * The low half is where it lies: from the record's start, or from the field's end.
		 */
		pr_fetch_add(ret, PR_OP_LOAD, 2);
		pr_fetch_add(ret, PR_OP_RECORD, 0);
		pr_fetch_add(ret, PR_OP_ADD, 0);
		if (strstr(field->type, "__rel_loc"))
			pr_fetch_apply(ret, PR_OP_ADD, (uint64_t)field->offset + size);
		size = 0;
	} else if (!is_array) {
		pr_fetch_add(ret, PR_OP_LOAD, size);
	}
	if (is_array)
		ret->type = (struct pr_type){ PR_STRING, size };
	else if (is_argument)
		ret->type = argument_type(field);
	else if (strchr(field->type, '*'))
		ret->type = has_characters ? (struct pr_type){ PR_STRING, 0 } :
					     (struct pr_type){ PR_HEX, size };
	else
		ret->type = (struct pr_type){ field->flags & TEP_FIELD_IS_SIGNED ? PR_SIGNED :
										   PR_UNSIGNED,
					      size };
	return true;
}

static struct op_error *parse(struct pr_tracepoint *tracepoint, const char *system, char *text)
{
	struct tep_handle *parser = tep_alloc();
	bool is_call = !strcmp(system, "syscalls");
	char *printing = strstr(text, "print fmt:");
	struct tep_event *event = NULL;

	if (!parser)
		op_out_of_memory();
	/* Only the fields are wanted, and the rest is what the library fails on. */
	if (printing && strlen(printing) >= strlen("print fmt: \"\""))
		memcpy(printing, "print fmt: \"\"", sizeof("print fmt: \"\""));
	tep_parse_format(parser, &event, text, strlen(text), system);
	for (struct tep_format_field *source = event ? event->format.fields : NULL; source;
	     source = source->next) {
		struct pr_field field = { op_intern(&tracepoint->strings, source->name),
					  op_intern(&tracepoint->strings, source->type),
					  { { 0 }, { 0 }, false } };

		/* What the kernel adds to a system call's arguments is not given to BPF. */
		if (!(is_call && (op_starts_with(field.name, "__syscall") ||
				  source->flags & TEP_FIELD_IS_DYNAMIC)) &&
		    compile(source, is_call, &field.fetch))
			op_vec_push(&tracepoint->fields, field);
	}
	tracepoint->id = event ? (uint64_t)event->id : 0;
	tep_free(parser);
	return tracepoint->id ? NULL : op_error_new(EBADMSG, "its format is not understood");
}

#else

static struct op_error *parse(struct pr_tracepoint *tracepoint OP_UNUSED,
			      const char *system OP_UNUSED, char *text OP_UNUSED)
{
	return op_error_new(ENOTSUP, "this optrace was built without libtraceevent");
}

#endif

struct op_error *pr_tracepoint_create(int events_fd, const char *system_and_name,
				      struct pr_tracepoint **ret)
{
	OP_AUTO(pr_tracepoint) *tracepoint = op_new(struct pr_tracepoint);
	OP_AUTO_FREE char *system = op_strndup(system_and_name, strcspn(system_and_name, ":"));
	OP_AUTO_FREE char *path =
		op_asprintf("%s/%s/format", system, system_and_name + strlen(system) + 1);
	OP_AUTO_BUF text = { 0 };

	OP_TRY(op_error_prefix(op_file_read(events_fd, path, MAX_FORMAT_SIZE, &text) ?:
				       parse(tracepoint, system, op_buf_text(&text)),
			       "cannot use the tracepoint %s", system_and_name));
	*ret = op_steal(tracepoint);
	return NULL;
}
