/* The steps of ca_swarm_fit, in their order. */
#ifndef CA_METHODS_SCSORTERDL_FIT_H
#define CA_METHODS_SCSORTERDL_FIT_H

#include "methods/scsorterdl/voter.h"

/* Wilcoxon rank-sum tests of each type against the rest, exact on any number of ranks. */

/* A good value for `piece`. */
enum { CA_WILCOXON_PIECE = 1 << 20 };

/*
 * Fills z, genes by types, on every rank. Genes are dealt to ranks in rounds. A rank gets about
 * `piece` values a round, or an eighth of its share if that is more: each round reads the matrix.
 */
CA_CHECKED ca_status ca_wilcoxon(const ca_context *context, const ca_reference *reference,
                                 int64_t piece, double *z);

/*
 * Not collective. Marks in `chosen` each type's `wanted` genes of greatest |z|, which are those of
 * least p-value. Ties go to the earlier gene, and a z of 0 is never taken.
 */
CA_CHECKED ca_status ca_wilcoxon_choose(ca_error *error, const double *z, int64_t genes,
                                        int64_t types, int64_t wanted, bool *chosen);

/* The samplers that favour genes by their tests in screening. */

/*
 * Not collective. Fills in member_genes. `z` is ca_wilcoxon's, with a row for each column that
 * the swarm's genes were screened from.
 */
CA_CHECKED ca_status ca_genes_draw_weighted(const ca_context *context, ca_arena *arena,
                                            ca_gene_sampler sampler, const double *z,
                                            ca_swarm *swarm);

/* The cells that a swarm learns from, and the part that each plays. */

typedef enum { CA_HEADS_SKIP, CA_HEADS_TRAIN, CA_HEADS_HOLD_OUT } ca_head_role;

/* For every cell of every rank. */
typedef struct {
    int64_t folds;
    int32_t *fold_of; /* -1 for a cell that no member sees */
    uint8_t *role_of; /* a ca_head_role */
    ca_cell_sampler sampler;
} ca_roles;

/* Of several folds, each member leaves one out. */
static inline bool ca_member_takes(int64_t member, int64_t fold, int64_t folds) {
    return fold < folds && (folds == 1 || member % folds != fold);
}

/*
 * Not collective. Samples about `head_cells` for the heads, holds a share of those out, and deals
 * all cells but the held-out ones into folds. Each of the three is done type by type.
 */
CA_CHECKED ca_status ca_roles_deal(const ca_context *context, ca_arena *arena,
                                   const ca_reference *reference, int64_t folds, int64_t head_cells,
                                   double held_out, ca_roles *roles);

/* The ways of giving members their cells, other than folds that were dealt type by type. */

/* Not collective. Makes freshly dealt roles those of the sampler. */
CA_CHECKED ca_status ca_samples_choose(const ca_context *context, const ca_reference *reference,
                                       ca_cell_sampler sampler, ca_roles *roles);

/* Whether each member draws its own cells, where otherwise it takes some of the folds. */
static inline bool ca_samples_are_own(const ca_roles *roles) {
    return roles->sampler == CA_BALANCED_CELLS || roles->sampler == CA_SPLIT_CELLS;
}

/* Not collective. Such a member's cells, as roles of one fold. */
CA_CHECKED ca_status ca_samples_draw(const ca_context *context, ca_arena *arena,
                                     const ca_reference *reference, const ca_roles *roles,
                                     int64_t member, ca_roles *own);

/*
 * Not collective. Adds this rank's cells to every member's products (device/members.h). Members
 * are split into `teams` as ca_share_of splits them. Any number gives the same result, at a cost
 * that follows the square of the genes that each team has among it. QDA's types are summed apart.
 */
CA_CHECKED ca_status ca_swarm_sum_products(const ca_context *context, const ca_reference *reference,
                                           const ca_roles *roles, const ca_swarm *swarm,
                                           int64_t teams, ca_matrix64 products);

/*
 * Fills in the counts, `held`, means and covariances of a swarm whose members have their genes,
 * which number the reference's columns. Every rank sums over its own cells, and a member's rank
 * receives the sums. `teams` are as above.
 */
CA_CHECKED ca_status ca_swarm_sum_moments(const ca_context *context, ca_arena *arena,
                                          const ca_reference *reference, const ca_roles *roles,
                                          int64_t teams, ca_swarm *swarm);

/* Changes the voter's parameters. `alpha` weighs the members' own losses. */
CA_CHECKED ca_status ca_heads_train(const ca_context *context, ca_arena *arena,
                                    const ca_reference *reference, const ca_roles *roles,
                                    const ca_training_settings *settings, double alpha,
                                    const ca_voter *voter, ca_heads_summary *summary);

#endif
