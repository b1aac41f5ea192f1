#include "dataset/study_numbers.h"

#include "dataset/label_columns.h"

#include <string.h>

/* Without a batch of its own, a file's is its name or, where that is not enough, its path. */
static int32_t add_batch_for(const ca_dataset *dataset, const ca_study_file *file,
                             ca_dictionary *batches) {
    if (file->input.batch)
        return ca_dictionary_add(batches, file->input.batch);
    int64_t alike = 0;
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *other = &dataset->files[at];
        alike += ca_same_text(file->source->name,
                              other->input.batch ? other->input.batch : other->source->name);
    }
    g_autofree char *valid = g_utf8_make_valid(alike > 1 ? file->path : file->source->name, -1);
    g_autoptr(GString) name = g_string_new(valid);
    while (ca_dictionary_find(batches, name->str) >= 0)
        g_string_append_c(name, '+');
    return ca_dictionary_add(batches, name->str);
}

static void fill(int32_t *numbers, int64_t count, int32_t value) {
    for (int64_t at = 0; at < count; at++)
        numbers[at] = value;
}

/* Numbers the text of every cell. With several levels, its "labels" are whole paths. */
static ca_status number_all(ca_arena *arena, const ca_study_columns *columns, ca_dataset *dataset) {
    const int64_t cells = dataset->cells.total;
    ca_dictionary *batches, *labels, *exclusions;
    CA_TRY(ca_dictionary_new(arena, &batches));
    CA_TRY(ca_dictionary_new(arena, &labels));
    CA_TRY(ca_dictionary_new(arena, &exclusions));
    CA_NEW_UNSET(arena, dataset->batch_of, cells);
    CA_NEW_UNSET(arena, dataset->label_of, cells);
    fill(dataset->label_of, cells, -1);
    bool excludes = false;
    for (int64_t at = 0; at < dataset->file_count; at++)
        excludes |= columns[at].exclusions.count > 0;
    if (excludes)
        CA_NEW_UNSET(arena, dataset->exclusion_of, cells);
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = dataset->ordered[at];
        const ca_study_columns *own = &columns[file - dataset->files];
        ca_number_text(labels, own->labels, dataset->label_of + file->first);
        if (own->batches.count)
            ca_number_text(batches, own->batches, dataset->batch_of + file->first);
        else
            fill(dataset->batch_of + file->first, file->cells,
                 add_batch_for(dataset, file, batches));
        if (own->exclusions.count)
            ca_number_text(exclusions, own->exclusions, dataset->exclusion_of + file->first);
        else if (excludes)
            fill(dataset->exclusion_of + file->first, file->cells, -1);
    }
    dataset->batches = ca_dictionary_names(batches);
    dataset->labels = ca_dictionary_names(labels);
    dataset->exclusions = ca_dictionary_names(exclusions);
    return CA_OK;
}

/*
 * Numbers values of cells again, by their first included cell. A value that only excluded cells
 * have becomes -1, as does every excluded cell's unless `keep_excluded`.
 */
static ca_status renumber(ca_arena *arena, const ca_dataset *dataset, bool keep_excluded,
                          ca_names *names, int32_t **number_of) {
    if (!dataset->exclusion_of)
        return CA_OK;
    CA_ARENA(scratch, arena->error);
    const ca_names all = *names;
    const int32_t *old = *number_of;
    int32_t *renumbered; /* both ways counting from 1 */
    CA_NEW(&scratch, renumbered, all.count + 1);
    CA_NEW(arena, names->items, all.count);
    CA_NEW_UNSET(arena, *number_of, dataset->cells.total);
    names->count = 0;
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        if (old[cell] >= 0 && !renumbered[old[cell] + 1] && !ca_is_excluded(dataset, cell)) {
            names->items[names->count++] = all.items[old[cell]];
            renumbered[old[cell] + 1] = (int32_t)names->count;
        }
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        (*number_of)[cell] =
            keep_excluded || !ca_is_excluded(dataset, cell) ? renumbered[old[cell] + 1] - 1 : -1;
    return CA_OK;
}

/* Turns paths into labels, the cells' finest ones first, and gives each cell its finest. */
static ca_status split_paths(ca_arena *arena, int64_t cells, int64_t levels, ca_names *names,
                             int32_t **label_of, ca_paths *paths) {
    ca_dictionary *labels;
    CA_TRY(ca_dictionary_new(arena, &labels));
    *paths = (ca_paths){.count = names->count, .path_of = *label_of};
    CA_NEW(arena, paths->starts, paths->count + 1);
    CA_NEW(arena, paths->labels, paths->count * levels);
    for (int64_t path = 0; path < paths->count; path++) {
        const char *mark = strrchr(names->items[path], *CA_LEVEL_MARK);
        ca_dictionary_add(labels, mark ? mark + 1 : names->items[path]);
    }
    for (int64_t path = 0, at = 0; path < paths->count; paths->starts[++path] = at) {
        g_auto(GStrv) parts = g_strsplit(names->items[path], CA_LEVEL_MARK, (int)levels);
        for (char **part = parts; *part; part++)
            paths->labels[at++] = ca_dictionary_add(labels, *part);
    }
    *names = ca_dictionary_names(labels);
    CA_NEW_UNSET(arena, *label_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        (*label_of)[cell] = ca_path_label(paths, cell, levels - 1);
    return CA_OK;
}

ca_status ca_dataset_number(ca_arena *arena, const ca_study_columns *columns, ca_dataset *dataset) {
    CA_TRY(ca_dataset_order(arena, columns, dataset));
    CA_TRY(number_all(arena, columns, dataset));
    ca_shown_cells *shown = &dataset->shown;
    *shown = (ca_shown_cells){dataset->batches, dataset->labels, dataset->batch_of,
                              .label_of = dataset->label_of};
    CA_TRY(renumber(arena, dataset, true, &dataset->batches, &dataset->batch_of));
    CA_TRY(renumber(arena, dataset, false, &dataset->labels, &dataset->label_of));
    dataset->levels = 1;
    for (int64_t at = 0; at < dataset->file_count; at++)
        dataset->levels = ca_max(dataset->levels, columns[at].levels);
    if (dataset->levels == 1)
        return CA_OK;
    CA_TRY(split_paths(arena, dataset->cells.total, dataset->levels, &shown->labels,
                       &shown->label_of, &shown->paths));
    return split_paths(arena, dataset->cells.total, dataset->levels, &dataset->labels,
                       &dataset->label_of, &dataset->paths);
}
