/* Lineages: the nodes of a tree that no study names. See docs/methods.md. None is collective. */
#ifndef CA_ALIGN_LINEAGES_H
#define CA_ALIGN_LINEAGES_H

#include "align/labelled_cells.h"
#include "tree/ontology.h"
#include "tree/tree.h"

typedef struct {
    /* Each node's profile */
    int64_t genes;       /* the most variable ones that count, of each study */
    double shift_prior;  /* the labels' worth of belief that a study has no shift */
    int shift_rounds;    /* of alternating least squares */
    double baseline;     /* the quantile over nodes above which a gene is on */
    int64_t peers;       /* nodes that each is compared with, to weigh it in that quantile */
    double names_weight; /* in the similarity of two nodes; the rest is their cells' */

    /* A lineage's gap is the similarity within it, less that within its parent. */
    double least_gap;
    double least_strength; /* the gap, times the root of the pairs of nodes behind it */
    double errors;         /* the gap, in the largest gaps that sampling the genes would give */
    double cell_errors;    /* the gap without the names, in its standard errors */
    int32_t most_levels;   /* of lineages above any node */
    int64_t most_siblings; /* that are grouped */

    /* A lineage's own genes lead their means outside it, in a share of its members. */
    double lead;             /* where a profile's mean square is 1 */
    double ample_similarity; /* below this, a lineage needs so many of them, with that share: */
    int64_t fewest_genes;
    double sharing;
    double marker_sharing; /* for a gene that names a lineage */

    double
        exclusive; /* the share of the nodes with a word or term that a lineage of that name has */
} ca_lineage_settings;

extern const ca_lineage_settings ca_lineage_defaults;

/* Each annotation's mean: log1p of counts per 10,000, or else its place in an embedding. */
typedef struct {
    int64_t count; /* of genes or dimensions */
    float (*mean)(const void *source, int32_t annotation, int64_t feature); /* NaN if unknown */
    const void *source;
    ca_names genes; /* none for an embedding */

    int64_t studies;         /* each of which shifts its genes in its own way */
    const int32_t *study_of; /* each annotation's; NULL for one study */
} ca_label_features;

static inline int32_t ca_study_of_label(const ca_label_features *features, int64_t annotation) {
    return features->study_of ? features->study_of[annotation] : 0;
}

typedef struct {
    ca_label_features features;
    const ca_ontology *ontology; /* for names alone; may be NULL */
    const int32_t *term_of;      /* with it, each annotation's term or a number below 0 */
    const ca_tree *old;          /* whose lineages ca_lineages_keep gave the tree, or NULL */
    const ca_labelled *labelled; /* if markers are found from these, names take only those */
} ca_lineage_evidence;

/*
 * Groups each node's children into named lineages, which are numbered after the other nodes. No
 * relation between annotations changes. With an old tree, new nodes first join its lineages where
 * they fit, and a new lineage must have a new node in it.
 */
CA_CHECKED ca_status ca_lineages_find(ca_arena *arena, const ca_lineage_settings *settings,
                                      const ca_lineage_evidence *evidence, ca_tree *tree);

#endif
