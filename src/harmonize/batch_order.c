#include "harmonize/batch_order.h"

#include "base/order.h"
#include "base/random.h"
#include "methods/otharmonizer/otharmonizer.h"

#include <math.h>
#include <string.h>

static bool is(const ca_order_settings *settings, const char *name) {
    return strcmp(settings->order, name) == 0;
}

static bool names_batches(const ca_order_settings *settings) {
    return !is(settings, "auto") && !is(settings, "reverse") && !is(settings, "random");
}

/* Names may hold commas, so the longest that fits is taken. */
static int64_t match_batch(const char *text, ca_names batches, size_t *length) {
    int64_t found = -1;
    for (int64_t batch = 0; batch < batches.count; batch++) {
        const size_t size = strlen(batches.items[batch]);
        if (strncmp(text, batches.items[batch], size) == 0 && strchr(",", text[size]) &&
            (found < 0 || size > *length)) {
            found = batch;
            *length = size;
        }
    }
    return found;
}

static ca_status parse(const char *text, ca_names batches, int64_t *order, ca_error *error) {
    CA_ARENA(scratch, error);
    char known[1024];
    ca_names_preview(batches, 30, known, sizeof known);
    bool *seen;
    CA_NEW(&scratch, seen, batches.count);
    for (int64_t count = 0; *text; text += strspn(text, ", ")) {
        size_t length = 0;
        const int64_t batch = match_batch(text, batches, &length);
        if (batch < 0)
            return ca_fail(error,
                           "--batch-order: there is no batch '%.*s'; give auto, reverse, "
                           "random, or all of %s",
                           (int)strcspn(text, ","), text, known);
        if (seen[batch])
            return ca_fail(error, "--batch-order names '%s' twice", batches.items[batch]);
        seen[batch] = true;
        order[count++] = batch;
        text += length;
    }
    for (int64_t batch = 0; batch < batches.count; batch++)
        if (!seen[batch])
            return ca_fail(error, "--batch-order leaves out '%s'", batches.items[batch]);
    return CA_OK;
}

ca_status ca_batch_order_check(const ca_order_settings *settings, ca_names batches,
                               ca_error *error) {
    CA_ARENA(scratch, error);
    int64_t *order;
    CA_NEW(&scratch, order, batches.count);
    return names_batches(settings) ? parse(settings->order, batches, order, error) : CA_OK;
}

static ca_status by_granularity(ca_run *run, const ca_order_settings *settings,
                                const ca_dataset *dataset, const ca_annotations *annotations,
                                ca_matrix embedding, int64_t *order, json_t *rows) {
    CA_ARENA(scratch, run->context->error);
    const ca_labelled *labelled = &annotations->labelled;
    int64_t *clusters;
    double *keys;
    CA_NEW(&scratch, clusters, labelled->batches);
    CA_NEW(&scratch, keys, labelled->batches);
    ca_progress_stage(run->context->progress, "Ordering batches by Leiden clusters per label");
    CA_TRY(ca_count_clusters(run->context, labelled, embedding, dataset->cells, annotations->fitted,
                             settings->cells ? settings->cells : INT64_MAX, clusters));
    for (int64_t batch = 0; batch < labelled->batches; batch++) {
        const int64_t labels = labelled->batch_starts[batch + 1] - labelled->batch_starts[batch];
        const double ratio = (double)clusters[batch] / (double)ca_max(1, labels);
        keys[batch] = is(settings, "reverse") ? ratio : -ratio;
        json_object_update_new(json_array_get(rows, (size_t)batch),
                               json_pack("{sI sI sf}", "clusters", (json_int_t)clusters[batch],
                                         "labels", (json_int_t)labels, "ratio", ratio));
    }
    ca_order_rising(keys, labelled->batches, order);
    g_autoptr(GString) line = g_string_new("");
    for (int64_t at = 0; at < labelled->batches; at++)
        g_string_append_printf(line, "%s%s %.2f", at ? ", " : "", dataset->batches.items[order[at]],
                               fabs(keys[order[at]]));
    ca_progress_note(run->context->progress, "%s", line->str);
    return CA_OK;
}

ca_status ca_batch_order(ca_run *run, const ca_order_settings *settings, const ca_dataset *dataset,
                         const ca_annotations *annotations, ca_matrix embedding, int64_t *order) {
    const ca_names batches = dataset->batches;
    json_auto_t *rows = json_array();
    for (int64_t batch = 0; batch < batches.count; batch++) {
        order[batch] = batch;
        json_array_append_new(rows, json_pack("{so}", "batch", ca_json_text(batches.items[batch])));
    }
    if (names_batches(settings))
        CA_TRY(parse(settings->order, batches, order, run->context->error));
    else if (is(settings, "random"))
        ca_random_shuffle(ca_random_key(run->context->seed, "batch order"), order, batches.count,
                          batches.count);
    else
        CA_TRY(by_granularity(run, settings, dataset, annotations, embedding, order, rows));
    json_t *ordered = json_array();
    for (int64_t at = 0; at < batches.count; at++)
        json_array_append(ordered, json_array_get(rows, (size_t)order[at]));
    json_object_set_new(run->record, "batch_order", ordered);
    return CA_OK;
}
