/* The cells that genes, components and swarms are fitted on, where the studies have very many. */
#ifndef CA_EXPRESSION_FIT_SAMPLE_H
#define CA_EXPRESSION_FIT_SAMPLE_H

#include "expression/assays.h"

/*
 * Not collective. Marks about `wanted` of the labelled cells of every rank, and as many of the
 * others, or all with 0. Rare labels, and each batch's rare labels, get more than their share.
 * An excluded cell is never marked. Given assays, those outside the core get
 * a sample of their own, and so take nothing from the others'.
 */
CA_CHECKED ca_status ca_fit_sample(ca_arena *arena, const ca_dataset *dataset, int64_t seed,
                                   int64_t wanted, const ca_assays *assays, bool **is_sampled);

#endif
