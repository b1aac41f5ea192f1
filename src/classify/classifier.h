/* A model as it stands on the genes that a query measures. Nothing here is collective. */
#ifndef CA_CLASSIFY_CLASSIFIER_H
#define CA_CLASSIFY_CLASSIFIER_H

#include "classify/evidence.h"
#include "classify/families.h"
#include "classify/rows.h"

/* A model's parts, and where their genes are among the columns of a query's matrix. */
typedef struct {
    const ca_classify_settings *settings;
    const ca_discriminant *fitted;
    const int32_t *columns; /* for each of its genes, rising */
    ca_mean_profiles profiles;
    const int32_t *gene_of; /* each column's, among the profiles'; NULL if they are the same */
    int64_t width;          /* of the matrix */

    /* If it has families, those are the types of `fitted` and of the profiles. Else NULL. */
    const ca_families *families;
    const int32_t *column_of; /* leads from their discriminants' columns to the matrix's, or NULL */
} ca_trained;

/* With the default settings, and no profiles yet. `column_of` is for `fitted` too. */
CA_CHECKED ca_status ca_trained_new(ca_arena *arena, const ca_discriminant *fitted,
                                    const ca_families *families, const int32_t *column_of,
                                    int64_t width, ca_trained *trained);

static inline int32_t ca_gene_of_column(const ca_trained *trained, int32_t column) {
    return trained->gene_of ? trained->gene_of[column] : column;
}

typedef struct {
    ca_trained trained; /* with a column of -1 for each gene that it does not go by */
    ca_solution solution;
    ca_matrix vectors; /* by gene, on the device: the weights, the means and the kernel's axes */
    struct ca_type_geometry *geometry;
    double spread;
    float *rarities; /* of the genes: near 1 for one that no type has, and near 0 for any other */
    ca_known_types known; /* only if it is to adapt */
} ca_classifier;

/* `measured` has a flag for each column, or is NULL for all. */
CA_CHECKED ca_status ca_classifier_new(ca_device *device, ca_arena *arena,
                                       const ca_trained *trained, const bool *measured, bool adapts,
                                       ca_classifier *classifier);

/* What can be said of cells one by one. All is on the host, with a row for each cell. */
typedef struct {
    ca_csr x;
    ca_matrix64 scores, probabilities;
    ca_cell_evidence *evidence; /* without the features of pools */
} ca_cell_scores;

/* `x` is on the device, on the discriminant's genes, and its rows have length 1. */
CA_CHECKED ca_status ca_score_cells(ca_device *device, ca_arena *arena,
                                    const ca_classifier *classifier, ca_csr x,
                                    ca_cell_scores *scores);

#endif
