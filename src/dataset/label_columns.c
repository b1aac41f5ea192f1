/* A file's labels, from one column or from one for each level. */
#include "dataset/open_steps.h"

#include <inttypes.h>
#include <string.h>

typedef struct {
    const char *column;
    ca_names labels;
} level;

/* A key is a list of columns, unless a column has that very name. */
static char **split_key(const ca_study_file *file) {
    const char *key = file->input.label_key;
    const bool is_whole = ca_names_find(file->source->cells.columns, key) >= 0;
    char **names = g_strsplit(key, ",", is_whole ? 1 : -1);
    for (char **name = names; !is_whole && *name; name++)
        g_strstrip(*name);
    return names;
}

static bool is_unlabelled(const char *label, char **given, int levels) {
    if (!given)
        return ca_text_is_missing(label);
    /* pandas writes None where a type has no deeper level. */
    return ca_names_find(ca_names_of(given), label) >= 0 ||
           (levels > 1 && strcmp(label, "None") == 0);
}

ca_status ca_label_counts_new(ca_arena *arena, ca_label_counts *counts) {
    counts->cells = g_array_new(false, true, sizeof(int64_t));
    CA_TRY(ca_arena_own(arena, counts->cells, (ca_release)g_array_unref));
    return ca_dictionary_new(arena, &counts->labels);
}

static void report_unlabelled(const ca_context *context, ca_label_counts counts,
                              const ca_study_file *file, const char *label, int64_t cells) {
    const int32_t number = ca_dictionary_add(counts.labels, label);
    g_array_set_size(counts.cells, (guint)ca_dictionary_names(counts.labels).count);
    g_array_index(counts.cells, int64_t, number) += cells;
    ca_progress_note(context->progress,
                     "%s: the label '%s' of %" PRId64
                     " cells counts as missing; --unlabelled changes that",
                     file->path, label, cells);
}

static ca_status drop_unlabelled(const ca_context *context, ca_dataset *dataset,
                                 const ca_study_file *file, int levels, ca_names labels) {
    CA_ARENA(scratch, context->error);
    const char *listed = dataset->settings.unlabelled;
    g_auto(GStrv) given = listed ? g_strsplit(listed, ",", -1) : NULL;
    ca_names distinct;
    int32_t *label_of;
    CA_TRY(ca_number_distinct(&scratch, labels, &distinct, &label_of));
    for (int32_t label = 0; label < distinct.count; label++) {
        if (!is_unlabelled(distinct.items[label], given, levels))
            continue;
        int64_t dropped = 0;
        for (int64_t cell = 0; cell < labels.count; cell++)
            if (label_of[cell] == label) {
                labels.items[cell] = NULL;
                dropped++;
            }
        report_unlabelled(context, dataset->unlabelled, file, distinct.items[label], dropped);
    }
    return CA_OK;
}

/* Whether the first level has more labels than the second, on the cells that have both. */
static bool is_finer(const level *pair) {
    g_autoptr(GHashTable) first = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) second = g_hash_table_new(g_str_hash, g_str_equal);
    for (int64_t cell = 0; cell < pair->labels.count; cell++)
        if (pair[0].labels.items[cell] && pair[1].labels.items[cell]) {
            g_hash_table_add(first, (void *)pair[0].labels.items[cell]);
            g_hash_table_add(second, (void *)pair[1].labels.items[cell]);
        }
    return g_hash_table_size(first) > g_hash_table_size(second);
}

static void sort_levels(level *levels, int count) {
    for (int next = 1; next < count; next++)
        for (int at = next; at > 0 && is_finer(&levels[at - 1]); at--) {
            const level finer = levels[at - 1];
            levels[at - 1] = levels[at];
            levels[at] = finer;
        }
}

static const char *key_of(GString *key, ca_names batches, int64_t cell, const char *label) {
    const char *batch = batches.count ? batches.items[cell] : NULL;
    g_string_append(g_string_append(g_string_assign(key, batch ? batch : ""), CA_LEVEL_MARK),
                    label);
    return key->str;
}

/*
 * A type that a study does not split keeps its name at the next level, and is one label. But a name
 * that comes again for other cells, as cluster numbers do, is a new label, and gets its column's.
 */
