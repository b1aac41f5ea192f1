/* What several levels of labels in a study say of its tree. Nothing here is collective. */
#ifndef CA_HARMONIZE_LEVELS_H
#define CA_HARMONIZE_LEVELS_H

#include "align/rules.h"
#include "harmonize/annotations.h"

/*
 * The rules that keep each batch's nesting, and its unrelated labels apart. Reports the labels that
 * do not nest. A batch that `frozen` has already keeps what that tree says; it may be NULL.
 */
CA_CHECKED ca_status ca_levels_rules(ca_run *run, const ca_dataset *dataset,
                                     const ca_annotations *annotations, const ca_tree *frozen,
                                     ca_rules *rules);

#endif
