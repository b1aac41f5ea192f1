/* Joins pools of cells until those that are left differ by genes that are on in one and off in the
 * other. */
#ifndef CA_CLASSIFY_MERGING_H
#define CA_CLASSIFY_MERGING_H

#include "classify/profiles.h"
#include "classify/settings.h"

/*
 * Not collective. The closest go first. `sizes` are the pools' cells; they and the profiles are
 * destroyed. Groups are numbered by their first pools.
 */
CA_CHECKED ca_status ca_merge_pools(const ca_classify_settings *settings, ca_mean_profiles pools,
                                    double *sizes, const int32_t *genes, int64_t gene_count,
                                    int32_t *group_of, int64_t *groups, ca_error *error);

#endif
