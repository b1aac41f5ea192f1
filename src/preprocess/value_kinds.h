/* Finds out whether a matrix holds counts, other linear values, logarithms or scaled values. */
#ifndef CA_PREPROCESS_VALUE_KINDS_H
#define CA_PREPROCESS_VALUE_KINDS_H

#include "base/arena.h"
#include "comm/context.h"
#include "device/sparse.h"

/* What a cell's counts are scaled to add up to. */
enum { CA_TARGET_TOTAL = 10000 };

typedef enum {
    CA_VALUES_COUNTS,
    CA_VALUES_LINEAR, /* such as CPM or TPM */
    CA_VALUES_LOG1P,  /* of linear values at any scale */
    CA_VALUES_LOG2,
    CA_VALUES_LOG10,
    CA_VALUES_SCALED, /* gene by gene, so they cannot be normalized */
    CA_VALUE_KINDS
} ca_value_kind;

/* Such as "log1p". */
const char *ca_value_kind_name(ca_value_kind kind);

/* The f for which e^(f x) - 1 is linear, or 0 if x is. */
float ca_value_kind_factor(ca_value_kind kind);

/* What one group of cells holds. */
typedef struct {
    ca_value_kind kind;
    bool is_assumed;   /* logarithms by their size alone, with nothing to confirm the base */
    double total;      /* that all its cells were scaled to, or 0 */
    int64_t unlogged;  /* cells that are plainly linear, where the others hold logarithms */
    bool is_guess;     /* no sign shows the kind */
    bool is_uncentred; /* scaled, though no value is negative */
} ca_detected_kind;

/* Cells that are detected together, such as a batch of one file. */
typedef struct {
    int64_t count;
    const int32_t *group_of;  /* each of this rank's cells */
    const int32_t *family_of; /* each group's, below `count`; a tiny group may follow its family */
} ca_value_groups;

typedef struct {
    ca_detected_kind *by_group; /* each group's, from all of its cells on all ranks */
    ca_value_kind *kinds;       /* each of this rank's cells */
    double *least;              /* likewise: the linear value of one count, mostly its least */
} ca_values;

/* `facts` are from ca_sparse_profile, for each of this rank's cells. */
CA_CHECKED ca_status ca_values_detect(const ca_context *context, ca_arena *arena,
                                      const double *facts, int64_t cells, ca_value_groups groups,
                                      ca_values *values);

/* Not collective. The kind of some cells by themselves. */
ca_detected_kind ca_values_detect_alone(const double *facts, int64_t cells);

/* The sum of a cell's values once they are linear, from its facts. */
double ca_linear_sum(const double *fact, ca_value_kind kind, bool counted_only);

/* Tells values that were scaled gene by gene but not centred, and so have no negative one. */

/* Of one gene in a sample of cells. */
typedef struct {
    double seen, sum, squares, greatest;
} ca_gene_summary;

/* Not collective. For values in which no sign of counts or of their logarithms was found. */
CA_CHECKED ca_status ca_genes_are_scaled(const ca_gene_summary *genes, int64_t count, int64_t cells,
                                         ca_error *error, bool *are_scaled);

#endif
