#include "harmonize/build_tree.h"

#include "align/pair_model.h"
#include "base/random.h"
#include "comm/checkpoint.h"

#include <inttypes.h>

enum { FEW_CELLS = 10, MOST_NOTES = 5 };

/* A label above the finest level has no sample of its own. */
static ca_status find_uncertain_labels(const ca_tree_builder *self) {
    const ca_labelled *labelled = &self->annotations->labelled;
    ca_progress *progress = self->context->progress;
    ca_built_tree *built = self->built;
    CA_NEW(self->arena, built->uncertain, labelled->count);
    for (int32_t at = 0; at < labelled->count; at++) {
        ca_annotation label = labelled->annotations[at];
        label.cells = self->dataset->levels > 1 ? label.cells : ca_sampled_cells(labelled, at);
        if (label.cells >= ca_min(FEW_CELLS, labelled->most_cells))
            continue;
        if (built->uncertain_count < MOST_NOTES)
            ca_progress_note(progress,
                             "'%s' of %s has %" PRId64 " usable cells, so its place is uncertain",
                             label.label, label.batch, label.cells);
        built->uncertain[built->uncertain_count++] = label;
    }
    if (built->uncertain_count > MOST_NOTES)
        ca_progress_note(progress, "run.json lists all %" PRId64 " such labels",
                         built->uncertain_count);
    return CA_OK;
}

static uint64_t sample_key(const ca_context *context) {
    return ca_random_key(context->seed, "cells to transport");
}

static void count_doubts(const ca_context *context, ca_built_tree *built) {
    long long doubtful = 0, in_conflict = 0;
    for (int32_t at = 0; at < built->tree.annotation_count; at++) {
        doubtful += built->tree.standings[at].support < 0.5;
        in_conflict += built->tree.standings[at].conflict != CA_NO_CONFLICT;
    }
    if (doubtful)
        ca_progress_note(context->progress,
                         "labels with a support below 0.5: %lld; tree.tsv gives their runners-up",
                         doubtful);
    if (in_conflict)
        ca_progress_note(context->progress,
                         "labels that overlap others without nesting, or cut across them: %lld; "
                         "see the conflicts in relations.tsv",
                         in_conflict);
    built->doubtful_labels = doubtful;
    built->labels_in_conflict = in_conflict;
}

static ca_status gather_evidence(const ca_context *context, ca_arena *arena,
                                 const ca_dataset *dataset, const ca_labelled *labelled,
                                 const ca_sample *sample, const ca_matrix embeddings[2],
                                 ca_built_tree *built) {
    CA_ARENA(scratch, context->error);
    ca_points points[2];
    for (int at = 0; at < 2; at++) {
        points[at] = (ca_points){.rows = sample->count, .cols = embeddings[at].cols};
        CA_TRY(ca_sample_rows(context, &scratch, embeddings[at], dataset->cells, sample,
                              &points[at].data));
    }
    const ca_drawn drawn = {labelled, sample->cells, points[1], points[0]};
    if (dataset->donors.count > dataset->batches.count) {
        ca_progress_stage(context->progress, "Comparing the batches on halves of their donors");
        built->half_count = CA_HALVES;
        CA_TRY(ca_evidence_of_halves(context, arena, drawn, dataset->batch_of, dataset->donors,
                                     dataset->strata, built->halves));
    }
    ca_progress_stage(context->progress, "Anchoring the batches on matched labels");
    if (dataset->strata.count > dataset->batches.count)
        CA_TRY(ca_strata_level(drawn, dataset->strata, context->error));
    ca_space space;
    CA_TRY(ca_space_new(context, &scratch, labelled, points[1], points[0], &space));
    ca_progress_stage(context->progress, "Transporting cells between every two batches");
    return ca_evidence_gather(context, arena, &space, &built->evidence);
}

static ca_status gather_on_levels(const ca_context *context, ca_arena *arena,
                                  const ca_dataset *dataset, const ca_annotations *annotations,
                                  const ca_matrix embeddings[2], ca_built_tree *built) {
    CA_ARENA(scratch, context->error);
    const ca_labelled *labelled = &annotations->labelled;
    ca_label_layers layers;
    ca_built_tree finest = {0};
    CA_TRY(ca_label_layers_new(&scratch, sample_key(context), dataset, annotations,
                               labelled->most_cells, &layers));
    CA_TRY(gather_evidence(context, &scratch, dataset, &layers.finest, &layers.finest_sample,
                           embeddings, &finest));
    CA_TRY(gather_evidence(context, &scratch, dataset, &layers.labelled, &layers.sample, embeddings,
                           built));
    for (int at = 0; at < built->half_count; at++)
        CA_TRY(
            ca_label_layers_fold(arena, &layers, labelled, finest.halves[at], &built->halves[at]));
    return ca_label_layers_fold(arena, &layers, labelled, finest.evidence, &built->evidence);
}

