#include "harmonize/build_tree.h"

#include "base/random.h"
#include "harmonize/constraints.h"
#include "harmonize/label_layers.h"
#include "harmonize/levels.h"
#include "methods/otharmonizer/otharmonizer.h"

#include <inttypes.h>

#define AT(field) offsetof(ca_tree_settings, field)
static const ca_option options[] = {
    {"tree-method", CA_CHOICE, AT(method), "search|grow", "search",
     .help = "Search for the tree that all pairs of batches support best, or add one batch at a "
             "time, as OTHarmonizer does"},
    {"constraints", CA_TEXT, AT(constraints), "FILE",
     .help = "Relations that the tree must have: a table of batch_a, label_a, relation (equal, "
             "nested or apart), batch_b and label_b"},
    {"no-names", CA_FLAG, AT(no_names),
     .help = "Build the tree from the cells alone, whatever the labels are called"},
    {"write-clues", CA_FLAG, AT(write_clues),
     .help = "Write clues.tsv, with all that the search knew about each pair of labels"},
    {"group-cells", CA_INTEGER, AT(group_cells), "N", "500", "Cells to sample from each label", 1,
     .most = 1e5},
    {"batch-order", CA_TEXT, AT(order.order), "ORDER", "auto",
     .help = "This and the options below are for --tree-method grow. auto adds the most coarsely "
             "labelled batch first; or reverse, random, or the "
             "batches' names joined by commas"},
    {"order-cells", CA_INTEGER, AT(order.cells), "N", "1000",
     "Cells of each batch to cluster for that order; 0 takes all", .most = 1e9},
    {"transport-mass", CA_REAL, AT(transport.mass), "X", "0.4",
     "Share of the mass to move between samples of equal size", 0.001, .most = 1},
    {"transport-solver", CA_CHOICE, AT(transport.solver), "entropic|exact", "entropic",
     .help = "Sinkhorn sweeps, or the network simplex method"},
    {"transport-cost", CA_CHOICE, AT(transport.cost), "euclidean|squared", "euclidean",
     .help = "Cost of moving a cell"},
    {"transport-entropy", CA_REAL, AT(transport.entropy), "X", "0.02",
     "Entropy, times the median cost to the nearest cell of the other side", 0.001, .most = 100},
    {"transport-tolerance", CA_REAL, AT(transport.tolerance), "X", "0.001",
     "Error of the marginals at which to stop, as a share of the mass", .most = 1},
    {"transport-sweeps", CA_INTEGER, AT(transport.sweeps), "N", "1000", "Most Sinkhorn sweeps", 1,
     .most = 1e7},
    {"least-moved", CA_REAL, AT(rules.least_moved), "X", "0.01",
     "A label that moved less than this share of its weight moved none", .most = 1},
    {"child-share", CA_REAL, AT(rules.child_share), "X", "0.65",
     "Share of a label's moved mass that must land in its parent", 0.5, .most = 1},
    {"equal-share", CA_REAL, AT(rules.equal_share), "X", "0.65",
     "The same, both ways, for equal labels", 0.5, .most = 1},
    {"equal-first", CA_FLAG, AT(rules.equal_first), .help = "Find equal labels before parents"},
};
#undef AT

const ca_option_group ca_tree_options = CA_OPTION_GROUP("Tree", options, ca_tree_settings);

enum { FEW_CELLS = 10, MOST_NOTES = 5 };

/* A label above the finest level has no sample of its own. */
static void flag_uncertain_labels(ca_run *run, const ca_labelled *labelled, bool has_levels) {
    json_t *weak = json_array();
    for (int32_t at = 0; at < labelled->count; at++) {
        const ca_annotation *annotation = &labelled->annotations[at];
        const int64_t cells = has_levels ? annotation->cells : ca_sampled_cells(labelled, at);
        if (cells >= ca_min(FEW_CELLS, labelled->most_cells))
            continue;
        if (json_array_size(weak) < MOST_NOTES)
            ca_progress_note(run->context->progress,
                             "'%s' of %s has %" PRId64 " usable cells, so its place is uncertain",
                             annotation->label, annotation->batch, cells);
        json_array_append_new(
            weak, json_pack("{so so sI}", "batch", ca_json_text(annotation->batch), "label",
                            ca_json_text(annotation->label), "cells", (json_int_t)cells));
    }
    if (json_array_size(weak) > MOST_NOTES)
        ca_progress_note(run->context->progress, "run.json lists all %zu such labels",
                         json_array_size(weak));
    json_object_set_new(run->record, "uncertain_labels", weak);
}

