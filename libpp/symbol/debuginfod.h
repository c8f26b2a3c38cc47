/*
 * Fetching files by build-id. The library, and libcurl with it, is loaded only when it is needed.
 */
#ifndef PP_SYMBOL_DEBUGINFOD_H
#define PP_SYMBOL_DEBUGINFOD_H

#include "libop/store/image.h"

enum pp_debuginfod_file { PP_DEBUGINFOD_DEBUG, PP_DEBUGINFOD_CODE };

/*
 * The path of the file in the client's cache, which the caller checks and frees; or NULL. If the
 * servers gave no answer, `ret_failure` is set to an errno value.
 */
char *pp_debuginfod_fetch(const struct op_id *build_id, enum pp_debuginfod_file which,
			  int *ret_failure);
/* Makes and opens the client's cache, for a process that is to be confined; -1 with no servers. */
int pp_debuginfod_open_cache(void);
/* What the user could do to make that work, or NULL if servers are asked already. */
const char *pp_debuginfod_advice(void);

#endif
