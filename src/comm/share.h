/* How work is split between ranks. */
#ifndef CA_COMM_SHARE_H
#define CA_COMM_SHARE_H

#include "base/sizes.h"

/* One rank's contiguous part of `total` items. It may be empty. */
typedef struct {
    int64_t first, count, total;
} ca_share;

/* Splits items evenly, at multiples of `grain`: CA_TILE for cells. */
static inline ca_share ca_share_of(int64_t total, int64_t grain, int rank, int ranks) {
    const int64_t grains = ca_div_up(total, grain);
    const int64_t first = ca_min(total, ca_div_up(grains * rank, ranks) * grain);
    const int64_t end = ca_min(total, ca_div_up(grains * (rank + 1), ranks) * grain);
    return (ca_share){first, end - first, total};
}

static inline bool ca_share_holds(ca_share share, int64_t item) {
    return item >= share.first && item < share.first + share.count;
}

/* Some rows of a table: `count` from `first` or, with a list, those rising rows. */
typedef struct {
    int64_t first, count;
    const int64_t *listed;
} ca_picked;

#endif
