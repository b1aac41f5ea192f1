/* A temporary file in TMPDIR. It has no name, so it goes when the process does. */
#ifndef CA_IO_TEMP_FILE_H
#define CA_IO_TEMP_FILE_H

#include "base/arena.h"

typedef struct ca_temp_file ca_temp_file;

/* `input` is the file that it stands in for, which messages name. */
CA_CHECKED ca_status ca_temp_file_new(ca_arena *arena, const char *input, ca_temp_file **file);

CA_CHECKED ca_status ca_temp_file_write(ca_temp_file *file, int64_t offset, const void *data,
                                        int64_t bytes);
CA_CHECKED ca_status ca_temp_file_read(ca_temp_file *file, int64_t offset, void *data,
                                       int64_t bytes);

/* The same, counted in elements. */
#define CA_TEMP_FILE_WRITE(file, first, data, count)                                               \
    ca_temp_file_write(file, (first) * (int64_t)sizeof *(data), data,                              \
                       (count) * (int64_t)sizeof *(data))
#define CA_TEMP_FILE_READ(file, first, data, count)                                                \
    ca_temp_file_read(file, (first) * (int64_t)sizeof *(data), data,                               \
                      (count) * (int64_t)sizeof *(data))

#endif
