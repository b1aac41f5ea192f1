/* A data set's columns of obs, and the groups of cells that they make. */
#include "dataset/dataset.h"

#include <inttypes.h>
#include <string.h>

static ca_status require_column(const ca_study_file *file, const char *key) {
    const ca_source *source = file->source;
    if (source->cells.columns.count == 0)
        return ca_fail(source->error,
                       "%s: there is no column '%s', nor any other; give --obs a table with cell "
                       "names and that column",
                       file->path, key);
    return ca_source_require(source, "column", source->cells.columns, key);
}

ca_status ca_study_column(ca_arena *arena, const ca_study_file *file, const char *key,
                          ca_names *text) {
    CA_TRY(require_column(file, key));
    return ca_frame_text(&file->source->cells, arena, key, text);
}

ca_status ca_study_groups(const ca_context *context, ca_arena *arena, const ca_study_file *file,
                          const char *key, ca_names *text) {
    const ca_frame *cells = &file->source->cells;
    ca_column column;
    CA_TRY(require_column(file, key));
    CA_TRY(cells->read(cells, arena, ca_as_listed(cells->columns, key), &column));
    CA_TRY(ca_column_as_text(arena, &column));
    *text = column.text;
    const char *mark = NULL;
    int64_t marked = 0;
    for (int64_t cell = 0; cell < text->count; cell++) {
        const char *name = text->items[cell];
        if (name && !*name) {
            text->items[cell] = NULL;
        } else if (name && column.is_untyped && !column.is_quoted[cell] &&
                   ca_text_marks_gap(name)) {
            text->items[cell] = NULL;
            mark = marked++ ? mark : name;
        }
    }
    if (marked)
        ca_progress_note(context->progress,
                         "%s: the '%s' of %" PRId64 " cells is a mark such as %s, and counts as "
                         "missing; put it in quotes in the table if it is a name",
                         file->path, key, marked, mark);
    return CA_OK;
}

ca_status ca_groups_read(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                         const char *key, ca_group_scope scope, ca_groups *groups) {
    *groups = (ca_groups){0};
    CA_NEW_UNSET(arena, groups->group_of, dataset->cells.total);
    CA_NEW_UNSET(arena, groups->names.items, dataset->cells.total);
    ca_dictionary *seen = NULL;
    for (int64_t at = 0, earlier = 0; at < dataset->file_count; at++) {
        CA_ARENA(scratch, context->error);
        const ca_study_file *file = dataset->ordered[at];
        ca_names text;
        CA_TRY(ca_study_groups(context, &scratch, file, key, &text));
        if (!seen || scope == CA_WITHIN_FILES) {
            earlier = groups->names.count;
            CA_TRY(ca_dictionary_new(arena, &seen));
        }
        int32_t *own = groups->group_of + file->first;
        ca_number_text(seen, text, own);
        for (int64_t cell = 0; cell < file->cells; cell++)
            own[cell] += own[cell] < 0 ? 0 : (int32_t)earlier;
        const ca_names names = ca_dictionary_names(seen);
        for (; groups->names.count < earlier + names.count; groups->names.count++)
            groups->names.items[groups->names.count] = names.items[groups->names.count - earlier];
    }
    return CA_OK;
}

ca_status ca_file_batches_find(ca_arena *arena, const ca_dataset *dataset, ca_file_batches *found) {
    CA_ARENA(scratch, arena->error);
    g_autoptr(GArray) items = g_array_new(false, false, sizeof(ca_file_batch));
    int32_t *latest; /* each batch's item, plus 1; the missing batch comes first */
    CA_NEW(&scratch, latest, dataset->batches.count + 1);
    CA_NEW_UNSET(arena, found->number_of, dataset->cells.total);
    for (const ca_study_file *file = dataset->files; file < dataset->files + dataset->file_count;
         file++) {
        const int32_t first = (int32_t)items->len;
        for (int64_t cell = file->first; cell < file->first + file->cells; cell++) {
            const int32_t batch = dataset->batch_of[cell];
            if (latest[batch + 1] <= first) {
                const ca_file_batch item = {file, batch, first, .first_cell = cell};
                latest[batch + 1] = (int32_t)g_array_append_val(items, item)->len;
            }
            found->number_of[cell] = latest[batch + 1] - 1;
            ca_file_batch *item = &g_array_index(items, ca_file_batch, found->number_of[cell]);
            item->cells++;
            item->included += !ca_is_excluded(dataset, cell);
        }
    }
    CA_NEW_COPY(arena, found->items, items->data, found->count = items->len);
    return CA_OK;
}
