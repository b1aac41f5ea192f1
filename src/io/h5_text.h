/*
 * A long vector of strings that several ranks write. It is UTF-8 of variable length, as anndata's
 * format demands, and its bytes do not depend on the number of ranks.
 */
#ifndef CA_IO_H5_TEXT_H
#define CA_IO_H5_TEXT_H

#include "io/h5.h"

/* Ranks take contiguous shares of the rows, split at multiples of this. */
enum { CA_H5_TEXT_GRAIN = 1024 };

typedef struct {
    ca_names own;
    ca_share rows, heap; /* this rank's; the heap is in bytes */
    int64_t places[2];   /* in the file, of all rows and of the whole heap */
} ca_h5_text;

/* Collective. First, each rank gives its strings, which must last until they are filled in. */
CA_CHECKED ca_status ca_h5_text_plan(ca_comm *comm, ca_names own, ca_h5_text *text);

/* Then rank 0 makes the dataset, in a file from ca_h5_create. */
CA_CHECKED ca_status ca_h5_text_reserve(ca_h5 parent, const char *name, ca_h5_text *text);

/* Collective. Last, once rank 0 has closed the file, each rank writes its strings. */
CA_CHECKED ca_status ca_h5_text_fill(ca_comm *comm, const char *path, ca_h5_text *text);

#endif
