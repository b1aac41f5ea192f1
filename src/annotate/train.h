/* From a labelled data set to a model in memory. */
#ifndef CA_ANNOTATE_TRAIN_H
#define CA_ANNOTATE_TRAIN_H

#include "dataset/placement.h"
#include "expression/expression.h"
#include "model/model.h"

typedef struct {
    const char *tree;         /* a file that places each batch's labels, or NULL */
    const ca_tree *read_tree; /* or such a table that has been read */
    ca_ontology_settings ontology;
    ca_expression_settings expression;
    ca_model_settings model;
    bool no_lineages;
} ca_train_settings;

/* The model borrows names from the data set. What an ontology adds to it is on rank 0 alone. */
typedef struct {
    ca_placement placement;
    ca_expression expression; /* its values are as ca_model_fit leaves them */
    ca_model model;
    ca_fit_summary summary;
    int64_t unlabelled_cells, empty_cells; /* which took no part */
    int64_t added_lineages;                /* -1 if none were looked for */
} ca_training;

/* Places the labels, reads the matrix, and fits: the next two functions, with a join between. */
CA_CHECKED ca_status ca_train(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                              const ca_train_settings *settings, ca_training *training);

/* Not collective. By the settings' tree or else flat, and with the ontology's terms. */
CA_CHECKED ca_status ca_place_labels(const ca_context *context, ca_arena *arena,
                                     const ca_dataset *dataset, const ca_train_settings *settings,
                                     ca_placement *placement);

/*
 * Not collective. Refuses what the fit would, before any matrix is read: from labels that are sure
 * to be types and the most types that there can be, or else from a placement.
 */
CA_CHECKED ca_status ca_train_check(const ca_dataset *dataset, const ca_model_settings *settings,
                                    ca_names sure, int64_t most, ca_error *error);
CA_CHECKED ca_status ca_train_check_placed(const ca_dataset *dataset,
                                           const ca_model_settings *settings,
                                           const ca_placement *placement, ca_error *error);

/* Fits to the placement and the expression that `training` comes with, and fills in the rest. */
CA_CHECKED ca_status ca_train_placed(const ca_context *context, ca_arena *arena,
                                     const ca_dataset *dataset, const ca_train_settings *settings,
                                     ca_training *training);

#endif
