#include "libop/confine/confine.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>

#include "libop/confine/landlock.h"
#include "libop/confine/seccomp.h"

struct capabilities {
	struct __user_cap_header_struct header;
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
};

static bool read_capabilities(struct capabilities *ret)
{
	*ret = (struct capabilities){ .header.version = _LINUX_CAPABILITY_VERSION_3 };
	return syscall(SYS_capget, &ret->header, ret->sets) == 0;
}

bool op_is_privileged(void)
{
	struct capabilities own;

	return geteuid() == 0 ||
	       (read_capabilities(&own) && (own.sets[0].permitted || own.sets[1].permitted));
}

struct op_error *op_keep_capabilities(uint64_t kept)
{
	struct capabilities own;

	if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) || !read_capabilities(&own))
		return op_error_errno("cannot drop privileges");
	/* This takes CAP_SETPCAP. Without it, no_new_privs still keeps them out of reach. */
	for (unsigned long capability = 0; capability < 64; capability++)
		if (!(kept & OP_CAPABILITY(capability)) &&
		    prctl(PR_CAPBSET_DROP, capability, 0UL, 0UL, 0UL))
			break;
	for (size_t i = 0; i < OP_ARRAY_SIZE(own.sets); i++, kept >>= 32) {
		own.sets[i].permitted &= (uint32_t)kept;
		own.sets[i].effective &= (uint32_t)kept;
		own.sets[i].inheritable = 0;
	}
	if (syscall(SYS_capset, &own.header, own.sets))
		return op_error_errno("cannot drop privileges");
	return NULL;
}

static uint64_t needed_capabilities(const struct op_confinement *confinement)
{
	uint64_t kept = confinement->reach == OP_READS_EVERYTHING ?
				OP_CAPABILITY(CAP_DAC_READ_SEARCH) | OP_CAPABILITY(CAP_SYSLOG) :
				0;
	struct stat folder;

	for (size_t i = 0; i < confinement->folder_count; i++)
		if (!fstat(confinement->folder_fds[i], &folder) &&
		    (folder.st_uid != geteuid() || (~folder.st_mode & S_IRWXU)))
			kept |= OP_CAPABILITY(CAP_DAC_OVERRIDE) | OP_CAPABILITY(CAP_FOWNER);
	return kept;
}

struct op_error *op_confine(const struct op_confinement *confinement, struct op_notifier notifier)
{
	/*
	 * The C library reads the time zone at its first use, and the file may then be out of
	 * reach.
	 */
	tzset();
	OP_TRY(op_keep_capabilities(needed_capabilities(confinement)));

	bool has_landlock = op_landlock_restrict(confinement);

	if (confinement->folder_count && !has_landlock)
		op_notify(
			notifier, OP_DEBUG,
			"this kernel has no Landlock (Linux 5.13), so writing is not bounded to one folder");

	struct op_error *error = op_seccomp_restrict(confinement, has_landlock);

	if (!error || error->code != ENOSYS)
		return error;
	op_notify_error(notifier, error);
	return NULL;
}
