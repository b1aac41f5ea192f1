#include "probe/probe.h"

#include "cpu/cpu.h"

#include <string.h>

ca_error probe_error;

ca_status probe_open(ca_arena *arena, ca_context *context) {
    *context = (ca_context){.error = &probe_error};
    CA_NEW(arena, context->comm, 1);
    CA_NEW(arena, context->progress, 1);
    *context->comm = ca_comm_alone(&probe_error);
    return ca_cpu_open(arena, NULL, &context->device);
}

PROBE(message, char *text) {
    memcpy(text, probe_error.message, sizeof probe_error.message);
    return CA_OK;
}

ca_status probe_slabs(const ca_context *context, ca_arena *arena, const float *dense, int64_t cells,
                      int64_t genes, ca_slabs **slabs) {
    CA_TRY(ca_slabs_new(context->device, arena, genes, slabs));
    for (int64_t top = 0; top < cells; top += CA_TILE) {
        CA_ARENA(memory, context->error);
        ca_csr x = {ca_min(CA_TILE, cells - top), genes, .nonzeros = 0};
        CA_NEW(&memory, x.offsets, x.rows + 1);
        CA_NEW(&memory, x.columns, x.rows * genes);
        CA_NEW(&memory, x.values, x.rows * genes);
        for (int64_t at = 0; at < x.rows * genes; at++) {
            x.columns[x.nonzeros] = (int32_t)(at % genes);
            x.values[x.nonzeros] = dense[top * genes + at];
            x.offsets[at / genes + 1] = x.nonzeros += dense[top * genes + at] != 0;
        }
        CA_TRY(ca_slabs_append(*slabs, x, &memory));
    }
    return CA_OK;
}
