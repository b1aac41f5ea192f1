/*
 * Studies with different genes are integrated once for each overlap of their genes. The core's
 * embedding takes in the cells of the others, and does not change by that.
 */
#ifndef CA_HARMONIZE_VIEWS_H
#define CA_HARMONIZE_VIEWS_H

#include "harmonize/embed.h"

/* The batches of one overlap, as ca_embed has integrated them. */
typedef struct {
    int32_t *fitted; /* of their cells alone, without those that are left over from their assays */
    const bool *to_compare; /* batches by batches: the pairs that this view is the best for */
    int64_t genes;
    ca_matrix embedding, plain;
} ca_view;

typedef struct {
    ca_status (*visit)(void *state, const ca_view *view); /* or NULL */
    void *state;
} ca_view_visitor;

/*
 * Gives this rank's rows of one embedding of all cells, and records how well it mixes batches.
 * `joined` is the expression as it was read, before ca_embed_choose_genes cut it to `chosen`. An
 * embedding that the user brings is the only view.
 */
CA_CHECKED ca_status ca_embed_views(ca_run *run, const ca_dataset *dataset, int32_t *fitted,
                                    const ca_expression *joined, const ca_expression *chosen,
                                    ca_view_visitor visitor, ca_matrix *embedding);

#endif
