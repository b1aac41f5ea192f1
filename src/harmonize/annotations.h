/* The (batch, label) pairs of the studies, and the cells that a tree may be fitted on. */
#ifndef CA_HARMONIZE_ANNOTATIONS_H
#define CA_HARMONIZE_ANNOTATIONS_H

#include "align/labelled_cells.h"
#include "dataset/dataset.h"

/* A model can hold a type for each label, and the report numbers labels in 16 bits. */
enum { CA_MOST_ANNOTATIONS = 50000, CA_MOST_BATCHES = 5000 };

typedef struct {
    ca_labelled labelled;   /* without its sample */
    int32_t *annotation_of; /* each cell's finest; -1 without a batch or a label */
    int32_t *fitted;        /* the same, but -1 too for cells that turn out to be unusable */
    int32_t *label_of;      /* each annotation's label, as the studies number them */
    int64_t *levels;        /* each batch's: the most labels that a cell of it has, or 1 */
    /* Batch b has cells[cell_starts[b]] to cells[cell_starts[b + 1]]. */
    int64_t *cells, *cell_starts;
} ca_annotations;

/* Not collective. Refuses more than `most`. */
CA_CHECKED ca_status ca_check_batch_count(ca_error *error, const ca_dataset *dataset, int most);

/*
 * Not collective. Fails unless at least two batches have labels, or one has several levels.
 * A label above the finest level is an annotation too, and counts all the cells under it.
 */
CA_CHECKED ca_status ca_annotations_find(ca_arena *arena, const ca_dataset *dataset,
                                         ca_annotations *annotations);

/* Sets the item of each label that a batch has to its annotation. */
void ca_annotations_by_label(const ca_annotations *annotations, int64_t batch, int32_t *by_label);

/* Numbers the labels of one batch after another, by their first cells. Not collective. */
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
