/* Numbers the labels of one batch after another, by their first cells. Not collective. */
#ifndef CA_HARMONIZE_TALLY_H
#define CA_HARMONIZE_TALLY_H

#include "align/labelled_cells.h"
#include "base/names.h"

typedef struct {
    ca_labelled labelled; /* so far; its count takes in the open batch */
    int32_t *label_of;    /* each annotation's place in `labels` */
    ca_names labels;
    int64_t most;
    int32_t *latest; /* each label's latest annotation, plus 1 */
    ca_annotation *list;
    int64_t *batch_starts;
    int32_t *batch_of;
} ca_tally;

CA_CHECKED ca_status ca_tally_new(ca_arena *arena, ca_names labels, int64_t most_batches,
                                  int64_t most_annotations, ca_tally *tally);

/* Counts a cell of the open batch. Returns its annotation, or -1 if that is one too many. */
int32_t ca_tally_cell(ca_tally *tally, const char *batch, int32_t label);

/* Closes a batch, and opens the next. */
void ca_tally_next(ca_tally *tally);

#endif
