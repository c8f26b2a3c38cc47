/*
 * Hashing: xxHash, inlined so that no tool has to load it, and uthash set up to use it. uthash is
 * for cold tables whose rows come and go; the rest use table.h.
 */
#ifndef OP_BASE_HASH_H
#define OP_BASE_HASH_H

#include <stdint.h>

#include "libop/base/alloc.h"

uint64_t op_hash64(const void *bytes, size_t size);
/* In xxHash's canonical byte order, so the result may be stored. */
void op_hash128(const void *bytes, size_t size, uint8_t ret[16]);

/* The same 128-bit hash, of bytes that arrive in parts. Finishing destroys the hasher. */
struct op_hasher *op_hasher_create(void);
void op_hasher_add(struct op_hasher *hasher, const void *bytes, size_t size);
void op_hasher_finish(struct op_hasher *hasher, uint8_t ret[16]);

#define uthash_fatal(message) op_out_of_memory()
#define HASH_FUNCTION(key, size, ret) ((ret) = (unsigned)op_hash64(key, size))
#include <uthash.h>

/* Empties a table whose items are each one allocation. */
#define OP_HASH_FREE_ALL(head)                              \
	do {                                                \
		__typeof__(head) op_item = (head), op_next; \
                                                            \
		HASH_CLEAR(hh, head);                       \
		for (; op_item; op_item = op_next) {        \
			op_next = op_item->hh.next;         \
			free(op_item);                      \
		}                                           \
	} while (0)

/* The analyzer cannot see that deleting the first item moves the head, so the macro is hidden. */
#ifdef __clang_analyzer__
void op_analyzer_hash_del(void *head, void *item);
#undef HASH_DEL
#define HASH_DEL(head, item) op_analyzer_hash_del(&(head), item)
#endif

#endif
