/*
 * What the labels' mean expression says. An embedding keeps the genes that vary most, so it can
 * lose the few that set a rare type or a subtype apart. Nothing here is collective.
 */
#ifndef CA_ALIGN_SIGNATURES_H
#define CA_ALIGN_SIGNATURES_H

#include "align/pair_features.h"
#include "align/space.h"

typedef struct ca_signatures ca_signatures;

/* Those of one batch's labels, or NULL if the studies have too few genes. */
CA_CHECKED ca_status ca_signatures_new(ca_arena *arena, const ca_space *space, int64_t batch,
                                       ca_signatures **signatures);

/* The same, chosen among the genes that another batch has too. */
CA_CHECKED ca_status ca_signatures_for(ca_arena *arena, const ca_space *space,
                                       const ca_signatures *own, const ca_signatures *other,
                                       const ca_signatures **shared);

/* Fills in the clues from genes. */
void ca_signatures_compare(const ca_signatures *batches[2], ca_meeting *meeting);

#endif
