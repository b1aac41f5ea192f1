/* OTHarmonizer's tree, which batches join one at a time. */
#include "base/order.h"
#include "base/random.h"
#include "harmonize/build_tree.h"
#include "methods/otharmonizer/otharmonizer.h"

#include <inttypes.h>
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
    bool *seen;
    CA_NEW(&scratch, seen, batches.count);
    for (int64_t count = 0; *text; text += strspn(text, ", ")) {
        size_t length = 0;
        const int64_t batch = match_batch(text, batches, &length);
        if (batch < 0)
            return ca_fail(error,
                           "--batch-order: there is no batch '%.*s'; give auto, reverse, "
                           "random, or all of %s",
                           (int)strcspn(text, ","), text, CA_PREVIEW(batches, 30, 1024));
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

static ca_status by_granularity(const ca_context *context, ca_arena *arena,
                                const ca_order_settings *settings, const ca_dataset *dataset,
                                const ca_annotations *annotations, ca_matrix embedding,
                                ca_built_tree *built) {
    CA_ARENA(scratch, context->error);
    const ca_labelled *labelled = &annotations->labelled;
    int64_t *order = built->batch_order, *clusters;
    double *keys;
    CA_NEW(arena, clusters, labelled->batches);
    built->clusters = clusters;
    CA_NEW(&scratch, keys, labelled->batches);
    ca_progress_stage(context->progress, "Ordering batches by Leiden clusters per label");
    CA_TRY(ca_count_clusters(context, labelled, embedding, dataset->cells, annotations->fitted,
                             settings->cells ? settings->cells : INT64_MAX, clusters));
    for (int64_t batch = 0; batch < labelled->batches; batch++) {
        const int64_t labels = labelled->batch_starts[batch + 1] - labelled->batch_starts[batch];
        const double ratio = (double)clusters[batch] / (double)ca_max(1, labels);
        keys[batch] = is(settings, "reverse") ? ratio : -ratio;
    }
    ca_order_rising(keys, labelled->batches, order);
    g_autoptr(GString) line = g_string_new("");
    for (int64_t at = 0; at < labelled->batches; at++)
        g_string_append_printf(line, "%s%s %.2f", at ? ", " : "", dataset->batches.items[order[at]],
                               fabs(keys[order[at]]));
    ca_progress_note(context->progress, "%s", line->str);
    return CA_OK;
}

/* Only rank 0 gets the order. */
static ca_status order_batches(const ca_tree_builder *self, ca_matrix embedding) {
    const ca_order_settings *settings = &self->settings->order;
    const ca_names batches = self->dataset->batches;
    int64_t *order;
    CA_NEW(self->arena, order, batches.count);
    self->built->batch_order = order;
    for (int64_t batch = 0; batch < batches.count; batch++)
        order[batch] = batch;
    if (names_batches(settings))
        return parse(settings->order, batches, order, self->context->error);
    if (!is(settings, "random"))
        return by_granularity(self->context, self->arena, settings, self->dataset,
                              self->annotations, embedding, self->built);
    ca_random_shuffle(ca_random_key(self->context->seed, "batch order"), order, batches.count,
                      batches.count);
    return CA_OK;
}

static void count_sweeps(const ca_tree_builder *self) {
    ca_built_tree *built = self->built;
    int64_t unfinished = 0;
    for (int64_t at = 0; at < built->pairs.count; at++) {
        built->most_sweeps = ca_max(built->most_sweeps, built->pairs.transports[at].sweeps);
        unfinished += built->pairs.transports[at].sweeps >= self->settings->transport.sweeps;
    }
    if (unfinished)
        ca_progress_note(self->context->progress,
                         "%" PRId64 " pairs used up their sweeps; see --transport-sweeps",
                         unfinished);
}

ca_status ca_build_tree_by_growing(const ca_tree_builder *self, ca_matrix embedding) {
    const ca_context *context = self->context;
    const ca_tree_settings *settings = self->settings;
    ca_labelled *labelled = &self->annotations->labelled;
    ca_built_tree *built = self->built;
    ca_progress_stage(context->progress, "Transporting cells between every two batches");
    CA_TRY(ca_sample_points(context, self->arena, embedding, self->dataset->cells, &self->sample,
                            &labelled->points));
    CA_TRY(ca_transport_pairs(context, self->arena, &settings->transport, labelled, &built->pairs));
    count_sweeps(self);
    CA_TRY(order_batches(self, embedding));
    ca_progress_stage(context->progress, "Growing the tree");
    CA_TRY(ca_grow_tree(context, &settings->transport, &settings->rules, labelled,
                        built->batch_order, &built->tree));
    return context->comm->rank == 0 ? ca_tree_renumber(&built->tree, context->error) : CA_OK;
}
