/* A point's silhouette width, from its summed distances to each group in turn. */
#ifndef CA_KERNELS_SILHOUETTE_H
#define CA_KERNELS_SILHOUETTE_H

#include "kernels/math.h"

/* Mean distances, negative until they are known. */
typedef struct {
    float within, nearest;
} ca_silhouette;

CA_SHARED ca_silhouette ca_silhouette_add(ca_silhouette so_far, float sum, int32_t size,
                                          bool is_own) {
    if (is_own && size > 1)
        so_far.within = sum / (float)(size - 1);
    if (!is_own && (so_far.nearest < 0 || sum / (float)size < so_far.nearest))
        so_far.nearest = sum / (float)size;
    return so_far;
}

CA_SHARED float ca_silhouette_width(ca_silhouette found) {
    if (found.within < 0 || found.nearest < 0 || found.within == found.nearest)
        return 0;
    return (found.nearest - found.within) / ca_maxf(found.within, found.nearest);
}

#endif
