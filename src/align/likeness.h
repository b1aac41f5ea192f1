/*
 * A batch of one or two labels has too few matches to show its platform, so its shift absorbs its
 * types. These clues come from the labels' mean expression, which nothing has shifted.
 */
#ifndef CA_ALIGN_LIKENESS_H
#define CA_ALIGN_LIKENESS_H

#include "align/pair_features.h"
#include "tree/labelled.h"

/* Not collective. Fills in those clues for one or more meetings, all of the same two batches. */
CA_CHECKED ca_status ca_likeness_describe(const ca_labelled *labelled, ca_meeting *meetings,
                                          int64_t count, ca_error *error);

#endif
