/* What several levels of labels in a study say of its tree. */
#include "harmonize/build_tree.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_NOTES = 5 };

/* One batch's nesting, on the studies' numbers of labels. */
typedef struct {
    const ca_dataset *dataset;
    const ca_annotations *annotations;
    int32_t first, end;     /* its annotations */
    int32_t *annotation_of; /* by label */
    ca_nesting nesting;
} nested_batch;

/* Two finest labels may yet nest, as in a study of one level. */
static void add_rules(const nested_batch *self, GArray *rules) {
    const int32_t *label_of = self->annotations->label_of, *parent = self->nesting.parent;
    for (int32_t at = self->first; at < self->end; at++) {
        const int32_t label = label_of[at];
        if (parent[label] >= 0) {
            const ca_rule rule = {
                at, self->annotation_of[parent[label]],
                ca_nesting_is_same(&self->nesting, label, parent[label]) ? CA_SAME : CA_INSIDE,
                CA_BY_LEVELS};
            g_array_append_val(rules, rule);
        }
        for (int32_t other = self->first; other < at; other++)
            if (parent[label_of[other]] == parent[label] &&
                (self->nesting.is_split[label] || self->nesting.is_split[label_of[other]]) &&
                !ca_nesting_overlaps(&self->nesting, label, label_of[other])) {
                const ca_rule rule = {at, other, CA_APART, CA_BY_LEVELS};
                g_array_append_val(rules, rule);
            }
    }
}

static void report_strays(const ca_context *context, const nested_batch *self,
                          ca_built_tree *built) {
    const ca_nesting *nesting = &self->nesting;
    for (int32_t at = self->first; at < self->end; at++) {
        const ca_annotation *annotation = &self->annotations->labelled.annotations[at];
        const int32_t label = self->annotations->label_of[at];
        const int64_t held = nesting->held[label], placed = nesting->placed[label];
        if (held == placed)
            continue;
        const char *holder = self->dataset->labels.items[nesting->holder[label]];
        const bool is_kept = (double)held >= CA_NESTED_SHARE * (double)placed;
        if (built->unnested_count < MOST_NOTES)
            ca_progress_note(context->progress,
                             "'%s' of %s does not nest: %" PRId64 " of its %" PRId64
                             " cells are not under '%s'; %s",
                             annotation->label, annotation->batch, placed - held, placed, holder,
                             is_kept ? "the tree follows the rest" : "its cells decide its place");
        built->unnested[built->unnested_count++] =
            (ca_unnested_label){annotation, holder, placed, held, is_kept};
    }
}

static bool is_frozen(const nested_batch *self, const ca_tree *frozen) {
    for (int32_t at = self->first; frozen && at < self->end; at++)
        if (frozen->node_of[at] >= 0)
            return true;
    return false;
}

ca_status ca_levels_rules(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                          const ca_annotations *annotations, const ca_tree *frozen,
                          ca_built_tree *built) {
    ca_rules *rules = &built->rules;
    if (dataset->levels == 1)
        return CA_OK;
    const ca_labelled *labelled = &annotations->labelled;
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(ca_rule));
    CA_NEW(arena, built->unnested, labelled->count);
    for (int64_t batch = 0; batch < labelled->batches; batch++) {
        CA_ARENA(scratch, context->error);
        nested_batch self = {dataset, annotations, (int32_t)labelled->batch_starts[batch],
                             .end = (int32_t)labelled->batch_starts[batch + 1]};
        if (annotations->levels[batch] == 1 || is_frozen(&self, frozen))
            continue;
        const int64_t *starts = &annotations->cell_starts[batch];
        int64_t *cells; /* by path, after those without one */
        CA_NEW(&scratch, cells, 1 + dataset->paths.count);
        for (int64_t at = starts[0]; at < starts[1]; at++)
            cells[1 + dataset->paths.path_of[annotations->cells[at]]]++;
        CA_NEW(&scratch, self.annotation_of, dataset->labels.count);
        ca_annotations_by_label(annotations, batch, self.annotation_of);
        CA_TRY(ca_nesting_find(&scratch, &dataset->paths, cells + 1, dataset->labels.count,
                               &self.nesting));
        add_rules(&self, found);
        report_strays(context, &self, built);
    }
    if (built->unnested_count > MOST_NOTES)
        ca_progress_note(context->progress, "run.json lists all %" PRId64 " such labels",
                         built->unnested_count);
    CA_NEW_UNSET(arena, rules->items, found->len);
    for (; rules->count < found->len; rules->count++)
        rules->items[rules->count] = g_array_index(found, ca_rule, rules->count);
    return CA_OK;
}
