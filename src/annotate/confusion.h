/* How predicted labels compare with true ones. Nothing here is collective. */
#ifndef CA_ANNOTATE_CONFUSION_H
#define CA_ANNOTATE_CONFUSION_H

#include "output/cells.h"

typedef struct {
    ca_names labels; /* those that are true or predicted for some cell */
    int64_t *cells;  /* true labels by predicted ones */
} ca_confusion;

/* Counts the cells whose predicted label is not negative, of which there must be one. */
CA_CHECKED ca_status ca_confusion_count(ca_arena *arena, ca_names labels, const int32_t *truth,
                                        const int32_t *predicted, int64_t cells,
                                        ca_confusion *confusion);

/* The metrics, each label's scores and the matrix. The caller owns the object. */
json_t *ca_confusion_json(const ca_confusion *confusion);

void ca_confusion_print(const ca_confusion *confusion, GString *text);

/* Writes types.tsv and confusion.tsv. */
CA_CHECKED ca_status ca_confusion_write(ca_arena *arena, ca_output *output,
                                        const ca_confusion *confusion);

#endif
