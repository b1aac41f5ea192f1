#include "api/in_memory.h"

#include "io/source.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

static bool is_text(const char *text) {
    return text && strlen(text) <= CA_MOST_NAME_BYTES && g_utf8_validate(text, -1, NULL);
}

static ca_status check_texts(const char *const *texts, int64_t count, bool may_lack,
                             const char *what, ca_error *error) {
    if (!texts && count)
        return ca_fail_usage(error, "%s: there are no texts", what);
    for (int64_t at = 0; at < count; at++)
        if (!is_text(texts[at]) && (texts[at] || !may_lack))
            return ca_fail_usage(error, "%s: text %" PRId64 " is %s", what, at,
                                 texts[at] ? "not UTF-8, or longer than 64 KiB" : "NULL");
    return CA_OK;
}

static ca_status check_column(const cellarbor_column *column, int64_t cells, ca_error *error) {
    if (!is_text(column->name))
        return ca_fail_usage(error, "a column has no name in UTF-8");
    CA_TRY(check_texts(column->texts, column->codes ? column->categories : cells, true,
                       column->name, error));
    for (int64_t cell = 0; column->codes && cell < cells; cell++)
        if (column->codes[cell] < -1 || column->codes[cell] >= column->categories)
            return ca_fail_usage(error, "%s: code %" PRId64 " is %d, with %d categories",
                                 column->name, cell, column->codes[cell], column->categories);
    return CA_OK;
}

/* The entries themselves are checked as they are read. */
static ca_status check_matrix(const cellarbor_study *study, ca_error *error) {
    if (study->genes < 1 || study->genes > CA_MOST_GENES)
        return ca_fail_usage(error, "it must have from 1 to %d genes", CA_MOST_GENES);
    CA_TRY(check_texts(study->gene_names, study->genes, false, "gene_names", error));
    for (int64_t row = 0; row <= study->cells; row++)
        if (study->offsets[row] < (row ? study->offsets[row - 1] : 0))
            return ca_fail_usage(error, "offset %" PRId64 " is out of order", row);
    if (study->offsets[study->cells] && (!study->indices || !study->values))
        return ca_fail_usage(error, "it has offsets, but no indices or no values");
    return CA_OK;
}

static ca_status check_study(const cellarbor_study *study, ca_error *error) {
    if (study->cells < 1 || study->cells > CA_MOST_CELLS)
        return ca_fail_usage(error, "it must have from 1 to %d cells", CA_MOST_CELLS);
    if (study->cell_names)
        CA_TRY(check_texts(study->cell_names, study->cells, false, "cell_names", error));
    if (study->column_count < 0 || (study->column_count && !study->columns))
        return ca_fail_usage(error, "it does not have the columns that it counts");
    for (int32_t at = 0; at < study->column_count; at++)
        CA_TRY(check_column(&study->columns[at], study->cells, error));
    if (study->embedding && (!is_text(study->embedding_name) || study->dimensions < 1))
        return ca_fail_usage(error, "its embedding has no name, or no dimensions");
    return study->offsets ? check_matrix(study, error) : CA_OK;
}

/* Cells without names are numbered. */
static ca_status read_column(const ca_frame *frame, ca_arena *arena, const char *name,
                             ca_column *column) {
    const cellarbor_study *study = frame->state;
    const cellarbor_column names = {.texts = study->cell_names};
    const cellarbor_column *given =
        name ? &study->columns[ca_names_find(frame->columns, name)] : &names;
    *column = (ca_column){.text.count = study->cells, .was_text = true};
    CA_NEW_UNSET(arena, column->text.items, study->cells);
    for (int64_t cell = 0; cell < study->cells; cell++) {
        const int64_t place = given->codes ? given->codes[cell] : cell;
        if (name || given->texts)
            column->text.items[cell] = place < 0 ? NULL : given->texts[place];
        else
            CA_FORMAT(arena, column->text.items[cell], "%" PRId64, cell);
    }
    return CA_OK;
}