/* The room doubles, so that many views do not copy it all many times. */
static ca_status append_evidence(ca_arena *arena, ca_evidence more, ca_evidence *all) {
    const ca_evidence before = *all;
    all->count += more.count;
    const bool must_grow = more.count && all->count > all->room;
    if (must_grow)
        CA_NEW_UNSET(arena, all->pairs, all->room = 2 * all->count);
    for (int64_t at = must_grow ? 0 : before.count; at < all->count; at++)
        all->pairs[at] = at < before.count ? before.pairs[at] : more.pairs[at - before.count];
    return CA_OK;
}

/* Batches that are first compared on under half the genes are placed in a later turn. */
static void note_pairs(ca_tree_builder *self, const ca_labelled *labelled, const ca_view *view) {
    ca_search_order *order = &self->order;
    const int64_t batches = labelled->batches, genes = ca_min(view->genes, CA_AMPLE_GENES);
    const ca_partners *partners = &labelled->wanted.partners;
    for (int32_t a = 0; a < batches; a++) {
        bool has_company = false;
        for (int64_t at = partners->starts[a]; at < partners->starts[a + 1]; at++) {
            const int32_t b = partners->items[at];
            if (a == b || !view->to_compare[a * batches + b])
                continue;
            g_array_append_vals(self->met, (int32_t[]){a, b}, 1);
            has_company |= ca_sampled_labels(labelled, b) > 0;
        }
        if (!has_company || order->turn_of[a] || !ca_sampled_labels(labelled, a))
            continue;
        if (!order->turns || 2 * genes < self->turn_genes) {
            order->turns++;
            self->turn_genes = genes;
        }
        order->turn_of[a] = order->turns;
    }
}

static ca_status choose_partners(const ca_tree_builder *self, ca_arena *arena, const ca_view *view,
                                 const ca_sample *sample, ca_labelled *labelled) {
    const ca_context *context = self->context;
    CA_ARENA(scratch, context->error);
    ca_suitors suitors = {labelled->batches,
                          labelled->batch_starts,
                          sample->starts,
                          {.rows = sample->count, .cols = view->embedding.cols},
                          view->to_compare};
    labelled->wanted =
        (ca_wanted_pairs){labelled->batches, labelled->batch_of, .is_wanted = view->to_compare};
    CA_TRY(ca_sample_rows(context, &scratch, view->embedding, self->dataset->cells, sample,
                          &suitors.cells.data));
    return ca_partners_choose(context->device, arena, &suitors, self->settings->partners,
                              ca_random_key(context->seed, "partners"), &labelled->wanted.partners);
}

static ca_status compare_in_view(void *state, const ca_view *view) {
    ca_tree_builder *self = state;
    CA_ARENA(scratch, self->context->error);
    const ca_dataset *dataset = self->dataset;
    const ca_matrix embeddings[] = {view->embedding, view->plain};
    ca_annotations seen = *self->annotations;
    ca_labelled *labelled = &seen.labelled;
    ca_built_tree found = {0}, *built = self->built;
    ca_sample sample;

    seen.fitted = view->fitted;
    CA_TRY(ca_sample_groups(&scratch, sample_key(self->context), seen.fitted, dataset->cells.total,
                            labelled->count, labelled->most_cells, &sample));
    labelled->starts = sample.starts;
    CA_TRY(choose_partners(self, &scratch, view, &sample, labelled));
    note_pairs(self, labelled, view);
    if (!sample.count)
        return CA_OK;
    const bool is_first = self->views++ == 0; /* whose evidence needs no copy */
    ca_arena *home = is_first ? self->arena : &scratch;
    ca_built_tree *to = is_first ? built : &found;
    CA_TRY(dataset->levels > 1
               ? gather_on_levels(self->context, home, dataset, &seen, embeddings, to)
               : gather_evidence(self->context, home, dataset, labelled, &sample, embeddings, to));
    for (int at = 0; at < found.half_count; at++)
        CA_TRY(append_evidence(self->arena, found.halves[at], &built->halves[at]));
    return append_evidence(self->arena, found.evidence, &built->evidence);
}

/* A tree that was restored needs only the evidence that is written beside it. */
static ca_status search(const ca_tree_builder *self, bool is_restored, ca_arena *arena,
                        ca_grounds *grounds) {
    const ca_context *context = self->context;
    const ca_labelled *labelled = &self->annotations->labelled;
    ca_built_tree *built = self->built;
    if (!self->settings->no_names) {
        CA_TRY(ca_name_evidence_new(self->arena, labelled, &built->partners, built->rules,
                                    self->terms->path ? &self->terms->ontology : NULL,
                                    self->terms->term_of, &built->names));
        CA_TRY(ca_undo_swaps(labelled, built->evidence, built->names, context->error));
    }
    ca_rules rules = built->rules;
    for (int64_t obeyed = -1; !is_restored && obeyed < rules.count;) {
        obeyed = rules.count;
        ca_arena_clear(arena);
        CA_NEW(self->arena, built->tree.standings, labelled->count);
        CA_TRY(ca_decide_tree(arena, built->evidence, built->halves, built->half_count,
                              built->names, rules, &self->order, context->seed, &built->tree,
                              grounds));
        if (self->old)
            CA_TRY(ca_lineages_defend(self->arena, self->old, &built->tree, built->evidence,
                                      built->names, self->order.met, &rules));
    }
    return CA_OK;
}

