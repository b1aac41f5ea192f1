#include "methods/scsorterdl/fit.h"

#include "base/random.h"
#include "comm/checkpoint.h"

/* The scores kept for the heads by default, and the most types that get linear heads. */
enum { HEAD_SCORES = 32 << 20, MOST_LINEAR_TYPES = 64 };

enum { SMALLEST_POOL = 1024 };

static ca_status keep_scores(ca_checkpoint *checkpoint, void *state) {
    const ca_doubles *scores = state;
    return CA_KEEP(checkpoint, scores->data, scores->count);
}

static ca_status screen_genes(const ca_context *context, ca_arena *arena, int64_t genes_per_type,
                              const ca_reference *reference, double *z, ca_swarm *swarm) {
    CA_ARENA(scratch, context->error);
    const int64_t columns = ca_slabs_cols(reference->values);
    bool *chosen;
    CA_NEW(&scratch, chosen, columns);
    ca_doubles scores = {z, columns * swarm->types};
    ca_checkpoint *checkpoint;
    CA_TRY(ca_checkpoint_open(context, &scratch, CA_PHASE_FIT, "screening", keep_scores, &scores,
                              &checkpoint));
    if (!ca_checkpoint_was_restored(checkpoint))
        CA_TRY(ca_wilcoxon(context, reference, CA_WILCOXON_PIECE, z));
    CA_TRY(ca_checkpoint_finish(checkpoint));
    CA_TRY(ca_wilcoxon_choose(context->error, z, columns, swarm->types, genes_per_type, chosen));
    CA_NEW(arena, swarm->columns, columns);
    for (int32_t column = 0; column < columns; column++)
        if (chosen[column])
            swarm->columns[swarm->genes++] = column;
    return CA_OK;
}

/*
 * Many genes are split at random into pools, one for each team of members. A member's genes are
 * still a uniform sample of all, but the work of fitting grows with the genes, not their square.
 */
static int64_t count_teams(const ca_swarm *swarm) {
    const int64_t pools = swarm->genes / ca_max(SMALLEST_POOL, 3 * swarm->width);
    return ca_max(1, ca_min(pools, swarm->members));
}

static ca_status draw_genes(const ca_context *context, ca_arena *arena, int64_t teams,
                            ca_swarm *swarm) {
    CA_ARENA(scratch, context->error);
    const uint64_t key = ca_random_key(context->seed, "swarm genes");
    int64_t *order;
    bool *taken;
    CA_NEW_UNSET(&scratch, order, swarm->genes);
    CA_NEW(&scratch, taken, swarm->genes);
    CA_NEW(arena, swarm->member_genes, swarm->members * swarm->width);
    for (int64_t gene = 0; gene < swarm->genes; gene++)
        order[gene] = gene;
    ca_random_shuffle(ca_random_key(context->seed, "swarm pools"), order, swarm->genes,
                      swarm->genes);
    int32_t *next = swarm->member_genes;
    for (int team = 0; team < teams; team++) {
        const ca_share pool = ca_share_of(swarm->genes, 1, team, (int)teams);
        const ca_share members = ca_share_of(swarm->members, 1, team, (int)teams);
        for (int64_t member = members.first; member < members.first + members.count; member++) {
            ca_random_shuffle(ca_random(key, (uint64_t)member), order + pool.first, pool.count,
                              swarm->width);
            for (int64_t at = 0; at < swarm->width; at++)
                taken[order[pool.first + at]] = true;
            for (int32_t gene = 0; gene < swarm->genes; taken[gene++] = false)
                if (taken[gene])
                    *next++ = gene;
        }
    }
    return CA_OK;
}

/* Each head starts by undoing its batch norm, so the untrained swarm is plain members voting. */
static ca_status start_heads(ca_arena *arena, ca_head_kind kind, ca_matrix spreads,
                             ca_swarm *swarm) {
    const int64_t types = swarm->types;
    const bool linear = kind == CA_HEAD_AUTO ? types <= MOST_LINEAR_TYPES : kind == CA_HEAD_LINEAR;
    swarm->inputs = linear ? types : kind != CA_HEAD_NONE;
    CA_NEW(arena, swarm->spreads, swarm->members * types);
    CA_NEW(arena, swarm->heads, swarm->members * ca_swarm_head_size(swarm));
    for (int64_t member = 0, at = 0; member < swarm->members; member++)
        for (int64_t type = 0; type < types; type++, at++) {
            const float spread = spreads.data[member * spreads.stride + type];
            float *weights =
                swarm->heads + at * (CA_HEAD_WEIGHTS + swarm->inputs) + CA_HEAD_WEIGHTS;
            swarm->spreads[at] = swarm->inputs && spread > 1e-6F ? spread : 1;
            if (swarm->inputs)
                weights[linear ? type : 0] = swarm->spreads[at];
        }
    return CA_OK;
}

