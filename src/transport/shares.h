/* The shares of each group of cells that go to other groups. A group reaches few, so rows are
 * sparse. */
#ifndef CA_TRANSPORT_SHARES_H
#define CA_TRANSPORT_SHARES_H

#include "base/arena.h"

/* Row r has entries starts[r] to starts[r + 1], by rising column. */
typedef struct {
    int64_t rows, cols, *starts;
    int32_t *col_of;
    double *values;
} ca_shares;

double ca_share_at(const ca_shares *shares, int64_t row, int64_t col);

/* Sums up one row after another. */
typedef struct {
    ca_shares shares; /* so far */
    int64_t count;
    double *sums; /* by column, of the open row */
    bool *is_listed;
} ca_share_tally;

/* With room for that many calls of ca_share_add. */
CA_CHECKED ca_status ca_share_tally_new(ca_arena *arena, int64_t rows, int64_t cols, int64_t most,
                                        ca_share_tally *tally);

static inline void ca_share_add(ca_share_tally *tally, int64_t col, double share) {
    if (!tally->is_listed[col])
        tally->shares.col_of[tally->count++] = (int32_t)col;
    tally->is_listed[col] = true;
    tally->sums[col] += share;
}

void ca_share_next_row(ca_share_tally *tally);

/* A copy without spare room. */
CA_CHECKED ca_status ca_shares_copy(ca_arena *arena, const ca_shares *from, ca_shares *to);

#endif
