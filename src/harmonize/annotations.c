#include "harmonize/annotations.h"

#include "base/order.h"

static ca_status check_batches(ca_error *error, const ca_dataset *dataset,
                               const ca_labelled *labelled) {
    int64_t with_labels = 0, last = 0;
    for (int64_t batch = 0; batch < labelled->batches; batch++)
        if (labelled->batch_starts[batch + 1] > labelled->batch_starts[batch]) {
            with_labels++;
            last = batch;
        }
    if (with_labels >= (dataset->levels > 1 ? 1 : 2))
        return CA_OK;
    if (!with_labels)
        return ca_fail_on_dataset(error, dataset, "no cell has both a batch and a label");
    return ca_fail_on_dataset(
        error, dataset,
        "the labelled cells are all of one batch, '%s', and a tree needs at least "
        "two; give more files, or name the column of studies with --batch-key",
        dataset->batches.items[last]);
}

static ca_status refuse_size(ca_error *error, const ca_dataset *dataset, const char *what,
                             int limit, const char *option) {
    return ca_fail_on_dataset(error, dataset,
                              "there are more than %d %s; does %s name the right column?", limit,
                              what, option);
}

ca_status ca_check_batch_count(ca_error *error, const ca_dataset *dataset, int most) {
    return dataset->batches.count > most
               ? refuse_size(error, dataset, "batches", most, "--batch-key")
               : CA_OK;
}

static bool count_coarser(const ca_dataset *dataset, const char *batch, int64_t cell,
                          ca_tally *tally) {
    for (int64_t depth = 0; depth + 1 < dataset->levels; depth++) {
        const int32_t label = ca_path_label(&dataset->paths, cell, depth);
        bool comes_again = false;
        for (int64_t deeper = depth + 1; deeper < dataset->levels; deeper++)
            comes_again |= ca_path_label(&dataset->paths, cell, deeper) == label;
        if (!comes_again && ca_tally_cell(tally, batch, label) < 0)
            return false;
    }
    return true;
}

/* Fails if that needs too many annotations. */
static bool add_batch(const ca_dataset *dataset, const ca_annotations *annotations, int64_t batch,
                      ca_tally *tally) {
    const char *name = dataset->batches.items[batch];
    const int64_t *first = annotations->cells + annotations->cell_starts[batch];
    const int64_t *end = annotations->cells + annotations->cell_starts[batch + 1];
    for (const int64_t *cell = first; cell < end; cell++) {
        const int32_t label = dataset->label_of[*cell];
        if (label >= 0 &&
            (annotations->annotation_of[*cell] = ca_tally_cell(tally, name, label)) < 0)
            return false;
    }
    int64_t *levels = &annotations->levels[batch];
    *levels = 1;
    for (const int64_t *cell = first; cell < end && dataset->levels > 1; cell++) {
        *levels = ca_max(*levels, ca_path_length(&dataset->paths, *cell));
        if (!count_coarser(dataset, name, *cell, tally))
            return false;
    }
    ca_tally_next(tally);
    return true;
}

ca_status ca_annotations_find(ca_arena *arena, const ca_dataset *dataset,
                              ca_annotations *annotations) {
    const int64_t cells = dataset->cells.total, batches = dataset->batches.count;
    ca_tally tally;
    CA_TRY(ca_check_batch_count(arena->error, dataset, CA_MOST_BATCHES));
    CA_TRY(ca_tally_new(arena, dataset->labels, batches,
                        ca_min(cells * dataset->levels, CA_MOST_ANNOTATIONS), &tally));
    CA_NEW(arena, annotations->levels, batches);
    CA_NEW_NONE(arena, annotations->annotation_of, cells);
    CA_TRY(ca_list_by_group(arena, dataset->batch_of, cells, batches, &annotations->cell_starts,
                            &annotations->cells));
    for (int64_t batch = 0; batch < batches; batch++)
        if (!add_batch(dataset, annotations, batch, &tally))
            return refuse_size(arena->error, dataset, "labels in all batches together",
                               CA_MOST_ANNOTATIONS, "--label-key");
    CA_NEW_COPY(arena, annotations->fitted, annotations->annotation_of, cells);
    annotations->labelled = tally.labelled;
    annotations->label_of = tally.label_of;
    return check_batches(arena->error, dataset, &annotations->labelled);
}

void ca_annotations_by_label(const ca_annotations *annotations, int64_t batch, int32_t *by_label) {
    const int64_t *starts = annotations->labelled.batch_starts + batch;
    for (int64_t at = starts[0]; at < starts[1]; at++)
        by_label[annotations->label_of[at]] = (int32_t)at;
}

ca_status ca_tally_new(ca_arena *arena, ca_names labels, int64_t most_batches,
                       int64_t most_annotations, ca_tally *tally) {
    *tally = (ca_tally){.labels = labels, .most = most_annotations};
    CA_NEW(arena, tally->latest, labels.count);
    CA_NEW(arena, tally->batch_starts, most_batches + 1);
    CA_NEW(arena, tally->list, most_annotations);
    CA_NEW(arena, tally->batch_of, most_annotations);
    CA_NEW(arena, tally->label_of, most_annotations);
    tally->labelled = (ca_labelled){tally->list, .batch_starts = tally->batch_starts,
                                    .batch_of = tally->batch_of};
    return CA_OK;
}

int32_t ca_tally_cell(ca_tally *tally, const char *batch, int32_t label) {
    ca_labelled *all = &tally->labelled;
    if (tally->latest[label] <= tally->batch_starts[all->batches]) {
        if (all->count == tally->most)
            return -1;
        tally->list[all->count] = (ca_annotation){batch, tally->labels.items[label], 0};
        tally->batch_of[all->count] = (int32_t)all->batches;
        tally->label_of[all->count] = label;
        tally->latest[label] = ++all->count;
    }
    tally->list[tally->latest[label] - 1].cells++;
    return tally->latest[label] - 1;
}

void ca_tally_next(ca_tally *tally) {
    tally->batch_starts[++tally->labelled.batches] = tally->labelled.count;
}
