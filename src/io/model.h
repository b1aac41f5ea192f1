/* The model file, which docs/annotation.md describes. */
#ifndef CA_IO_MODEL_H
#define CA_IO_MODEL_H

#include "base/names.h"
#include "classify/profiles.h"
#include "comm/comm.h"
#include "methods/scsorterdl/swarm.h"
#include "tree/taxonomy.h"

typedef struct {
    ca_names labels;      /* of the swarm's types */
    int64_t *label_cells; /* in the reference */
    ca_taxonomy taxonomy;
    int32_t *label_nodes;      /* each type's */
    ca_names genes;            /* all of the reference's; swarm.columns numbers them */
    ca_names aliases;          /* a second name for each, or "" */
    float *shares;             /* each gene's mean share of a cell's total */
    ca_mean_profiles profiles; /* of the types, on all genes */
    double depth;              /* the counts of a typical cell */
    bool estimates_profiles;   /* and the depth, as its file is of format 1 */
    bool totals_all_genes;
    bool adapts;                  /* to a query, unless it is told not to */
    ca_swarm swarm;               /* without members, it only lists the screened genes */
    ca_discriminant discriminant; /* its columns number the screened genes */
} ca_model;

/* Collective; rank 0 writes. `record` is JSON that tells how the model was made. */
CA_CHECKED ca_status ca_model_write(ca_comm *comm, const char *path, const ca_model *model,
                                    const char *record);

/* Collective. Reads and checks a model, with the moments of this rank's members only. */
CA_CHECKED ca_status ca_model_read(ca_arena *arena, ca_comm *comm, const char *path,
                                   ca_model *model);

#endif
