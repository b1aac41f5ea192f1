/* Takes each cell of an atlas down to a leaf, and tests its label, by fits that did not see it. */
#include "atlas/atlas.h"

#include "annotate/annotate.h"
#include "base/random.h"
#include "classify/mislabels.h"
#include "classify/reference.h"
#include "comm/sample.h"
#include "model/model.h"

#include <inttypes.h>

enum { DECOY_CELLS = 4000 }; /* of a study, at most */

/* Of one cell. The nodes are -1 if it has none. */
typedef struct {
    int32_t leaf, best;
    int32_t rival; /* the study's likeliest label that contradicts its own, counted from 1, or 0 */
    float confidence, share; /* of the leaf, and of the label */
} cell_leaf;

typedef struct {
    const ca_context *context;
    ca_arena *arena;
    const ca_training *training;
    const ca_dataset *dataset;
    const ca_annotations *annotations;
    const ca_tree *tree;
    ca_hierarchy hierarchy;
    int64_t *decoys;            /* annotations by bins */
    bool *is_wanted, *is_decoy; /* for every cell */
    int32_t *offerer; /* batches by types: the first of its labels that agrees, from 1, or 0 */
    cell_leaf *found_leaves; /* of this rank's cells */
} leaf_finder;

static bool contradicts(const leaf_finder *self, int32_t type, int32_t node) {
    const ca_hierarchy *hierarchy = &self->hierarchy;
    return !ca_type_is_within(hierarchy, type, node) &&
           !ca_outline_contains(&hierarchy->outline, hierarchy->model->label_nodes[type], node);
}

static ca_status find_offered(ca_arena *arena, leaf_finder *self) {
    const ca_labelled *labelled = &self->annotations->labelled;
    const int64_t types = self->training->model.labels.count;
    CA_NEW(arena, self->offerer, labelled->batches * types);
    for (int32_t at = labelled->count - 1; at >= 0; at--)
        for (int32_t type = 0, batch = labelled->batch_of[at]; type < types; type++)
            if (!contradicts(self, type, self->tree->node_of[at]))
                self->offerer[batch * types + type] =
                    at + 1 - (int32_t)labelled->batch_starts[batch];
    return CA_OK;
}

/*
 * The share of a cell's probability that agrees with a node. Only the types that its study has
 * labels for count, so that a label which the tree has parted from its equals is not wrong.
 */
static float share_of(const leaf_finder *self, int64_t batch, int32_t node, ca_probabilities row) {
    const int32_t *offerer = self->offerer + batch * self->training->model.labels.count;
    double agreeing = 0, total = 0;
    for (int64_t at = 0; at < row.width; at++) {
        const float offered = offerer[ca_type_at(row, at)] ? row.values[at] : 0;
        agreeing += contradicts(self, ca_type_at(row, at), node) ? 0 : offered;
        total += offered;
    }
    return total > 0 ? (float)(agreeing / total) : 1;
}

static int32_t rival_of(const leaf_finder *self, int64_t batch, int32_t node,
                        ca_probabilities row) {
    const int32_t *offerer = self->offerer + batch * self->training->model.labels.count;
    int64_t rival = -1;
    for (int64_t at = 0; at < row.width; at++)
        if (offerer[ca_type_at(row, at)] && contradicts(self, ca_type_at(row, at), node) &&
            (rival < 0 || row.values[at] > row.values[rival]))
            rival = at;
    return rival < 0 ? 0 : offerer[ca_type_at(row, rival)];
}

static ca_status choose_decoys(ca_arena *arena, leaf_finder *self) {
    CA_ARENA(scratch, arena->error);
    const int64_t cells = self->dataset->cells.total;
    int32_t *batch_of;
    ca_sample sample;
    CA_NEW_UNSET(&scratch, batch_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        batch_of[cell] = self->annotations->fitted[cell] < 0 ? -1 : self->dataset->batch_of[cell];
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(self->context->seed, "decoy cells"), batch_of,
                            cells, self->dataset->batches.count, DECOY_CELLS, &sample));
    CA_NEW(arena, self->is_decoy, cells);
    for (int64_t at = 0; at < sample.count; at++)
        self->is_decoy[sample.cells[at]] = true;
    return CA_OK;
}