static uint64_t sample_key(const ca_run *run) {
    return ca_random_key(run->context->seed, "cells to transport");
}

static void record_transport(ca_run *run, const ca_tree_settings *settings, const ca_pairs *pairs) {
    int64_t most = 0, unfinished = 0;
    for (int64_t at = 0; at < pairs->count; at++) {
        most = ca_max(most, pairs->transports[at].sweeps);
        unfinished += pairs->transports[at].sweeps >= settings->transport.sweeps;
    }
    if (unfinished)
        ca_progress_note(run->context->progress,
                         "%" PRId64 " pairs used up their sweeps; see --transport-sweeps",
                         unfinished);
    json_object_set_new(
        run->record, "transport",
        json_pack("{sI sI}", "pairs", (json_int_t)pairs->count, "most_sweeps", (json_int_t)most));
}

static ca_status grow(ca_run *run, const ca_tree_settings *settings, const ca_dataset *dataset,
                      ca_annotations *annotations, const ca_sample *sample, ca_matrix embedding,
                      ca_built_tree *built) {
    const ca_context *context = run->context;
    ca_labelled *labelled = &annotations->labelled;
    ca_progress_stage(context->progress, "Transporting cells between every two batches");
    CA_TRY(ca_sample_points(context, run->arena, embedding, dataset->cells, sample,
                            &labelled->points));
    CA_TRY(ca_transport_pairs(context, run->arena, &settings->transport, labelled, &built->pairs));
    record_transport(run, settings, &built->pairs);

    int64_t *order;
    CA_NEW(run->arena, order, labelled->batches);
    CA_TRY(ca_batch_order(run, &settings->order, dataset, annotations, embedding, order));
    ca_progress_stage(context->progress, "Growing the tree");
    CA_TRY(ca_grow_tree(context, &settings->transport, &settings->rules, labelled, order,
                        &built->tree));
    return context->comm->rank == 0 ? ca_tree_renumber(&built->tree, context->error) : CA_OK;
}

static void record_standings(ca_run *run, const ca_built_tree *built) {
    json_int_t doubtful = 0, in_conflict = 0;
    for (int32_t at = 0; at < built->tree.annotation_count; at++) {
        doubtful += built->tree.standings[at].support < 0.5;
        in_conflict += built->tree.standings[at].conflict != CA_NO_CONFLICT;
    }
    if (doubtful)
        ca_progress_note(run->context->progress,
                         "labels with a support below 0.5: %lld; tree.tsv gives their runners-up",
                         doubtful);
    if (in_conflict)
        ca_progress_note(run->context->progress,
                         "labels that overlap others without nesting, or cut across them: %lld; "
                         "see the conflicts in relations.tsv",
                         in_conflict);
    json_object_set_new(run->record, "search",
                        json_pack("{sI sI sI}", "label_pairs", (json_int_t)built->evidence.count,
                                  "doubtful_labels", doubtful, "labels_in_conflict", in_conflict));
}

static ca_status gather_evidence(ca_run *run, const ca_dataset *dataset,
                                 const ca_labelled *labelled, const ca_sample *sample,
                                 const ca_matrix embeddings[2], ca_built_tree *built) {
    const ca_context *context = run->context;
    CA_ARENA(scratch, context->error);
    ca_points clouds[2];
    for (int at = 0; at < 2; at++) {
        clouds[at] = (ca_points){.rows = sample->count, .cols = embeddings[at].cols};
        CA_TRY(ca_sample_rows(context, &scratch, embeddings[at], dataset->cells, sample,
                              &clouds[at].data));
    }
    const ca_drawn drawn = {labelled, sample->cells, clouds[1], clouds[0]};
    if (dataset->donors.count > dataset->batches.count) {
        ca_progress_stage(context->progress, "Comparing the batches on halves of their donors");
        built->half_count = CA_HALVES;
        CA_TRY(ca_evidence_of_halves(context, run->arena, drawn, dataset->batch_of, dataset->donors,
                                     dataset->strata, built->halves));
    }
    ca_progress_stage(context->progress, "Anchoring the batches on matched labels");
    if (dataset->strata.count > dataset->batches.count)
        CA_TRY(ca_strata_level(drawn, dataset->strata, context->error));
    ca_space space;
    CA_TRY(ca_space_new(context, &scratch, labelled, clouds[1], clouds[0], &space));
    ca_progress_stage(context->progress, "Transporting cells between every two batches");
    return ca_evidence_gather(context, run->arena, &space, &built->evidence);
}

