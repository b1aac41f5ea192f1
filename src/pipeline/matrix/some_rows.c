#include "pipeline/matrix/some_rows.h"

#include <string.h>

/* Cells this close are read in one request, with those between them. */
enum { WIDEST_GAP = 16 };

typedef struct {
    const int64_t *cells;
    int64_t count, taken;
    int64_t next; /* the number of the cell that comes next */
    const int32_t *gene_of;
    int64_t *offsets;
    GArray *columns, *values;
} reader;

static ca_status take_block(void *taker, ca_csr block, ca_arena *memory) {
    (void)memory;
    reader *self = taker;
    for (int64_t row = 0; row < block.rows && self->taken < self->count; row++) {
        if (self->next++ != self->cells[self->taken])
            continue;
        const int64_t first = block.offsets[row], end = block.offsets[row + 1];
        int64_t kept = first;
        for (int64_t at = first; at < end; at++) {
            block.values[kept] = block.values[at];
            block.columns[kept] = self->gene_of[block.columns[at]];
            kept += block.columns[kept] >= 0;
        }
        g_array_append_vals(self->columns, block.columns + first, (guint)(kept - first));
        g_array_append_vals(self->values, block.values + first, (guint)(kept - first));
        self->offsets[++self->taken] = self->values->len;
    }
    return CA_OK;
}

static ca_status read_runs(const ca_studies *studies, const ca_expression *expression,
                           reader *self) {
    for (int64_t at = 0; at < studies->file_count; at++) {
        const ca_study_file *file = studies->ordered[at];
        const int64_t *cells = self->cells, end = file->first + file->cells;
        self->gene_of = expression->maps[file - studies->files].gene_of;
        while (self->taken < self->count && cells[self->taken] < end) {
            int64_t last = self->taken;
            while (last + 1 < self->count &&
                   cells[last + 1] < ca_min(end, cells[last] + WIDEST_GAP))
                last++;
            self->next = cells[self->taken];
            const ca_row_request request = {self->next - file->first, cells[last] + 1 - self->next,
                                            .take = take_block, .taker = self};
            CA_TRY(file->layer.read(&file->layer, &request));
        }
    }
    return CA_OK;
}

ca_status ca_read_some_rows(ca_device *device, ca_arena *arena, const ca_studies *studies,
                            const ca_expression *expression, int64_t genes, const int64_t *cells,
                            int64_t count, ca_slabs **rows) {
    CA_ARENA(scratch, device->error);
    CA_ARENA(memory, device->error);
    CA_TRY(ca_slabs_new(device, arena, genes, rows));
    if (!count)
        return CA_OK;
    g_autoptr(GArray) columns = g_array_sized_new(false, false, sizeof(int32_t), 1);
    g_autoptr(GArray) values = g_array_sized_new(false, false, sizeof(float), 1);
    reader self = {cells, count, .columns = columns, .values = values};
    ca_csr x;
    float *bases, *scales;
    CA_NEW(&scratch, self.offsets, count + 1);
    CA_TRY(read_runs(studies, expression, &self));
    CA_TRY(ca_rows_new(&memory, self.offsets, count, genes, &x));
    memcpy(x.columns, columns->data, columns->len * sizeof *x.columns);
    memcpy(x.values, values->data, values->len * sizeof *x.values);
    CA_TRY(ca_rows_tidy(&x, NULL, 0, device->error));
    CA_TRY(ca_slabs_append(*rows, x, &memory));
    CA_NEW_UNSET(&scratch, bases, count);
    CA_NEW_UNSET(&scratch, scales, count);
    for (int64_t at = 0; at < count; at++) {
        const int64_t own = cells[at] - studies->cells.first;
        bases[at] = ca_value_kind_factor(expression->kinds[own]);
        scales[at] = (float)(CA_TARGET_TOTAL / expression->totals[own]);
    }
    CA_TRY(ca_slabs_map(*rows, CA_MAP_EXPM1, bases));
    return ca_slabs_map(*rows, CA_MAP_LOG1P, scales);
}
