#include "io/source.h"

#include "io/rows.h"

struct ca_rereader {
    ca_arena *arena;
    const char *path;
    const ca_layer *layer;
    ca_share part;
    /* The copy, by rows, of a layer that is stored otherwise. */
    ca_temp_file *columns, *values;
    int64_t *offsets, rows;
};

ca_status ca_rereader_new(ca_arena *arena, const char *path, const ca_layer *layer, ca_share part,
                          ca_rereader **rereader) {
    CA_NEW(arena, *rereader, 1);
    **rereader = (ca_rereader){.arena = arena, .path = path, .layer = layer, .part = part};
    return CA_OK;
}

static ca_status copy_block(void *taker, ca_csr block, ca_arena *memory) {
    (void)memory;
    ca_rereader *self = taker;
    const int64_t first = self->offsets[self->rows];
    for (int64_t row = 1; row <= block.rows; row++)
        self->offsets[++self->rows] = first + block.offsets[row];
    CA_TRY(CA_TEMP_FILE_WRITE(self->columns, first, block.columns, block.nonzeros));
    return CA_TEMP_FILE_WRITE(self->values, first, block.values, block.nonzeros);
}

static ca_status make_copy(ca_rereader *self, int64_t room) {
    CA_NEW(self->arena, self->offsets, self->part.count + 1);
    CA_TRY(ca_temp_file_new(self->arena, self->path, &self->columns));
    CA_TRY(ca_temp_file_new(self->arena, self->path, &self->values));
    const ca_row_request all = {.first = self->part.first,
                                .count = self->part.count,
                                .take = copy_block,
                                .taker = self,
                                .room = room};
    return self->layer->read(self->layer, &all);
}

ca_status ca_reread(ca_rereader *self, const ca_row_request *request) {
    if (self->layer->seeks_rows)
        return self->layer->read(self->layer, request);
    if (!self->offsets)
        CA_TRY(make_copy(self, request->room));
    CA_ARENA(memory, self->arena->error);
    const int64_t *offsets = self->offsets + request->first - self->part.first;
    ca_csr block;
    CA_TRY(ca_rows_new(&memory, offsets, request->count, self->layer->genes.rows, &block));
    CA_TRY(CA_TEMP_FILE_READ(self->columns, offsets[0], block.columns, block.nonzeros));
    CA_TRY(CA_TEMP_FILE_READ(self->values, offsets[0], block.values, block.nonzeros));
    return request->take(request->taker, block, &memory);
}
