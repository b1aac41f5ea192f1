/* A rank's peak memory, from the arrays that each stage holds. `tools/bench memory` tests it. */
#ifndef CA_COMMANDS_COMMON_MEMORY_MODEL_H
#define CA_COMMANDS_COMMON_MEMORY_MODEL_H

#include "harmonize/harmonize.h"
#include "model/model.h"

/* The stages that a command would go through, on one data set. The others are NULL. */
typedef struct {
    const ca_expression_settings *join;
    const ca_embed_settings *embed;
    const ca_tree_settings *tree;
    const ca_model_settings *fit;
    int64_t types, kept_cells; /* of that fit, or 0 for the labels; and of an atlas */
    int64_t folds;             /* that are each fitted and labelled, or 0 */

    /* For cells to label, once they are matched with the genes of a model, or of a fit to come. */
    const ca_expression *matched;
    const ca_model *model;
    bool adapts;
} ca_planned_stages;

enum { CA_ENTRY_BYTES = 8 };

typedef struct {
    const ca_planned_stages *stages;
    double cells, sampled, batches, largest_batch, annotations, types;
    double left_out;          /* the cells that take no part in a fit */
    double discriminant_rows; /* the sample of each label that a discriminant takes, in all */
    double points;            /* the same for a tree */
    double files;

    /* Of the genes that are kept. */
    int64_t genes;
    double *detected;              /* by gene: the share of cells that have it */
    double nonzeros, matrix_bytes; /* as slabs first hold them */

    double stored;           /* the bytes of all files' entries */
    double largest_file;     /* the same for one file */
    double read_at_once;     /* and for one that cannot be read row by row */
    double given_dimensions; /* of --embedding */
    double budget;           /* of --memory */
    double threads, cores;   /* of --threads, or 0; and of this machine */
} ca_workload;

/* On the CPU, of the rank that needs most. `query` is NULL, or labelled after the fit of `load`. */
double ca_peak_bytes(const ca_workload *load, const ca_workload *query, int ranks);

#endif
