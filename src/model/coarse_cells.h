/* Finds the cells whose labels lie above the types, and types for them. */
#ifndef CA_MODEL_COARSE_CELLS_H
#define CA_MODEL_COARSE_CELLS_H

#include "model/model.h"

/*
 * Not collective. A cell is coarse if other batches have finer labels than its own. If its own
 * batch has, its label stands for what those leave over, and is a type. A panel's labels do not
 * split those of wide cells.
 */
CA_CHECKED ca_status ca_find_coarse_cells(const ca_placed_cells *placed,
                                          const ca_taxonomy *taxonomy, bool *is_coarse,
                                          ca_error *error);

/* The first discriminant's probabilities for this rank's coarse cells. All zeros is none. */
typedef struct {
    ca_arena *arena; /* for the arrays; without one they are not kept */
    int64_t count, types, *rows;
    int32_t *nodes;
    float *probabilities;
} ca_first_guesses;

/*
 * Averages them with later ones, which are for all of this rank's cells. Those have learned the
 * batch from the first choices, and their mistakes too.
 */
void ca_first_guesses_blend(const ca_first_guesses *guesses, const ca_model *model,
                            float *probabilities);

/*
 * A coarse cell has a node but no type. It gets the likeliest type below its node, by a
 * discriminant that is adapted to its batch. Where many of a node's cells fit none of those, they
 * become a type of that node instead. The model's lists of labels have room for every node, and
 * grow. Cells that measured only a panel of genes never make such a type.
 */
CA_CHECKED ca_status ca_settle_coarse_cells(const ca_context *context, const ca_trained *first,
                                            const ca_cells_to_label *asked,
                                            const ca_placed_cells *placed, int32_t *type_of,
                                            ca_model *model, ca_first_guesses *guesses);

#endif
