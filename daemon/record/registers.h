/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Places in the kernel's pt_regs, as captures see them. On arm64, xN is at N. */
#ifndef OPD_RECORD_REGISTERS_H
#define OPD_RECORD_REGISTERS_H

#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define OPD_HAS_X86_REGISTERS
enum { OPD_R15, OPD_R14, OPD_R13, OPD_R12, OPD_FP, OPD_RBX, OPD_R11, OPD_R10, OPD_R9, OPD_R8 };
enum { OPD_RAX = 10, OPD_RCX, OPD_RDX, OPD_RSI, OPD_RDI, OPD_PC = 16, OPD_CS, OPD_SP = 19 };
enum { OPD_REGS = 21 };
#else
enum { OPD_FP = 29, OPD_LR, OPD_SP, OPD_PC, OPD_PSTATE, OPD_REGS };
#endif

#endif
