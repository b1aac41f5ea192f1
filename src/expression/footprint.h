/* A model of a rank's peak memory on the CPU. tools/scale compares it with measured peaks. */
#ifndef CA_EXPRESSION_FOOTPRINT_H
#define CA_EXPRESSION_FOOTPRINT_H

#include <jansson.h>

enum { CA_ENTRY_BYTES = 8 };

typedef struct {
    const json_t *options; /* as in run.json; they also tell which stages the command has */
    double cells, sampled, genes, batches, annotations, types;
    double nonzeros, matrix_bytes; /* of the genes that are kept, as slabs first hold them */
    double largest_file;           /* its entries' bytes */
    double read_at_once;           /* the same, among files that cannot be read row by row */
    double given_dimensions;       /* of --embedding */
    double budget;                 /* of --memory */
} ca_workload;

/* That of the rank that needs most. */
double ca_peak_bytes(const ca_workload *load, int ranks);

#endif
