#include "annotate/annotate.h"

#include "annotate/query.h"

static bool names_a_node(ca_names names, const char *text) {
    return ca_names_find((ca_names){names.items + 1, names.count - 1}, text) >= 0;
}

ca_status ca_label_names(ca_arena *arena, ca_names nodes, ca_names *names) {
    const char *unknown = "unknown";
    while (names_a_node(nodes, unknown))
        CA_FORMAT(arena, unknown, "%s (new)", unknown);
    names->count = nodes.count;
    CA_NEW_UNSET(arena, names->items, nodes.count);
    for (int64_t node = 0; node < nodes.count; node++)
        names->items[node] = node == CA_ROOT ? unknown : nodes.items[node];
    return CA_OK;
}

ca_status ca_group_names(ca_arena *arena, const ca_new_types *groups, ca_names *names) {
    names->count = groups->count;
    CA_NEW_UNSET(arena, names->items, groups->count);
    for (int64_t group = 0; group < groups->count; group++)
        CA_FORMAT(arena, names->items[group], "new%lld", (long long)group + 1);
    return CA_OK;
}

/* The batches count from 1, after that of the cells without one. */
static ca_status find_droplets(ca_comm *comm, ca_arena *arena, const ca_annotated *annotated,
                               double fewest_counts, ca_droplets *droplets) {
    const ca_query *query = &annotated->query;
    const ca_dataset *dataset = query->dataset;
    int32_t *batch_of;
    bool *is_empty, *is_excluded;
    CA_NEW_UNSET(arena, batch_of, dataset->cells.total);
    CA_NEW_UNSET(arena, is_excluded, dataset->cells.total);
    CA_TRY(ca_find_empty_droplets(comm, arena, annotated->model, query, fewest_counts, &is_empty));
    for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
        const bool is_left_out = query->left_out && query->left_out[cell];
        batch_of[cell] =
            is_left_out || query->expression.is_empty[cell] ? -1 : dataset->batch_of[cell] + 1;
        is_excluded[cell] = is_left_out || ca_is_excluded(dataset, cell);
    }
    *droplets = (ca_droplets){{query->expression.values, dataset->cells,
                               &query->expression.coverage, batch_of, dataset->batches.count + 1,
                               query->adapts, .sample_of = query->samples.group_of},
                              query->expression.is_empty,
                              is_empty,
                              is_excluded};
    return CA_OK;
}

static ca_status summarize(ca_progress *progress, ca_arena *arena, ca_annotated *annotated) {
    const ca_dataset *dataset = annotated->query.dataset;
    const ca_labelling *labelling = &annotated->labelling;
    int64_t adapted = 0, empty = 0;
    CA_NEW(arena, annotated->strengths, dataset->batches.count);
    for (int64_t at = 0; at < labelling->adapted_count; at++) {
        const int32_t batch = dataset->batch_of[labelling->adapted[at].cell];
        if (batch >= 0)
            annotated->strengths[batch] =
                fmax(annotated->strengths[batch], labelling->adapted[at].strength);
    }
    for (int64_t batch = 0; batch < dataset->batches.count; batch++)
        adapted += annotated->strengths[batch] > 0;
    if (adapted)
        ca_progress_note(progress,
                         "adapted to %lld of %lld batches, which differ from the reference",
                         (long long)adapted, (long long)dataset->batches.count);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        empty += annotated->query.expression.is_empty[cell];
    if (empty)
        ca_progress_note(progress, "cells without counts, which get even probabilities: %lld",
                         (long long)empty);
    annotated->cells_without_counts = empty;
    return CA_OK;
}

ca_status ca_label_query(const ca_context *context, ca_arena *arena,
                         const ca_annotate_settings *settings, ca_annotated *annotated) {
    CA_ARENA(scratch, context->error);
    ca_droplets droplets;
    CA_TRY(find_droplets(context->comm, &scratch, annotated, settings->fewest_counts, &droplets));
    CA_TRY(ca_model_predict(context, arena, annotated->model, &droplets, &settings->predict,
                            &annotated->labelling));
    const ca_new_types *groups = &annotated->labelling.groups;
    CA_NEW_UNSET(arena, annotated->group_depths, groups->count);
    if (groups->count)
        CA_TRY(ca_typical_depths(context->comm, &annotated->query.expression, droplets.cells.cells,
                                 groups->group_of, groups->count, annotated->group_depths));
    return summarize(context->progress, arena, annotated);
}

ca_status ca_annotate_prepare(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                              const ca_model *model, const ca_annotate_settings *settings,
                              ca_annotated *annotated) {
    ca_query *query = &annotated->query;
    *annotated =
        (ca_annotated){model, .query = {dataset, .adapts = model->adapts && !settings->no_adapt}};
    if (settings->sample_key)
        CA_TRY(ca_groups_read(context, arena, dataset, settings->sample_key, CA_ACROSS_FILES,
                              &query->samples));
    annotated->samples =
        settings->sample_key ? query->samples : (ca_groups){dataset->batches, dataset->batch_of};
    return ca_query_match(context, arena, model, query);
}

ca_status ca_annotate(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                      const ca_model *model, const ca_annotate_settings *settings,
                      ca_annotated *annotated) {
    const ca_groups batches = {dataset->batches, dataset->batch_of};
    const ca_labelling *labelling = &annotated->labelling;
    ca_annotate_settings grouping = *settings;
    grouping.predict.groups_new_cells = true;
    CA_TRY(ca_annotate_prepare(context, arena, dataset, model, settings, annotated));
    CA_TRY(ca_query_read(context, arena, model, &annotated->query));
    ca_progress_stage(context->progress, "Labelling cells");
    CA_TRY(ca_label_query(context, arena, &grouping, annotated));
    CA_TRY(ca_give_verdicts(context->progress, arena, "batch", batches, labelling->reason,
                            labelling->is_unchecked, dataset->cells.total,
                            &annotated->batch_verdicts));
    if (settings->sample_key)
        CA_TRY(ca_give_verdicts(context->progress, arena, "sample", annotated->samples,
                                labelling->reason, labelling->is_unchecked, dataset->cells.total,
                                &annotated->sample_verdicts));
    return ca_label_names(arena, model->taxonomy.names, &annotated->names);
}
