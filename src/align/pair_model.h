/* From the features of two labels to the odds of each relation between them. */
#ifndef CA_ALIGN_PAIR_MODEL_H
#define CA_ALIGN_PAIR_MODEL_H

#include "align/evidence.h"
#include "align/gains.h"
#include "align/name_features.h"

/* The log odds of a relation between labels that share no cells. */
enum { CA_STRANGERS = -5 * CA_GAIN_UNIT };

/* The fitted log odds of each relation against being apart: the cells', shifted by any names. */
void ca_pair_odds(const ca_label_pair *pair, const ca_name_evidence *names, double odds[CA_APART]);

/* What the search gains by each relation, over CA_STRANGERS. */
ca_tie ca_weigh(const ca_label_pair *pair, const ca_name_evidence *names);

/* The relation that this pair's own cells favour. */
ca_relation ca_likeliest_relation(const ca_label_pair *pair);

/* Exchanges back the names of two distant labels of a batch, where the cells show them swapped. */
CA_CHECKED ca_status ca_undo_swaps(const ca_labelled *labelled, ca_evidence evidence,
                                   ca_name_evidence *names, ca_error *error);

#endif
