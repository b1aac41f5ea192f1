/*
 * One penalized linear discriminant on cells of length 1, with a kernel that bends it and a head
 * that calibrates both. docs/methods.md has the method.
 */
#ifndef CA_CLASSIFY_DISCRIMINANT_H
#define CA_CLASSIFY_DISCRIMINANT_H

#include "classify/probabilities.h"
#include "classify/reference.h"
#include "linalg/matrix.h"

/* The head turns scores, with or without the kernel's votes, into calibrated probabilities. */

enum { CA_WITHOUT_VOTES, CA_WITH_VOTES, CA_HEADS };

/* A head is the weights of the scores and of the votes, and then each type's bias. */
enum { CA_OF_SCORES, CA_OF_VOTES, CA_BIASES };

static inline int64_t ca_calibration_size(int64_t types) {
    return CA_BIASES + types;
}

/*
 * The probabilities may overwrite the scores. Those shrink with the share of genes that is
 * measured, and so must the biases, which mostly make up for them.
 */
void ca_head_posteriors(const float *head, int64_t types, double measured, const double *scores,
                        const double *votes, double *probabilities);

/*
 * Collective. Fills in both heads from the scores and votes of each rank's cells, which come from
 * models that did not see those cells. There may be none. Without votes, the second
 * head is left as it is. `counts` are the types' sizes.
 */
CA_CHECKED ca_status ca_heads_calibrate(ca_comm *comm, ca_matrix64 scores, ca_matrix64 votes,
                                        const int32_t *type_of, const float *counts, float *heads);

/*
 * The kernel is a ridge regression of the types on a Gaussian kernel, through landmark cells. Its
 * votes follow the curved borders between types that a linear discriminant cannot.
 */

enum { CA_KERNEL_AXES = 32, CA_MOST_LANDMARKS = 2048 };

/* A cell's coordinates are the axes times its values. Its affinity to a landmark is e^-distance².
 */
typedef struct {
    int64_t landmarks;
    float *axes;        /* CA_KERNEL_AXES by genes */
    float *coordinates; /* landmarks by axes */
    float *weights;     /* types by landmarks: a type's vote is these times the affinities */
} ca_kernel;

/* Not collective. A row of votes for each row of coordinates, which may have gaps. */
CA_CHECKED ca_status ca_kernel_votes(ca_device *device, ca_arena *arena, const ca_kernel *kernel,
                                     int64_t types, ca_matrix64 coordinates, ca_matrix64 *votes);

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
} ca_kernel_training;

/* `without` gets, for each fold, a kernel whose weights come from the other groups. */
CA_CHECKED ca_status ca_kernel_fit(const ca_context *context, ca_arena *arena,
                                   const ca_kernel_training *training, ca_kernel *kernel,
                                   ca_kernel *without);

/* The memory and time of fitting grow with the square of the genes. */
enum { CA_MOST_DISCRIMINANT_GENES = 8192 };

enum { CA_FACTORS = 40 };

/* What is kept of the reference. Every rank has all of it, on the host. */
typedef struct {
    int64_t types, genes;
    int32_t *columns; /* each gene's, rising, in the matrix that it was fitted to */
    float *counts;    /* of each type's cells that it saw, at least 1 */
    float *means;     /* types by genes */
    float *variances; /* within types */
    float *factors;   /* CA_FACTORS by genes: how genes vary together within types */
    float *heads;     /* CA_HEADS of them */
    ca_kernel kernel;
} ca_discriminant;

/* The same on the genes that a query measures; the others have means and weights of 0. */
typedef struct {
    const ca_discriminant *fitted;
    int64_t measured;          /* genes */
    ca_matrix64 means, centre; /* of each type, and their mean as one row */
    double *variances;         /* within types, and pulled towards their mean */
    ca_metric covariance;      /* with its penalty */
    ca_matrix64 weights;       /* a type's score is weights x + offset; a cell's scores sum to 0 */
    double *offsets;
    double freedom;          /* the effective number of genes */
    ca_matrix64 kernel_axes; /* none if too many genes are lacking */
} ca_solution;

/* Not collective. `measured` has a flag for each gene, or is NULL for all. */
CA_CHECKED ca_status ca_discriminant_solve(ca_device *device, ca_arena *arena,
                                           const ca_discriminant *fitted, const bool *measured,
                                           ca_solution *solution);

/* Whether the solution has enough of the genes for the kernel. */
bool ca_kernel_applies(const ca_solution *solution);

/*
 * The types' probabilities, given their scores and the kernel's votes, which may be NULL. They may
 * overwrite the scores.
 */
void ca_discriminant_posteriors(const ca_solution *solution, const double *scores,
                                const double *votes, double *probabilities);

/* The variance of each gene, pulled towards the mean of those that are measured. */
void ca_level_variances(double *variances, int64_t genes, int64_t measured);

/* Results on cells from discriminants that did not see them. */
typedef struct {
    int64_t cells;
    double accuracy; /* NaN without cells */
    ca_probabilities
        probabilities;      /* if the caller gives room: for this rank's cells that have a type */
    bool spends_matrix;     /* if the caller wants none of those, and has no more use for it */
    const int32_t *type_of; /* with probabilities: every cell's, also if the reference spares it */
} ca_out_of_fold;

#define CA_NO_GENE_DIFFERS "no gene differs between the labels"

/* The reference has two types or more. */
CA_CHECKED ca_status ca_discriminant_fit(const ca_context *context, ca_arena *arena,
                                         const ca_reference *reference, int64_t most_genes,
                                         ca_discriminant *fitted, ca_out_of_fold *results);

/* One without a kernel. It spends the matrix, and has nothing but its types if no gene differs. */
CA_CHECKED ca_status ca_linear_discriminant_fit(const ca_context *context, ca_arena *arena,
                                                const ca_reference *reference, int64_t most_genes,
                                                ca_discriminant *fitted);

#endif
