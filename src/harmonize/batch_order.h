/* The order in which batches join a growing tree. */
#ifndef CA_HARMONIZE_BATCH_ORDER_H
#define CA_HARMONIZE_BATCH_ORDER_H

#include "harmonize/annotations.h"

typedef struct {
    const char *order; /* auto, reverse, random, or the batches' names joined by commas */
    int64_t cells;     /* of each batch to cluster; 0 for all */
} ca_order_settings;

/* Not collective. Checks an order that names batches, so that a slip shows before the work. */
CA_CHECKED ca_status ca_batch_order_check(const ca_order_settings *settings, ca_names batches,
                                          ca_error *error);

/* Only rank 0 gets the order. It goes into the run's record, with the ratios behind it. */
CA_CHECKED ca_status ca_batch_order(ca_run *run, const ca_order_settings *settings,
                                    const ca_dataset *dataset, const ca_annotations *annotations,
                                    ca_matrix embedding, int64_t *order);

#endif
