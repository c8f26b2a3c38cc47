/*
 * The names of a pack's locations. Each distinct location is named once, from the very build that
 * was sampled or not at all: what cannot be named gets a function that says so.
 */
#ifndef PP_SYMBOL_NAMES_H
#define PP_SYMBOL_NAMES_H

#include "libop/base/owners.h"
#include "libop/base/progress.h"
#include "libop/store/buckets.h"
#include "libpp/symbol/kin.h"

enum pp_demangle { PP_DEMANGLE_NORMAL, PP_DEMANGLE_NONE, PP_DEMANGLE_SMART };

/* Where to look for an image and its debug data, besides its own path. All is borrowed. */
struct pp_search {
	struct op_string_vec session_dirs; /* for their kept symbols */
	struct op_string_vec image_paths;
	struct op_string_vec roots; /* prefixes of paths: --root, archives */
	const char *vmlinux; /* NULL takes the pack's own fact */
	const struct pp_kin *kin; /* of the one pack that this serves; or NULL */
};

struct pp_names_options {
	struct pp_search search;
	enum pp_demangle demangle;
	bool lines; /* find source lines and inlined frames too */
	bool namesakes; /* tell static functions of one name apart: see pp_function */
	/* No image's `advice` will be shown. Giving it can mean checking all of a file's code. */
	bool without_advice;
	struct pp_binary_cache *cache; /* for one who names the same images again; or NULL */
	struct op_notifier notifier;
	struct op_progress progress;
};

enum pp_function_kind {
	PP_FUNCTION_SYMBOL,
	PP_FUNCTION_INLINED, /* one for each name and file in an image; its size is 0 */
	PP_FUNCTION_BY_ADDRESS, /* stripped code whose bounds are known */
	PP_FUNCTION_UNNAMED, /* all the rest of an image */
};

struct pp_function {
	const char *name; /* as it is to be shown; raw bytes, so escape it */
	const char *raw_name; /* as in the symbol table */
	const char *file; /* where it begins; NULL if unknown or not asked for */
	/*
	 * With `namesakes`, for a static function: what sets it apart from any others of its name
	 * in the image, sampled or not, and stays when the image is rebuilt. That is its source
	 * file
	 * ("a.c"), with a number if there are several in files of that name ("a.c #2"), or only the
	 * number where the symbols name no files. Otherwise NULL.
	 */
	const char *origin;
	bool has_namesakes;
	uint32_t line;
	uint32_t image;
	uint64_t vma, size; /* the link address; for the kernel and JIT code, as it ran */
	uint64_t offset; /* of its start, in the image */
	enum pp_function_kind kind;
};

struct pp_frame {
	const char *file; /* a full path where the debug data gives one; NULL if unknown */
	uint32_t line, discriminator;
	uint32_t function;
};

struct pp_place {
	uint64_t vma;
	uint32_t function; /* the one that holds the instruction: never an inlined one */
	/* At least one: the innermost inlined function first, and `function` itself last. */
	uint32_t first_frame, frame_count;
};

enum pp_image_state {
	PP_IMAGE_NAMED,
	PP_IMAGE_STRIPPED, /* only exported symbols, or none */
	PP_IMAGE_MISSING, /* neither the file nor its kept symbols were found */
	PP_IMAGE_CHANGED, /* only another build was found */
	PP_IMAGE_DAMAGED,
	PP_IMAGE_NAMELESS, /* nothing could name it: anonymous, unknown or unidentified code */
};

#define PP_MD5_SIZE 16

/* Something that the debug data says of a source file, and that another version may contradict. */
struct pp_witness {
	const char *file;
	uint64_t base_hash; /* op_hash64() of its last part */
	/* Of a function that is declared at `line`; NULL if `md5` is the file's. */
	const char *name;
	uint32_t line;
	uint8_t md5[PP_MD5_SIZE];
	uint32_t zero;
};

struct pp_witness_vec OP_VEC_BODY(struct pp_witness);

struct pp_image_status {
	enum pp_image_state state;
	const char *advice; /* why names or lines are lacking and how to get them; or NULL */
	/* With lines. */
	struct op_owners owners; /* who had a say in the names of its source files */
	struct pp_witness_vec witnesses;
};

struct pp_names {
	OP_VEC(struct pp_function) functions;
	OP_VEC(struct pp_frame) frames;
	OP_VEC(struct pp_place) places; /* by location */
	OP_VEC(struct pp_image_status) images; /* by image */
	struct op_interner strings;
};

/* Cannot fail. The result is the same on every run. */
struct pp_names *pp_names_create(const struct op_pack *pack,
				 const struct pp_names_options *options);
/*
 * The same, without lines, which also empties buckets into the pack. All their counts of one
 * function go to one location there, so the pack's addresses say nothing afterwards. Equal names
 * in two images are not one pointer.
 */
struct pp_names *pp_names_create_folding(struct op_pack *pack, struct op_buckets *buckets,
					 const struct pp_names_options *options);
void pp_names_destroy(struct pp_names *names);
OP_DEFINE_AUTO(pp_names)

#endif
