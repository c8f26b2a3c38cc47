#include "libpp/symbol/advice.h"

#include <errno.h>

#include "libop/base/text.h"
#include "libop/store/account.h"
#include "libpp/symbol/debuginfod.h"
#include "libpp/symbol/private.h"

static const char *why_nameless(const struct op_image *image)
{
	switch (image->kind) {
	case OP_IMAGE_UNKNOWN:
		if (!strcmp(image->name, OP_UNSAMPLED_NAME))
			return "this time was measured, but no sample fell in it: tasks shorter "
			       "than a period, waits that no look met, and what the user may not sample; record as root";
		return "these samples lay in no known mapping";
	case OP_IMAGE_ANON:
		return "no runtime announced this code; record with --callgraph, follow any note "
		       "here on its runtime, or have it write a perf map or a jitdump";
	case OP_IMAGE_SCRIPT:
		return "these frames could not be named; the script. counters say why";
	case OP_IMAGE_BPF:
		return "the kernel did not name this code; record as root";
	case OP_IMAGE_FILE:
	case OP_IMAGE_VDSO:
		return image->id.size ?
			       NULL :
			       "its build was not identified when it was sampled, so no "
			       "file can be trusted to name it; the file was unreadable, or had been "
			       "changed or deleted before the recorder could open it";
	case OP_IMAGE_KERNEL:
	case OP_IMAGE_MODULE:
		return image->id.size ? NULL : "the recording does not say which kernel it was";
	default:
		return "the recording has no names for this code; a newer oplens may know its kind";
	}
}

static const char *how_to_supply(const struct op_image *image)
{
	if (image->kind == OP_IMAGE_KERNEL)
		return "give that kernel's uncompressed image with --vmlinux, or its kallsyms to opimport";
	if (image->kind == OP_IMAGE_MODULE)
		return "give the folder of its uncompressed .ko file with --image-path";
	return "give the folder of the sampled build with --image-path or --root";
}

static struct op_error *advise_debuginfod(struct op_error *error, const struct pp_binary *binary)
{
	const struct op_id *build_id = &binary->finder.link.build_id;
	const char *advice = pp_debuginfod_advice();
	char hex[OP_ID_HEX_SIZE];

	if (!build_id->size)
		return error;
	struct op_error *longer = op_error_new(error->code, "%s%s%s (build-id %s)", error->message,
					       advice ? ", or " : "", advice ? advice : "",
					       op_id_format(build_id, hex));

	op_error_destroy(error);
	return longer;
}

static struct op_error *explain_missing_file(const struct pp_binary *binary)
{
	const struct op_image *image = &binary->image;
	const struct op_error *refusal = binary->finder.refusal;
	const char *vmlinux = pp_finder_vmlinux(&binary->finder);
	struct op_error *error;

	if (why_nameless(image))
		return op_error_new(ENOENT, "%s", why_nameless(image));
	if (refusal)
		error = op_error_new(refusal->code, "%s", refusal->message);
	else if (image->kind == OP_IMAGE_KERNEL)
		error = op_error_new(ENOENT, "%s was not found", vmlinux ? vmlinux : "its vmlinux");
	else
		error = op_error_new(ENOENT, "%s was not found", image->name);
	return advise_debuginfod(op_error_advise(error, "%s", how_to_supply(image)), binary);
}

struct op_error *pp_binary_require(struct pp_binary *binary)
{
	return pp_binary_path(binary) ? NULL : explain_missing_file(binary);
}

static char *take_message(struct op_error *error)
{
	char *message = error ? op_strdup(error->message) : NULL;

	op_error_destroy(error);
	return message;
}

static char *advise_debug_file(const struct pp_binary *binary, const char *lack)
{
	const struct op_error *refusal = binary->finder.refusal;
	struct op_error *error = op_error_new(ENOENT, "%s%s%s", lack, refusal ? ", and " : "",
					      refusal ? refusal->message : "");

	if (op_image_is_kernel(&binary->image) || binary->image.kind == OP_IMAGE_VDSO)
		error = op_error_advise(error, "install the kernel's debug package");
	else if (binary->finder.code)
		error = op_error_advise(error, "install its debug package, or build it with -g and "
					       "leave it unstripped");
	else
		error = op_error_advise(error, "%s", how_to_supply(&binary->image));
	return take_message(advise_debuginfod(error, binary));
}

static struct pp_verdict judge_unnamed(const struct pp_binary *binary)
{
	const struct op_error *damage = binary->kept.damage ?: binary->from_files.damage;
	struct op_error *error;
	struct pp_verdict verdict = { .state = PP_IMAGE_MISSING };

