/* Relations that follow from a study's own levels. Nothing here is collective. */
#ifndef CA_ALIGN_IMPLIED_H
#define CA_ALIGN_IMPLIED_H

#include "align/rules.h"

#include <glib.h>

/*
 * What equals a coarse label, or lies around it, lies around its finer ones too. Where the evidence
 * favours the first relation, the label must not be held back by its oddest part. So this adds ties
 * to an array of ca_tie that pay back, with that relation, what the worst finer label loses by it.
 */
CA_CHECKED ca_status ca_excuse_implied(ca_rules rules, int32_t annotations, GArray *ties,
                                       ca_error *error);

#endif
