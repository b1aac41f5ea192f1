#include "transport/shares.h"

#include "base/order.h"

double ca_share_at(const ca_shares *shares, int64_t row, int64_t col) {
    const int64_t *range = shares->starts + row;
    const int64_t at = ca_find_rising(shares->col_of + range[0], range[1] - range[0], col);
    return at < 0 ? 0 : shares->values[range[0] + at];
}

ca_status ca_share_tally_new(ca_arena *arena, int64_t rows, int64_t cols, int64_t most,
                             ca_share_tally *tally) {
    *tally = (ca_share_tally){.shares.cols = cols};
    CA_NEW(arena, tally->shares.starts, rows + 1);
    CA_NEW_UNSET(arena, tally->shares.col_of, ca_min(most, rows * cols));
    CA_NEW_UNSET(arena, tally->shares.values, ca_min(most, rows * cols));
    CA_NEW(arena, tally->sums, cols);
    CA_NEW(arena, tally->is_listed, cols);
    return CA_OK;
}

void ca_share_next_row(ca_share_tally *tally) {
    ca_shares *shares = &tally->shares;
    const int64_t first = shares->starts[shares->rows];
    ca_sort_distinct(shares->col_of + first, tally->count - first);
    for (int64_t at = first; at < tally->count; at++) {
        const int32_t col = shares->col_of[at];
        shares->values[at] = tally->sums[col];
        tally->sums[col] = 0;
        tally->is_listed[col] = false;
    }
    shares->starts[++shares->rows] = tally->count;
}

ca_status ca_shares_copy(ca_arena *arena, const ca_shares *from, ca_shares *to) {
    *to = *from;
    CA_NEW_COPY(arena, to->starts, from->starts, from->rows + 1);
    CA_NEW_COPY(arena, to->col_of, from->col_of, from->starts[from->rows]);
    CA_NEW_COPY(arena, to->values, from->values, from->starts[from->rows]);
    return CA_OK;
}
