/* CRuby 3.1 to 4.0. */
#ifndef OPD_FRAMES_RUNTIME_RUBY_RUBY_H
#define OPD_FRAMES_RUNTIME_RUBY_RUBY_H

#include "daemon/frames/runtime/ruby/layout.h"
#include "daemon/frames/runtime/runtime.h"

enum { OPD_RUBY_MAX_CANDIDATES = 16 };

struct opd_ruby_build {
	/*
	 * rb_vm_exec(), through which C calls Ruby. In a stripped file it is one of the functions
	 * that rb_iseq_eval() calls: the one that is seen to have a tag among its locals.
	 */
	uint64_t entry_vaddrs[OPD_RUBY_MAX_CANDIDATES];
	uint64_t entry_count;
	/* ruby_global_symbols; or, in a stripped file, the data that it is somewhere among. */
	struct opd_export symbols;
	struct opd_export constants; /* the segments that are never written */
};

struct opd_ruby_state {
	uint64_t entry_addr; /* 0 until it is known */
	uint64_t symbols_addr; /* 0 until they are found */
	uint64_t searched_round;
};

extern const struct opd_language opd_ruby;

/* Takes the texts that follow the item, if any do. NULL if it cannot be named. */
struct opd_function *opd_ruby_name_code(struct opd_vm *vm, const struct opd_ruby_item *item,
					struct op_cursor *capture);
/* As in Ruby's own backtraces, a C method stands in its caller's file. NULL if it has no name. */
struct opd_function *opd_ruby_name_c_method(struct opd_vm *vm, uint64_t id,
					    const struct opd_function *caller);

enum op_counter opd_ruby_frames(struct opd_vm *vm, const struct opd_vm_sample *sample,
				struct opd_script_stack *ret);

void opd_ruby_capture_blocked(struct opd_late_state *state);

#endif
