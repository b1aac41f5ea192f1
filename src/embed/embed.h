/*
 * From a data set to one embedding of its cells: read the matrix, choose genes, embed. `fitted`
 * covers all cells, and those that are negative in it take no part in any fit.
 */
#ifndef CA_EMBED_EMBED_H
#define CA_EMBED_EMBED_H

#include "expression/expression.h"
#include "integrate/integrate.h"
#include "methods/scvi/scvi.h"

/* More batches than this vote on the variable genes in runs, as each has too few fitted cells. */
enum { CA_MOST_VOTERS = 256 };

typedef enum {
    CA_INTEGRATE_AUTO,
    CA_INTEGRATE_HARMONY,
    CA_INTEGRATE_SCVI,
    CA_INTEGRATE_PCA
} ca_integration;

typedef struct {
    ca_integration method;
    const char *given; /* the key of an embedding that the files have, which needs no genes */
    int64_t variable_genes, components;
    ca_harmony_settings harmony;
    ca_scvi_settings scvi;
    ca_expression_settings expression;
} ca_embed_settings;

typedef struct {
    ca_matrix rows;  /* of this rank's cells */
    ca_matrix plain; /* for a visitor: with CA_INTEGRATE_AUTO those before Harmony, else the same */

    int64_t variable_genes; /* of the core */
    int64_t harmony_rounds;
    int64_t recovered_cells; /* whose counts scVI got from normalized values */
    ca_scvi_summary scvi;
    ca_overlaps overlaps;            /* none if the embedding is given */
    ca_mixing of_batches, of_donors; /* the latter only if batches have several donors */
} ca_embedding;

/* Not collective. Refuses what would fail only once the matrix has been read. */
CA_CHECKED ca_status ca_embed_check(const ca_embed_settings *settings, const ca_dataset *dataset,
                                    ca_error *error);

/* Reads every gene. Unless the embedding is given, cells without counts leave `fitted`. */
CA_CHECKED ca_status ca_embed_read(const ca_context *context, ca_arena *arena,
                                   const ca_embed_settings *settings, const ca_dataset *dataset,
                                   int32_t *fitted, ca_expression *expression);

/* Cuts the expression to the variable genes of its core. */
CA_CHECKED ca_status ca_embed_choose_genes(const ca_context *context, ca_arena *arena,
                                           const ca_embed_settings *settings,
                                           const ca_dataset *dataset, const int32_t *fitted,
                                           ca_expression *expression);

/* The batches of one overlap, integrated. */
typedef struct {
    int32_t *fitted; /* of their cells alone, without those that are left over from their assays */
    const bool *to_compare; /* batches by batches: the pairs that this view is the best for */
    int64_t genes;
    ca_matrix embedding, plain;
} ca_view;

typedef struct {
    ca_status (*visit)(void *state, const ca_view *view); /* or NULL */
    void *state;
} ca_view_visitor;

/*
 * Embeds all cells, and frees the expression's values. `joined` is the expression as it was read,
 * before it was cut to `chosen`. With a given embedding, which is the only view, both may be empty.
 */
CA_CHECKED ca_status ca_embed(const ca_context *context, ca_arena *arena,
                              const ca_embed_settings *settings, const ca_dataset *dataset,
                              int32_t *fitted, const ca_expression *joined,
                              const ca_expression *chosen, ca_view_visitor visitor,
                              ca_embedding *result);

/* Its step for one view, which integrates the fitted cells and projects the others. */
CA_CHECKED ca_status ca_embed_view(const ca_context *context, ca_arena *arena,
                                   const ca_embed_settings *settings, const ca_dataset *dataset,
                                   const int32_t *fitted, const ca_expression *expression,
                                   bool keeps_plain, ca_embedding *result);
CA_CHECKED ca_status ca_embed_scvi(const ca_context *context, ca_arena *arena,
                                   ca_scvi_settings settings, const ca_dataset *dataset,
                                   const int32_t *fitted, const ca_expression *expression,
                                   ca_embedding *result);

#endif
