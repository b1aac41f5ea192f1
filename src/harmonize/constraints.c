/* The relations that a tree must keep: the curator's, and those of a study's levels of labels. */
#include "dataset/dataset.h"
#include "harmonize/build_tree.h"
#include "io/table.h"

#include <glib.h>
#include <inttypes.h>

enum { MOST_LISTED = 40, MOST_CONSTRAINTS = 100000 };
enum { BATCH_A, LABEL_A, RELATION, BATCH_B, LABEL_B, COLUMNS };

/* Look-up of annotations by their text. */
typedef struct {
    const ca_labelled *labelled;
    ca_dictionary *batches;
    int64_t *batch_at;       /* for each name there */
    ca_dictionary *excluded; /* keys of the labels that some excluded cell has */
} index_of_labels;

static char *key_of(const char *batch, const char *label) {
    g_autofree char *plain_batch = ca_name_plain(batch), *plain_label = ca_name_plain(label);
    return g_strconcat(plain_batch, CA_LEVEL_MARK, plain_label, NULL);
}

static ca_status index_excluded(ca_arena *arena, const ca_dataset *dataset,
                                index_of_labels *index) {
    CA_TRY(ca_dictionary_new(arena, &index->excluded));
    if (!dataset || !dataset->exclusion_of)
        return CA_OK;
    const ca_shown_cells *shown = &dataset->shown;
    int32_t *latest; /* the batch in which each label was last seen, plus 1 */
    CA_NEW(arena, latest, shown->labels.count);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        for (int64_t depth = 0; depth < dataset->levels && ca_is_excluded(dataset, cell); depth++) {
            const int32_t batch = shown->batch_of[cell];
            const int32_t label = dataset->levels > 1 ? ca_path_label(&shown->paths, cell, depth)
                                                      : shown->label_of[cell];
            if (batch < 0 || label < 0 || latest[label] == batch + 1)
                continue;
            latest[label] = batch + 1;
            g_autofree char *key = key_of(shown->batches.items[batch], shown->labels.items[label]);
            ca_dictionary_add(index->excluded, key);
        }
    return CA_OK;
}

static ca_status index_labels(ca_arena *arena, const ca_labelled *labelled,
                              index_of_labels *index) {
    index->labelled = labelled;
    CA_TRY(ca_dictionary_new(arena, &index->batches));
    CA_NEW(arena, index->batch_at, labelled->batches);
    for (int32_t at = 0; at < labelled->count; at++)
        index->batch_at[ca_dictionary_add(index->batches, labelled->annotations[at].batch)] =
            labelled->batch_of[at];
    return CA_OK;
}

/* The annotation is -1 if all of its cells are excluded. */
static ca_status find_label(const index_of_labels *index, const char *batch, const char *label,
                            int32_t *annotation, ca_error *error) {
    g_autofree char *plain_batch = ca_name_plain(batch), *plain_label = ca_name_plain(label);
    g_autofree char *key = key_of(batch, label);
    const bool is_excluded = ca_dictionary_find(index->excluded, key) >= 0;
    *annotation = -1;
    int32_t found = ca_dictionary_find(index->batches, batch);
    found = found < 0 ? ca_dictionary_find(index->batches, plain_batch) : found;
    if (found < 0 && is_excluded)
        return CA_OK;
    if (found < 0)
        return ca_fail(error, "there is no batch '%s'; the batches are %s", batch,
                       CA_PREVIEW(ca_dictionary_names(index->batches), MOST_LISTED, 1400));
    const ca_annotation *annotations = index->labelled->annotations;
    const int64_t *range = &index->labelled->batch_starts[index->batch_at[found]];
    for (int loosely = 0; loosely < 2; loosely++)
        for (int32_t at = (int32_t)range[0]; at < range[1] && *annotation < 0; at++)
            if (ca_same_text(annotations[at].label, loosely ? plain_label : label))
                *annotation = at;
    if (*annotation >= 0 || is_excluded)
        return CA_OK;
    CA_ARENA(scratch, error);
    ca_names labels = {.count = range[1] - range[0]};
    CA_NEW(&scratch, labels.items, labels.count);
    for (int64_t at = 0; at < labels.count; at++)
        labels.items[at] = annotations[range[0] + at].label;
    return ca_fail(error, "batch '%s' has no label '%s'; its labels are %s", batch, label,
                   CA_PREVIEW(labels, MOST_LISTED, 1400));
}

