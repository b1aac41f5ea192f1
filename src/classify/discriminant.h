/*
 * One penalized linear discriminant on cells of length 1, with a kernel that bends it and a head
 * that calibrates both. docs/annotation.md has the method.
 */
#ifndef CA_CLASSIFY_DISCRIMINANT_H
#define CA_CLASSIFY_DISCRIMINANT_H

#include "classify/head.h"
#include "classify/kernel.h"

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
    int64_t measured; /* genes */
    ca_matrix64 means;
    double *variances;    /* within types, and pulled towards their mean */
    ca_metric covariance; /* with its penalty */
    ca_matrix64 weights;  /* a type's score is weights x + offset; a cell's scores sum to 0 */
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
void ca_discriminant_believe(const ca_solution *solution, const double *scores, const double *votes,
                             double *probabilities);

/* The variance of each gene, pulled towards the mean of those that are measured. */
void ca_level_variances(double *variances, int64_t genes, int64_t measured);

#endif
