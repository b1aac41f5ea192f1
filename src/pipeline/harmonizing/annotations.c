#include "pipeline/harmonizing/annotations.h"

#include "base/order.h"

#include <string.h>

static ca_status check_batches(const ca_run *run, const ca_studies *studies,
                               const ca_labelled *labelled) {
    int64_t with_labels = 0, last = 0;
    for (int64_t batch = 0; batch < labelled->batches; batch++)
        if (labelled->batch_starts[batch + 1] > labelled->batch_starts[batch]) {
            with_labels++;
            last = batch;
        }
    if (with_labels >= (studies->levels > 1 ? 1 : 2))
        return CA_OK;
    if (!with_labels)
        return ca_fail_on_inputs(run, "no cell has both a batch and a label");
    return ca_fail_on_inputs(
        run,
        "the labelled cells are all of one batch, '%s', and a tree needs at least "
        "two; give more files, or name the column of studies with --batch-key",
        studies->batches.items[last]);
}

static ca_status refuse_size(const ca_run *run, const char *what, int limit, const char *option) {
    return ca_fail_on_inputs(run, "there are more than %d %s; does %s name the right column?",
                             limit, what, option);
}

ca_status ca_check_batch_count(const ca_run *run, const ca_studies *studies) {
    return studies->batches.count > CA_MOST_BATCHES
               ? refuse_size(run, "batches", CA_MOST_BATCHES, "--batch-key")
               : CA_OK;
}

typedef struct {
    const ca_studies *studies;
    ca_annotations *annotations;
    ca_annotation *list;
    int64_t *batch_starts;
    int32_t *batch_of, count;
    int32_t *latest; /* each label's latest annotation, plus 1 */
} finder;

/* Counts a cell of the batch under a label. Fails if that needs one annotation too many. */
static bool count_cell(finder *self, int64_t batch, int32_t label) {
    if (self->latest[label] <= self->batch_starts[batch]) {
        if (self->count == CA_MOST_ANNOTATIONS)
            return false;
        self->list[self->count] = (ca_annotation){self->studies->batches.items[batch],
                                                  self->studies->labels.items[label], 0};
        self->batch_of[self->count] = (int32_t)batch;
        self->annotations->label_of[self->count] = label;
        self->latest[label] = ++self->count;
    }
    self->list[self->latest[label] - 1].cells++;
    return true;
}

static bool count_coarser(finder *self, int64_t batch, int64_t cell) {
    const ca_studies *studies = self->studies;
    for (int64_t depth = 0; depth + 1 < studies->levels; depth++) {
        const int32_t label = ca_path_label(&studies->paths, cell, depth);
        bool comes_again = false;
        for (int64_t deeper = depth + 1; deeper < studies->levels; deeper++)
            comes_again |= ca_path_label(&studies->paths, cell, deeper) == label;
        if (!comes_again && !count_cell(self, batch, label))
            return false;
    }
    return true;
}

static bool add_batch(finder *self, int64_t batch) {
    const ca_annotations *annotations = self->annotations;
    const int64_t *first = annotations->cells + annotations->cell_starts[batch];
    const int64_t *end = annotations->cells + annotations->cell_starts[batch + 1];
    for (const int64_t *cell = first; cell < end; cell++) {
        const int32_t label = self->studies->label_of[*cell];
        if (label >= 0 && !count_cell(self, batch, label))
            return false;
        annotations->annotation_of[*cell] = label < 0 ? -1 : self->latest[label] - 1;
    }
    for (const int64_t *cell = first; cell < end; cell++)
        if (!count_coarser(self, batch, *cell))
            return false;
    self->batch_starts[batch + 1] = self->count;
    return true;
}

ca_status ca_annotations_find(ca_run *run, const ca_studies *studies, ca_annotations *annotations) {
    CA_ARENA(scratch, run->context->error);
    const int64_t cells = studies->cells.total, batches = studies->batches.count;
    const int64_t most = ca_min(cells * studies->levels, CA_MOST_ANNOTATIONS);
    CA_TRY(ca_check_batch_count(run, studies));
    finder self = {studies, .annotations = annotations};
    CA_NEW(&scratch, self.latest, studies->labels.count);
    CA_NEW(run->arena, self.batch_starts, batches + 1);
    CA_NEW(run->arena, self.list, most);
    CA_NEW(run->arena, self.batch_of, most);
    CA_NEW(run->arena, annotations->label_of, most);
    CA_NEW(run->arena, annotations->cell_starts, batches + 1);
    CA_NEW_UNSET(run->arena, annotations->cells, cells);
    CA_NEW_UNSET(run->arena, annotations->annotation_of, cells);
    CA_NEW_UNSET(run->arena, annotations->fitted, cells);
    memset(annotations->annotation_of, -1, (size_t)cells * sizeof(int32_t));
    ca_order_by_group(studies->batch_of, cells, batches, annotations->cell_starts,
                      annotations->cells);
    for (int64_t batch = 0; batch < batches; batch++)
        if (!add_batch(&self, batch))
            return refuse_size(run, "labels in all batches together", CA_MOST_ANNOTATIONS,
                               "--label-key");
    memcpy(annotations->fitted, annotations->annotation_of, (size_t)cells * sizeof(int32_t));
    annotations->labelled =
        (ca_labelled){self.list, self.count, batches, self.batch_starts, .batch_of = self.batch_of};
    return check_batches(run, studies, &annotations->labelled);
}
