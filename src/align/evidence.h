/* Gathers what the cells say about pairs of labels. */
#ifndef CA_ALIGN_EVIDENCE_H
#define CA_ALIGN_EVIDENCE_H

#include "align/pair_features.h"
#include "align/space.h"

/* The pairs of labels that could be related, in the order of their batches and then their own. */
typedef struct {
    ca_label_pair *pairs;
    int64_t count;
    int64_t room; /* for pairs, if it has any to spare */
} ca_evidence;

/*
 * Compares every two partners that were not compared yet, and each with itself: a study may name
 * some cells by their clade and others by their type. The pairs are dealt to the ranks, and rank 0
 * gets the evidence.
 */
CA_CHECKED ca_status ca_evidence_gather(const ca_context *context, ca_arena *arena,
                                        const ca_space *space, ca_evidence *evidence);

#endif
