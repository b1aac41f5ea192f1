/* From the clues about two labels to the odds of each relation between them. */
#ifndef CA_ALIGN_PAIR_MODEL_H
#define CA_ALIGN_PAIR_MODEL_H

#include "align/gains.h"
#include "align/pair_features.h"

/* The log odds of a relation between labels that share no cells. */
enum { CA_STRANGERS = -5 * CA_GAIN_UNIT };

/* The log odds of each relation against being apart, less CA_STRANGERS. */
ca_tie ca_weigh(const ca_meeting *meeting);

/* The relation that this pair's own clues favour. */
ca_relation ca_likeliest_relation(const ca_meeting *meeting);

#endif