static int64_t head_cells_of(const ca_swarm_settings *settings, int64_t types) {
    if (settings->training.epochs == 0)
        return 0;
    return settings->head_cells ? settings->head_cells
                                : ca_div_up(HEAD_SCORES, ca_blocked_size(settings->members, types));
}

int64_t ca_swarm_width(const ca_swarm_settings *settings, int64_t screened) {
    const int64_t papers_width = (int64_t)sqrt((double)screened) + 70;
    return ca_min(screened, settings->member_genes ? settings->member_genes : papers_width);
}

ca_status ca_swarm_check(const ca_swarm_settings *settings, int64_t fewest_types,
                         int64_t most_types, int64_t screened, ca_error *error) {
    const int64_t width = ca_swarm_width(settings, screened);
    if (settings->cell_sampler == CA_SPLIT_CELLS && most_types < CA_FEWEST_SPLIT_TYPES)
        return ca_fail(error, "--cell-sampler split needs %d labels or more, not %lld",
                       CA_FEWEST_SPLIT_TYPES, (long long)most_types);
    if (settings->variant.discriminant == CA_QDA &&
        settings->members * fewest_types * width * width > CA_MOST_QDA_NUMBERS)
        return ca_fail(
            error, "QDA's covariances would take over 1 GiB; lower --members or --member-genes");
    return CA_OK;
}

ca_status ca_swarm_fit(const ca_context *context, ca_arena *arena,
                       const ca_swarm_settings *settings, const ca_reference *reference,
                       ca_swarm *swarm, ca_heads_summary *summary) {
    CA_ARENA(scratch, context->error);
    *swarm = (ca_swarm){.types = reference->types,
                        .members = settings->members,
                        .shrinkage = settings->shrinkage,
                        .variant = settings->variant};
    ca_progress_stage(context->progress, "Screening genes");
    double *z;
    CA_NEW_UNSET(&scratch, z, ca_slabs_cols(reference->values) * swarm->types);
    CA_TRY(screen_genes(context, arena, settings->genes_per_type, reference, z, swarm));
    if (!swarm->genes)
        return ca_fail(context->error, "no gene differs between the labels");
    CA_TRY(ca_keep_genes(context->error, reference->values, swarm->columns, swarm->genes));

    ca_progress_stage(context->progress, "Fitting members");
    ca_roles roles;
    ca_discriminants solved;
    CA_TRY(ca_swarm_check(settings, swarm->types, swarm->types, swarm->genes, context->error));
    swarm->width = ca_swarm_width(settings, swarm->genes);
    int64_t teams = count_teams(swarm);
    if (settings->gene_sampler == CA_UNIFORM_GENES) {
        CA_TRY(draw_genes(context, arena, teams, swarm));
    } else {
        teams = teams > 1 ? swarm->members : 1; /* weighted draws keep to no pool */
        CA_TRY(ca_genes_draw_weighted(context, arena, settings->gene_sampler, z, swarm));
    }
    CA_TRY(ca_roles_deal(context, &scratch, reference, settings->folds,
                         head_cells_of(settings, swarm->types), settings->held_out, &roles));
    CA_TRY(ca_samples_choose(context, reference, settings->cell_sampler, &roles));
    CA_TRY(ca_swarm_sum_moments(context, arena, reference, &roles, teams, swarm));
    CA_TRY(ca_swarm_solve(context, &scratch, swarm, NULL, &solved));

    ca_progress_stage(context->progress, "Training heads and votes");
    ca_voter voter;
    CA_TRY(start_heads(arena, settings->head, solved.spreads, swarm));
    CA_TRY(ca_networks_start(context, arena, swarm));
    CA_TRY(ca_voter_new(context->device, &scratch, swarm, solved, &voter));
    CA_TRY(ca_heads_train(context, arena, reference, &roles, &settings->training, settings->alpha,
                          &voter, summary));
    return ca_voter_save_heads(context->device, &voter, swarm);
}
