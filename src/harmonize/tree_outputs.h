/* The files that describe a tree and its cells. */
#ifndef CA_HARMONIZE_TREE_OUTPUTS_H
#define CA_HARMONIZE_TREE_OUTPUTS_H

#include "harmonize/build_tree.h"
#include "output/outputs.h"

/* Not collective; for rank 0. Writes tree.tsv, tree.txt, tree.nwk and relations.tsv. */
CA_CHECKED ca_status ca_output_tree(ca_output *output, const ca_tree_settings *settings,
                                    const ca_labelled *labelled, const ca_built_tree *built,
                                    ca_error *error);

/* Writes labels.tsv and cells.h5ad. Only rank 0 needs the tree and the further columns. */
CA_CHECKED ca_status ca_output_harmonized(ca_run *run, ca_output *output, const ca_dataset *dataset,
                                          const int32_t *annotation_of, const ca_tree *tree,
                                          ca_cell_columns further, ca_matrix embedding);

#endif
