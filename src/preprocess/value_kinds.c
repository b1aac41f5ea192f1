/*
 * Two signs tell what was done to counts. Cells that were scaled to one total have equal sums once
 * the right logarithm is undone. Cutting genes spoils that, but not the other: a cell's values
 * stay whole multiples of the value that stands for one count, which is mostly its least.
 */
#include "preprocess/value_kinds.h"

#include "base/order.h"

#include <math.h>

enum {
    GREATEST_MULTIPLE = 500, /* above it, float32 cannot show that a ratio is whole */
    FEWEST_WITNESSES = 3,    /* fewer cells may show a sign by chance */
    TINY_GROUP = 10
};

static const int bases[CA_VALUE_KINDS] = {
    [CA_VALUES_LOG1P] = CA_BASE_E, [CA_VALUES_LOG2] = CA_BASE_2, [CA_VALUES_LOG10] = CA_BASE_10};

/* Numbers of cells. A doubtful one has fractions, and no value too large for a logarithm. */
typedef struct {
    int64_t negative, whole, large, doubtful, mostly_whole;
    int64_t tested, multiples[CA_VALUE_KINDS];
} tallies;

/* Over cells with fractions: the greatest sum, and the greatest negated one. */
typedef struct {
    double greatest[CA_VALUE_KINDS], negated[CA_VALUE_KINDS];
} extremes;

const char *ca_value_kind_name(ca_value_kind kind) {
    static const char *const names[] = {"counts", "linear", "log1p", "log2", "log10", "scaled"};
    return names[kind];
}

float ca_value_kind_factor(ca_value_kind kind) {
    return ca_base_factor(bases[kind]);
}

static double made_linear(ca_value_kind kind, double value) {
    const double factor = ca_value_kind_factor(kind);
    return factor != 0 ? expm1(factor * value) : value;
}

static void test_multiples(const double *fact, tallies *tally) {
    if (fact[CA_ROW_GREATEST] < 1.01 * fact[CA_ROW_LEAST])
        return;
    tally->tested++;
    for (ca_value_kind kind = CA_VALUES_LINEAR; kind <= CA_VALUES_LOG10; kind++) {
        const double ratio =
            made_linear(kind, fact[CA_ROW_GREATEST]) / made_linear(kind, fact[CA_ROW_LEAST]);
        tally->multiples[kind] +=
            ratio < GREATEST_MULTIPLE && fabs(ratio - rint(ratio)) < 1e-3 + 1e-5 * ratio;
    }
}

static void weigh_cell(const double *fact, tallies *tally, extremes *extreme) {
    if (fact[CA_ROW_NONZEROS] == 0)
        return;
    tally->negative += fact[CA_ROW_LEAST] < 0;
    if (fact[CA_ROW_FRACTIONS] == 0) {
        tally->whole++;
        return;
    }
    for (ca_value_kind kind = CA_VALUES_LINEAR; kind <= CA_VALUES_LOG2; kind++) {
        extreme->greatest[kind] = fmax(extreme->greatest[kind], fact[CA_ROW_SUMS + bases[kind]]);
        extreme->negated[kind] = fmax(extreme->negated[kind], -fact[CA_ROW_SUMS + bases[kind]]);
    }
    if (fact[CA_ROW_GREATEST] > CA_GREATEST_LOGARITHM) {
        tally->large++;
        return;
    }
    tally->doubtful++;
    tally->mostly_whole += 2 * fact[CA_ROW_FRACTIONS] < fact[CA_ROW_NONZEROS];
    test_multiples(fact, tally);
}

/* The sum that all cells have under a kind, or 0. */
static double common_total(const tallies *tally, const extremes *extreme, ca_value_kind kind) {
    const double greatest = extreme->greatest[kind], least = -extreme->negated[kind];
    const bool is_common =
        tally->doubtful + tally->large >= FEWEST_WITNESSES && greatest < 1.002 * least;
    return is_common ? (greatest + least) / 2 : 0;
}

