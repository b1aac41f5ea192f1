/* What the cells say about a pair of labels. See docs/tree.md. */
#ifndef CA_ALIGN_PAIR_FEATURES_H
#define CA_ALIGN_PAIR_FEATURES_H

#include "tree/tree.h"

/*
 * Each is about one label, as seen from the other. Distances are logs of ratios of squares. Those
 * from CA_FIRST_RELATIVE on are less what is usual for matched labels of the same two batches.
 */
#define CA_CLUE_LIST(CLUE)                                                                         \
    CLUE(CHOSEN, "chosen")       /* share of its cells that are nearest to the other */            \
    CLUE(SHARE, "share")         /* the same, less the confusion in the other's batch */           \
    CLUE(MOVED, "moved")         /* share of its cells that transport moves to the other */        \
    CLUE(RIVAL, "rival")         /* the most that another label of its batch moves there */        \
    CLUE(OWNED, "owned")         /* its share of all the cells of its batch that go there */       \
    CLUE(PURITY, "purity")       /* share of its cells that are nearest to it in its own batch */  \
    CLUE(PLENTY, "plenty")       /* its log share of its batch's cells of shared types */          \
    CLUE(CELLS, "cells")         /* log of its cells, up to 100 */                                 \
    CLUE(REACH, "reach")         /* log share of its cells that lie beyond the other's mean */     \
    CLUE(GAP, "gap")             /* log of the way to that mean, over its spread along the way */  \
    CLUE(WIDTH, "width")         /* log of that spread, over the smaller of the two */             \
    CLUE(FARTHEST, "farthest")   /* distance of its worst part, over that of usual matches */      \
    CLUE(NEAREST, "nearest")     /* the same for its best part */                                  \
    CLUE(MARGIN, "margin")       /* distance to its best other choice, over that to the other */   \
    CLUE(SHORTFALL, "shortfall") /* of the means' cosine, from its best in the other's batch */    \
    CLUE(ALONG, "along")         /* the other's place, from 0 at its sibling to 1 at itself */     \
    CLUE(LABELS, "labels")       /* log of the labels of its batch, up to 8 */                     \
    CLUE(EXCESS, "excess")       /* log size of its lead in genes over the other */                \
    CLUE(UNIQUE, "unique")       /* log share of that in genes that the other all but lacks */     \
    CLUE(DRIFT, "drift")         /* log size of its lead in genes that both have */                \
    CLUE(CLADE, "clade")         /* share of its lead over its batch that the other shows */       \
    CLUE(VERSUS, "versus")       /* the same over its rival, the other's best other choice */      \
    CLUE(STRAYED, "strayed")     /* the same for that rival's lead over it */                      \
    CLUE(LACKED, "lacked")       /* log share of its type's genes that the other lacks */          \
    CLUE(NEARER, "nearer")       /* the other's place, from -1 at the rival to 1 at itself */      \
    CLUE(MISFIT, "misfit")       /* distance of the other in genes, over the rival's */            \
    CLUE(ALIKE, "alike")         /* what is usual for markers: low if the batches share no type */ \
    CLUE(GUIDE, "guide")         /* distance of the means in the integrated embedding */           \
    CLUE(MARKERS, "markers")     /* log share of its markers' level that the other shows */        \
    CLUE(CONTRAST, "contrast")   /* the same for the genes that it has over its sibling */         \
    CLUE(FOIL, "foil")           /* log of the other's variance over its, in the sibling's genes */

#define CA_CLUE_ENUM(constant, name) CA_CLUE_##constant,
typedef enum { CA_CLUE_LIST(CA_CLUE_ENUM) CA_CLUES, CA_FIRST_RELATIVE = CA_CLUE_GUIDE } ca_clue;
#undef CA_CLUE_ENUM

/* Which clues a meeting has, and so which network weighs them. Lone labels have a batch each. */
#define CA_KIND_LIST(KIND)                                                                         \
    KIND(WITHOUT_GENES, "without_genes")                                                           \
    KIND(WITH_GENES, "with_genes")                                                                 \
    KIND(IN_ONE_BATCH, "in_one_batch")                                                             \
    KIND(TWO_LABELS, "two_labels")       /* with genes; a batch has only two */                    \
    KIND(ONE_LONE, "one_lone")           /* with genes */                                          \
    KIND(BOTH_LONE, "both_lone")         /* with genes */                                          \
    KIND(LONE_EMBEDDED, "lone_embedded") /* without, in an embedding that the user gave */         \
    KIND(LONE_UNKNOWN, "lone_unknown")   /* without either, so that nothing can decide */

#define CA_KIND_ENUM(constant, name) CA_##constant,
typedef enum { CA_KIND_LIST(CA_KIND_ENUM) CA_MEETING_KINDS } ca_meeting_kind;
#undef CA_KIND_ENUM

typedef struct {
    int32_t annotations[2];
    float clues[2][CA_CLUES];
    ca_meeting_kind kind;
    ca_conflict conflict;
} ca_meeting;

#endif
