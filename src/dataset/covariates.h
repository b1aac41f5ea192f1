/* Columns, such as donor and assay, whose effects are removed along with those of the batches. */
#ifndef CA_DATASET_COVARIATES_H
#define CA_DATASET_COVARIATES_H

#include "dataset/dataset.h"

enum { CA_MOST_STRATA = 2000 };

/* Not collective. Sets the strata and the donors of numbered studies, and records them. The values
 * of the first `added` files are taken on trust. */
CA_CHECKED ca_status ca_covariates_read(ca_run *run, int64_t added, ca_dataset *dataset);

/*
 * Not collective. A stratum that is nearly all of one label, unlike its batch, was sorted for that
 * type, and removing its effect would remove the type. Such strata become one in each batch.
 */
CA_CHECKED ca_status ca_covariates_pool_sorted(ca_run *run, ca_dataset *dataset);

static inline bool ca_has_covariates(const ca_dataset *dataset) {
    return ca_max(dataset->donors.count, dataset->strata.count) > dataset->batches.count;
}

#endif
