/* What the cells say about a pair of labels. See docs/methods.md. */
#ifndef CA_ALIGN_PAIR_FEATURES_H
#define CA_ALIGN_PAIR_FEATURES_H

#include "tree/tree.h"

/*
 * Each is about one label, as seen from the other. Distances are logs of ratios of squares. Those
 * from CA_FIRST_RELATIVE on are less what is usual for matched labels of the same two batches,
 * unless a batch has one label.
 */
#define CA_PAIR_FEATURE_LIST(F)                                                                    \
    F(CHOSEN, "chosen")       /* root of the share of its cells that are nearest to the other */   \
    F(SHARE, "share")         /* the same, less the confusion in the other's batch */              \
    F(CONTESTED, "contested") /* the greatest such share of another label of its batch */          \
    F(OWNED, "owned")         /* root of its share of its batch's cells that go there */           \
    F(MOVED, "moved")         /* share of its cells that transport moves to the other */           \
    F(RIVAL, "rival")         /* the most that another label of its batch moves there */           \
    F(PURITY, "purity")       /* share of its cells that are nearest to it in its own batch */     \
    F(PLENTY, "plenty")       /* its log share of its batch's cells of shared types */             \
    F(ERROR, "error")         /* one over the root of its cells */                                 \
    F(LABELS, "labels")       /* log of the labels of its batch, up to 8 */                        \
    F(REACH, "reach")         /* log share of its cells that lie beyond the other's mean */        \
    F(GAP, "gap")             /* log of the way to that mean, over its spread along the way */     \
    F(WIDTH, "width")         /* log of that spread, over the smaller of the two */                \
    F(FARTHEST, "farthest")   /* distance of its worst subcluster, over usual matches' */          \
    F(NEAREST, "nearest")     /* the same for its best */                                          \
    F(SHORTFALL, "shortfall") /* of the means' cosine, from its best in the other's batch */       \
    F(BROAD, "broad")         /* root of the other's weight in the mixture that explains it */     \
    F(SHARP, "sharp")         /* the same on squared levels, where markers count most */           \
    F(RESIDUAL, "residual")   /* log share of its levels that the broad mixture leaves */          \
    F(DISTANCE, "distance")   /* log of 1 less the cosine of the two labels' sharp levels */       \
    F(CLAIMED, "claimed")     /* the other's greatest share of another label's mixture */          \
    F(CROWDED, "crowded")     /* its cosine to the most alike label of its own batch */            \
    F(CONTRAST, "contrast")   /* how the other shows what sets it off from that one */             \
    F(MARKERS, "markers")     /* log share of its markers' level that the other shows */           \
    F(PRESENT, "present")     /* share of its most telling genes that the other has at all */      \
    F(ALIKE, "alike")   /* the usual `cosine`: low across platforms, or without shared types */    \
    F(GUIDE, "guide")   /* distance of the means in the integrated embedding */                    \
    F(COSINE, "cosine") /* log of the cosine of the two labels' levels */                          \
    F(BEYOND, "beyond") /* `distance` again */                                                     \
    F(SHOWN, "shown")   /* `markers` again */                                                      \
    F(LEAD, "lead")     /* log size of its lead, most of all in genes that the other lacks */      \
    F(EXCESS, "excess") /* log of its lead in genes that the other all but lacks */

#define CA_PAIR_ENUM(constant, name) CA_PAIR_##constant,
typedef enum {
    CA_PAIR_FEATURE_LIST(CA_PAIR_ENUM) CA_PAIR_FEATURES,
    CA_FIRST_RELATIVE = CA_PAIR_GUIDE
} ca_pair_feature;
#undef CA_PAIR_ENUM

/* Which features a pair has, and so which network weighs them. A lone label is all of its batch. */
#define CA_KIND_LIST(KIND)                                                                         \
    KIND(WITH_GENES, "with_genes")                                                                 \
    KIND(WITHOUT_GENES, "without_genes")                                                           \
    KIND(IN_ONE_BATCH, "in_one_batch")                                                             \
    KIND(ONE_LONE, "one_lone")           /* with genes */                                          \
    KIND(BOTH_LONE, "both_lone")         /* likewise */                                            \
    KIND(LONE_EMBEDDED, "lone_embedded") /* without, in an embedding that the user gave */         \
    KIND(LONE_UNKNOWN, "lone_unknown")   /* without either, so that only names can decide */

#define CA_KIND_ENUM(constant, name) CA_##constant,
typedef enum { CA_KIND_LIST(CA_KIND_ENUM) CA_PAIR_KINDS } ca_pair_kind;
#undef CA_KIND_ENUM

typedef struct {
    int32_t annotations[2];
    float features[2][CA_PAIR_FEATURES];
    ca_pair_kind kind;
    ca_conflict conflict;
} ca_label_pair;

#endif
