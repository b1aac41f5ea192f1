/* They are in the atlas's cells.h5ad, in input order. The kept file has its cells by number. */
#include "atlas/old_columns.h"

#include "dataset/carried.h"

typedef struct {
    const char *path;
    json_t *files, *carried;
} old_cells;

static int64_t integer_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static ca_status find_rows(ca_arena *arena, const old_cells *old, int64_t cells, int64_t **row_of) {
    CA_NEW(arena, *row_of, cells);
    for (int64_t at = 0, row = 0; at < (int64_t)json_array_size(old->files); at++) {
        const json_t *file = json_array_get(old->files, at);
        const int64_t first = integer_of(file, "first_cell"), count = integer_of(file, "cells");
        CA_REQUIRE(arena->error, first >= 0 && count >= 0 && count <= cells - ca_max(first, row));
        for (int64_t cell = first; cell < first + count; cell++)
            (*row_of)[cell] = row++;
    }
    return CA_OK;
}

/* An atlas of one file, or one without carried columns, has no column of files. */
static ca_status name_files(const ca_frame *frame, ca_arena *arena, ca_column *column) {
    const old_cells *old = frame->state;
    const char *path = json_string_value(json_object_get(json_array_get(old->files, 0), "path"));
    *column = (ca_column){.text.count = frame->rows};
    CA_NEW(arena, column->text.items, frame->rows);
    for (int64_t cell = 0; json_array_size(old->files) == 1 && cell < frame->rows; cell++)
        column->text.items[cell] = path;
    return CA_OK;
}

static ca_status read_column(const ca_frame *frame, ca_arena *arena, const char *name,
                             ca_column *column) {
    const old_cells *old = frame->state;
    if (!name && (!old->carried || json_array_size(old->files) == 1))
        return name_files(frame, arena, column);
    const char *stored =
        name ? json_string_value(json_object_get(old->carried, name)) : CA_FILE_COLUMN;
    ca_source *source;
    int64_t *row_of;
    CA_TRY(ca_source_open(arena, NULL, old->path, NULL, &source));
    CA_REQUIRE(arena->error, stored && source->cells.rows == frame->rows);
    CA_TRY(source->cells.read(&source->cells, arena, stored, column));
    CA_TRY(find_rows(arena, old, frame->rows, &row_of));
    return ca_column_take_rows(arena, row_of, frame->rows, column);
}

static void record_files(ca_run *run, const json_t *record, const json_t *files) {
    json_t *earlier = json_array(), *file;
    size_t at;
    json_array_extend(earlier, json_object_get(record, CA_EARLIER_FILES));
    json_array_foreach(files, at, file) {
        json_array_append_new(earlier, json_pack("{sO sO}", "path", json_object_get(file, "path"),
                                                 "cells", json_object_get(file, "cells")));
    }
    json_object_set_new(run->record, CA_EARLIER_FILES, earlier);
}

ca_status ca_old_columns_open(ca_run *run, const char *folder, json_t *record,
                              const ca_frame **columns) {
    old_cells *old;
    ca_frame *frame;
    CA_NEW(run->arena, old, 1);
    CA_NEW(run->arena, frame, 1);
    *old = (old_cells){NULL, json_object_get(record, "files"), json_object_get(record, "carried")};
    CA_FORMAT(run->arena, old->path, "%s/cells.h5ad", folder);
    *frame = (ca_frame){.read = read_column, .state = old};
    for (size_t at = 0; at < json_array_size(old->files); at++)
        frame->rows += integer_of(json_array_get(old->files, at), "cells");
    CA_NEW(run->arena, frame->columns.items, (int64_t)json_object_size(old->carried));
    for (void *at = json_object_iter(old->carried); at;
         at = json_object_iter_next(old->carried, at))
        frame->columns.items[frame->columns.count++] = json_object_iter_key(at);
    record_files(run, record, old->files);
    *columns = frame;
    return CA_OK;
}
