/* The registers that unwinding needs of each sample. */
#ifndef OPD_FRAMES_NATIVE_REGS_H
#define OPD_FRAMES_NATIVE_REGS_H

#include <stdint.h>

/* For sample_regs_user on this machine; 0 where there is no unwinder for it. */
uint64_t opd_unwind_regs_mask(void);
/* More that help, but that only a hardware counter gives, and only on some kernels and CPUs. */
uint64_t opd_unwind_extended_regs_mask(void);

#endif
