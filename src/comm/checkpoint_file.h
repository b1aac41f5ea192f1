/*
 * One checkpoint's file: named arrays in the order in which they were put, and then a checksum of
 * it all. Only the machines of one run read it, so numbers are in their own byte order.
 */
#ifndef CA_COMM_CHECKPOINT_FILE_H
#define CA_COMM_CHECKPOINT_FILE_H

#include "base/files.h"

#include <stdio.h>

/* All zeros is a closed one. After a failure, whose errno it keeps, calls have no effect. */
typedef struct {
    FILE *stream;
    char *temporary; /* its path while it is being written */
    uint32_t checksum;
    int failure;
} ca_checkpoint_file;

/* Opens a file to read, and checks its checksum. The failure is ENOENT if there is none. */
void ca_checkpoint_file_open(ca_checkpoint_file *file, const char *path);

/* Starts a temporary file, which replaces the file at `path` only when it is committed. */
void ca_checkpoint_file_create(ca_checkpoint_file *file, const char *path);
void ca_checkpoint_file_commit(ca_checkpoint_file *file, const char *path);

/* Writes, or reads and checks, what comes before an array's bytes. */
void ca_checkpoint_file_heading(ca_checkpoint_file *file, const char *name, int64_t bytes);

/* Writes or reads bytes. */
void ca_checkpoint_file_bytes(ca_checkpoint_file *file, void *data, int64_t bytes);

/* Writes or reads a text of any length. */
void ca_checkpoint_file_text(ca_checkpoint_file *file, GString *text);

/* Removes a temporary file that was not committed. */
void ca_checkpoint_file_close(ca_checkpoint_file *file);

#endif
