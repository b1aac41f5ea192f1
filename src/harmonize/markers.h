/* markers.tsv, from statistics that are taken while the matrix is in memory. */
#ifndef CA_HARMONIZE_MARKERS_H
#define CA_HARMONIZE_MARKERS_H

#include "align/markers.h"
#include "expression/expression.h"
#include "harmonize/annotations.h"
#include "output/outputs.h"
#include "preprocess/moments.h"

/* Each annotation's expression. All zeros stands for a run without genes. */
typedef struct {
    ca_names genes, symbols;
    ca_moments moments;
    const bool **measured; /* by annotation: the genes of its batch */
} ca_label_means;

/* Whether the profiles of that many genes are small enough to take. */
bool ca_label_means_fit(const ca_annotations *annotations, int64_t genes);

CA_CHECKED ca_status ca_label_means_take(ca_run *run, const ca_dataset *dataset,
                                         const ca_annotations *annotations,
                                         const ca_expression *expression, ca_label_means *profiles);

/* They stay the owner's. */
ca_profiles ca_label_profiles(const ca_label_means *means);

/* Collective. Gives rank 0 each node's markers too, or NULL in a run without genes. */
CA_CHECKED ca_status ca_output_markers(ca_run *run, ca_output *output, const ca_tree *tree,
                                       const ca_labelled *labelled, const ca_label_means *profiles,
                                       ca_node_markers **markers);

#endif