/* Returns whether either sign shows the kind. */
static bool find_sign(const tallies *tally, const extremes *extreme, ca_value_kind *kind) {
    *kind = CA_VALUES_LINEAR;
    for (ca_value_kind other = CA_VALUES_LOG1P; other <= CA_VALUES_LOG10; other++)
        if (tally->multiples[other] > tally->multiples[*kind])
            *kind = other;
    const int64_t witnesses = tally->multiples[*kind];
    if (4 * witnesses > tally->tested && (witnesses >= FEWEST_WITNESSES || !tally->large))
        return true;
    for (*kind = CA_VALUES_LINEAR; *kind <= CA_VALUES_LOG2; ++*kind)
        if (common_total(tally, extreme, *kind) > 0)
            return true;
    return false;
}

static ca_detected_kind detect(const tallies *tally, const extremes *extreme) {
    ca_detected_kind detected = {.kind = CA_VALUES_LINEAR};
    if (tally->negative)
        return (ca_detected_kind){.kind = CA_VALUES_SCALED};
    if (!tally->doubtful && !tally->large)
        return (ca_detected_kind){.kind = CA_VALUES_COUNTS};
    if (tally->doubtful && !find_sign(tally, extreme, &detected.kind)) {
        detected.is_guess = true;
        /* Counts that were corrected or estimated have fractions too. */
        detected.is_assumed = !tally->large && 2 * tally->mostly_whole < tally->doubtful;
        /* No cell has been sequenced as deeply as this, so such values are not to base e. */
        const bool too_deep = extreme->greatest[CA_VALUES_LOG1P] > 3e7;
        const ca_value_kind logarithm = too_deep ? CA_VALUES_LOG2 : CA_VALUES_LOG1P;
        detected.kind = detected.is_assumed ? logarithm : CA_VALUES_LINEAR;
    }
    detected.total = common_total(tally, extreme, detected.kind);
    if (detected.kind != CA_VALUES_LINEAR)
        detected.unlogged = tally->large + (detected.kind == CA_VALUES_LOG2 ? 0 : tally->whole);
    return detected;
}

static extremes no_extremes(void) {
    extremes none = {0};
    for (int kind = 0; kind < CA_VALUE_KINDS; kind++)
        none.negated[kind] = -INFINITY;
    return none;
}

ca_detected_kind ca_values_detect_alone(const double *facts, int64_t cells) {
    tallies tally = {0};
    extremes extreme = no_extremes();
    for (int64_t cell = 0; cell < cells; cell++)
        weigh_cell(facts + cell * CA_ROW_FACTS, &tally, &extreme);
    return detect(&tally, &extreme);
}

/* Studies that were merged as they came may leave linear cells among logarithms. */
static ca_value_kind kind_of_cell(ca_value_kind of_group, const double *fact) {
    const bool is_whole = fact[CA_ROW_FRACTIONS] == 0;
    const bool is_large = fact[CA_ROW_GREATEST] > CA_GREATEST_LOGARITHM;
    if (ca_value_kind_factor(of_group) == 0)
        return of_group;
    /* The counts 1, 3 and 7 have whole values of log2(1 + x). */
    if (is_whole && (is_large || of_group != CA_VALUES_LOG2))
        return CA_VALUES_COUNTS;
    return is_large ? CA_VALUES_LINEAR : of_group;
}

static bool follows_family(ca_detected_kind detected, const tallies *own, const tallies *family) {
    if (!own->doubtful || own->large || own->negative || family->negative)
        return false;
    return detected.is_assumed ? own->doubtful < TINY_GROUP
                               : own->doubtful < FEWEST_WITNESSES && family->doubtful >= TINY_GROUP;
}

