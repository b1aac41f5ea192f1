/* Reads the studies' matrices, finds out what their values are, and normalizes them. */
#ifndef CA_PIPELINE_MATRIX_EXPRESSION_H
#define CA_PIPELINE_MATRIX_EXPRESSION_H

#include "pipeline/matrix/genes.h"
#include "preprocess/values.h"

enum { CA_TARGET_TOTAL = 10000 };

/* Which genes make up the total that a cell is scaled by. */
typedef enum {
    CA_TOTAL_SHARED, /* those that are kept, so a file cut to fewer genes stays comparable */
    CA_TOTAL_ALL     /* all that its file has, as in the papers */
} ca_total_genes;

typedef struct {
    ca_total_genes total_genes;
    int64_t fit_cells;
    bool only_to_fit; /* no option: the matrix comes narrowed to the sample, which saves memory */
} ca_expression_settings;

extern const ca_option_group ca_expression_options;

typedef struct {
    ca_slabs *values;        /* this rank's cells: log1p of counts scaled to 10,000 */
    ca_names genes;          /* the columns */
    ca_names aliases;        /* after a join: a second name for each, or "" */
    const ca_gene_map *maps; /* after a match: each file's, by argument */
    bool *is_empty;          /* for every cell of every rank: it has no counts in these genes */

    /*
     * The cells to fit on or to map, which stay in memory in preference to others: for every cell
     * of every rank, and for this rank's as ca_slabs_open_some takes them.
     */
    bool *is_sampled;
    int32_t *sample;
    bool only_to_fit; /* as it was read */

    /*
     * For this rank's cells, what gives counts back. A value v was expm1(v) total / 10,000 in the
     * file, once any logarithm was undone; `least` is the cell's least such value above 0.
     */
    double *totals, *least;
    ca_value_kind *kinds;
} ca_expression;

/* Joins the files on the genes that all of them have. */
CA_CHECKED ca_status ca_expression_join(ca_run *run, const ca_studies *studies,
                                        const ca_expression_settings *settings,
                                        ca_expression *expression);

/* Not collective. This rank's part of `group_of`, with -1 for cells that are not sampled. */
CA_CHECKED ca_status ca_expression_sample(ca_arena *arena, const ca_expression *expression,
                                          ca_share cells, const int32_t *group_of, int32_t **own);

/* With more files than this, notes do not tell how many genes each one has. */
enum { CA_NOTED_FILES = 8 };

/* The genes of a model, and each one's mean share of a reference cell's total. */
typedef struct {
    ca_names genes;
    const float *shares;
    ca_total_genes total_genes;
    const int32_t *kept; /* the only genes to become columns, in order; NULL for all */
    int64_t kept_count;
    ca_names aliases; /* a second name for each gene, or none at all */
    int64_t types;
} ca_reference_genes;

/*
 * Matches each file on its own with a reference's genes: (*measured)[f * genes + g] says whether
 * studies->files[f] has gene g.
 */
CA_CHECKED ca_status ca_expression_match(ca_run *run, const ca_studies *studies,
                                         const ca_reference_genes *reference,
                                         ca_expression *expression, bool **measured);

/*
 * Then reads the files on those genes, which become the columns. With CA_TOTAL_SHARED, a cell's
 * total over them becomes what they add up to in a mean reference cell.
 */
CA_CHECKED ca_status ca_expression_read(ca_run *run, const ca_studies *studies,
                                        const ca_reference_genes *reference, const bool *measured,
                                        ca_expression *expression);

#endif
