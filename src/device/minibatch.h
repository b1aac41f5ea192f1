/* Cells as a network sees them, a minibatch at a time. */
#ifndef CA_DEVICE_MINIBATCH_H
#define CA_DEVICE_MINIBATCH_H

#include "device/device.h"

typedef struct {
    int64_t number; /* among the cells of all ranks; it keys the cell's noise */
    int64_t first;  /* of its counts */
    int32_t nonzeros, batch;
    float total;          /* of its counts */
    float log_factorials; /* the sum of log x! over its counts */
} ca_example;

/*
 * Row i of a matrix that goes with a minibatch belongs to examples[rows[i]]. The rows may end in
 * -1s, so that the views of a step never change; those rows of a matrix are never read, and hold
 * nothing of use.
 */
typedef struct {
    const ca_example *examples; /* on the device */
    ca_ints rows;
} ca_minibatch;

/* For back ends: the number of rows before the first -1. */
CA_SHARED int64_t ca_minibatch_size(ca_minibatch cells) {
    int64_t low = 0, high = cells.rows.count;
    while (low < high) {
        const int64_t middle = (low + high) / 2;
        if (cells.rows.data[middle] < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

CA_SHARED const ca_example *ca_example_at(ca_minibatch cells, int64_t row) {
    return &cells.examples[cells.rows.data[row]];
}

#endif
