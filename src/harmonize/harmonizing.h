/* The stages that `harmonize`, `atlas` and `graft` share. */
#ifndef CA_HARMONIZE_HARMONIZING_H
#define CA_HARMONIZE_HARMONIZING_H

#include "dataset/carried.h"
#include "dataset/label_terms.h"
#include "dataset/lineage_options.h"
#include "dataset/selection.h"
#include "harmonize/embed.h"
#include "harmonize/embed_scvi.h"
#include "harmonize/markers.h"
#include "harmonize/tree_outputs.h"
#include "output/report.h"

/* The options of those stages, for a command's list of groups. */
#define CA_HARMONIZING_OPTIONS                                                                     \
    &ca_label_options, &ca_input_options, &ca_selection_options, &ca_ontology_options,             \
        &ca_expression_options, &ca_output_options, &ca_embed_options, &ca_scvi_options,           \
        &ca_tree_options, &ca_lineage_options, &ca_carry_options, &ca_report_options

typedef struct {
    ca_tree_settings settings;
    ca_dataset dataset;
    ca_annotations annotations;
    const ca_tree *curated; /* if set before ca_harmonize_build, it takes the place of a search */
    bool has_genes;
    ca_label_means means;
    ca_matrix embedding;
    ca_built_tree built;
    ca_label_terms terms;
    ca_termed_tree termed;   /* where there are terms */
    ca_cell_columns further; /* that a command adds to the cells' outputs, on rank 0 */
} ca_harmonized;

/* Opens the command's inputs, after any `added` ones, and finds their annotations. */
CA_CHECKED ca_status ca_harmonize_open(ca_run *run, ca_study_list added, ca_harmonized *result);

/* Integrates the studies and builds their tree, around a frozen one if that is not NULL. */
CA_CHECKED ca_status ca_harmonize_build(ca_run *run, const ca_tree *frozen, ca_harmonized *result);

CA_CHECKED ca_status ca_harmonize_write(ca_run *run, ca_output *output,
                                        const ca_harmonized *result);

#endif
