#include "preprocess/packing.h"

#include "comm/parcel.h"

static ca_status deal(const ca_context *context, ca_arena *arena, ca_slabs *values,
                      const int32_t *needed, ca_csr *dealt) {
    CA_ARENA(scratch, context->error);
    ca_parcel *parcel;
    CA_TRY(ca_parcel_new(&scratch, ca_slabs_cols(values), &parcel));
    for (int64_t index = 0; index < ca_slabs_count(values); index++) {
        CA_ARENA(memory, context->error);
        ca_slab slab;
        CA_TRY(ca_slabs_open_some(values, index, needed, &slab));
        ca_csr x = slab.x;
        if (!context->device->shares_host_memory)
            CA_TRY(ca_csr_download(context->device, &memory, slab.x, &x));
        for (int64_t row = 0; row < x.rows; row++)
            if (needed[slab.first + row] >= 0)
                ca_parcel_add(parcel, x, row, 1);
    }
    return ca_parcel_deal(context->comm, arena, parcel, dealt);
}

ca_status ca_pack_rows(const ca_context *context, ca_arena *arena, ca_slabs *values,
                       const int32_t *needed, ca_slabs **packed) {
    CA_ARENA(memory, context->error);
    ca_csr x;
    CA_TRY(deal(context, &memory, values, needed, &x));
    CA_TRY(ca_slabs_new(context->device, arena, x.cols, packed));
    return x.rows ? ca_slabs_append(*packed, x, &memory) : CA_OK;
}
