/* Measures the features of the labels of two batches, on their cells and genes. Not collective. */
#ifndef CA_ALIGN_CELL_FEATURES_H
#define CA_ALIGN_CELL_FEATURES_H

#include "align/label_transfer.h"

#include <glib.h>

/* Appends a ca_label_pair for each pair of labels that could be related. `b` may be `a` again. */
CA_CHECKED ca_status ca_compare_batches(ca_device *device, const ca_batch *a, const ca_batch *b,
                                        GArray *found);

#endif