static ca_status read_rows(const ca_layer *layer, const ca_row_request *request) {
    const ca_source *self = layer->state;
    const cellarbor_study *study = self->state;
    const int64_t *offsets = study->offsets + request->first;
    for (int64_t row = 0, end; row < request->count; row = end) {
        CA_ARENA(memory, self->error);
        ca_csr block;
        end = ca_rows_block_end(request, offsets, row, CA_SLAB_ROWS);
        CA_TRY(ca_rows_new(&memory, offsets + row, end - row, study->genes, &block));
        if (block.nonzeros) {
            memcpy(block.columns, study->indices + offsets[row],
                   (size_t)block.nonzeros * sizeof(int32_t));
            memcpy(block.values, study->values + offsets[row],
                   (size_t)block.nonzeros * sizeof(float));
        }
        CA_TRY_IN(ca_rows_tidy(&block, request, row, self->error), self->error, "%s", study->name);
        CA_TRY(request->take(request->taker, block, &memory));
    }
    return CA_OK;
}

static ca_status read_embedding(const ca_source *source, ca_arena *arena, const char *name,
                                int64_t first, int64_t count, float **rows, int64_t *cols) {
    (void)name;
    const cellarbor_study *study = source->state;
    *cols = study->dimensions;
    CA_NEW_COPY(arena, *rows, study->embedding + first * *cols, count * *cols);
    return CA_OK;
}

static ca_status open_layer(const ca_source *source, ca_arena *arena, const char *name,
                            ca_layer *layer) {
    const cellarbor_study *study = source->state;
    const ca_names genes = {(const char **)study->gene_names, study->genes};
    const int64_t first = study->offsets[0], end = study->offsets[study->cells];
    *layer =
        (ca_layer){name, "CSR", .seeks_rows = true, .read = read_rows, .state = (void *)source};
    for (int64_t at = first; at < ca_min(end, first + CA_PEEKED_VALUES); at++)
        layer->starts_negative |= study->values[at] < 0;
    return ca_frame_of_text(arena, (ca_names){0}, &genes, &layer->genes);
}

/* The source has its own pointer to the study, as a table of cells replaces that of its frame. */
static ca_status open_source(ca_arena *arena, const cellarbor_study *study, ca_source *source) {
    static const char *layers[] = {"X"};
    ca_names columns = {.count = study->column_count};
    CA_NEW(arena, columns.items, columns.count);
    for (int32_t at = 0; at < study->column_count; at++)
        columns.items[at] = study->columns[at].name;
    *source =
        (ca_source){study->name,
                    "arrays",
                    study->name,
                    .error = arena->error,
                    .cells = {study->cells, columns, read_column, .state = (void *)study},
                    .layers = {layers, study->offsets != NULL},
                    .embeddings = {(const char **)&study->embedding_name, study->embedding != NULL},
                    .open_layer = open_layer,
                    .read_embedding = read_embedding,
                    .state = (void *)study};
    return CA_OK;
}

static ca_status list_study(ca_arena *arena, const cellarbor_study *study, ca_progress *progress,
                            ca_study_list *list) {
    if (study->path)
        return ca_study_list_read(arena, (ca_names){(const char **)&study->path, 1}, progress,
                                  list);
    if (!is_text(study->name))
        return ca_fail_usage(arena->error, "a study has neither a path nor a name in UTF-8");
    CA_TRY_IN(check_study(study, arena->error), arena->error, "%s", study->name);
    CA_NEW(arena, list->items, list->count = 1);
    list->items->path = study->name;
    CA_NEW(arena, list->items->source, 1);
    return open_source(arena, study, list->items->source);
}

ca_status ca_studies_of_caller(ca_arena *arena, const cellarbor_dataset *dataset,
                               ca_progress *progress, ca_names *names, ca_study_list *list) {
    if (!dataset || !dataset->studies || dataset->count < 1)
        return ca_fail_usage(arena->error, "the data set has no studies");
    ca_study_list *parts; /* a manifest lists several files */
    int64_t count = 0;
    CA_NEW(arena, parts, dataset->count);
    CA_NEW(arena, names->items, names->count = dataset->count);
    for (int32_t at = 0; at < dataset->count; at++) {
        const cellarbor_study *study = &dataset->studies[at];
        CA_TRY(list_study(arena, study, progress, &parts[at]));
        names->items[at] = study->path ? study->path : study->name;
        count += parts[at].count;
    }
    *list = (ca_study_list){0};
    CA_NEW(arena, list->items, count);
    for (const ca_study_list *part = parts; part < parts + dataset->count; part++)
        for (int64_t at = 0; at < part->count; at++)
            list->items[list->count++] = part->items[at];
    return CA_OK;
}
