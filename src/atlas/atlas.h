/* An atlas is harmonized studies with a model on their tree, and a sample of their cells. */
#ifndef CA_ATLAS_ATLAS_H
#define CA_ATLAS_ATLAS_H

#include "annotate/train.h"
#include "comm/context.h"
#include "harmonize/outputs.h"
#include "model/model.h"

/* Its copy of its ontology. */
#define CA_ONTOLOGY_FILE "ontology.obo"

/*
 * This file lets a graft do without the old inputs. It lists every cell with its batch and label,
 * and has the counts of a sample of each annotation's.
 */
#define CA_KEPT_FILE "reference.h5ad"
#define CA_KEPT_DONOR "donor"
#define CA_KEPT_STRATUM "group"
#define CA_KEPT_COLUMN "kept"
#define CA_KEPT_VALUE "yes"
#define CA_KEPT_LEVEL "label_level" /* and a number from 1, for the levels above `label` */

/* Without genes, `expression` is NULL. An embedding that the user gave is stored under its key. */
CA_CHECKED ca_status ca_output_kept_cells(const ca_context *context, ca_output *output,
                                          const ca_harmonized *atlas,
                                          const ca_expression *expression, int64_t most_cells,
                                          int64_t *kept);

/*
 * `training` was on the atlas's tree, with probabilities out of fold. Only rank 0 gets the leaves.
 * The cells of an atlas that is grafted on have none.
 */
CA_CHECKED ca_status ca_leaves_find(const ca_context *context, ca_arena *arena,
                                    const ca_training *training, const ca_harmonized *atlas,
                                    double most_doubt, ca_leaves *leaves);

/* In a graft's run.json: the path and cells of each file that its atlas was made of. */
#define CA_EARLIER_FILES "earlier_files"

typedef struct {
    json_t *record;                            /* its run.json */
    const char *record_path, *tree, *ontology; /* the last may be NULL */
    ca_study_input kept; /* its kept file, as the first of a graft's data set */
    ca_earlier_files files;
    ca_lineage_hashes found_lineages;
} ca_stored_atlas;

/* Collective. Checks that the folder holds a whole atlas. */
CA_CHECKED ca_status ca_stored_atlas_open(ca_comm *comm, ca_arena *arena, const char *folder,
                                          ca_stored_atlas *atlas);

/* Not collective. Marks the old cells whose counts were not kept, and refuses an old batch's name.
 */
CA_CHECKED ca_status ca_graft_find_absent(ca_arena *arena, const ca_dataset *dataset,
                                          const bool **is_absent);

/* Not collective. Those cells have no place in the new embedding, and get NaN. */
CA_CHECKED ca_status ca_graft_blank_absent(const ca_context *context, const ca_harmonized *grafted);

/*
 * Not collective. Writes changes.tsv: a row for each annotation that `frozen` has no place for, and
 * one for each of its nodes that has a new parent. Both trees are of the same annotations.
 */
CA_CHECKED ca_status ca_output_changes(const ca_context *context, ca_output *output,
                                       const ca_tree *frozen, const ca_tree *tree);

/* What the tree.tsv of an atlas, which users edit, means for the model beside it. */

/*
 * Not collective. If the model at `path` lies in its atlas, gives it that tree's names and terms.
 * Fails if the tree has changed in any other way, since the model was fitted to it.
 */
CA_CHECKED ca_status ca_follow_curated_tree(const ca_context *context, ca_arena *arena,
                                            const char *path, ca_model *model);

#endif
