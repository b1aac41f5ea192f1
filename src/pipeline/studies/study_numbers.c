#include "pipeline/studies/study_numbers.h"

#include "pipeline/studies/label_columns.h"

#include <string.h>

/* Without a batch of its own, a file's is its name or, where that is not enough, its path. */
static int32_t add_batch_for(const ca_studies *studies, const ca_study_file *file,
                             ca_dictionary *batches) {
    if (file->input.batch)
        return ca_dictionary_add(batches, file->input.batch);
    int64_t alike = 0;
    for (int64_t at = 0; at < studies->file_count; at++) {
        const ca_study_file *other = &studies->files[at];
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
static ca_status number_all(ca_arena *arena, const ca_study_columns *columns, ca_studies *studies) {
    const int64_t cells = studies->cells.total;
    ca_dictionary *batches, *labels, *exclusions;
    CA_TRY(ca_dictionary_new(arena, &batches));
    CA_TRY(ca_dictionary_new(arena, &labels));
    CA_TRY(ca_dictionary_new(arena, &exclusions));
    CA_NEW_UNSET(arena, studies->batch_of, cells);
    CA_NEW_UNSET(arena, studies->label_of, cells);
    fill(studies->label_of, cells, -1);
    bool excludes = false;
    for (int64_t at = 0; at < studies->file_count; at++)
        excludes |= columns[at].exclusions.count > 0;
    if (excludes)
        CA_NEW_UNSET(arena, studies->exclusion_of, cells);
    for (int64_t at = 0; at < studies->file_count; at++) {
        const ca_study_file *file = studies->ordered[at];
        const ca_study_columns *own = &columns[file - studies->files];
        ca_number_text(labels, own->labels, studies->label_of + file->first);
        if (own->batches.count)
            ca_number_text(batches, own->batches, studies->batch_of + file->first);
        else
            fill(studies->batch_of + file->first, file->cells,
                 add_batch_for(studies, file, batches));
        if (own->exclusions.count)
            ca_number_text(exclusions, own->exclusions, studies->exclusion_of + file->first);
        else if (excludes)
            fill(studies->exclusion_of + file->first, file->cells, -1);
    }
    studies->batches = ca_dictionary_names(batches);
    studies->labels = ca_dictionary_names(labels);
    studies->exclusions = ca_dictionary_names(exclusions);
    return CA_OK;
}

/*
 * Numbers values of cells again, by their first included cell. A value that only excluded cells
 * have becomes -1, as does every excluded cell's unless `keep_excluded`.
 */
static ca_status renumber(ca_arena *arena, const ca_studies *studies, bool keep_excluded,
                          ca_names *names, int32_t **number_of) {
    if (!studies->exclusion_of)
        return CA_OK;
    CA_ARENA(scratch, arena->error);
    const ca_names all = *names;
    const int32_t *old = *number_of;
    int32_t *renumbered; /* both ways counting from 1 */
    CA_NEW(&scratch, renumbered, all.count + 1);
    CA_NEW(arena, names->items, all.count);
    CA_NEW_UNSET(arena, *number_of, studies->cells.total);
    names->count = 0;
    for (int64_t cell = 0; cell < studies->cells.total; cell++)
        if (old[cell] >= 0 && !renumbered[old[cell] + 1] && !ca_is_excluded(studies, cell)) {
            names->items[names->count++] = all.items[old[cell]];
            renumbered[old[cell] + 1] = (int32_t)names->count;
        }
    for (int64_t cell = 0; cell < studies->cells.total; cell++)
        (*number_of)[cell] =
            keep_excluded || !ca_is_excluded(studies, cell) ? renumbered[old[cell] + 1] - 1 : -1;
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

ca_status ca_studies_number(ca_arena *arena, const ca_study_columns *columns, ca_studies *studies) {
    CA_TRY(ca_studies_order(arena, columns, studies));
    CA_TRY(number_all(arena, columns, studies));
    ca_shown_cells *shown = &studies->shown;
    *shown = (ca_shown_cells){studies->batches, studies->labels, studies->batch_of,
                              .label_of = studies->label_of};
    CA_TRY(renumber(arena, studies, true, &studies->batches, &studies->batch_of));
    CA_TRY(renumber(arena, studies, false, &studies->labels, &studies->label_of));
    studies->levels = 1;
    for (int64_t at = 0; at < studies->file_count; at++)
        studies->levels = ca_max(studies->levels, columns[at].levels);
    if (studies->levels == 1)
        return CA_OK;
    CA_TRY(split_paths(arena, studies->cells.total, studies->levels, &shown->labels,
                       &shown->label_of, &shown->paths));
    return split_paths(arena, studies->cells.total, studies->levels, &studies->labels,
                       &studies->label_of, &studies->paths);
}
