/*
 * Errors and notices. A function that can fail returns an error, or NULL for success; the caller
 * owns it. The message is one sentence: what failed, on which file, why, and the way out.
 * What is worth saying but is no failure goes to the caller's op_notifier.
 */
#ifndef OP_BASE_ERROR_H
#define OP_BASE_ERROR_H

#include "libop/base/alloc.h"
#include "libop/base/cleanup.h"

#define OP_MUST_CHECK __attribute__((warn_unused_result))

struct op_error {
	int code; /* an errno value, for callers that treat causes differently */
	char *message;
};

OP_ALLOCATES struct op_error *op_error_new(int code, const char *format, ...) OP_PRINTF(2, 3);
/* As op_error_new() with the current errno, and ": " and its text appended. */
OP_ALLOCATES struct op_error *op_error_errno(const char *format, ...) OP_PRINTF(1, 2);
/* These return `error`, with "TEXT: " put before its message or "; TEXT" after. NULL stays NULL. */
OP_MUST_CHECK struct op_error *op_error_prefix(struct op_error *error, const char *format, ...)
	OP_PRINTF(2, 3);
OP_MUST_CHECK struct op_error *op_error_advise(struct op_error *error, const char *format, ...)
	OP_PRINTF(2, 3);
void op_error_destroy(struct op_error *error);
OP_DEFINE_AUTO(op_error)

/* Returns from the calling function if `call` fails. */
#define OP_TRY(call)                                \
	do {                                        \
		struct op_error *failure_ = (call); \
		if (failure_)                       \
			return failure_;            \
	} while (0)

enum op_level { OP_DEBUG, OP_INFO, OP_WARNING };

/* Passed by value. A zeroed one discards everything. It may be called from any thread. */
struct op_notifier {
	void (*notify)(void *context, enum op_level level, const char *message);
	void *context;
};

void op_notify(struct op_notifier notifier, enum op_level level, const char *format, ...)
	OP_PRINTF(3, 4);
/* Turns an error, if there is one, into a warning, and destroys it. */
void op_notify_error(struct op_notifier notifier, struct op_error *error);

/* Clang's analyzer must be told that a failure is not NULL, or it follows one as a success. */
#ifdef __clang_analyzer__
#define OP_NOT_NULL(pointer) ((pointer) ?: (__builtin_unreachable(), (struct op_error *)NULL))
#define OP_AMENDED(function, error, ...)                                    \
	({                                                                  \
		struct op_error *given_ = (error);                          \
		given_ ? OP_NOT_NULL(function(given_, __VA_ARGS__)) : NULL; \
	})
#define op_error_new(...) OP_NOT_NULL(op_error_new(__VA_ARGS__))
#define op_error_errno(...) OP_NOT_NULL(op_error_errno(__VA_ARGS__))
#define op_error_prefix(...) OP_AMENDED((op_error_prefix), __VA_ARGS__)
#define op_error_advise(...) OP_AMENDED((op_error_advise), __VA_ARGS__)
#endif

#endif
