/*
 * Scaling gives every gene a spread of 1, so the rarer a gene is, the larger its values become. In
 * expression it is the other way round. A sample's spreads are noisy, so medians are compared.
 */
#include "preprocess/scaling.h"

#include "base/order.h"

#include <math.h>

enum { FEWEST_CELLS = 30, FEWEST_GENES = 5, FEWEST_SEEN = 3, FEWEST_AT_CEILING = 10 };

typedef double (*gene_measure)(ca_gene_sums gene, double cells);

static double height(ca_gene_sums gene, double cells) {
    (void)cells;
    return gene.sum / gene.seen;
}

static double deviation(ca_gene_sums gene, double cells) {
    const double mean = gene.sum / cells;
    return sqrt(fmax(0, gene.squares / cells - mean * mean));
}

static double root_mean_square(ca_gene_sums gene, double cells) {
    return sqrt(gene.squares / cells);
}

typedef struct {
    const ca_gene_sums *genes;
    int64_t count;
    double cells, *keys;
    int64_t *order;
} sample;

/* Over the genes that a share of the cells in that range has. NaN if they are too few. */
static double quantile(const sample *self, gene_measure measure, const double *range, double rank) {
    int64_t found = 0;
    for (const ca_gene_sums *gene = self->genes; gene < self->genes + self->count; gene++)
        if (gene->seen >= fmax(FEWEST_SEEN, range[0] * self->cells) &&
            gene->seen <= range[1] * self->cells)
            self->keys[found++] = measure(*gene, self->cells);
    ca_order_rising(self->keys, found, self->order);
    return found < FEWEST_GENES ? NAN : self->keys[self->order[(int64_t)(rank * (double)found)]];
}

static bool is_near_one(double value, double factor) {
    return value < factor && value > 1 / factor;
}

static bool all_have_one(const sample *self, gene_measure spread) {
    const double frequent[] = {0.1, 1};
    return is_near_one(quantile(self, spread, frequent, 0.25), 1.1) &&
           is_near_one(quantile(self, spread, frequent, 0.75), 1.1);
}

/*
 * Clipping, as by scanpy's max_value, spoils the spreads, but piles genes up at one round number,
 * or most of them at any. If logarithms are clipped, it is the common genes that get there.
 */
static bool share_ceiling(const sample *self, double ceiling) {
    double found = 0, seen = 0, hit = 0, seen_of_hit = 0, near = 0;
    for (const ca_gene_sums *gene = self->genes; gene < self->genes + self->count; gene++) {
        const bool hits = gene->greatest == ceiling;
        found += gene->seen > 0;
        seen += gene->seen;
        hit += hits;
        seen_of_hit += hits ? gene->seen : 0;
        near += !hits && gene->greatest > ceiling - 0.11; /* a step of rounded logarithms */
    }
    return hit >= FEWEST_AT_CEILING && hit > 2 * near && seen_of_hit * found < 1.5 * seen * hit &&
           (fmod(ceiling, 0.5) == 0 || (self->cells >= FEWEST_CELLS && 2 * hit > found));
}

ca_status ca_genes_are_scaled(const ca_gene_sums *genes, int64_t count, int64_t cells,
                              ca_error *error, bool *are_scaled) {
    CA_ARENA(scratch, error);
    const double rare[] = {0.02, 0.1}, common[] = {0.15, 0.6};
    sample self = {genes, count, .cells = (double)cells};
    CA_NEW_UNSET(&scratch, self.keys, count);
    CA_NEW_UNSET(&scratch, self.order, count);
    double greatest = 0;
    for (int64_t gene = 0; gene < count; gene++)
        greatest = fmax(greatest, genes[gene].greatest);
    const bool by_range = fabs(greatest - 1) < 1e-6;
    const bool rare_are_higher =
        quantile(&self, height, rare, 0.5) > 1.3 * quantile(&self, height, common, 0.5) &&
        is_near_one(quantile(&self, deviation, rare, 0.5), 1.6) &&
        is_near_one(quantile(&self, deviation, common, 0.5), 1.6);
    /* A panel may have no rare genes. scanpy divides by the deviation, and R by the other. */
    const bool all_alike = all_have_one(&self, deviation) || all_have_one(&self, root_mean_square);
    *are_scaled = share_ceiling(&self, greatest) ||
                  (cells >= FEWEST_CELLS && (by_range || rare_are_higher || all_alike));
    return CA_OK;
}
