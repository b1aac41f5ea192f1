#include "dataset/dataset.h"

#include "comm/message.h"

#include <inttypes.h>
#include <math.h>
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

ca_share ca_study_part(const ca_study_file *file, ca_share cells) {
    const int64_t first = ca_min(file->cells, ca_max(0, cells.first - file->first));
    const int64_t end = ca_min(file->cells, cells.first + cells.count - file->first);
    return (ca_share){first, ca_max(0, end - first), file->cells};
}

void *ca_in_input_order(ca_arena *arena, const ca_dataset *dataset, const void *items,
                        size_t size) {
    char *ordered = ca_arena_alloc(arena, dataset->cells.total, size, false), *next = ordered;
    const ca_study_file *end = dataset->files + dataset->file_count;
    for (const ca_study_file *file = dataset->files; ordered && file < end; file++)
        next = mempcpy(next, (const char *)items + file->first * size, file->cells * size);
    return ordered;
}

ca_status ca_dataset_names(const ca_dataset *dataset, ca_arena *arena, ca_cell_order order,
                           ca_share cells, ca_names *names) {
    *names = (ca_names){0};
    CA_NEW_UNSET(arena, names->items, cells.count);
    for (int64_t at = 0, first = 0; at < dataset->file_count; at++) {
        ca_study_file file = order == CA_BY_NUMBER ? *dataset->ordered[at] : dataset->files[at];
        file.first = first;
        first += file.cells;
        const ca_share part = ca_study_part(&file, cells);
        CA_TRY(ca_frame_pick_names(&file.source->cells, arena,
                                   (ca_picked){part.first, .count = part.count},
                                   names->items + names->count));
        names->count += part.count;
    }
    return CA_OK;
}

ca_status ca_dataset_gather_names(ca_comm *comm, ca_arena *arena, const ca_dataset *dataset,
                                  const int64_t *cells, int64_t count, ca_names *names) {
    CA_ARENA(scratch, comm->error);
    ca_names own = {0};
    int64_t *rows;
    CA_NEW_UNSET(&scratch, own.items, count);
    CA_NEW_UNSET(&scratch, rows, count);
    for (int64_t at = 0, next = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = dataset->ordered[at];
        ca_picked picked = {.listed = rows};
        for (; next < count && cells[next] < file->first + file->cells; next++)
            if (ca_share_holds(dataset->cells, cells[next]))
                rows[picked.count++] = cells[next] - file->first;
        CA_TRY(ca_frame_pick_names(&file->source->cells, &scratch, picked, own.items + own.count));
        own.count += picked.count;
    }
    return ca_comm_gather_names(comm, arena, own, 0, names);
}

/* The first file's width is the embedding's. */
static ca_status read_embedding(const ca_context *context, ca_arena *arena,
                                const ca_dataset *dataset, const ca_study_file *file,
                                const char *key, ca_matrix *embedding) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const ca_source *source = file->source;
    const ca_share part = ca_study_part(file, dataset->cells);
    float *rows;
    int64_t cols;
    CA_TRY(ca_source_require(source, "embedding", source->embeddings, key));
    CA_TRY(source->read_embedding(source, &scratch, ca_as_listed(source->embeddings, key),
                                  part.first, part.count, &rows, &cols));
    if (file == dataset->files)
        CA_TRY(ca_matrix_new(device, arena, dataset->cells.count, cols, NULL, embedding));
    if (cols != embedding->cols)
        return ca_fail(scratch.error, "%s: '%s' has %" PRId64 " columns, but %" PRId64 " in %s",
                       file->path, key, cols, embedding->cols, dataset->files[0].path);
    for (int64_t at = 0; at < part.count * cols; at++)
        if (!isfinite(rows[at]))
            return ca_fail(scratch.error, "%s: '%s' is NaN or infinite for cell %" PRId64,
                           file->path, key, part.first + at / cols + 1);
    if (part.count == 0)
        return CA_OK;
    const int64_t first = file->first + part.first - dataset->cells.first;
    return CA_PUT(device, CA_ROWS(*embedding, first, part.count), rows, part.count * cols);
}

ca_status ca_dataset_embedding(const ca_context *context, ca_arena *arena,
                               const ca_dataset *dataset, const char *key, ca_matrix *embedding) {
    for (int64_t at = 0; at < dataset->file_count; at++)
        CA_TRY(read_embedding(context, arena, dataset, &dataset->files[at], key, embedding));
    return CA_OK;
}

void ca_blame_dataset(ca_error *error, const ca_dataset *dataset) {
    const ca_names given = dataset->settings.arguments;
    ca_error_prefix(error, "%s", given.count == 1 ? given.items[0] : CA_PREVIEW(given, 3, 512));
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

ca_status ca_file_names_find(ca_arena *arena, const ca_dataset *dataset, ca_file_names *files) {
    CA_ARENA(scratch, arena->error);
    const ca_earlier_files earlier = dataset->settings.earlier_files;
    const int64_t own = dataset->file_count, count = own + earlier.count;
    ca_dictionary *endings;
    int64_t *uses;
    *files = (ca_file_names){0};
    CA_TRY(ca_dictionary_new(arena, &files->paths));
    CA_TRY(ca_dictionary_new(&scratch, &endings));
    CA_NEW(arena, files->names.items, count);
    CA_NEW(&scratch, uses, count);
    for (int pass = 0; pass < 2; pass++)
        for (int64_t at = 0; at < count; at++) {
            const ca_earlier_file file =
                at < own ? (ca_earlier_file){dataset->files[at].path, dataset->files[at].cells}
                         : earlier.items[at - own];
            g_autofree char *path = g_utf8_make_valid(file.path, -1);
            g_autofree char *ending = g_path_get_basename(path);
            int64_t *alike = &uses[ca_dictionary_add(endings, ending)];
            *alike += !pass;
            if (!pass || ca_dictionary_add(files->paths, path) < files->names.count)
                continue;
            const char **name = &files->names.items[files->names.count++];
            if (*alike > 1 && strchr(path, '/'))
                CA_FORMAT(arena, *name, "%s (file %d, %" PRId64 " cells)", ending, (int)at + 1,
                          file.cells);
            else
                CA_FORMAT(arena, *name, "%s", ending);
        }
    return CA_OK;
}

const char *ca_file_name_of(const ca_file_names *files, const char *path) {
    const int32_t found = ca_dictionary_find(files->paths, path);
    return found < 0 ? path : files->names.items[found];
}

const char *ca_file_path_of(const ca_file_names *files, const char *name) {
    const int64_t found = ca_names_find(files->names, name);
    return found < 0 ? name : ca_dictionary_names(files->paths).items[found];
}
