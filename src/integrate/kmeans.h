/* k-means on directions, which starts Harmony. */
#ifndef CA_INTEGRATE_KMEANS_H
#define CA_INTEGRATE_KMEANS_H

#include "device/device.h"

/* Clusters host points, which it scales to length 1, into unit centroids. Needs k <= count. */
CA_CHECKED ca_status ca_kmeans(ca_device *device, uint64_t key, float *points, int64_t count,
                               int64_t depth, int64_t k, float *centroids);

/* The same from the centroids that it is given. */
CA_CHECKED ca_status ca_kmeans_from(ca_device *device, float *points, int64_t count, int64_t depth,
                                    int64_t k, float *centroids);

#endif
