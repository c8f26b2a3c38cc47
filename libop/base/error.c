#include "libop/base/error.h"

/* The analyzer's view of the functions that are defined here. */
#undef op_error_new
#undef op_error_errno
#undef op_error_prefix
#undef op_error_advise

#include <errno.h>
#include <string.h>

/* Declares `text`, formatted from the arguments that follow `format`. */
#define FORMAT_ARGUMENTS(text, format)                        \
	va_list args;                                         \
	va_start(args, format);                               \
	OP_AUTO_FREE char *text = op_vasprintf(format, args); \
	va_end(args)

static struct op_error *error_create(int code, char *message)
{
	struct op_error *error = op_new(struct op_error);

	error->code = code;
	error->message = message;
	return error;
}

void op_error_destroy(struct op_error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error);
}

struct op_error *op_error_new(int code, const char *format, ...)
{
	FORMAT_ARGUMENTS(text, format);
	return error_create(code, op_steal(text));
}

struct op_error *op_error_errno(const char *format, ...)
{
	int code = errno;

	FORMAT_ARGUMENTS(text, format);
	return error_create(code, op_asprintf("%s: %s", text, strerror(code)));
}

static struct op_error *reword(struct op_error *error, char *message)
{
	free(error->message);
	error->message = message;
	return error;
}

struct op_error *op_error_prefix(struct op_error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	FORMAT_ARGUMENTS(text, format);
	return reword(error, op_asprintf("%s: %s", text, error->message));
}

struct op_error *op_error_advise(struct op_error *error, const char *format, ...)
{
	if (!error)
		return NULL;
	FORMAT_ARGUMENTS(text, format);
	return reword(error, op_asprintf("%s; %s", error->message, text));
}

void op_notify(struct op_notifier notifier, enum op_level level, const char *format, ...)
{
	if (!notifier.notify)
		return;
	FORMAT_ARGUMENTS(text, format);
	notifier.notify(notifier.context, level, text);
}

void op_notify_error(struct op_notifier notifier, struct op_error *error)
{
	if (error)
		op_notify(notifier, OP_WARNING, "%s", error->message);
	op_error_destroy(error);
}