static ca_status gather_on_levels(ca_run *run, const ca_dataset *dataset,
                                  const ca_annotations *annotations, const ca_matrix embeddings[2],
                                  ca_built_tree *built) {
    CA_ARENA(scratch, run->context->error);
    const ca_labelled *labelled = &annotations->labelled;
    ca_label_layers layers;
    ca_built_tree finest = {0};
    CA_TRY(ca_label_layers_new(&scratch, sample_key(run), dataset, annotations,
                               labelled->most_cells, &layers));
    CA_TRY(
        gather_evidence(run, dataset, &layers.finest, &layers.finest_sample, embeddings, &finest));
    CA_TRY(gather_evidence(run, dataset, &layers.labelled, &layers.sample, embeddings, built));
    for (int at = 0; at < built->half_count; at++)
        CA_TRY(ca_label_layers_fold(run->arena, &layers, labelled, finest.halves[at],
                                    &built->halves[at]));
    return ca_label_layers_fold(run->arena, &layers, labelled, finest.evidence, &built->evidence);
}

/* The room is the next power of two, so that many views do not copy it all many times. */
static ca_status append_evidence(ca_arena *arena, ca_evidence more, ca_evidence *all) {
    const ca_evidence before = *all;
    if (!more.count)
        return CA_OK;
    all->count += more.count;
    const bool must_grow = !before.count || g_bit_storage(all->count) > g_bit_storage(before.count);
    if (must_grow)
        CA_NEW_UNSET(arena, all->pairs, INT64_C(1) << g_bit_storage(all->count));
    for (int64_t at = must_grow ? 0 : before.count; at < all->count; at++)
        all->pairs[at] = at < before.count ? before.pairs[at] : more.pairs[at - before.count];
    return CA_OK;
}

/* Batches that first meet others on under half the genes are placed in a later turn. */
static void note_pairs(ca_tree_builder *self, const ca_labelled *labelled, const ca_view *view) {
    ca_search_order *order = &self->order;
    const int64_t batches = labelled->batches, genes = ca_min(view->genes, CA_AMPLE_GENES);
    for (int64_t pair = 0; pair < batches * batches; pair++) {
        const int64_t a = pair / batches, b = pair % batches;
        order->have_met[pair] |= view->to_compare[pair];
        if (!view->to_compare[pair] || a == b || order->turn_of[a] ||
            !ca_sampled_labels(labelled, a) || !ca_sampled_labels(labelled, b))
            continue;
        if (!order->turns || 2 * genes < self->turn_genes) {
            order->turns++;
            self->turn_genes = genes;
        }
        order->turn_of[a] = order->turns;
    }
}

static ca_status compare_in_view(void *state, const ca_view *view) {
    ca_tree_builder *self = state;
    CA_ARENA(scratch, self->run->context->error);
    const ca_dataset *dataset = self->dataset;
    const ca_matrix embeddings[] = {view->embedding, view->plain};
    ca_annotations seen = *self->annotations;
    ca_labelled *labelled = &seen.labelled;
    ca_built_tree found = {0}, *built = self->built;
    ca_sample sample;
    ca_run run = *self->run;
    run.arena = &scratch;
    seen.fitted = view->fitted;
    CA_TRY(ca_sample_groups(&scratch, sample_key(&run), seen.fitted, dataset->cells.total,
                            labelled->count, labelled->most_cells, &sample));
    labelled->starts = sample.starts;
    labelled->wanted = (ca_wanted_pairs){labelled->batches, labelled->batch_of, view->to_compare};
    note_pairs(self, labelled, view);
    if (!sample.count)
        return CA_OK;
    CA_TRY(dataset->levels > 1
               ? gather_on_levels(&run, dataset, &seen, embeddings, &found)
               : gather_evidence(&run, dataset, labelled, &sample, embeddings, &found));
    built->half_count = found.half_count;
    for (int at = 0; at < found.half_count; at++)
        CA_TRY(append_evidence(self->run->arena, found.halves[at], &built->halves[at]));
    return append_evidence(self->run->arena, found.evidence, &built->evidence);
}

