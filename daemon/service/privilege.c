#include "daemon/service/privilege.h"

#include <linux/capability.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define BIT(capability) (UINT64_C(1) << (capability))

static uint64_t needed(const struct opd_needs *needs)
{
	uint64_t kept = BIT(CAP_PERFMON) | BIT(CAP_SYS_ADMIN) | BIT(CAP_BPF) |
			BIT(CAP_CHECKPOINT_RESTORE) | BIT(CAP_SYS_PTRACE) |
			BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_SYSLOG) | BIT(CAP_IPC_LOCK);

	if (needs->to_give_to_group)
		kept |= BIT(CAP_CHOWN);
	if (needs->to_write_as_other)
		kept |= BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) | BIT(CAP_CHOWN);
	if (needs->to_attach_jvm)
		kept |= BIT(CAP_SETUID) | BIT(CAP_SETGID);
	return kept;
}

struct op_error *opd_drop_privileges(const struct opd_needs *needs)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };
	uint64_t kept = needed(needs);

	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) ||
	    setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 }) || syscall(SYS_capget, &header, sets))
		return op_error_errno("cannot drop privileges");
	/* This takes CAP_SETPCAP. Without it, no_new_privs still keeps them out of reach. */
	for (unsigned long capability = 0; capability < 64; capability++)
		if (!(kept & BIT(capability)))
			prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL);
	for (size_t i = 0; i < OP_ARRAY_SIZE(sets); i++, kept >>= 32) {
		sets[i].permitted &= (uint32_t)kept;
		sets[i].effective &= (uint32_t)kept;
		sets[i].inheritable = 0;
	}
	if (syscall(SYS_capset, &header, sets))
		return op_error_errno("cannot drop privileges");
	return NULL;
}
