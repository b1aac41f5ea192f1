#include "methods/scsorterdl/voter.h"

void ca_swarm_weigh_votes(const ca_swarm *swarm, double *votes) {
    const int64_t types = swarm->types, size = ca_swarm_head_size(swarm);
    for (int64_t type = 0; type < types; type++) {
        const int64_t owner = swarm->variant.voter == CA_COMMON_VOTES ? 0 : type;
        const float *logits = swarm->heads + owner * (size / types) + CA_HEAD_VOTE;
        double largest = -INFINITY, total = 0;
        for (int64_t member = 0; member < swarm->members; member++)
            if (swarm->counts[member * types + type] > 0)
                largest = fmax(largest, logits[member * size]);
        for (int64_t member = 0; member < swarm->members; member++)
            if (swarm->counts[member * types + type] > 0)
                total += votes[member * types + type] = exp(logits[member * size] - largest);
        for (int64_t member = 0; total > 0 && member < swarm->members; member++)
            votes[member * types + type] /= total;
    }
}

static double share_of(const ca_swarm *swarm, int64_t member, int64_t type) {
    double cells = 0;
    for (int64_t other = 0; other < swarm->types; other++)
        cells += swarm->counts[member * swarm->types + other];
    return swarm->counts[member * swarm->types + type] / fmax(cells, 1);
}

static ca_status make_linear(ca_arena *arena, ca_swarm *swarm) {
    const int64_t packed = ca_triangle(swarm->width);
    const float *next = swarm->covariances;
    CA_NEW(arena, swarm->covariances, swarm->members * packed);
    swarm->variant.discriminant = CA_LDA;
    for (int64_t member = 0; member < swarm->members; member++)
        for (int64_t type = 0; type < swarm->types; type++) {
            const float share = (float)share_of(swarm, member, type);
            for (int64_t at = 0; at < packed; at++)
                swarm->covariances[member * packed + at] += share * *next++;
        }
    return CA_OK;
}

static ca_status add_member(const ca_swarm *swarm, int64_t member, const float *coefficients,
                            ca_error *error, const ca_explanation *sums) {
    CA_ARENA(scratch, error);
    const int64_t types = swarm->types, width = swarm->width;
    const float *means = swarm->means + member * types * width;
    double *grand;
    CA_NEW(&scratch, grand, width);
    for (int64_t type = 0; type < types; type++) {
        const double share = share_of(swarm, member, type);
        for (int64_t at = 0; at < width; at++)
            grand[at] += share * means[type * width + at];
    }
    for (int64_t type = 0; type < types; type++)
        for (int64_t at = 0; swarm->counts[member * types + type] > 0 && at < width; at++) {
            const int64_t to = type * swarm->genes + swarm->member_genes[member * width + at];
            const double apart = means[type * width + at] - grand[at];
            sums->evidence[to] +=
                sums->votes[member * types + type] * coefficients[type * width + at] * apart;
            sums->differences[to] = apart;
        }
    return CA_OK;
}

static ca_status find_overlap(const ca_swarm *swarm, ca_error *error, ca_explanation *explanation) {
    CA_ARENA(scratch, error);
    int64_t *takers, shared = 0;
    CA_NEW(&scratch, takers, swarm->genes);
    for (int64_t at = 0; at < swarm->members * swarm->width; at++) {
        explanation->genes_used += !takers[swarm->member_genes[at]];
        shared += takers[swarm->member_genes[at]]++;
    }
    explanation->gene_overlap =
        (double)shared / (double)ca_max(1, ca_triangle(swarm->members - 1) * swarm->width);
    return CA_OK;
}

ca_status ca_swarm_explain(const ca_context *context, ca_arena *arena, const ca_swarm *swarm,
                           ca_explanation *explanation) {
    CA_ARENA(scratch, context->error);
    CA_REQUIRE(context->error, swarm->held.count == swarm->members);
    *explanation = (ca_explanation){0};
    CA_NEW(arena, explanation->votes, swarm->members * swarm->types);
    CA_NEW(arena, explanation->evidence, swarm->types * swarm->genes);
    CA_NEW(arena, explanation->differences, swarm->types * swarm->genes);
    ca_swarm_weigh_votes(swarm, explanation->votes);
    ca_swarm linear = *swarm;
    ca_discriminants solved;
    if (swarm->variant.discriminant == CA_QDA)
        CA_TRY(make_linear(&scratch, &linear));
    CA_TRY(ca_swarm_solve(context, &scratch, &linear, NULL, &solved));
    for (int64_t member = 0; member < swarm->members; member++)
        CA_TRY(add_member(swarm, member, CA_ROWS(solved.coefficients, member, 1).data,
                          context->error, explanation));
    return find_overlap(swarm, context->error, explanation);
}
