/* --dry-run: a command goes as far as it can without reading a matrix, and estimates its memory. */
#ifndef CA_COMMANDS_COMMON_DRY_RUN_H
#define CA_COMMANDS_COMMON_DRY_RUN_H

#include "commands/common/command.h"
#include "expression/expression.h"
#include "harmonize/harmonize.h"

/* The stages that the command would go on to. The others are NULL or 0. */
typedef struct {
    const ca_expression_settings *join;
    const ca_embed_settings *embed;
    const ca_tree_settings *tree;
    int64_t discriminant_genes; /* of a model to fit */

    /* For cells to label, once they are matched with a model's genes. */
    const ca_reference_genes *reference;
    const ca_expression *matched;
} ca_planned_stages;

/* Makes the estimate the run's result. The command then returns, and so leaves no output. */
CA_CHECKED ca_status ca_run_estimate(ca_run *run, const ca_dataset *dataset,
                                     const ca_planned_stages *stages);

enum { CA_ENTRY_BYTES = 8 };

typedef struct {
    const ca_planned_stages *stages;
    double cells, sampled, genes, batches, annotations, types;
    double nonzeros, matrix_bytes; /* of the genes that are kept, as slabs first hold them */
    double stored;                 /* the bytes of all files' entries */
    double read_at_once;           /* the same, among files that cannot be read row by row */
    double given_dimensions;       /* of --embedding */
    double budget;                 /* of --memory */
} ca_workload;

/* On the CPU, of the rank that needs most. */
double ca_peak_bytes(const ca_workload *load, int ranks);

#endif
