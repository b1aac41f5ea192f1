/* What gives cells their probabilities and novelty. Nothing here is collective. */
#ifndef CA_CLASSIFY_JUDGE_H
#define CA_CLASSIFY_JUDGE_H

#include "classify/discriminant.h"
#include "classify/rows.h"

/* The runs of numbers that describe a cell, each a linear function of its values. */
typedef enum {
    CA_SCORES,     /* the discriminant's */
    CA_KERNEL,     /* its place on the kernel's axes; there may be none */
    CA_SEPARATING, /* on the weights and the batch's components, in deviations within types */
    CA_PLAIN,      /* its place in the span of the means and the batch's patterns */
    CA_ADAPTED,    /* the adapted scores, and then their probabilities; there may be none */
    CA_PLACE,      /* on the batch's components; none for cells that are judged alone */
    CA_FEATURES
} ca_feature;

typedef struct {
    const ca_solution *solution;
    int64_t starts[CA_FEATURES + 1];
    ca_matrix64 vectors; /* a cell's features are these times its values, plus the offsets */
    double *offsets;
    ca_matrix64 centres; /* the features that each type is expected to have */
    double *lengths;     /* of the types' means, squared */
    double *allowances;  /* added to the margins of types that hardly differ from another */
    double spread;       /* the types' mean squared distance from their middle, as CA_SEPARATING */
    double leeway;       /* added to the limit on the novelty of a cell that is judged alone */

    /* For a batch. Its anchors are the sample that it was adapted to. */
    double strength;
    ca_matrix64 anchors;
    double *anchor_novelty, *baselines; /* as it first comes out, and each type's limit for that */
    const int64_t *anchor_cells;
    ca_matrix places; /* of the anchors, on the device */
} ca_judge;

/* One that judges each cell by itself. */
CA_CHECKED ca_status ca_judge_alone(ca_device *device, ca_arena *arena, const ca_solution *solution,
                                    ca_judge *judge);

/* Gives such a judge leeway, if noise alone would make the reference's own cells look new. */
CA_CHECKED ca_status ca_judge_allow_for_noise(ca_device *device, ca_judge *alone);

/*
 * One for the batch of which this is a sample of more than CA_NEIGHBOURS cells. If most of them
 * are like no type, and they do not fall into several, nothing tells the batch's effect from
 * theirs, and the result is `alone`.
 */
CA_CHECKED ca_status ca_judge_batch(const ca_context *context, ca_arena *arena,
                                    const ca_judge *alone, ca_unit_cells sample, ca_judge *judge);

enum { CA_NEIGHBOURS = 10 };

/* On the host, with a row for each cell. */
typedef struct {
    ca_matrix64 features;
    ca_matrix64 adapted; /* probabilities, which count for the judge's strength */
    double *novelty;     /* as a logarithm: above 0, the cell is of no known type */
} ca_verdicts;

CA_CHECKED ca_status ca_judge_features(ca_device *device, ca_arena *arena, const ca_judge *judge,
                                       ca_csr x, ca_matrix64 *features);

CA_CHECKED ca_status ca_judge_cells(ca_device *device, ca_arena *arena, const ca_judge *judge,
                                    ca_unit_cells block, ca_verdicts *verdicts);

static inline int64_t ca_feature_size(const ca_judge *judge, ca_feature feature) {
    return judge->starts[feature + 1] - judge->starts[feature];
}

/* The CA_PLACE of each row of features, on the device. */
CA_CHECKED ca_status ca_judge_places(ca_device *device, ca_arena *arena, const ca_judge *judge,
                                     ca_matrix64 features, ca_matrix *places);

#endif
