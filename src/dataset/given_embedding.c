/* Reads an embedding that the studies bring. */
#include "dataset/dataset.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

ca_status ca_dataset_embedding_width(const ca_dataset *dataset, const char *key, int64_t *width,
                                     ca_error *error) {
    for (const ca_study_file *file = dataset->files; file < dataset->files + dataset->file_count;
         file++) {
        CA_ARENA(scratch, error);
        const ca_source *source = file->source;
        float *row;
        int64_t cols;
        CA_TRY(ca_source_require(source, "embedding", source->embeddings, key));
        CA_TRY(source->read_embedding(source, &scratch, ca_as_listed(source->embeddings, key), 0, 0,
                                      &row, &cols));
        *width = file == dataset->files ? cols : *width;
        if (cols != *width)
            return ca_fail(error, "%s: '%s' has %" PRId64 " columns, but %" PRId64 " in %s",
                           file->path, key, cols, *width, dataset->files[0].path);
    }
    return CA_OK;
}

static ca_status read_embedding(const ca_context *context, const ca_dataset *dataset,
                                const ca_study_file *file, const char *key, ca_matrix *embedding) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    const ca_source *source = file->source;
    const ca_share part = ca_study_part(file, dataset->cells);
    float *rows;
    int64_t cols;
    CA_TRY(source->read_embedding(source, &scratch, ca_as_listed(source->embeddings, key),
                                  part.first, part.count, &rows, &cols));
    CA_REQUIRE(scratch.error, cols == embedding->cols);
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
    int64_t width = 0;
    CA_TRY(ca_dataset_embedding_width(dataset, key, &width, context->error));
    CA_TRY(ca_matrix_new(context->device, arena, dataset->cells.count, width, NULL, embedding));
    for (int64_t at = 0; at < dataset->file_count; at++)
        CA_TRY(read_embedding(context, dataset, &dataset->files[at], key, embedding));
    return CA_OK;
}
