/*
 * Which studies meet. A few all meet each other. Of many, each chooses a bounded number of
 * partners, so that the work grows as the studies do. Nothing here is collective.
 */
#ifndef CA_ALIGN_PARTNERS_H
#define CA_ALIGN_PARTNERS_H

#include "base/list.h"
#include "linalg/points.h"

/* Study s has items[starts[s]] to items[starts[s + 1]], rising. It is their partner and its own. */
typedef struct {
    int64_t studies, *starts;
    int32_t *items;
} ca_partners;

/* The batches that were compared, and their annotations. */
typedef struct {
    ca_partners partners;
    const int64_t *batch_starts;
    const int32_t *batch_of;
} ca_met_batches;

/* From an array of int32_t[2], each pair either way round and as often as it likes. */
CA_CHECKED ca_status ca_partners_of_pairs(ca_arena *arena, int64_t studies, const GArray *pairs,
                                          ca_partners *partners);

/* Where `other` is in `items` among a study's partners, or -1. */
int64_t ca_partner_place(const ca_partners *partners, int64_t study, int64_t other);

static inline bool ca_have_all_met(const ca_partners *partners) {
    return partners->starts[partners->studies] == partners->studies * partners->studies;
}

/* How many partners each study chooses, for users who ask for `least`; 0 if all studies meet. */
int64_t ca_partners_to_choose(int64_t least, int64_t studies, int64_t labels);

/* The studies of one view. */
typedef struct {
    int64_t studies;
    const int64_t *label_starts; /* each study's labels */
    const int64_t *cell_starts;  /* each label's rows of `cells`, of which it may have none */
    ca_points cells;             /* in an integrated embedding */
    const bool *is_wanted;       /* studies by studies: the pairs that are worth choosing */
} ca_suitors;

/*
 * Half of a study's choices are random, which joins all studies by short paths whatever their
 * platforms. The others are those that come nearest to its labels where these leave them alone.
 */
CA_CHECKED ca_status ca_partners_choose(ca_device *device, ca_arena *arena, const ca_suitors *from,
                                        int64_t least, uint64_t key, ca_partners *partners);

#endif
