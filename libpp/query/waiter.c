/*
 * Whose wait it is. Every wait ends in the scheduler, so a report by the last frame would have one
 * row. A wait counts instead for the function of the program that asked for it:
 *
 *	heap_update
 *	XactLockTableWait	3. the outermost of a run of functions that are named for waiting
 *	LockAcquire
 *	ProcSleep		2. the innermost of the program's own
 *	WaitLatch		1. passed over, like all below: it says how to wait, not what for
 *	WaitEventSetWait
 *	epoll_wait		   the system's libraries
 *	...schedule		   the kernel
 *
 * Only names decide, so one stack gets the same answer in every profile, as a difference needs.
 */
#include <ctype.h>
#include <strings.h>

#include "libop/base/file.h"
#include "libop/base/text.h"
#include "libpp/query/internal.h"

/* So many stripped functions may lie within a run. */
#define MAX_GAP 2

enum trait {
	IS_KNOWN = 1,
	IS_KERNEL = 2,
	IS_SCRIPT = 4,
	IS_NAMELESS = 8,
	IS_SYSTEM = 16, /* of the C library, or of a language's own */
	SAYS_WAIT = 32, /* some word of its name is one for waiting */
	SAYS_ONLY_HOW = 64, /* and no word says more than that */
	SAYS_LOCK = 128,
	SAYS_MEANS = 256,
	IS_C_LIBRARY = 512,
};

/* Each list has a space on both sides of every word. */
static const char means_words[] =
	" wait waiting await sleep usleep nanosleep poll epoll ppoll pwait select futex park cond "
	"condvar condition timedwait timedlock sem sema semaphore latch join yield schedule syscall ";
static const char lock_words[] = " lock mutex rwlock acquire ";
static const char filler_words[] =
	" do io os sys std uv pg posix linux platform internal impl thread pthread event set "
	"object monitor safepoint check without parker timed timeout nanos clock until block ";

static bool is_among(const char *words, const char *word, size_t length)
{
	for (const char *at = words; at[1]; at = strchr(at + 1, ' '))
		if (!strncasecmp(at + 1, word, length) && at[1 + length] == ' ')
			return true;
	return false;
}

/* Words end at what is no letter, and at a capital: "LWLockAcquire" has LW, Lock and Acquire. */
static size_t word_length(const unsigned char *word)
{
	size_t length = 1;

	while (islower(word[length]) ||
	       (isupper(word[length]) && isupper(word[length - 1]) && !islower(word[length + 1])))
		length++;
	return length;
}

static unsigned read_name(const char *name)
{
	const char *end = name + strcspn(name, "(<@[");
	bool has_means = false, has_lock = false, has_more = false;

	for (const char *at = name; at < end;) {
		size_t length = isalpha((unsigned char)*at) ? word_length((const void *)at) : 0;

		if (length && is_among(means_words, at, length))
			has_means = true;
		else if (length && is_among(lock_words, at, length))
			has_lock = true;
		else if (length && !is_among(filler_words, at, length))
			has_more = true;
		at += OP_MAX(length, 1);
	}
	return (has_means ? SAYS_WAIT | SAYS_MEANS : 0U) | (has_lock ? SAYS_WAIT | SAYS_LOCK : 0U) |
	       (has_means && !has_lock && !has_more ? SAYS_ONLY_HOW : 0U);
}

static unsigned read_origin(const struct op_image *image, const char *name)
{
	static const char *const c_libraries[] = { "libc.",    "libc-",	  "libpthread", "librt.",
						   "ld-linux", "ld-musl", "libstdc++",	"libc++",
						   "libgcc_s", "[vdso]",  NULL };
	static const char *const runtimes[] = { "libjvm.so", "libjava.so", "libnio.so", "[JVM]",
						NULL };
	static const char *const packages[] = { "java.",    "jdk.",	"sun.",	     "runtime.",
						"runtime/", "syscall.", "internal/", "std::",
						"__libc_",  NULL };

	bool is_standard =
		op_starts_with(image->name, "[node:") ||
		(strstr(image->name, "/lib/python") && !strstr(image->name, "-packages/"));

	if (op_image_is_kernel(image))
		return IS_KERNEL;
	if (op_starts_with_any(op_basename(image->name), c_libraries))
		return IS_SYSTEM | IS_C_LIBRARY;
	is_standard |= op_starts_with_any(op_basename(image->name), runtimes) ||
		       op_starts_with_any(name, packages);
	return (is_standard ? IS_SYSTEM : 0U) | (image->kind == OP_IMAGE_SCRIPT ? IS_SCRIPT : 0U);
}

struct frame {
	struct op_stack_node node;
	uint32_t function;
	unsigned traits;
};

struct finder {
	const struct pp_profile *profile;
	uint16_t *traits; /* by function */
	OP_VEC(struct frame) frames; /* of the stack at hand, the innermost first */
};

