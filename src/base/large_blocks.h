/*
 * Memory for large arrays, in pages of its own. The kernel takes longer to clear a page than we
 * take to fill it, so freed blocks are kept for reuse, but never so many that they raise the
 * process's peak. With malloc, the gaps between such arrays added up to half to it.
 */
#ifndef CA_BASE_LARGE_BLOCKS_H
#define CA_BASE_LARGE_BLOCKS_H

#include <stdbool.h>
#include <stddef.h>

/* A smaller block is better left to malloc. */
enum { CA_HUGE_PAGE = 2 << 20 };

/* For any thread. The block starts on a cache line, and is not cleared. NULL if memory is out. */
void *ca_large_block_new(size_t bytes);
void ca_large_block_free(void *block);

/* Treats a buffer from malloc that has just doubled alike: spares make way, and its pages are huge.
 */
void ca_large_buffer_grew(void *buffer, size_t bytes);

/* Freed blocks are kept only while this is on. */
void ca_large_blocks_reuse(bool reuses);

#endif
