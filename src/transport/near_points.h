/* Nearest points at a cost that hardly grows with the points to choose from. Not collective. */
#ifndef CA_TRANSPORT_NEAR_POINTS_H
#define CA_TRANSPORT_NEAR_POINTS_H

#include "device/device.h"

/* Up to this many labels, all are compared with all. */
enum { CA_FEW_LABELS = 192 };

typedef struct {
    ca_matrix centres;
    int32_t *cell_of;
    int64_t *starts, *rows; /* each cell's points; it may have none */
} ca_point_cells;

/* Groups near points in cells of about that size, of which there must be one. Rows have no gaps. */
CA_CHECKED ca_status ca_points_in_cells(ca_device *device, ca_arena *arena, ca_matrix points,
                                        int64_t size, ca_point_cells *made);

/*
 * As ca_nearest_on_host, for points that stand for so many labels. If those are many, the points
 * are put in cells, and a query looks only in the few whose centres are nearest to it.
 */
CA_CHECKED ca_status ca_find_near(ca_device *device, ca_matrix queries, ca_matrix points,
                                  int64_t labels, int64_t k, int32_t *indices, float *squares);

#endif