/* A decoy tries on each label of its study that contradicts its own. */
static void add_decoy(const leaf_finder *self, int64_t cell, ca_probabilities probabilities) {
    const ca_labelled *labelled = &self->annotations->labelled;
    const int32_t own = self->annotations->fitted[cell];
    const int64_t batch = labelled->batch_of[own];
    for (int64_t at = labelled->batch_starts[batch]; at < labelled->batch_starts[batch + 1]; at++)
        if (ca_tree_relation(self->tree, own, (int32_t)at) == CA_APART) {
            const int bin =
                ca_share_bin(share_of(self, batch, self->tree->node_of[at], probabilities));
#pragma omp atomic
            self->decoys[at * CA_SHARE_BINS + bin]++;
        }
}

/* A cell without a label is at the root. */
static cell_leaf find_leaf(const leaf_finder *self, int64_t cell, ca_probabilities probabilities) {
    const ca_model *model = &self->training->model;
    const int32_t given = self->training->placement.node_of[cell], node = MAX(CA_ROOT, given);
    const int32_t leaf = ca_best_type(&self->hierarchy, node, probabilities);
    const int64_t batch = self->dataset->batch_of[cell];
    const double within = ca_node_probability(&self->hierarchy, node, probabilities);
    return (cell_leaf){
        leaf < 0 ? -1 : model->label_nodes[leaf],
        model->label_nodes[ca_best_type(&self->hierarchy, CA_ROOT, probabilities)],
        given < 0 ? 0 : rival_of(self, batch, node, probabilities),
        leaf >= 0 && within > 0 ? (float)(ca_probability_of(probabilities, leaf) / within) : NAN,
        given < 0 ? NAN : share_of(self, batch, node, probabilities)};
}

static bool was_fitted(const leaf_finder *self, int64_t cell) {
    return self->training->placement.node_of[cell] >= 0 &&
           self->training->expression.is_sampled[cell];
}

static void find_leaves(const leaf_finder *self, bool fitted, ca_probabilities probabilities) {
    const ca_share cells = self->dataset->cells;
#pragma omp parallel for
    for (int64_t row = 0; row < cells.count; row++) {
        const int64_t cell = cells.first + row;
        if (!self->is_wanted[cell] || was_fitted(self, cell) != fitted)
            continue;
        self->found_leaves[row] = find_leaf(self, cell, ca_probabilities_row(probabilities, row));
        if (self->is_decoy[cell])
            add_decoy(self, cell, ca_probabilities_row(probabilities, row));
    }
}

/* The model's discriminant has not seen the cells outside the sample, but it knows their batches.
 */
static ca_status find_unfitted_leaves(const leaf_finder *self) {
    CA_ARENA(scratch, self->context->error);
    bool *left_out, is_needed = false;
    CA_NEW_UNSET(&scratch, left_out, self->dataset->cells.total);
    for (int64_t cell = 0; cell < self->dataset->cells.total; cell++) {
        left_out[cell] = !self->is_wanted[cell] || was_fitted(self, cell);
        is_needed |= !left_out[cell];
    }
    if (!is_needed)
        return CA_OK;
    ca_model model = self->training->model;
    model.swarm = NULL;
    ca_annotated others = {
        &model, .query = {self->dataset, self->training->expression, .left_out = left_out}};
    CA_TRY(ca_query_screen(&scratch, &model, &others.query));
    CA_TRY(ca_label_query(self->context, &scratch, &(ca_annotate_settings){0}, &others));
    find_leaves(self, false, others.labelling.probabilities);
    return CA_OK;
}

/* Study by study. A cell gets NaN if it has no label, no leaf under it, or too few genes to judge.
 */
static ca_status find_doubts(const leaf_finder *self, const cell_leaf *found_leaves,
                             float *doubts) {
    const ca_annotations *annotations = self->annotations;
    for (int64_t cell = 0; cell < self->dataset->cells.total; cell++)
        doubts[cell] = NAN;
    CA_ARENA(memory, self->context->error);
    const ca_model *model = &self->training->model;
    ca_coverage coverage;
    bool *is_narrow;
    CA_TRY(ca_coverage_select(&memory, &self->training->expression.coverage,
                              self->dataset->cells.total, model->screened, model->screened_count,
                              &coverage));
    CA_TRY(ca_find_narrow_sets(&memory, &coverage, &is_narrow));
    for (int64_t batch = 0; batch < annotations->labelled.batches; batch++) {
        CA_ARENA(scratch, self->context->error);
        const int64_t *starts = annotations->cell_starts + batch;
        const int64_t *labels = annotations->labelled.batch_starts + batch;
        int64_t *cells, count = 0;
        int32_t *label_of, *rivals;
        float *shares, *found;
        CA_NEW_UNSET(&scratch, cells, starts[1] - starts[0]);
        CA_NEW_UNSET(&scratch, label_of, starts[1] - starts[0]);
        CA_NEW_UNSET(&scratch, rivals, starts[1] - starts[0]);
        CA_NEW_UNSET(&scratch, shares, starts[1] - starts[0]);
        CA_NEW_UNSET(&scratch, found, starts[1] - starts[0]);
        for (int64_t at = starts[0]; at < starts[1]; at++) {
            const int64_t cell = cells[count] = annotations->cells[at];
            label_of[count] = annotations->fitted[cell] - (int32_t)labels[0];
            rivals[count] = found_leaves[cell].rival;
            shares[count] = found_leaves[cell].share;
            count += annotations->fitted[cell] >= 0 && found_leaves[cell].leaf >= 0 &&
                     !is_narrow[coverage.set_of[cell]];
        }
        const ca_labelled_study study = {count,    labels[1] - labels[0],
                                         label_of, rivals,
                                         shares,   self->decoys + labels[0] * CA_SHARE_BINS};
        CA_TRY(ca_find_mislabels(&study, found, scratch.error));
        for (int64_t at = 0; at < count; at++)
            doubts[cells[at]] = roundf(found[at] * 1e4F) / 1e4F;
    }
    return CA_OK;
}

