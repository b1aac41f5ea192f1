#include "methods/scsorterdl/fit.h"

#include "base/order.h"
#include "base/random.h"

enum { MEMBERS_PER_DIRICHLET = 10 };

/* Keeps every gene within reach of a member that needs them all. */
#define LEAST_WEIGHT 1e-30

/* -log p of a two-sided test. Where p nears underflow, it is the tail's leading term. */
static double score_of(double z) {
    const double x = fabs(z) / sqrt(2);
    return fmax(LEAST_WEIGHT, x < 25 ? -log(erfc(x)) : x * x + log(x * sqrt(acos(-1))));
}

/* Marsaglia and Tsang (2000), who draw at shape + 1 and scale down. */
static double draw_gamma(uint64_t key, double shape) {
    const double d = shape + 2.0 / 3, scale = pow(ca_random_uniform(key, 0), 1 / shape);
    for (uint64_t attempt = 1;; attempt++) {
        const uint64_t own = ca_random(key, attempt);
        const double x = ca_random_normal(own, 0), v = pow(1 + x / sqrt(9 * d), 3);
        if (v > 0 && log(ca_random_uniform(own, 2)) < x * x / 2 + d - d * v + d * log(v))
            return d * v * scale;
    }
}

/* One of the genes whose `open` is 1, in proportion to its weight. */
static int64_t draw_gene(const double *weights, const double *open, int64_t genes, double uniform) {
    double left = 0;
#pragma omp simd reduction(+ : left)
    for (int64_t gene = 0; gene < genes; gene++)
        left += open[gene] * weights[gene];
    left *= uniform;
    int64_t drawn = 0;
    for (int64_t gene = 0; gene < genes && left > 0; gene++) {
        left -= open[gene] * weights[gene];
        drawn = open[gene] > 0 ? gene : drawn;
    }
    return drawn;
}

/* The rows of `weights` take turns to draw. */
static void draw_member(const ca_swarm *swarm, int64_t member, uint64_t key, const double *weights,
                        int64_t rows, double *open) {
    for (int64_t gene = 0; gene < swarm->genes; gene++)
        open[gene] = 1;
    for (int64_t at = 0, turn = member * swarm->width; at < swarm->width; at++, turn++)
        open[draw_gene(weights + turn % rows * swarm->genes, open, swarm->genes,
                       ca_random_uniform(key, (uint64_t)turn))] = 0;
    int32_t *next = swarm->member_genes + member * swarm->width;
    for (int32_t gene = 0; gene < swarm->genes; gene++)
        if (open[gene] == 0)
            *next++ = gene;
}

ca_status ca_genes_draw_weighted(const ca_context *context, ca_arena *arena,
                                 ca_gene_sampler sampler, const double *z, ca_swarm *swarm) {
    CA_ARENA(scratch, context->error);
    const int64_t genes = swarm->genes, types = swarm->types;
    const int64_t rows = sampler == CA_GENES_BY_P_VALUE ? types : 1;
    double *weights, *medians, *scores, *open;
    CA_NEW_UNSET(&scratch, weights, types * genes);
    CA_NEW_UNSET(&scratch, medians, genes);
    CA_NEW_UNSET(&scratch, scores, types);
    CA_NEW_UNSET(&scratch, open, genes);
    CA_NEW(arena, swarm->member_genes, swarm->members * swarm->width);
    for (int64_t gene = 0; gene < genes; gene++) {
        for (int64_t type = 0; type < types; type++)
            weights[type * genes + gene] = scores[type] =
                score_of(z[swarm->columns[gene] * types + type]);
        medians[gene] = ca_quantile(scores, types, 0.5);
    }
    const uint64_t key = ca_random_key(context->seed, "swarm genes");
    const uint64_t gammas = ca_random_key(context->seed, "swarm dirichlet");
    for (int64_t member = 0; member < swarm->members; member++) {
        /* Gamma draws are a Dirichlet draw but for their sum, which does not matter. */
        if (sampler == CA_DIRICHLET_GENES && member % MEMBERS_PER_DIRICHLET == 0)
            for (int64_t gene = 0; gene < genes; gene++)
                weights[gene] =
                    LEAST_WEIGHT +
                    draw_gamma(ca_random(gammas, (uint64_t)(member * genes + gene)), medians[gene]);
        draw_member(swarm, member, key, weights, rows, open);
    }
    return CA_OK;
}