/* Weighs each cell for its group and, in the second half of the arrays, for its family. */
static ca_status detect_groups(const ca_context *context, const double *facts, int64_t cells,
                               ca_value_groups groups, ca_detected_kind *by_group) {
    CA_ARENA(scratch, context->error);
    const int64_t slots = 2 * groups.count;
    tallies *tally;
    extremes *extreme;
    CA_NEW(&scratch, tally, slots);
    CA_NEW(&scratch, extreme, slots);
    for (int64_t slot = 0; slot < slots; slot++)
        extreme[slot] = no_extremes();
    for (int64_t cell = 0; cell < cells; cell++) {
        const int64_t group = groups.group_of[cell];
        const int64_t family = groups.count + groups.family_of[group];
        weigh_cell(facts + cell * CA_ROW_FACTS, &tally[group], &extreme[group]);
        weigh_cell(facts + cell * CA_ROW_FACTS, &tally[family], &extreme[family]);
    }
    CA_TRY(ca_comm_all(context->comm, CA_SUM, (int64_t *)tally,
                       slots * (int64_t)(sizeof *tally / sizeof(int64_t))));
    CA_TRY(ca_comm_all(context->comm, CA_MAX, (double *)extreme,
                       slots * (int64_t)(sizeof *extreme / sizeof(double))));
    for (int64_t group = 0; group < groups.count; group++) {
        const int64_t family = groups.count + groups.family_of[group];
        const ca_detected_kind usual = detect(&tally[family], &extreme[family]);
        by_group[group] = detect(&tally[group], &extreme[group]);
        if (follows_family(by_group[group], &tally[group], &tally[family]))
            by_group[group] = (ca_detected_kind){usual.kind, usual.is_assumed, usual.total,
                                                 .is_guess = usual.is_guess};
    }
    return CA_OK;
}

ca_status ca_values_detect(const ca_context *context, ca_arena *arena, const double *facts,
                           int64_t cells, ca_value_groups groups, ca_values *values) {
    CA_NEW(arena, values->by_group, groups.count);
    CA_NEW_UNSET(arena, values->kinds, cells);
    CA_NEW_UNSET(arena, values->least, cells);
    CA_TRY(detect_groups(context, facts, cells, groups, values->by_group));
    for (int64_t cell = 0; cell < cells; cell++) {
        const double *fact = facts + cell * CA_ROW_FACTS;
        const ca_detected_kind detected = values->by_group[groups.group_of[cell]];
        values->kinds[cell] = kind_of_cell(detected.kind, fact);
        values->least[cell] = made_linear(values->kinds[cell], fact[CA_ROW_LEAST]);
        /* Linear values with no sign of scaling are corrected counts, whose unit is still 1. */
        if (detected.is_guess && detected.kind == CA_VALUES_LINEAR && values->least[cell] > 0)
            values->least[cell] = fmax(values->least[cell], 1);
    }
    return CA_OK;
}

double ca_linear_sum(const double *fact, ca_value_kind kind, bool counted_only) {
    return fact[(counted_only ? CA_ROW_COUNTED_SUMS : CA_ROW_SUMS) + bases[kind]];
}

/*
 * Scaling gives every gene a spread of 1, so the rarer a gene is, the larger its values become. In
 * expression it is the other way round. A sample's spreads are noisy, so medians are compared.
 */

enum { FEWEST_CELLS = 30, FEWEST_GENES = 5, FEWEST_SEEN = 3, FEWEST_AT_CEILING = 10 };

typedef double (*gene_measure)(ca_gene_summary gene, double cells);

static double height(ca_gene_summary gene, double cells) {
    (void)cells;
    return gene.sum / gene.seen;
}

static double deviation(ca_gene_summary gene, double cells) {
    const double mean = gene.sum / cells;
    return sqrt(fmax(0, gene.squares / cells - mean * mean));
}

static double root_mean_square(ca_gene_summary gene, double cells) {
    return sqrt(gene.squares / cells);
}

typedef struct {
    const ca_gene_summary *genes;
    int64_t count;
    double cells, *keys;
    int64_t *order;
} sample;

/* Over the genes that a share of the cells in that range has. NaN if they are too few. */
static double quantile(const sample *self, gene_measure measure, const double *range, double rank) {
    int64_t found = 0;
    for (const ca_gene_summary *gene = self->genes; gene < self->genes + self->count; gene++)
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
    for (const ca_gene_summary *gene = self->genes; gene < self->genes + self->count; gene++) {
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

ca_status ca_genes_are_scaled(const ca_gene_summary *genes, int64_t count, int64_t cells,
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
