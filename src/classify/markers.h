/* The genes in which one profile stands out, and how far another profile has them too. */
#ifndef CA_CLASSIFY_MARKERS_H
#define CA_CLASSIFY_MARKERS_H

#include "classify/profiles.h"

#include <math.h>

enum { CA_MARKER_ROOM = 160 };

typedef struct {
    int32_t gene;
    float base, rise; /* the level of others, and how far the profile lies above it */
    float score;
} ca_marker_gene;

/* The best of the genes that it has been offered, best first. */
typedef struct {
    int32_t most, count;
    float bar; /* the score that a gene must pass */
    ca_marker_gene items[CA_MARKER_ROOM];
} ca_marker_set;

static inline void ca_markers_start(ca_marker_set *set, int32_t most) {
    set->most = most;
    set->count = 0;
    set->bar = 0;
}

/* For a gene that passes the bar. */
void ca_markers_insert(ca_marker_set *set, ca_marker_gene gene);

/* Keeps a gene if its score is positive and among the best. Of equals, the earlier stays. */
static inline void ca_markers_offer(ca_marker_set *set, ca_marker_gene gene) {
    if (gene.score > set->bar)
        ca_markers_insert(set, gene);
}

/* Offers a gene by its rise, squared, over its level: one that others lack beats a common one. */
static inline void ca_markers_consider(ca_marker_set *set, int32_t gene, float level, float base) {
    const float rise = level - base;
    /* Few genes pass the bar, so the processor foresees that test, and not one of the rise. */
    const float score = rise * fabsf(rise) / fabsf(level + 0.3F);
    ca_markers_offer(set, (ca_marker_gene){gene, base, rise, score});
}

/* The share of the markers' rise that these levels reach, from 0 to 1. Without markers it is 1/2.
 */
double ca_markers_shown(const ca_marker_set *set, const float *levels);

/*
 * How far a row's ten most telling genes lie over twice the level of another row, on average. A
 * platform scales a gene, and seldom turns it on, so that is near 0 for two rows of one type.
 */
double ca_excess(ca_levels row, ca_levels other);

#endif
