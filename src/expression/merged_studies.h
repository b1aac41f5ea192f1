/*
 * Finds a study inside a file that merges several by an outer join and does not say which cell is
 * whose: a run of cells that lacks genes which most other cells have. docs/genes.md has the test.
 */
#ifndef CA_EXPRESSION_MERGED_STUDIES_H
#define CA_EXPRESSION_MERGED_STUDIES_H

#include "base/sizes.h"

enum { CA_PRESENCE_WORDS = 4 };

/* Which cells of a sample have a gene: a bit for each, in the order of the file. */
typedef struct {
    uint32_t words[CA_PRESENCE_WORDS];
} ca_presence;

typedef struct {
    int32_t first, end;
    int64_t absent; /* the common genes that it lacks; 0 if there is no such run */
} ca_padded_run;

/* `hashes` are of the cells' values, and tell which cells are copies. */
ca_padded_run ca_find_padded_run(const ca_presence *genes, int64_t count, const int32_t *hashes,
                                 int32_t cells);

#endif
