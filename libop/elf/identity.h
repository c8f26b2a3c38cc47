/*
 * Which build a file is. A build-id cannot say: any number of programs may be linked with one, and
 * GNU ld leaves the names of functions out of it. So the id of a file that has a build-id is made
 * of hashes of its code, of where that lies, and of its functions' names. They are kept apart, so
 * that a stripped copy and a separate debug file can each be checked by the parts that it has.
 */
#ifndef OP_ELF_IDENTITY_H
#define OP_ELF_IDENTITY_H

#include "libop/elf/file.h"
#include "libop/store/image.h"

/* The id of a file with that build-id. None if it holds no code, or cannot be read. */
struct op_id op_elf_code_id(struct op_elf *elf, const struct op_id *build_id);

/*
 * For a file that has the image's build-id: whether nothing that it holds says that it is another
 * build. The image may have an id of format version 1, or just its build-id.
 */
bool op_elf_is_build_of(struct op_elf *elf, const struct op_image *image);
/* The same, by its section headers alone, which is all that a debug file has of the code. */
bool op_elf_has_layout_of(struct op_elf *elf, const struct op_image *image);
/*
 * The same for a file that is offered as the image's debug file, by all the evidence that there is.
 * `binary` is the image's own file, or NULL. The sections of both are loaded.
 */
bool op_elf_is_debug_file_of(struct op_elf *elf, const struct op_elf *binary,
			     const struct op_image *image);
/* Whether that takes the file without comparing its code or its checksum. */
bool op_elf_rests_on_build_id(const struct op_elf *debug, const struct op_elf *binary,
			      const struct op_image *image);
/* Whether the image has a debug link, and that was made for this very file. It reads all of it. */
bool op_elf_has_link_checksum(const struct op_elf *debug, const struct op_elf *binary,
			      const struct op_image *image);
/* A separate debug file keeps the headers of the code's sections, but not their contents. */
bool op_elf_is_hollow(const struct op_elf *elf);

/* The part of its id that stripping does not change. It is empty if there is none. */
struct op_id op_image_code_id(const struct op_image *image);
/* Whether two images are one program, of which either may be stripped. */
bool op_images_share_code(const struct op_image *a, const struct op_image *b);
/* Whether they are two programs with one build-id and layout, so that neither tells them apart. */
bool op_images_clash(const struct op_image *a, const struct op_image *b);

#endif
