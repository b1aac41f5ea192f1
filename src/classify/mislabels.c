#include "classify/mislabels.h"

#include "base/order.h"

#include <math.h>

enum { RANKS = 100 };

static const double BINS_A_NAT = 10;

/* Labels that no classifier can tell apart rank evenly too, and are not all wrong. */
static const double HIGHEST_RATE = 0.3;

/* Shares below the first are lost to the rival, and those below the second contested by it. */
static const double LOST = 0.5, CONTESTED = 0.99;

/* Added to both counts, so that two lost cells alone raise no flag. */
static const double PRIOR_CELLS = 2;

static double place_of(double share) {
    return fmin(CA_SHARE_BINS - 1e-6, fmax(0, CA_SHARE_BINS + BINS_A_NAT * log(share)));
}

int ca_share_bin(double share) {
    return (int)place_of(share);
}

/* `below` has the decoys under each bin, and then all of them. Without any, the rank is the top. */
static int rank_of(const double *below, double place) {
    const int bin = (int)place;
    const double lower = below[bin] + (place - bin) * (below[bin + 1] - below[bin]);
    return lower < below[CA_SHARE_BINS] ? (int)(RANKS * (lower / below[CA_SHARE_BINS])) : RANKS - 1;
}

/* The nearest counts that never fall, by pooling neighbours that do. */
static void make_rising(double counts[RANKS]) {
    for (int last = 1; last < RANKS; last++) {
        double sum = counts[last];
        int first = last;
        while (first > 0 && counts[first - 1] * (last - first + 1) > sum)
            sum += counts[--first];
        for (int rank = first; rank <= last; rank++)
            counts[rank] = sum / (last - first + 1);
    }
}

/* The lower half of the ranks holds wrong labels alone, and so tells how many each rank holds. */
static void raise_chances(const uint8_t *ranks, int64_t cells, float *chances) {
    double counts[RANKS] = {0}, low = 1;
    for (int64_t cell = 0; cell < cells; cell++) {
        counts[ranks[cell]]++;
        low += ranks[cell] < RANKS / 2;
    }
    const double wrong = fmin(2 * low, HIGHEST_RATE * (double)cells) / RANKS;
    make_rising(counts);
    for (int64_t cell = 0; cell < cells; cell++)
        chances[cell] = fmaxf(chances[cell], (float)(wrong / counts[ranks[cell]]));
}

/* Adds a row for all labels, each weighed by its cells. */
static ca_status accumulate(ca_arena *arena, const ca_labelled_study *study, double **below) {
    double *sizes;
    CA_NEW(arena, sizes, study->labels);
    CA_NEW(arena, *below, (study->labels + 1) * (CA_SHARE_BINS + 1));
    for (int64_t cell = 0; cell < study->cells; cell++)
        sizes[study->label_of[cell]]++;
    double *all = *below + study->labels * (CA_SHARE_BINS + 1);
    for (int64_t label = 0; label < study->labels; label++) {
        double *own = *below + label * (CA_SHARE_BINS + 1);
        for (int bin = 0; bin < CA_SHARE_BINS; bin++) {
            own[bin + 1] = own[bin] + (double)study->decoys[label * CA_SHARE_BINS + bin];
            all[bin + 1] += sizes[label] * own[bin + 1];
        }
    }
    return CA_OK;
}

typedef struct {
    double lost, contested;
} contest;

/*
 * A classifier learns errors that all come from one type, so they outrank most decoys. But where
 * two types merely overlap, a label loses no more cells to its rival than the rival contests.
 */
static ca_status flag_strays(const ca_labelled_study *study, float *chances, ca_error *error) {
    CA_ARENA(scratch, error);
    int64_t *starts, *order;
    contest *contests;
    CA_NEW(&scratch, contests, study->labels + 1);
    CA_TRY(
        ca_list_by_group(&scratch, study->label_of, study->cells, study->labels, &starts, &order));
    for (int64_t label = 0; label < study->labels; label++) {
        const int64_t *first = order + starts[label], *end = order + starts[label + 1];
        double sure = 0;
        for (const int64_t *cell = first; cell < end; cell++) {
            const double share = study->shares[*cell];
            contests[study->rivals[*cell]].lost += share < LOST;
            contests[study->rivals[*cell]].contested += share >= LOST && share < CONTESTED;
            sure += share >= CONTESTED;
        }
        for (const int64_t *cell = first; cell < end; cell++) {
            const contest with = contests[study->rivals[*cell]];
            const double right = (with.contested + PRIOR_CELLS) / (with.lost + PRIOR_CELLS);
            if (study->shares[*cell] < LOST && with.lost < sure)
                chances[*cell] = fmaxf(chances[*cell], (float)(1 - right));
        }
        for (const int64_t *cell = first; cell < end; cell++)
            contests[study->rivals[*cell]] = (contest){0};
    }
    return CA_OK;
}

/*
 * The decoys of all labels are the sharper guide where errors are spread over the labels, and a
 * label's own where it has most of them. The greater chance counts.
 */
ca_status ca_find_mislabels(const ca_labelled_study *study, float *chances, ca_error *error) {
    CA_ARENA(scratch, error);
    double *below;
    uint8_t *in_own, *in_all;
    CA_TRY(accumulate(&scratch, study, &below));
    CA_NEW_UNSET(&scratch, in_own, study->cells);
    CA_NEW_UNSET(&scratch, in_all, study->cells);
    const int64_t width = CA_SHARE_BINS + 1;
#pragma omp parallel for if (study->cells > 1 << 14)
    for (int64_t cell = 0; cell < study->cells; cell++) {
        const double place = place_of(study->shares[cell]);
        in_own[cell] = (uint8_t)rank_of(below + study->label_of[cell] * width, place);
        in_all[cell] = (uint8_t)rank_of(below + study->labels * width, place);
        chances[cell] = 0;
    }
    raise_chances(in_own, study->cells, chances);
    raise_chances(in_all, study->cells, chances);
    CA_TRY(flag_strays(study, chances, error));
    for (int64_t cell = 0; cell < study->cells; cell++)
        chances[cell] = fminf(chances[cell], 1 - study->shares[cell]);
    return CA_OK;
}
