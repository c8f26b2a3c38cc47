/*
 * What a mapped file turns out to hold at the mapping's offset. A path does not tell: a memfd may
 * hold a program, a zip a library, and a file in /tmp the code of a JIT.
 */
#ifndef OPD_TRACK_CONTENTS_H
#define OPD_TRACK_CONTENTS_H

#include "daemon/track/maps.h"

enum opd_contents {
	OPD_CONTENTS_BINARY, /* the file is a program or a library */
	OPD_CONTENTS_MEMBER, /* an ELF file that lies within it */
	OPD_CONTENTS_GENERATED, /* code in no format, which only a runtime can name */
};

/* By its first bytes alone. `may_be_zip` counts an archive too. */
bool opd_file_looks_linked(int fd, bool may_be_zip);
/* True if an earlier look at the image's file has shown the mapping to be the file's own code. */
bool opd_mapping_is_known_binary(const struct opd_mapping *mapping);
/* `fd` is the mapping's file, unchanged. What is learnt is kept in the image. */
enum opd_contents opd_mapping_contents(const struct opd_mapping *mapping, int fd,
				       struct op_member *ret_member);

#endif