static unsigned traits_of(struct finder *finder, uint32_t id)
{
	const struct pp_function *function = &finder->profile->names->functions.items[id];
	const struct op_image *image = &finder->profile->pack->images.items[function->image];

	if (!finder->traits[id])
		finder->traits[id] = (uint16_t)(IS_KNOWN | read_origin(image, function->name) |
						(function->kind >= PP_FUNCTION_BY_ADDRESS ?
							 IS_NAMELESS :
							 read_name(function->name)));
	return finder->traits[id];
}

/* The innermost frame from `first` on that has all of `needed` and none of `shunned`. */
static size_t find(const struct finder *finder, size_t first, unsigned needed, unsigned shunned)
{
	while (first < finder->frames.count &&
	       (finder->frames.items[first].traits & (needed | shunned)) != needed)
		first++;
	return first;
}

static size_t end_of_run(const struct finder *finder, size_t place)
{
	const struct frame *frames = finder->frames.items;
	unsigned code = frames[place].traits & (IS_KERNEL | IS_SCRIPT);

	for (size_t next = place + 1; next < finder->frames.count && next <= place + 1 + MAX_GAP &&
				      (frames[place].traits & (SAYS_WAIT | IS_NAMELESS));
	     next++) {
		unsigned traits = frames[next].traits;

		if ((traits & (IS_KERNEL | IS_SCRIPT | IS_SYSTEM | SAYS_WAIT)) ==
		    (code | SAYS_WAIT))
			place = traits & SAYS_ONLY_HOW ? place : next;
		else if (!(traits & IS_NAMELESS))
			break;
	}
	return place;
}

/* The outermost frame below `own` that is the system's or a means of waiting; else `own`. */
static size_t find_call(const struct finder *finder, size_t own)
{
	for (size_t place = own; place--;) {
		unsigned traits = finder->frames.items[place].traits;

		if ((traits & (IS_SYSTEM | SAYS_ONLY_HOW)) && !(traits & (IS_NAMELESS | IS_KERNEL)))
			return place;
	}
	return own;
}

static size_t find_own(const struct finder *finder)
{
	const unsigned plumbing = IS_SYSTEM | SAYS_ONLY_HOW;
	size_t count = finder->frames.count, user = find(finder, 0, 0, IS_KERNEL);
	size_t own = find(finder, user, IS_SCRIPT, plumbing);

	if (own == count)
		own = find(finder, user, 0, plumbing | IS_KERNEL);
	if (own < count) {
		own = end_of_run(finder, own);
		/* In a stripped program, the name of the call says more than an address would. */
		return finder->frames.items[own].traits & IS_NAMELESS ? find_call(finder, own) :
									own;
	}
	/*
	 * A thread of the runtime's own, or of the kernel's: the first frame that says something.
	 */
	user = user < count ? user : 0;
	own = find(finder, user, IS_SCRIPT, SAYS_WAIT);
	if (own == count)
		own = find(finder, user, 0, IS_C_LIBRARY | IS_NAMELESS | SAYS_ONLY_HOW);
	return own < count ? own : user;
}

static void find_waiter(struct finder *finder, struct pp_waiter *waiter)
{
	const struct pp_profile *profile = finder->profile;

	finder->frames.count = 0;
	for (struct op_stack_node node = waiter->end;;
	     node = op_pack_node(profile->pack, node.parent)) {
		uint32_t function = profile->names->places.items[node.location].function;

		op_vec_push(&finder->frames, { node, function, traits_of(finder, function) });
		if (!op_stack_is_node(node.parent))
			break;
	}

	size_t own = find_own(finder), call = find_call(finder, own);

	waiter->own = finder->frames.items[own].node;
	waiter->call = call == own ? OP_NONE : finder->frames.items[call].function;
	/* A runtime parks its idle threads in functions such as LockSupport.park. */
	waiter->is_for_lock =
		(finder->frames.items[own].traits & (SAYS_LOCK | IS_SYSTEM)) == SAYS_LOCK ||
		(finder->frames.items[call].traits & (SAYS_LOCK | SAYS_MEANS)) == SAYS_LOCK;
}

void pp_find_waiters(struct pp_profile *profile)
{
	OP_AUTO_FREE uint16_t *traits = op_calloc(profile->names->functions.count, sizeof(*traits));
	struct finder finder = { profile, traits };
	struct pp_waits *waits = &profile->waits;

	op_for_each (count, &profile->pack->counts)
		if (pp_is_wait(&profile->pack->events.items[count->event]))
			op_table_id(&waits->waiters, own, { { count->callers, count->location } });
	op_for_each (waiter, &waits->waiters)
		find_waiter(&finder, waiter);
	op_vec_deinit(&finder.frames);
}

const struct pp_waiter *pp_profile_waiter(const struct pp_profile *profile,
					  const struct op_count *count)
{
	if (!profile->waits.waiters.count ||
	    !pp_is_wait(&profile->pack->events.items[count->event]))
		return NULL;
	return &profile->waits.waiters.items[op_table_find(
		&profile->waits.waiters, own, { { count->callers, count->location } })];
}
