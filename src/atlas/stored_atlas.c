/* Opens an atlas's folder for a graft. */
#include "atlas/atlas.h"
#include "base/files.h"
#include "dataset/user_columns.h"
#include "output/run_json.h"

/* The user's columns are in cells.h5ad, in input order. The kept file has its cells by number. */
typedef struct {
    const char *path;
    json_t *files, *stored_as;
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
    if (!name && (!old->stored_as || json_array_size(old->files) == 1))
        return name_files(frame, arena, column);
    const char *stored =
        name ? json_string_value(json_object_get(old->stored_as, name)) : CA_FILE_COLUMN;
    ca_source *source;
    int64_t *row_of;
    CA_TRY(ca_source_open(arena, NULL, old->path, NULL, &source));
    CA_REQUIRE(arena->error, stored && source->cells.rows == frame->rows);
    CA_TRY(source->cells.read(&source->cells, arena, stored, column));
    CA_TRY(find_rows(arena, old, frame->rows, &row_of));
    return ca_column_take_rows(arena, row_of, frame->rows, column);
}

/* Those of the atlas that it was grafted on, and then its own. */
static ca_status list_files(ca_arena *arena, const json_t *record, ca_earlier_files *files) {
    const json_t *lists[] = {json_object_get(record, CA_EARLIER_FILES),
                             json_object_get(record, "files")};
    CA_NEW(arena, files->items, (int64_t)(json_array_size(lists[0]) + json_array_size(lists[1])));
    for (int list = 0; list < 2; list++)
        for (size_t at = 0; at < json_array_size(lists[list]); at++) {
            const json_t *file = json_array_get(lists[list], at);
            const char *path = json_string_value(json_object_get(file, "path"));
            CA_REQUIRE(arena->error, path);
            files->items[files->count++] = (ca_earlier_file){path, integer_of(file, "cells")};
        }
    return CA_OK;
}

/* Gives them under their first names, for the rows of the kept file. */
static ca_status open_user_columns(ca_arena *arena, const char *folder, json_t *record,
                                   const ca_frame **columns) {
    old_cells *old;
    ca_frame *frame;
    CA_NEW(arena, old, 1);
    CA_NEW(arena, frame, 1);
    *old = (old_cells){NULL, json_object_get(record, "files"), json_object_get(record, "carried")};
    CA_FORMAT(arena, old->path, "%s/cells.h5ad", folder);
    *frame = (ca_frame){.read = read_column, .state = old};
    for (size_t at = 0; at < json_array_size(old->files); at++)
        frame->rows += integer_of(json_array_get(old->files, at), "cells");
    CA_NEW(arena, frame->columns.items, (int64_t)json_object_size(old->stored_as));
    for (void *at = json_object_iter(old->stored_as); at;
         at = json_object_iter_next(old->stored_as, at))
        frame->columns.items[frame->columns.count++] = json_object_iter_key(at);

    *columns = frame;
    return CA_OK;
}

ca_status ca_stored_atlas_open(ca_comm *comm, ca_arena *arena, const char *folder,
                               ca_stored_atlas *atlas) {
    *atlas = (ca_stored_atlas){.kept = {.batch_key = "batch", .label_key = "label"}};
    CA_TRY(ca_run_json_verify(comm, arena, folder, &atlas->record));
    json_t *record = atlas->record;
    ca_study_input *kept = &atlas->kept;
    if (!json_object_get(record, "kept_cells"))
        return ca_fail(arena->error, "%s: it is no atlas; make one with 'cellarbor atlas'", folder);
    if (json_object_get(record, "ontology")) {
        CA_PATH(path, folder, CA_ONTOLOGY_FILE);
        CA_FORMAT(arena, atlas->ontology, "%s", path);
    }
    if (json_is_true(json_object_get(record, "kept_covariates")))
        kept->covariates = CA_KEPT_DONOR "," CA_KEPT_STRATUM;
    const int64_t levels = integer_of(record, "label_levels");
    for (int level = (int)ca_min(levels, CA_MOST_LEVELS) - 1; level > 0; level--)
        CA_FORMAT(arena, kept->label_key, CA_KEPT_LEVEL "%d,%s", level, kept->label_key);
    CA_FORMAT(arena, kept->path, "%s/" CA_KEPT_FILE, folder);
    CA_FORMAT(arena, atlas->tree, "%s/tree.tsv", folder);
    CA_FORMAT(arena, atlas->record_path, "%s/" CA_RECORD, folder);
    const json_t *found = json_object_get(record, CA_FOUND_LINEAGES);
    ca_lineage_hashes *hashes = &atlas->found_lineages;
    CA_NEW(arena, hashes->items, hashes->count = (int64_t)json_array_size(found));
    for (int64_t at = 0; at < hashes->count; at++)
        hashes->items[at] = (uint32_t)json_integer_value(json_array_get(found, (size_t)at));
    CA_TRY(open_user_columns(arena, folder, record, &kept->user_columns));
    return list_files(arena, record, &atlas->files);
}