	if (damage)
		error = op_error_new(EBADMSG, "%s; %s", damage->message,
				     how_to_supply(&binary->image));
	else if (binary->image.kind == OP_IMAGE_KERNEL && binary->finder.code)
		error = op_error_new(ENOENT, "the recording does not say where the kernel lay; "
					     "record as root, with kernel.kptr_restrict below 2");
	else
		error = explain_missing_file(binary);
	if (error->code == ESTALE)
		verdict.state = PP_IMAGE_CHANGED;
	else if (error->code == EBADMSG || error->code == ENOEXEC)
		verdict.state = PP_IMAGE_DAMAGED;
	else if (op_image_is_kernel(&binary->image) && !binary->finder.code)
		error = op_error_prefix(error, "its kallsyms were hidden or not kept");
	verdict.advice = take_message(error);
	verdict.warning = op_asprintf("no symbols for %s: %s",
				      binary->image.kind == OP_IMAGE_KERNEL ? "the kernel" :
									      binary->image.name,
				      verdict.advice);
	return verdict;
}

/* A file that the user named is never passed over in silence. */
static char *check_vmlinux(struct pp_binary *binary)
{
	if (binary->image.kind != OP_IMAGE_KERNEL || !pp_finder_vmlinux(&binary->finder))
		return NULL;
	pp_finder_seek_local(&binary->finder);
	if (!binary->finder.refusal)
		return NULL;
	return op_asprintf("%s, so it is not used", binary->finder.refusal->message);
}

static char *advise_on_lines(struct pp_binary *binary, struct pp_outcome outcome)
{
	const struct pp_debug *debug = binary->debug;

	if (debug && !debug->dwarf)
		return op_asprintf("no source lines: the DWARF in %s is damaged",
				   binary->finder.dwarf->path);
	if (debug && debug->shared_name && !debug->shared)
		return op_asprintf(
			"inlined functions lack names: the dwz file %s of this build was not found; "
			"give its folder with --image-path",
			debug->shared_name);
	if (outcome.missing_unit)
		return op_asprintf(
			"inlined functions are not shown: %s of this build was not found; "
			"put it beside %s (a .dwp file needs elfutils 0.191)",
			outcome.missing_unit, binary->finder.dwarf->path);
	if (!outcome.wanted_lines || outcome.some_lines)
		return NULL;
	if (binary->finder.code || binary->finder.dwarf)
		return advise_debug_file(binary, "it has no source lines");
	return take_message(op_error_prefix(explain_missing_file(binary), "no source lines"));
}

static struct pp_verdict judge(struct pp_binary *binary, struct pp_outcome outcome)
{
	const struct op_image *image = &binary->image;
	const struct op_error *damage = binary->kept.damage ?: binary->from_files.damage;
	struct pp_verdict verdict = { .state = PP_IMAGE_NAMED };

	if (why_nameless(image) || (!binary->tables && !outcome.some_unnamed)) {
		if (outcome.some_unnamed && !outcome.some_named)
			verdict.state = PP_IMAGE_NAMELESS;
		if (outcome.some_unnamed)
			verdict.advice = op_strdup(why_nameless(image));
		return verdict;
	}
	if (!binary->tables || (!op_image_is_kernel(image) && !image->segment_count))
		return judge_unnamed(binary);
	if (damage && outcome.some_unnamed) {
		verdict.state = PP_IMAGE_DAMAGED;
		verdict.advice = op_asprintf("%s; %s", damage->message, how_to_supply(image));
	} else if (outcome.some_unnamed && pp_tables_richness(binary->tables) < OP_RICHNESS_FULL) {
		verdict.state = PP_IMAGE_STRIPPED;
		verdict.advice = advise_debug_file(binary, "it is stripped");
	} else {
		verdict.advice = advise_on_lines(binary, outcome);
	}
	verdict.warning = damage ? op_asprintf("%s: %s", image->name, damage->message) :
				   check_vmlinux(binary);
	return verdict;
}

struct pp_verdict pp_judge_image(struct pp_binary *binary, struct pp_outcome outcome)
{
	struct pp_verdict verdict = judge(binary, outcome);
	int failure = binary->finder.remote_failure;
	const struct pp_debug *debug = binary->debug;
	OP_AUTO(op_error) *denial = pp_binary_denial(binary);

	if (denial && !verdict.warning &&
	    (!binary->finder.dwarf || outcome.missing_unit ||
	     (debug && debug->shared_name && !debug->shared))) {
		free(verdict.advice);
		verdict.advice = op_strdup(denial->message);
		verdict.warning = op_asprintf("%s: %s", binary->image.name, denial->message);
	}
	if (!failure)
		return verdict;
	OP_AUTO_FREE char *other = verdict.warning;

	verdict.warning =
		op_asprintf("%s%sthe servers in DEBUGINFOD_URLS gave no answer about %s: %s",
			    other ?: "", other ? "; " : "", binary->image.name, strerror(failure));
	return verdict;
}
