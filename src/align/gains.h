/* What a tree gains by each relation between two annotations, over leaving them apart. */
#ifndef CA_ALIGN_GAINS_H
#define CA_ALIGN_GAINS_H

#include "align/partners.h"
#include "tree/tree.h"

/* Gains are whole numbers, so that their sums do not depend on the order. This one is a nat. */
enum { CA_GAIN_UNIT = 1024 };

/* More than all the evidence of a run adds up to, yet a million of these still fit in a sum. */
#define CA_GAIN_OF_RULE (INT64_C(1) << 42)

typedef struct {
    int32_t a, b;
    int64_t gains[CA_APART]; /* by how a stands to b */
} ca_tie;

/* Annotation a's ties are ties[starts[a]] to ties[starts[a + 1]]; each pair is there both ways. */
typedef struct {
    int32_t count;
    int64_t *starts;
    ca_tie *ties;
    int64_t strangers;         /* the gain, below 0, of any relation in any pair; ties add to it */
    const ca_met_batches *met; /* or NULL; else only the labels of partners are strangers */
} ca_gains;

/* From ties that are each listed one way. Several ties of one pair add up. */
CA_CHECKED ca_status ca_gains_new(ca_arena *arena, int32_t annotations, int64_t strangers,
                                  const ca_tie *ties, int64_t count, ca_gains *gains);

#endif
