/* The steps of ca_dataset_open, in their order. None is collective. */
#ifndef CA_DATASET_OPEN_STEPS_H
#define CA_DATASET_OPEN_STEPS_H

#include "dataset/dataset.h"

/* Sets each file's `obs`. Files that name one path share one table. */
CA_CHECKED ca_status ca_dataset_read_obs(ca_arena *arena, ca_dataset *dataset);

/* Orients every matrix in text, or says that it cannot tell. `known_genes` may be empty. */
CA_CHECKED ca_status ca_dataset_orient(const ca_context *context, ca_arena *arena,
                                       ca_names known_genes, ca_dataset *dataset);

/* Finds each cell's row of `obs`, and adds the columns to the sources. */
CA_CHECKED ca_status ca_dataset_attach_obs(const ca_context *context, ca_arena *arena,
                                           ca_dataset *dataset);

/* The conditions on cells, and the labels to ignore. */
typedef struct ca_selection ca_selection;

CA_CHECKED ca_status ca_selection_new(ca_arena *arena, const ca_dataset_settings *settings,
                                      ca_selection **selection);

bool ca_selection_is_empty(const ca_selection *selection);

/* These two give a reason to each cell of a file that they exclude, unless it has one already. */
CA_CHECKED ca_status ca_select_by_columns(ca_selection *selection, const ca_study_file *file,
                                          ca_names reasons);
CA_CHECKED ca_status ca_select_by_labels(ca_selection *selection, ca_names labels,
                                         ca_names reasons);

/* A file's columns as text, a value or NULL for each cell. Any list may be empty. */
typedef struct {
    ca_names labels, batches, exclusions;
    int64_t levels; /* that the labels are joined from */
} ca_study_columns;

CA_CHECKED ca_status ca_label_counts_new(ca_arena *arena, ca_label_counts *counts);

/*
 * Fills columns->labels, and excludes the cells with labels to ignore. The file's batches must be
 * read. Without a selection, the file is one of ours, and its levels are taken as they stand.
 */
CA_CHECKED ca_status ca_label_columns_read(const ca_context *context, ca_arena *arena,
                                           ca_dataset *dataset, const ca_study_file *file,
                                           ca_selection *selection, ca_study_columns *columns);

/*
 * Sets the file's `layer` and `layer_reason`, or else `no_layer`: a file without a usable matrix is
 * refused only by a step that needs genes.
 */
CA_CHECKED ca_status ca_choose_layer(const ca_context *context, ca_arena *arena,
                                     ca_study_file *file);

/* Orders the files, and fills in all that there is for each cell. `columns` is by argument. */
CA_CHECKED ca_status ca_dataset_number(ca_arena *arena, const ca_study_columns *columns,
                                       ca_dataset *dataset);

/* A file need not have every level, but a level that no file has is likely to be a slip. */
CA_CHECKED ca_status ca_label_columns_check(const ca_dataset *dataset);

/* A value that no cell has is likely to be a slip too. */
CA_CHECKED ca_status ca_selection_check(const ca_context *context, const ca_selection *selection);

/* Marks the labelled cells in the lineage that the settings name. Without one, `inside` is NULL. */
CA_CHECKED ca_status ca_select_subtree(ca_arena *arena, const ca_dataset *dataset, bool **inside,
                                       const char **reason);

/* Sets the strata and the donors. The values of added files are taken on trust. */
CA_CHECKED ca_status ca_covariates_read(const ca_context *context, ca_arena *arena,
                                        ca_dataset *dataset);

/*
 * A stratum that is nearly all of one label, unlike its batch, was sorted for that type, and
 * removing its effect would remove the type. Such strata become one in each batch.
 */
CA_CHECKED ca_status ca_covariates_pool_sorted(const ca_context *context, ca_arena *arena,
                                               ca_dataset *dataset);

#endif
