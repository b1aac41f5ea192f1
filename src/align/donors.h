/* Evidence from studies whose cells come from several donors, assays or other strata. */
#ifndef CA_ALIGN_DONORS_H
#define CA_ALIGN_DONORS_H

#include "align/evidence.h"
#include "base/order.h"

/* The sample that labelled->starts describes, with the sets of points that ca_space_new takes. */
typedef struct {
    const ca_labelled *labelled;
    const int64_t *cells; /* each row's number, by which groupings know it */
    ca_points plain, guide;
} ca_drawn;

/*
 * Not collective. Moves each stratum of `plain` to the middle of its batch. Only differences within
 * a label count, so a donor is not moved for having other types than the rest.
 */
CA_CHECKED ca_status ca_strata_level(ca_drawn drawn, ca_grouping strata, ca_error *error);

enum { CA_HALVES = 10 };

/*
 * The evidence, on rank 0, from each of CA_HALVES halves of every batch's donors. Two in a row
 * complement each other, and a batch's only donor is in all. `drawn` is not levelled yet.
 */
CA_CHECKED ca_status ca_evidence_of_halves(const ca_context *context, ca_arena *arena,
                                           ca_drawn drawn, const int32_t *batch_of,
                                           ca_grouping donors, ca_grouping strata,
                                           ca_evidence *halves);

#endif
