#include "harmonize/tally.h"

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