/* Rank 0 alone has the tree. */
static ca_status keep_tree(ca_checkpoint *checkpoint, void *state) {
    const ca_tree_builder *self = state;
    ca_tree *tree = &self->built->tree;
    const int64_t own = self->context->comm->rank == 0, labels = own * tree->annotation_count;
    if (ca_checkpoint_is_restoring(checkpoint) && own)
        CA_NEW(self->arena, tree->standings, labels);
    CA_TRY(CA_KEEP_AS(checkpoint, &tree->nodes, own, CA_SPLIT));
    CA_TRY(CA_KEEP_AS(checkpoint, tree->parent, own * tree->nodes, CA_SPLIT));
    CA_TRY(CA_KEEP_AS(checkpoint, tree->node_of, labels, CA_SPLIT));
    return CA_KEEP_AS(checkpoint, tree->standings, labels, CA_SPLIT);
}

static ca_status list_met(ca_tree_builder *self) {
    const ca_labelled *labelled = &self->annotations->labelled;
    ca_partners *partners = &self->built->partners;
    const ca_met_batches *met = NULL;
    CA_TRY(ca_partners_of_pairs(self->arena, labelled->batches, self->met, partners));
    const ca_met_batches some = {*partners, labelled->batch_starts, labelled->batch_of};
    if (!ca_have_all_met(partners))
        CA_NEW_COPY(self->arena, met, &some, 1);
    self->order.met = met;
    return CA_OK;
}

static ca_status search_or_restore(ca_tree_builder *self) {
    const ca_context *context = self->context;
    CA_ARENA(scratch, context->error);
    ca_checkpoint *checkpoint;
    ca_progress_stage(context->progress, "Searching for the tree");
    CA_TRY(ca_checkpoint_open(context, &scratch, CA_PHASE_TREE, "the tree", keep_tree, self,
                              &checkpoint));
    const bool is_restored = ca_checkpoint_was_restored(checkpoint),
               is_first = context->comm->rank == 0;
    CA_ARENA(weighed, context->error);
    ca_grounds grounds = {0};
    CA_TRY(list_met(self));
    if (is_first)
        CA_TRY(search(self, is_restored, &weighed, &grounds));
    if (!is_restored)
        CA_TRY(ca_find_support(context->comm, grounds, self->order.met,
                               ca_random_key(context->seed, "tree support"), &self->built->tree));
    if (is_first)
        count_doubts(context, self->built);
    return ca_checkpoint_finish(checkpoint);
}

ca_status ca_build_tree_begin(const ca_context *context, ca_arena *arena,
                              const ca_tree_settings *settings, const ca_dataset *dataset,
                              const ca_annotations *annotations, const ca_tree *frozen,
                              ca_built_tree *built) {
    ca_error *error = context->error;
    *built = (ca_built_tree){0};
    if (settings->method == CA_TREE_GROW) {
        if (settings->constraints || settings->writes_features || frozen || dataset->levels > 1)
            return ca_fail_usage(error, "%s needs --tree-method search",
                                 frozen                      ? "adding to a tree"
                                 : settings->constraints     ? "--constraints"
                                 : settings->writes_features ? "--write-clues"
                                                             : "a --label-key of several levels");
        return ca_batch_order_check(&settings->order, dataset->batches, error);
    }

    CA_TRY(ca_levels_rules(context, arena, dataset, annotations, frozen, built));
    int64_t skipped;
    CA_TRY(ca_constraints_read(arena, settings->constraints, dataset, &annotations->labelled,
                               frozen, &built->rules, &skipped));
    if (skipped)
        ca_progress_note(
            context->progress,
            "%s: rows that are skipped, as they name labels whose cells are all excluded: %" PRId64,
            settings->constraints, skipped);
    return CA_OK;
}

ca_status ca_build_tree_sample(ca_tree_builder *builder, ca_view_visitor *visitor) {

    ca_labelled *labelled = &builder->annotations->labelled;
    labelled->most_cells = builder->settings->group_cells;
    CA_TRY(ca_sample_groups(builder->arena, sample_key(builder->context),
                            builder->annotations->fitted, builder->dataset->cells.total,
                            labelled->count, labelled->most_cells, &builder->sample));
    labelled->starts = builder->sample.starts;
    builder->order.labelled = labelled;
    CA_NEW(builder->arena, builder->order.turn_of, labelled->batches);
    CA_TRY(ca_arena_list(builder->arena, sizeof(int32_t[2]), &builder->met));
    *visitor = (ca_view_visitor){builder->settings->method == CA_TREE_GROW ? NULL : compare_in_view,
                                 builder};
    return ca_tree_new(builder->arena, labelled->annotations, labelled->count,
                       &builder->built->tree);
}

ca_status ca_build_tree(ca_tree_builder *builder, ca_matrix embedding) {
    CA_TRY(find_uncertain_labels(builder));
    return builder->settings->method == CA_TREE_GROW ? ca_build_tree_by_growing(builder, embedding)
                                                     : search_or_restore(builder);
}
