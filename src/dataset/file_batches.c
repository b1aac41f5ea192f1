#include "dataset/file_batches.h"

#include <string.h>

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
    CA_NEW_UNSET(arena, found->items, found->count = items->len);
    memcpy(found->items, items->data, items->len * sizeof *found->items);
    return CA_OK;
}
