/* Takes each cell of an atlas down to a leaf, and judges its label, by fits that did not see it. */
#ifndef CA_ATLAS_LEAVES_H
#define CA_ATLAS_LEAVES_H

#include "annotate/labelling.h"
#include "harmonize/harmonizing.h"

extern const ca_option_group ca_leaf_options;

/* A model as ca_model_fit leaves it, with what it was fitted to. */
typedef struct {
    const ca_model *model;
    const ca_expression *expression;
    const int32_t *node_of;
    const float *out_of_fold;
} ca_fitted_atlas;

bool ca_leaves_are_wanted(const ca_run *run);

/* Sets the atlas's further columns. The cells of its first `old_files` files get no values. */
CA_CHECKED ca_status ca_leaves_find(ca_run *run, const ca_fitted_atlas *fitted, int64_t old_files,
                                    ca_harmonized *atlas);

#endif
