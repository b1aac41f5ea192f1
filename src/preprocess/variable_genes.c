#include "preprocess/preprocess.h"

#include "base/order.h"

#include <math.h>

enum { BINS = 20 };

typedef struct {
    double count, mean, scatter;
} running;

static void include(running *values, double value) {
    const double step = value - values->mean;
    values->mean += step / ++values->count;
    values->scatter += step * (value - values->mean);
}

/* Bins are of equal width and closed above, as pandas.cut makes them. */
static int bin_of(double level, double least, double most) {
    const double place = most > least ? ceil((level - least) / (most - least) * BINS) - 1 : 0;
    return (int)fmin(BINS - 1, fmax(0, place));
}

/* One batch's log dispersions, standardized within bins of log mean. NaN where there is none. */
static void score_genes(const double *means, const double *variances, int64_t genes,
                        double *scores) {
    double least = INFINITY, most = -INFINITY;
    for (int64_t gene = 0; gene < genes; gene++)
        if (means[gene] > 0) {
            least = fmin(least, means[gene]);
            most = fmax(most, means[gene]);
        }
    least = log1p(least);
    most = log1p(most);
    running bins[BINS] = {0};
    for (int64_t gene = 0; gene < genes; gene++) {
        scores[gene] = variances[gene] > 0 ? log(variances[gene] / means[gene]) : NAN;
        if (variances[gene] > 0)
            include(&bins[bin_of(log1p(means[gene]), least, most)], scores[gene]);
    }
    for (int64_t gene = 0; gene < genes; gene++)
        if (variances[gene] > 0) {
            const running *bin = &bins[bin_of(log1p(means[gene]), least, most)];
            const double spread = sqrt(bin->scatter / fmax(1, bin->count - 1));
            const double alone = bin->count == 1;
            scores[gene] = spread > 1e-9 ? (scores[gene] - bin->mean) / spread : alone;
        }
}

typedef struct {
    double votes, score_sum, scored;
    bool varies;
} tally;

/* Scores that differ only by the order of a sum must tie, on any number of ranks. */
static double rounded(double score) {
    return round(score * 1e8) / 1e8;
}

static void vote(const double *means, const double *scores, int64_t genes, int64_t wanted,
                 double *keys, int64_t *order, tally *tallies) {
    int64_t count = 0;
    for (int64_t gene = 0; gene < genes; gene++)
        if (!isnan(scores[gene]))
            keys[count++] = -rounded(scores[gene]);
    if (!count)
        return;
    ca_order_least(keys, count, ca_min(count, wanted), order);
    const double cut = -keys[order[ca_min(count, wanted) - 1]];
    for (int64_t gene = 0; gene < genes; gene++) {
        /* scanpy scores a gene that the batch does not express as 0. */
        tallies[gene].scored += means[gene] == 0 || !isnan(scores[gene]);
        if (!isnan(scores[gene])) {
            tallies[gene].votes += rounded(scores[gene]) >= cut;
            tallies[gene].score_sum += scores[gene];
        }
    }
}

/* A gene that is constant within every batch may still differ between them. */
static void find_varying(const ca_moments *moments, int64_t batches, int64_t genes,
                         tally *tallies) {
    for (int64_t batch = 0, first = -1; batch < batches; batch++) {
        if (!moments->cells[batch])
            continue;
        first = first < 0 ? batch : first;
        for (int64_t gene = 0; gene < genes; gene++) {
            const double mean = moments->means[batch * genes + gene];
            tallies[gene].varies |= moments->variances[batch * genes + gene] > 0 ||
                                    fabs(mean - moments->means[first * genes + gene]) > 1e-5 * mean;
        }
    }
}

ca_status ca_variable_genes(const ca_context *context, ca_slabs *values, const int32_t *batch_of,
                            int64_t batches, const bool *is_candidate, int64_t wanted,
                            bool *is_chosen) {
    CA_ARENA(scratch, context->error);
    const int64_t genes = ca_slabs_cols(values);
    ca_moments moments;
    CA_TRY(ca_gene_moments(context, &scratch, values, batch_of, batches, true, &moments));
    double *scores, *keys;
    int64_t *order;
    tally *tallies;
    CA_NEW(&scratch, scores, genes);
    CA_NEW(&scratch, keys, genes);
    CA_NEW(&scratch, order, genes);
    CA_NEW(&scratch, tallies, genes);
    for (int64_t batch = 0; is_candidate && batch < batches; batch++)
        for (int64_t gene = 0, at = batch * genes; gene < genes; gene++, at++)
            if (!is_candidate[gene])
                moments.means[at] = moments.variances[at] = 0;
    find_varying(&moments, batches, genes, tallies);
    for (int64_t batch = 0; genes > wanted && batch < batches; batch++) {
        const double *means = moments.means + batch * genes;
        score_genes(means, moments.variances + batch * genes, genes, scores);
        vote(means, scores, genes, wanted, keys, order, tallies);
    }
    /* No score is as large as the square root of the number of genes, so votes come first. */
    for (int64_t gene = 0; gene < genes; gene++) {
        const tally *own = &tallies[gene];
        const double score = own->scored > 0 ? rounded(own->score_sum / own->scored) : -4000;
        keys[gene] = own->varies ? -(1e4 * own->votes + score) : INFINITY;
        is_chosen[gene] = false;
    }
    if (genes)
        ca_order_least(keys, genes, ca_min(wanted, genes), order);
    for (int64_t at = 0; at < ca_min(wanted, genes) && tallies[order[at]].varies; at++)
        is_chosen[order[at]] = true;
    return CA_OK;
}