static ca_status fill_leaves(const leaf_finder *self, const cell_leaf *found_leaves,
                             double most_doubt, ca_leaves *leaves) {
    const ca_context *context = self->context;
    ca_arena *arena = self->arena;
    const int64_t cells = self->dataset->cells.total;
    CA_NEW_UNSET(arena, leaves->leaf, cells);
    CA_NEW_UNSET(arena, leaves->best, cells);
    CA_NEW_UNSET(arena, leaves->is_doubted, cells);
    CA_NEW_UNSET(arena, leaves->confidence, cells);
    CA_NEW_UNSET(arena, leaves->doubt, cells);
    CA_TRY(find_doubts(self, found_leaves, leaves->doubt));
    for (int64_t cell = 0; cell < cells; cell++) {
        const float doubt = leaves->doubt[cell];
        leaves->leaf[cell] = found_leaves[cell].leaf;
        leaves->best[cell] = found_leaves[cell].best;
        leaves->confidence[cell] = found_leaves[cell].confidence;
        leaves->is_doubted[cell] = isnan(doubt) ? -1 : doubt > most_doubt;
        leaves->doubted_cells += leaves->is_doubted[cell] > 0;
    }
    ca_progress_note(context->progress, "cells whose labels are probably wrong: %" PRId64,
                     leaves->doubted_cells);
    return CA_OK;
}

ca_status ca_leaves_find(const ca_context *context, ca_arena *arena, const ca_training *training,
                         const ca_harmonized *atlas, double most_doubt, ca_leaves *leaves) {
    *leaves = (ca_leaves){0};
    CA_ARENA(scratch, context->error);
    const ca_dataset *dataset = &atlas->dataset;
    leaf_finder self = {
        context, arena, training, dataset, &atlas->annotations, .tree = &atlas->built.tree};
    ca_progress_stage(context->progress, "Finding each cell's leaf");
    CA_TRY(ca_hierarchy_new(&scratch, &training->model, &self.hierarchy));
    CA_TRY(find_offered(&scratch, &self));
    CA_TRY(choose_decoys(&scratch, &self));
    const int64_t bins = (int64_t)atlas->annotations.labelled.count * CA_SHARE_BINS;
    CA_NEW(&scratch, self.decoys, bins);
    CA_NEW(&scratch, self.is_wanted, dataset->cells.total);
    CA_NEW_UNSET(&scratch, self.found_leaves, dataset->cells.count);
    for (int64_t at = dataset->settings.added.count; at < dataset->file_count; at++) {
        const ca_study_file *file = &dataset->files[at];
        for (int64_t cell = file->first; cell < file->first + file->cells; cell++)
            self.is_wanted[cell] =
                !ca_is_excluded(dataset, cell) && !training->expression.is_empty[cell];
    }
    for (int64_t row = 0; row < dataset->cells.count; row++)
        self.found_leaves[row] = (cell_leaf){-1, -1, 0, NAN, NAN};
    find_leaves(&self, true, training->summary.out_of_fold);
    CA_TRY(find_unfitted_leaves(&self));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, self.decoys, bins));
    ca_received all;
    CA_TRY(ca_comm_gather(context->comm, &scratch, self.found_leaves,
                          dataset->cells.count * (int64_t)sizeof(cell_leaf), 0, &all));
    return context->comm->rank == 0 ? fill_leaves(&self, all.data, most_doubt, leaves) : CA_OK;
}
