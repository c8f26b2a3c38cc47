/* Perl 5.36 to 5.44, built with threads. */
#ifndef OPD_FRAMES_RUNTIME_PERL_PERL_H
#define OPD_FRAMES_RUNTIME_PERL_PERL_H

#include "daemon/frames/runtime/perl/layout.h"
#include "daemon/frames/runtime/runtime.h"

/* The machine code that says which native frames run Perl. */
struct opd_perl_code {
	struct opd_export loop, debug_loop; /* Perl_runops_standard and Perl_runops_debug */
	struct opd_export run; /* perl_run, which calls a loop for the program's top level */
};

void opd_perl_read_main(struct opd_vm *vm);

extern const struct opd_language opd_perl;

void opd_perl_capture_blocked(struct opd_late_state *state);

#endif
