/* The cells to label, on a model's genes. */
#ifndef CA_ANNOTATE_QUERY_H
#define CA_ANNOTATE_QUERY_H

#include "expression/expression.h"
#include "model/model.h"

typedef struct {
    const ca_dataset *dataset;
    ca_expression expression; /* its columns are the model's genes, or the screened ones */
    bool adapts;
    ca_groups samples;    /* to adapt to within their batches; all zeros for none */
    const bool *left_out; /* cells of every rank whose results are not wanted; may be NULL */

    /* From matching and reading; a model's own reference has neither. */
    bool *measured;       /* files by screened genes: those of each file's poorest cells */
    double *whole_shares; /* of this rank's cells, that their totals stand for; NULL for all 1 */
} ca_query;

/* What ca_query_read reads. Cells that are labelled alone need only the screened genes. */
ca_reference_genes ca_genes_of_model(const ca_model *model, bool adapts);

/*
 * Not collective. Matches the data set that the query comes with to the model's genes, and refuses
 * a file that has too few of them.
 */
CA_CHECKED ca_status ca_query_match(const ca_context *context, ca_arena *arena,
                                    const ca_model *model, ca_query *query);

/* The same before there is a model: of a reference that is planned, with so many genes screened. */
CA_CHECKED ca_status ca_query_foresee(const ca_context *context, ca_arena *arena,
                                      const ca_expression *reference, int64_t screened,
                                      ca_query *query);

/* Then reads it on those genes. */
CA_CHECKED ca_status ca_query_read(const ca_context *context, ca_arena *arena,
                                   const ca_model *model, ca_query *query);

/* Not collective. Cuts the expression down to the screened genes, unless it is already. */
CA_CHECKED ca_status ca_query_screen(ca_arena *arena, const ca_model *model, ca_query *query);

/* How many of the screened genes a file has, by its place among the arguments. */
static inline int64_t ca_measured_in_file(const ca_query *query, const ca_model *model,
                                          int64_t file) {
    return ca_count_genes(query->measured + file * model->screened_count, model->screened_count);
}

/* How many counts cells have, whatever their values were scaled to. */

/* The geometric mean of each group's cells. Later groups count as the last, negative ones as none.
 */
CA_CHECKED ca_status ca_typical_depths(ca_comm *comm, const ca_expression *expression,
                                       ca_share cells, const int32_t *group_of, int64_t groups,
                                       double *depths);

/*
 * For every cell of every rank: whether it has too few counts to tell its type. `fewest` are those
 * of a whole cell; a query or a reference of few genes needs fewer.
 */
CA_CHECKED ca_status ca_find_empty_droplets(ca_comm *comm, ca_arena *arena, const ca_model *model,
                                            const ca_query *query, double fewest, bool **is_empty);

#endif