static ca_status search(const ca_tree_builder *self) {
    const ca_context *context = self->run->context;
    ca_built_tree *built = self->built;
    ca_progress_stage(context->progress, "Searching for the tree");
    if (context->comm->rank != 0)
        return CA_OK;
    if (!self->settings->no_names)
        CA_TRY(ca_name_evidence_new(self->run->arena, &self->annotations->labelled, built->rules,
                                    self->terms->path ? &self->terms->ontology : NULL,
                                    self->terms->term_of, &built->names));
    CA_TRY(ca_decide_tree(self->run->arena, built->evidence, built->halves, built->half_count,
                          built->names, built->rules, &self->order, context->seed, &built->tree));
    record_standings(self->run, built);
    return CA_OK;
}

ca_status ca_build_tree_begin(ca_run *run, const ca_tree_settings *settings,
                              const ca_dataset *dataset, const ca_annotations *annotations,
                              const ca_tree *frozen, ca_built_tree *built) {
    ca_error *error = run->context->error;
    *built = (ca_built_tree){0};
    if (settings->method == CA_TREE_GROW) {
        if (settings->constraints || settings->write_clues || frozen || dataset->levels > 1)
            return ca_fail_usage(error, "%s needs --tree-method search",
                                 frozen                  ? "adding to a tree"
                                 : settings->constraints ? "--constraints"
                                 : settings->write_clues ? "--write-clues"
                                                         : "a --label-key of several levels");
        return ca_batch_order_check(&settings->order, dataset->batches, error);
    }
    for (const ca_option *option = options; option < options + CA_COUNT(options); option++)
        if (option->offset >= offsetof(ca_tree_settings, order) &&
            g_hash_table_contains(run->values, option->name))
            ca_progress_note(run->context->progress,
                             "--%s has no effect without --tree-method grow", option->name);
    CA_TRY(ca_levels_rules(run, dataset, annotations, frozen, &built->rules));
    int64_t skipped;
    CA_TRY(ca_constraints_read(run->arena, settings->constraints, dataset, &annotations->labelled,
                               frozen, &built->rules, &skipped));
    if (skipped)
        ca_progress_note(
            run->context->progress,
            "%s: rows that are skipped, as they name labels whose cells are all excluded: %" PRId64,
            settings->constraints, skipped);
    return CA_OK;
}

ca_status ca_build_tree_sample(ca_tree_builder *builder, ca_view_visitor *visitor) {
    ca_run *run = builder->run;
    ca_labelled *labelled = &builder->annotations->labelled;
    labelled->most_cells = builder->settings->group_cells;
    CA_TRY(ca_sample_groups(run->arena, sample_key(run), builder->annotations->fitted,
                            builder->dataset->cells.total, labelled->count, labelled->most_cells,
                            &builder->sample));
    labelled->starts = builder->sample.starts;
    builder->order.labelled = labelled;
    CA_NEW(run->arena, builder->order.turn_of, labelled->batches);
    CA_NEW(run->arena, builder->order.have_met, labelled->batches * labelled->batches);
    *visitor = (ca_view_visitor){builder->settings->method == CA_TREE_GROW ? NULL : compare_in_view,
                                 builder};
    return ca_tree_new(run->arena, labelled->annotations, labelled->count, &builder->built->tree);
}

ca_status ca_build_tree(ca_tree_builder *builder, ca_matrix embedding) {
    flag_uncertain_labels(builder->run, &builder->annotations->labelled,
                          builder->dataset->levels > 1);
    if (builder->settings->method == CA_TREE_GROW)
        return grow(builder->run, builder->settings, builder->dataset, builder->annotations,
                    &builder->sample, embedding, builder->built);
    return search(builder);
}