static ca_status rename_clashes(ca_arena *arena, ca_names batches, const level *levels, int fine) {
    CA_ARENA(scratch, arena->error);
    const ca_names labels = levels[fine].labels;
    g_autoptr(GString) key = g_string_new("");
    ca_dictionary *coarser, *renamed;
    int32_t *number_of;
    int64_t *lead; /* of the cells that repeat the name, over those that do not */
    CA_TRY(ca_dictionary_new(&scratch, &coarser));
    CA_TRY(ca_dictionary_new(arena, &renamed));
    for (const level *above = levels; above < levels + fine; above++)
        for (int64_t cell = 0; cell < labels.count; cell++)
            if (above->labels.items[cell])
                ca_dictionary_add(coarser, key_of(key, batches, cell, above->labels.items[cell]));
    CA_NEW(&scratch, lead, ca_dictionary_names(coarser).count);
    CA_NEW_UNSET(&scratch, number_of, labels.count);
    for (int64_t cell = 0; cell < labels.count; cell++) {
        const char *label = labels.items[cell];
        number_of[cell] =
            label ? ca_dictionary_find(coarser, key_of(key, batches, cell, label)) : -1;
        if (number_of[cell] < 0)
            continue;
        bool repeats = false;
        for (const level *above = levels; above < levels + fine; above++)
            repeats |= ca_same_text(above->labels.items[cell], label);
        lead[number_of[cell]] += repeats && label[strspn(label, "0123456789")] ? 1 : -1;
    }
    for (int64_t cell = 0; cell < labels.count; cell++)
        if (number_of[cell] >= 0 && lead[number_of[cell]] <= 0) {
            g_string_printf(key, "%s (%s)", labels.items[cell], levels[fine].column);
            labels.items[cell] = ca_dictionary_keep(renamed, key->str);
        }
    return CA_OK;
}

static ca_status join_levels(ca_arena *arena, const level *levels, int count, ca_names *joined) {
    g_autoptr(GString) path = g_string_new("");
    ca_dictionary *paths;
    CA_TRY(ca_dictionary_new(arena, &paths));
    *joined = levels[0].labels;
    for (int64_t cell = 0; count > 1 && cell < joined->count; cell++) {
        g_string_truncate(path, 0);
        for (const level *next = levels; next < levels + count; next++)
            if (next->labels.items[cell])
                g_string_append(g_string_append(path, path->len ? CA_LEVEL_MARK : ""),
                                next->labels.items[cell]);
        joined->items[cell] = ca_dictionary_keep(paths, path->len ? path->str : NULL);
    }
    return CA_OK;
}

ca_status ca_label_columns_read(const ca_context *context, ca_arena *arena, ca_dataset *dataset,
                                const ca_study_file *file, ca_selection *selection,
                                ca_study_columns *columns) {
    if (!file->input.label_key)
        return CA_OK;
    g_auto(GStrv) names = split_key(file);
    if (g_strv_length(names) > CA_MOST_LEVELS)
        return ca_fail_usage(arena->error, "--label-key takes at most %d columns", CA_MOST_LEVELS);
    level levels[CA_MOST_LEVELS];
    int count = 0;
    for (char **name = names; *name; name++) {
        if (ca_names_find(file->source->cells.columns, *name) < 0 && (count || name[1]))
            continue;
        level *next = &levels[count++];
        next->column = *name;
        CA_TRY(ca_study_column(arena, file, *name, &next->labels));
        if (selection)
            CA_TRY(ca_select_by_labels(selection, next->labels, columns->exclusions));
    }

    /* The labels of an atlas's own cells were settled when it was built. */
    for (int at = 0; selection && at < count; at++)
        CA_TRY(drop_unlabelled(context, dataset, file, count, levels[at].labels));
    if (selection)
        sort_levels(levels, count);
    for (int fine = 1; selection && fine < count; fine++)
        CA_TRY(rename_clashes(arena, columns->batches, levels, fine));
    columns->levels = count;
    return count ? join_levels(arena, levels, count, &columns->labels) : CA_OK;
}

ca_status ca_label_columns_check(const ca_dataset *dataset) {
    const ca_study_file *end = dataset->files + dataset->file_count;
    for (const ca_study_file *file = dataset->files; file < end; file++) {
        g_auto(GStrv) names = file->input.label_key ? split_key(file) : NULL;
        for (char **name = names; name && *name; name++) {
            const ca_study_file *other = dataset->files;
            while (other < end && ca_names_find(other->source->cells.columns, *name) < 0)
                other++;
            if (other == end)
                return ca_source_require(file->source, "column", file->source->cells.columns,
                                         *name);
        }
    }
    return CA_OK;
}
