#include "integrate/integrate.h"

#include "base/order.h"
#include "base/random.h"
#include "comm/sample.h"
#include "device/silhouette.h"

/* Widths take time by the square of a sample. Labels share theirs, within these bounds. */
enum { SAMPLED_CELLS = 2048, LABELLED_CELLS = 4096, FEWEST_A_LABEL = 64, MOST_A_LABEL = 1024 };

typedef struct {
    const ca_context *context;
    ca_matrix embedding;
    ca_share cells;
    const int32_t *fitted;
} embedded;

/* Sorts cells by group, and gives each the size of its group. */
static ca_status sort_cells(ca_error *error, const int32_t *group_of, int64_t *cells, int64_t count,
                            int32_t *sizes) {
    CA_ARENA(scratch, error);
    double *keys;
    int64_t *order;
    CA_NEW_UNSET(&scratch, keys, count);
    CA_NEW_UNSET(&scratch, order, count);
    for (int64_t at = 0; at < count; at++)
        keys[at] = group_of[cells[at]];
    ca_order_rising(keys, count, order);
    for (int64_t at = 0; at < count; at++)
        order[at] = cells[order[at]];
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && group_of[order[end]] == group_of[order[first]])
            end++;
        for (int64_t at = first; at < end; at++) {
            cells[at] = order[at];
            sizes[at] = (int32_t)(end - first);
        }
    }
    return CA_OK;
}

/* As in scikit-learn and scIB, there must be two groups, and one with two cells. */
static bool has_widths(const int32_t *sizes, int64_t count) {
    for (int64_t at = 0; at < count; at++)
        if (sizes[at] > 1)
            return sizes[at] < count;
    return false;
}

/* Averages widths, or 1 - |width|, within each part of the sample and then over the parts. */
static ca_status average_widths(const embedded *all, const ca_sample *sample,
                                const int32_t *group_of, bool as_scib, double *average) {
    CA_ARENA(scratch, all->context->error);
    ca_device *device = all->context->device;
    const int64_t *starts = sample->starts;
    int32_t *sizes;
    float *widths;
    CA_NEW(&scratch, sizes, sample->count);
    CA_NEW(&scratch, widths, sample->count);
    for (int64_t part = 0; part < sample->groups; part++)
        CA_TRY(sort_cells(scratch.error, group_of, sample->cells + starts[part],
                          starts[part + 1] - starts[part], sizes + starts[part]));
    ca_matrix points;
    ca_ints device_sizes;
    ca_floats found;
    CA_TRY(ca_sample_points(all->context, &scratch, all->embedding, all->cells, sample, &points));
    CA_TRY(ca_ints_new(device, &scratch, sample->count, sizes, &device_sizes));
    CA_TRY(ca_floats_new(device, &scratch, sample->count, NULL, &found));
    double sum = 0, parts = 0;
    for (int64_t part = 0; part < sample->groups; part++) {
        const int64_t first = starts[part], count = starts[part + 1] - first;
        if (!has_widths(sizes + first, count))
            continue;
        CA_TRY(ca_silhouettes(device, CA_ROWS(points, first, count),
                              CA_SLICE(device_sizes, first, count), CA_SLICE(found, 0, count)));
        CA_TRY(CA_GET(device, widths, found, count));
        for (int64_t at = 0; at < count; at++)
            sum += (as_scib ? 1 - fabsf(widths[at]) : widths[at]) / (double)count;
        parts++;
    }
    *average = parts > 0 ? sum / parts : NAN;
    return CA_OK;
}

static ca_status keep_fitted(const embedded *all, ca_arena *arena, const int32_t *group_of,
                             int32_t **kept) {
    CA_NEW_UNSET(arena, *kept, all->cells.total);
    for (int64_t cell = 0; cell < all->cells.total; cell++)
        (*kept)[cell] = all->fitted[cell] < 0 ? -1 : group_of[cell];
    return CA_OK;
}

static ca_status measure_pooled(const embedded *all, ca_grouping groups, double *average) {
    CA_ARENA(scratch, all->context->error);
    int32_t *kept;
    ca_sample sample;
    CA_TRY(keep_fitted(all, &scratch, groups.group_of, &kept));
    CA_TRY(ca_sample_pooled(&scratch, ca_random_key(all->context->seed, "silhouettes"), kept,
                            all->cells.total, SAMPLED_CELLS, &sample));
    return average_widths(all, &sample, groups.group_of, false, average);
}

static ca_status measure_by_label(const embedded *all, ca_grouping batches, ca_grouping labels,
                                  double *average) {
    CA_ARENA(scratch, all->context->error);
    const int64_t share = LABELLED_CELLS / labels.count;
    int32_t *kept;
    ca_sample sample;
    CA_TRY(keep_fitted(all, &scratch, labels.group_of, &kept));
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(all->context->seed, "silhouettes by label"),
                            kept, all->cells.total, labels.count,
                            ca_min(MOST_A_LABEL, ca_max(FEWEST_A_LABEL, share)), &sample));
    return average_widths(all, &sample, batches.group_of, true, average);
}

ca_status ca_measure_mixing(const ca_context *context, ca_matrix embedding, ca_share cells,
                            const int32_t *fitted, ca_grouping batches, ca_grouping labels,
                            ca_mixing *mixing) {
    const embedded all = {context, embedding, cells, fitted};
    *mixing = (ca_mixing){NAN, NAN, NAN};
    if (batches.count > 1)
        CA_TRY(measure_pooled(&all, batches, &mixing->batch));
    if (labels.count > 1)
        CA_TRY(measure_pooled(&all, labels, &mixing->label));
    if (batches.count > 1 && labels.count > 0)
        CA_TRY(measure_by_label(&all, batches, labels, &mixing->batch_scib));
    return CA_OK;
}