static ca_status parse_row(const index_of_labels *index, const char **fields, ca_rule *rule,
                           ca_error *error) {
    CA_TRY(find_label(index, fields[BATCH_A], fields[LABEL_A], &rule->a, error));
    CA_TRY(find_label(index, fields[BATCH_B], fields[LABEL_B], &rule->b, error));
    const char *words[] = {[CA_SAME] = "equal", [CA_INSIDE] = "nested", [CA_APART] = "apart"};
    g_autofree char *relation = ca_name_plain(fields[RELATION]);
    for (rule->relation = CA_SAME; rule->relation <= CA_APART; rule->relation++)
        if (words[rule->relation] && !g_ascii_strcasecmp(relation, words[rule->relation]))
            return CA_OK;
    return ca_fail(error,
                   "'%s' is no relation; write equal, nested (the first label is inside the "
                   "second) or apart",
                   fields[RELATION]);
}

/* A table that the report wrote has its names for batches that are named by a path. */
static void restore_paths(const index_of_labels *index, const ca_dataset *dataset,
                          const char **fields) {
    for (int at = BATCH_A; at <= BATCH_B; at += BATCH_B - BATCH_A)
        if (ca_dictionary_find(index->batches, fields[at]) < 0)
            fields[at] = ca_file_path_of(&dataset->file_names, fields[at]);
}

static ca_status read_rules(ca_arena *arena, const char *path, const ca_dataset *dataset,
                            const ca_labelled *labelled, ca_rules *rules, int64_t *skipped) {
    CA_ARENA(scratch, arena->error);
    const char *header[COLUMNS] = {"batch_a", "label_a", "relation", "batch_b", "label_b"};
    ca_table table;
    index_of_labels index;
    CA_TRY(ca_table_read(&scratch, path, (ca_names){header, COLUMNS}, &table));
    if (table.rows > MOST_CONSTRAINTS)
        return ca_fail(arena->error, "%s: there are more than %d constraints", path,
                       MOST_CONSTRAINTS);
    CA_TRY(index_labels(&scratch, labelled, &index));
    CA_TRY(index_excluded(&scratch, dataset, &index));
    const ca_rules known = *rules;
    rules->count = 0;
    CA_NEW(arena, rules->items, table.rows + known.count);
    for (int64_t row = 0; row < table.rows; row++) {
        ca_rule *rule = &rules->items[rules->count];
        rule->line = table.lines[row];
        if (dataset)
            restore_paths(&index, dataset, table.fields + row * COLUMNS);
        CA_TRY_IN(parse_row(&index, table.fields + row * COLUMNS, rule, arena->error), arena->error,
                  "%s: line %" PRId64, path, table.lines[row]);
        rules->count += rule->a >= 0 && rule->b >= 0;
    }
    *skipped = table.rows - rules->count;
    for (int64_t at = 0; at < known.count; at++)
        rules->items[rules->count++] = known.items[at];
    return CA_OK;
}

static ca_status fail_on_contradiction(const char *path, ca_rules rules, int32_t annotations,
                                       ca_error *error) {
    CA_TRY(ca_rules_blame(&rules, annotations, error));
    int64_t lines = 0; /* the file's rules come first */
    while (lines < rules.count && rules.items[lines].line > 0)
        lines++;
    g_autoptr(GString) list = g_string_new(lines > 1 ? "lines " : "line ");
    for (int64_t at = 0; at < lines; at++)
        g_string_append_printf(list, "%s%" PRId64,
                               !at              ? ""
                               : at + 1 < lines ? ", "
                                                : " and ",
                               rules.items[at].line);
    return ca_fail(error, "%s: %s %s %s; no tree can obey that", path, list->str,
                   lines > 1 ? "contradict" : "contradicts",
                   lines < rules.count ? (rules.items[lines].line ? "the levels of a study's labels"
                                                                  : "the atlas's tree")
                   : lines > 1         ? "each other"
                                       : "itself");
}

ca_status ca_constraints_read(ca_arena *arena, const char *path, const ca_dataset *dataset,
                              const ca_labelled *labelled, const ca_tree *frozen, ca_rules *rules,
                              int64_t *skipped) {
    CA_ARENA(scratch, arena->error);
    *skipped = 0;
    if (path)
        CA_TRY(read_rules(arena, path, dataset, labelled, rules, skipped));
    if (frozen)
        CA_TRY(ca_rules_add_tree(arena, frozen, rules));
    ca_tree tree;
    bool possible;
    CA_TRY(ca_tree_new(&scratch, NULL, labelled->count, &tree));
    CA_TRY(ca_rules_obey(*rules, &tree, &possible, arena->error));
    return possible ? CA_OK : fail_on_contradiction(path, *rules, labelled->count, arena->error);
}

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
    CA_NEW_COPY(arena, rules->items, found->data, rules->count = found->len);
    return CA_OK;
}
