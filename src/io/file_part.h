/* A stretch of a file that exists, written while other ranks write the other stretches. */
#ifndef CA_IO_FILE_PART_H
#define CA_IO_FILE_PART_H

#include "base/sizes.h"
#include "base/status.h"

#include <stdatomic.h>

typedef struct {
    const char *path;
    int descriptor;
    bool is_shared;
    atomic_int failure; /* an errno, or 0 */
} ca_file_part;

/* With 0 `bytes`, it has no end. Close every part that is opened; only that reports a failure. */
void ca_file_part_open(const char *path, int64_t first, int64_t bytes, bool is_shared,
                       ca_file_part *part);

/* `at` counts from the start of the file. Threads may call this at once. */
void ca_file_part_put(ca_file_part *part, int64_t at, const void *data, int64_t bytes);

CA_CHECKED ca_status ca_file_part_close(ca_file_part *part, ca_error *error);

#endif
