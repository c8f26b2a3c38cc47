/* The registers that unwinding needs of each sample. */
#ifndef OPD_UNWIND_REGS_H
#define OPD_UNWIND_REGS_H

#include <stdint.h>

/* For sample_regs_user on this machine; 0 where there is no unwinder for it. */
uint64_t opd_unwind_regs_mask(void);

#endif
