#include "classify/markers.h"

#include <math.h>

/* A rise of this much, of which half is shown, stands beside the markers' own. */
static const double PRIOR_RISE = 0.3;

void ca_markers_insert(ca_marker_set *set, ca_marker_gene gene) {
    set->count += set->count < set->most;
    int32_t at = set->count - 1;
    for (; at > 0 && set->items[at - 1].score < gene.score; at--)
        set->items[at] = set->items[at - 1];
    set->items[at] = gene;
    set->bar = set->count == set->most ? set->items[set->most - 1].score : 0;
}

double ca_markers_shown(const ca_marker_set *set, const float *levels) {
    double shown = PRIOR_RISE / 2, whole = PRIOR_RISE;
    for (const ca_marker_gene *marker = set->items; marker < set->items + set->count; marker++) {
        shown += fminf(fmaxf(levels[marker->gene] - marker->base, 0), marker->rise);
        whole += marker->rise;
    }
    return shown / whole;
}

double ca_excess(ca_levels row, ca_levels other) {
    ca_marker_set set;
    double sum = 0;
    ca_markers_start(&set, 10);
    for (int64_t gene = 0; gene < row.genes; gene++) {
        const float over = row.low[gene] - 2 * other.high[gene] - 0.3F;
        ca_markers_offer(&set, (ca_marker_gene){.score = over});
    }
    for (int32_t at = 0; at < set.count; at++)
        sum += set.items[at].score;
    return sum / set.most;
}
