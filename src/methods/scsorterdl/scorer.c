#include "methods/scsorterdl/scorer.h"

#include "device/quadratic.h"

ca_status ca_swarm_score(ca_device *device, ca_csr x, ca_ints rows, ca_member_genes genes,
                         ca_matrix coefficients, ca_matrix shifts, ca_quadratic_terms terms,
                         ca_matrix scores) {
    if (!terms.types)
        return ca_members_score(device, x, rows, genes, coefficients, shifts, scores);
    CA_ARENA(scratch, device->error);
    const int64_t width = genes.width, size = ca_blocked_size(genes.members, width);
    ca_matrix whitened = {NULL, 0, size, size};
    CA_DEVICE_NEW_UNSET(device, &scratch, whitened.data, ca_min(CA_TILE, rows.count) * size);
    for (int64_t first = 0; first < rows.count; first += CA_TILE) {
        whitened.rows = ca_min(CA_TILE, rows.count - first);
        for (int64_t type = 0; type < terms.types; type++) {
            CA_TRY(ca_members_score(device, x, CA_SLICE(rows, first, whitened.rows), genes,
                                    CA_COLUMNS(coefficients, type * width * width, width * width),
                                    CA_COLUMNS(shifts, type * width, width), whitened));
            CA_TRY(ca_quadratic_sum(device, whitened, width, type,
                                    CA_ROWS(scores, first, whitened.rows)));
        }
    }
    return ca_quadratic_finish(device, terms.offsets, terms.types, width, terms.spread, scores);
}
