/* Measures the clues about the labels of two batches. Not collective. */
#ifndef CA_ALIGN_CLUES_H
#define CA_ALIGN_CLUES_H

#include "align/survey.h"

#include <glib.h>

/* Appends a ca_meeting for each pair of labels that could be related. `b` may be `a` again. */
CA_CHECKED ca_status ca_compare_batches(ca_device *device, const ca_batch *a, const ca_batch *b,
                                        GArray *found);

#endif
