/* A data set's cells: their files, their order and their names. */
#include "dataset/dataset.h"

#include "comm/message.h"

#include <string.h>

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
