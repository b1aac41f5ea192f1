/* Reads the studies' matrices, finds out what their values are, and normalizes them. */
#ifndef CA_EXPRESSION_EXPRESSION_H
#define CA_EXPRESSION_EXPRESSION_H

#include "dataset/dataset.h"
#include "expression/assays.h"
#include "expression/genes.h"
#include "expression/measured_genes.h"
#include "preprocess/value_kinds.h"

/* Finds out what the values of each batch of each file are. */

typedef struct {
    ca_file_batch *batches;
    int64_t count;
    ca_values values;            /* with a kind for each of those */
    ca_names lines;              /* what was found, for the user; brief if batches are many */
    const ca_study_file *scaled; /* a file with scaled values, or NULL */
    const char *sign;            /* what it has that shows so */
} ca_detected_values;

/* Collective.  */
CA_CHECKED ca_status ca_detect_values(const ca_context *context, ca_arena *arena,
                                      const ca_dataset *dataset, const double *facts,
                                      ca_detected_values *detected);

/* Which genes make up the total that a cell is scaled by. */
typedef enum {
    CA_TOTAL_SHARED, /* those of the core, so that batches with other genes stay comparable */
    CA_TOTAL_ALL     /* all that its file has, as in the papers */
} ca_total_genes;

typedef struct {
    ca_total_genes total_genes;
    int64_t fit_cells;
    bool only_to_fit;  /* the matrix comes narrowed to the sample, which saves memory */
    bool is_reference; /* the sample is for a model alone, so many labels need not each be in each
                          batch */
} ca_expression_settings;

typedef struct {
    ca_slabs *values;        /* this rank's cells: log1p of counts scaled to 10,000 */
    ca_names genes;          /* the columns */
    ca_names aliases;        /* after a join: a second name for each, or "" */
    ca_coverage coverage;    /* of the columns */
    const ca_gene_map *maps; /* each file's, by argument, to the genes before any were selected */
    ca_assays assays;        /* after a join; of those genes too */
    bool *is_empty;          /* for every cell of every rank: it has no counts towards its total */

    /*
     * The cells to fit on or to map, which stay in memory in preference to others: for every cell
     * of every rank, and for this rank's as ca_slabs_open_some takes them.
     */
    bool *is_sampled;
    int32_t *sample;
    bool only_to_fit; /* as it was read */

    /*
     * For this rank's cells, what gives counts back. A value v was expm1(v) total / 10,000 in the
     * file, once any logarithm was undone; `least` is such a value that stands for one count.
     */
    double *totals, *least;
    double *file_totals; /* over all of the file's genes */
    ca_value_kind *kinds;

    /* What reading found. */
    ca_detected_values detected;
    ca_padded_batches padded;
    int64_t sampled_cells, empty_cells;
} ca_expression;

/* Joins the files on every gene that any of them has. */
CA_CHECKED ca_status ca_expression_join(const ca_context *context, ca_arena *arena,
                                        const ca_dataset *dataset,
                                        const ca_expression_settings *settings,
                                        ca_expression *expression);

/* Not collective. Its first half, which reads no matrix: the genes, their maps and the sample. */
CA_CHECKED ca_status ca_expression_plan(const ca_context *context, ca_arena *arena,
                                        const ca_dataset *dataset,
                                        const ca_expression_settings *settings,
                                        ca_expression *expression);

/* Not collective. Whether the files' genes allow a join. It prints nothing. */
bool ca_expression_can_join(const ca_context *context, const ca_dataset *dataset);

/*
 * Reads the assays of an overlap again, on its genes, which then make up the totals. Other cells
 * may come empty. `joined` is as it was before any genes were selected, but for its values.
 */
CA_CHECKED ca_status ca_expression_of_overlap(const ca_context *context, ca_arena *arena,
                                              const ca_dataset *dataset,
                                              const ca_expression *joined,
                                              ca_total_genes total_genes, const ca_overlap *overlap,
                                              ca_expression *expression);

/* Not collective. Numbers the marked genes, with -1 for the others, and lists them. */
CA_CHECKED ca_status ca_number_genes(ca_arena *arena, const bool *is_kept, int64_t genes,
                                     int32_t **number_of, ca_ints *kept);

/* Not collective. Cuts the expression to the columns that are marked. */
CA_CHECKED ca_status ca_expression_keep(ca_arena *arena, const ca_dataset *dataset,
                                        const bool *is_kept, ca_expression *expression);

/* Not collective. Cuts the names and the coverage, for values that have only these columns. */
CA_CHECKED ca_status ca_expression_rename(ca_arena *arena, const ca_dataset *dataset,
                                          const int32_t *columns, int64_t count,
                                          ca_expression *expression);

/* Not collective. This rank's part of `group_of`, with -1 for cells that are not sampled. */
CA_CHECKED ca_status ca_expression_sample(ca_arena *arena, const ca_expression *expression,
                                          ca_share cells, const int32_t *group_of, int32_t **own);

/* Reads studies on the genes of a model. */

/* The genes of a model, and each one's mean share of a reference cell's total. */
typedef struct {
    ca_names genes;
    const float *shares;
    ca_total_genes total_genes;
    const int32_t *kept; /* the only genes to become columns, in order; NULL for all */
    int64_t kept_count;
    ca_names aliases; /* a second name for each gene, or none at all */
} ca_reference_genes;

/* Matches each file on its own with a reference's genes. It reads no matrix. */
CA_CHECKED ca_status ca_expression_match(const ca_context *context, ca_arena *arena,
                                         const ca_dataset *dataset,
                                         const ca_reference_genes *reference,
                                         ca_expression *expression);

/*
 * Then reads the files on those genes, which become the columns. With CA_TOTAL_SHARED, a cell's
 * total over the ones that it measured becomes what they add up to in a mean reference cell. The
 * names and the coverage stay those of all genes, even if only some are kept.
 */
CA_CHECKED ca_status ca_expression_read(const ca_context *context, ca_arena *arena,
                                        const ca_dataset *dataset,
                                        const ca_reference_genes *reference,
                                        ca_expression *expression);

#endif
