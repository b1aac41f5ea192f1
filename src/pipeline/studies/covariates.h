/* Columns, such as donor and assay, whose effects are removed along with those of the batches. */
#ifndef CA_PIPELINE_STUDIES_COVARIATES_H
#define CA_PIPELINE_STUDIES_COVARIATES_H

#include "pipeline/studies/studies.h"

enum { CA_MOST_STRATA = 2000 };

/* Not collective. Sets the strata and the donors of numbered studies, and records them. The values
 * of the first `added` files are taken on trust. */
CA_CHECKED ca_status ca_covariates_read(ca_run *run, int64_t added, ca_studies *studies);

/*
 * Not collective. A stratum that is nearly all of one label, unlike its batch, was sorted for that
 * type, and removing its effect would remove the type. Such strata become one in each batch.
 */
CA_CHECKED ca_status ca_covariates_pool_sorted(ca_run *run, ca_studies *studies);

static inline bool ca_has_covariates(const ca_studies *studies) {
    return ca_max(studies->donors.count, studies->strata.count) > studies->batches.count;
}

#endif
