/*
 * Ridge regression of the types on a Gaussian kernel, through landmark cells. Its votes follow the
 * curved borders between types that a linear discriminant cannot.
 */
#ifndef CA_CLASSIFY_KERNEL_H
#define CA_CLASSIFY_KERNEL_H

#include "classify/components.h"

enum { CA_KERNEL_AXES = 32, CA_MOST_LANDMARKS = 2048 };

/* A cell's place is the axes times its values. Its affinity to a landmark is e^-distance². */
typedef struct {
    int64_t landmarks;
    float *axes;    /* CA_KERNEL_AXES by genes */
    float *places;  /* landmarks by axes */
    float *weights; /* types by landmarks: a type's vote is these times the affinities */
} ca_kernel;

/* Not collective. A row of votes for each row of places, which may have gaps. */
CA_CHECKED ca_status ca_kernel_votes(ca_device *device, ca_arena *arena, const ca_kernel *kernel,
                                     int64_t types, ca_matrix64 places, ca_matrix64 *votes);

/* The cells to learn from. Arrays by cell are for every cell of every rank. */
typedef struct {
    const ca_unit_cells *groups; /* this rank's share of each; the first `folds` are folds */
    int64_t group_count, folds;
    const int32_t *type_of;
    const float *counts; /* of each type's cells in all the groups */
    int64_t types;
    const int32_t *landmark_of; /* or -1 */
    int64_t landmarks;
    ca_matrix64 loadings, means; /* the cells' principal components, and each type's mean */
} ca_kernel_lesson;

/* `without` gets, for each fold, a kernel whose weights come from the other groups. */
CA_CHECKED ca_status ca_kernel_fit(const ca_context *context, ca_arena *arena,
                                   const ca_kernel_lesson *lesson, ca_kernel *kernel,
                                   ca_kernel *without);

#endif
