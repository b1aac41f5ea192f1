#include "align/gene_features.h"

#include "align/settings.h"
#include "classify/markers.h"
#include "kernels/math.h"

#include <glib.h>
#include <string.h>

/* A level is a mean log over the root of the gene's mean in the batch; a sharp one is its square.
 */
enum { BROAD, SHARP, POWERS };

/* One batch on the shared genes. Matrices have a row for each label, of zeros without cells. */
typedef struct {
    int64_t *cells;
    int64_t labels, present;
    ca_points means;
    ca_points low, high; /* less and plus the standard error */
    ca_points raised;    /* `low` over the least */
    float *sums;         /* by gene, over the labels; and so are the next three */
    float *least, *highest, *second;
    ca_points levels[POWERS];           /* of length 1 */
    ca_points within[POWERS];           /* their cosines to each other */
    ca_points across[POWERS];           /* and to the other batch's */
    ca_points weights[POWERS];          /* of the other batch's labels, in each one's mixture */
    float *totals;                      /* of the broad weights */
    ca_points markers, contrast, found; /* by label of the other batch, as the features say */
} side;

struct ca_gene_transfer {
    side sides[2];
};

CA_VECTORIZED static void mark_expressed(const double *means, int64_t genes,
                                         uint8_t *is_expressed) {
    const double least = ca_align_defaults.genes.least_level;
#pragma omp simd
    for (int64_t gene = 0; gene < genes; gene++)
        is_expressed[gene] |= means[gene] > least;
}

static ca_status choose_genes(ca_arena *arena, const ca_profiles *profiles,
                              const ca_some_labels labels[2], int64_t **genes, int64_t *count) {
    uint8_t *is_expressed;
    CA_NEW(arena, is_expressed, profiles->genes);
    CA_NEW_UNSET(arena, *genes, profiles->genes);
    for (const ca_some_labels *own = labels; own < labels + 2; own++)
        for (const int32_t *label = own->items; label < own->items + own->count; label++)
            mark_expressed(profiles->means + (own->first + *label) * profiles->genes,
                           profiles->genes, is_expressed);
    *count = 0;
    for (int64_t gene = 0; gene < profiles->genes; gene++)
        if (is_expressed[gene] && profiles->measured[labels[0].first][gene] &&
            profiles->measured[labels[1].first][gene])
            (*genes)[(*count)++] = gene;
    return CA_OK;
}

CA_VECTORIZED static void add_label(const side *s, int64_t label, float *variances) {
    const float *means = ca_point(s->means, label), *own = ca_point(s->high, label);
#pragma omp simd
    for (int64_t gene = 0; gene < s->means.cols; gene++) {
        variances[gene] += own[gene] / (float)s->present;
        s->sums[gene] += means[gene];
        s->least[gene] = ca_minf(s->least[gene], means[gene]);
        s->second[gene] = ca_maxf(s->second[gene], ca_minf(s->highest[gene], means[gene]));
        s->highest[gene] = ca_maxf(s->highest[gene], means[gene]);
    }
}

/* `high` holds the label's variances until now. */
CA_VECTORIZED static void find_errors(const side *s, int64_t label, const float *pooled) {
    const float cells = (float)s->cells[label], prior = (float)ca_align_defaults.genes.prior_cells;
    const float *means = ca_point(s->means, label), shrunk = 1 / ((cells + prior) * cells);
    float *low = ca_point(s->low, label), *high = ca_point(s->high, label);
#pragma omp simd
    for (int64_t gene = 0; gene < s->means.cols; gene++) {
        const float error = sqrtf((cells * high[gene] + prior * pooled[gene]) * shrunk);
        low[gene] = means[gene] - error;
        high[gene] = means[gene] + error;
    }
}

/* If no gene is expressed, there is one column of zeros. */
static ca_status take_genes(ca_arena *arena, const ca_profiles *profiles, ca_some_labels labels,
                            const int64_t *genes, int64_t count, side *s) {
    *s = (side){.labels = labels.count};
    CA_NEW_UNSET(arena, s->cells, s->labels);
    float *variances;
    ca_points *matrices[] = {&s->means, &s->low, &s->high, &s->raised, s->levels, s->levels + 1};
    float **rows[] = {&s->sums, &s->least, &s->highest, &s->second, &variances};
    for (int64_t at = 0; at < CA_COUNT(matrices); at++)
        CA_TRY(ca_points_new(arena, s->labels, ca_max(1, count), matrices[at]));
    for (int64_t at = 0; at < CA_COUNT(rows); at++)
        CA_NEW(arena, *rows[at], ca_max(1, count));
    for (int64_t label = 0; label < s->labels; label++)
        s->present += (s->cells[label] = profiles->cells[labels.first + labels.items[label]]) > 0;
    for (int64_t gene = 0; gene < count && s->present; gene++)
        s->least[gene] = INFINITY;
    for (int64_t label = 0; label < s->labels; label++) {
        if (!s->cells[label])
            continue;
        const int64_t first = (labels.first + labels.items[label]) * profiles->genes;
        for (int64_t gene = 0; gene < count; gene++) {
            ca_point(s->means, label)[gene] = (float)profiles->means[first + genes[gene]];
            ca_point(s->high, label)[gene] = (float)profiles->variances[first + genes[gene]];
        }
        add_label(s, label, variances);
    }
    for (int64_t label = 0; label < s->labels; label++)
        if (s->cells[label])
            find_errors(s, label, variances);
    return CA_OK;
}

CA_VECTORIZED static void scale_label(const side *s, int64_t label, const float *scales) {
    const float *means = ca_point(s->means, label), *low = ca_point(s->low, label);
    float *broad = ca_point(s->levels[BROAD], label), *sharp = ca_point(s->levels[SHARP], label);
    float *raised = ca_point(s->raised, label);
#pragma omp simd
    for (int64_t gene = 0; gene < s->means.cols; gene++) {
        broad[gene] = means[gene] * scales[gene];
        sharp[gene] = broad[gene] * broad[gene];
        raised[gene] = low[gene] - s->least[gene];
    }
}

/* A batch's own mean takes its platform out of a gene, but a few labels would cancel themselves. */
static ca_status find_levels(ca_arena *arena, const side *other, side *s) {
    const bool pools = s->present < ca_align_defaults.genes.own_scale;
    const float labels = (float)ca_max(1, s->present + pools * other->present);
    float *scales;
    CA_NEW_UNSET(arena, scales, s->means.cols);
    for (int64_t gene = 0; gene < s->means.cols; gene++) {
        const float sum = s->sums[gene] + (pools ? other->sums[gene] : 0);
        scales[gene] = 1 / sqrtf(ca_maxf(0, sum / labels) + ca_align_defaults.genes.floor);
        if (s->present == 1) {
            s->least[gene] = other->present > 1 ? ca_minf(s->least[gene], other->least[gene]) : 0;
            s->second[gene] = s->least[gene];
        }
    }
    for (int64_t label = 0; label < s->labels; label++) {
        scale_label(s, label, scales);
        for (int power = 0; power < POWERS; power++)
            ca_unit_length(ca_point(s->levels[power], label), s->means.cols);
    }
    return CA_OK;
}

static ca_status find_cosines(ca_device *device, ca_arena *arena, side sides[2], int power) {
    for (side *s = sides; s < sides + 2; s++)
        CA_TRY(ca_points_project(device, arena, s->levels[power], s->levels[power],
                                 &s->within[power]));
    ca_points *forth = &sides[0].across[power], *back = &sides[1].across[power];
    CA_TRY(ca_points_project(device, arena, sides[0].levels[power], sides[1].levels[power], forth));
    CA_TRY(ca_points_new(arena, forth->cols, forth->rows, back));
    for (int64_t row = 0; row < forth->rows; row++)
        for (int64_t col = 0; col < forth->cols; col++)
            ca_point(*back, col)[row] = ca_point(*forth, row)[col];
    return CA_OK;
}

/* Non-negative least squares, by coordinate descent. `unexplained` is room for the cosines. */
CA_VECTORIZED static void unmix(const float *cosines, ca_points within, float *weights,
                                float *unexplained) {
    memcpy(unexplained, cosines, (size_t)within.rows * sizeof *cosines);
    float greatest = INFINITY;
    for (int sweep = 0; sweep < ca_align_defaults.genes.most_sweeps &&
                        greatest > ca_align_defaults.genes.least_step;
         sweep++) {
        greatest = 0;
        for (int64_t at = 0; at < within.rows; at++) {
            const float step = ca_maxf(unexplained[at], -weights[at]);
            if (step == 0)
                continue;
            weights[at] += step;
            greatest = ca_maxf(greatest, fabsf(step));
            ca_add_scaled(unexplained, -step, ca_point(within, at), within.cols);
        }
    }
}

/* The most alike other label of its batch, or -1. */
static int64_t sibling_of(const side *s, int power, int64_t label) {
    const float *cosines = ca_point(s->within[power], label);
    int64_t best = -1;
    for (int64_t at = 0; at < s->labels; at++)
        if (at != label && s->cells[at] && (best < 0 || cosines[at] > cosines[best]))
            best = at;
    return best;
}

/* Each batch's least level is its zero. A few clear markers outweigh many faint ones. */
static void show(const ca_marker_set *set, const side *s, int64_t label, const side *other,
                 float *logs) {
    for (int64_t col = 0; col < other->labels; col++) {
        float own = 1e-6F, shown = 0;
        for (const ca_marker_gene *m = set->items; m < set->items + set->count; m++) {
            const float weight = m->score * m->score;
            own += weight * (ca_point(s->means, label)[m->gene] - s->least[m->gene]);
            shown += weight * (ca_point(other->means, col)[m->gene] - other->least[m->gene]);
        }
        logs[col] = logf(CLAMP(shown / own, 0, 2) + 0.05F);
    }
}

static void transfer_markers(const side *s, int64_t label, const side *other) {
    const int64_t sibling = sibling_of(s, SHARP, label);
    const float *means = ca_point(s->means, label), *low = ca_point(s->low, label);
    const float *rival = sibling < 0 ? s->least : ca_point(s->means, sibling);
    const float *sharp = ca_point(s->levels[SHARP], label);
    ca_marker_set over_all, over_sibling, telling;
    ca_marker_set *sets[] = {&over_all, &over_sibling, &telling};
    for (int64_t at = 0; at < CA_COUNT(sets); at++)
        ca_markers_start(sets[at], ca_align_defaults.genes.markers);
    for (int32_t gene = 0; gene < s->means.cols; gene++) {
        if ((low[gene] > s->second[gene]) & (means[gene] == s->highest[gene]))
            ca_markers_consider(&over_all, gene, low[gene], s->second[gene]);
        ca_markers_consider(&over_sibling, gene, low[gene], rival[gene]);
        ca_markers_offer(&telling, (ca_marker_gene){gene, .score = sharp[gene]});
    }
    show(&over_all, s, label, other, ca_point(s->markers, label));
    show(&over_sibling, s, label, other, ca_point(s->contrast, label));
    for (int64_t col = 0; col < other->labels; col++)
        for (const ca_marker_gene *m = telling.items; m < telling.items + telling.count; m++) {
            const float enough = ca_align_defaults.genes.present * means[m->gene] + 1e-3F;
            ca_point(s->found, label)[col] +=
                ca_minf(1, ca_point(other->means, col)[m->gene] / enough) / (float)telling.count;
        }
}

static ca_status label_side(ca_arena *arena, const side *other, side *s) {
    ca_points room;
    ca_points *tables[] = {s->weights, s->weights + 1, &s->markers, &s->contrast, &s->found, &room};
    for (int64_t at = 0; at < CA_COUNT(tables); at++)
        CA_TRY(ca_points_new(arena, s->labels, other->labels, tables[at]));
    CA_NEW(arena, s->totals, s->labels);
#pragma omp parallel for schedule(dynamic) if (s->labels > 8)
    for (int64_t label = 0; label < s->labels; label++) {
        for (int power = 0; power < POWERS; power++)
            unmix(ca_point(s->across[power], label), other->within[power],
                  ca_point(s->weights[power], label), ca_point(room, label));
        s->totals[label] = 1e-3F;
        for (int64_t col = 0; col < other->labels; col++)
            s->totals[label] += ca_point(s->weights[BROAD], label)[col];
        transfer_markers(s, label, other);
    }
    return CA_OK;
}

ca_status ca_gene_transfer_new(ca_device *device, ca_arena *arena, const ca_profiles *profiles,
                               const ca_some_labels labels[2], ca_gene_transfer **transfer) {
    int64_t *genes, count;
    CA_NEW(arena, *transfer, 1);
    side *sides = (*transfer)->sides;
    CA_TRY(choose_genes(arena, profiles, labels, &genes, &count));
    for (int way = 0; way < 2; way++)
        CA_TRY(take_genes(arena, profiles, labels[way], genes, count, &sides[way]));
    for (int way = 0; way < 2; way++)
        CA_TRY(find_levels(arena, &sides[1 - way], &sides[way]));
    for (int power = 0; power < POWERS; power++)
        CA_TRY(find_cosines(device, arena, sides, power));
    for (int way = 0; way < 2; way++)
        CA_TRY(label_side(arena, &sides[1 - way], &sides[way]));
    return CA_OK;
}

double ca_gene_transfer_weight(const ca_gene_transfer *transfer, int64_t row, int64_t col) {
    return ca_maxf(ca_point(transfer->sides[0].weights[SHARP], row)[col],
                   ca_point(transfer->sides[1].weights[SHARP], col)[row]);
}

static float log_of_rest(float share) {
    return logf(ca_maxf(0, 1 - share) + 0.01F);
}

/* A 4-norm, so that a few genes that are switched on outweigh many that a platform scales. */
CA_VECTORIZED static float lead_of(const float *low, const float *high, int64_t genes) {
    const float floor = ca_align_defaults.genes.floor;
    float sum = 1e-3F;
#pragma omp simd reduction(+ : sum)
    for (int64_t gene = 0; gene < genes; gene++) {
        const float lead = ca_maxf(0, low[gene] - high[gene]);
        const float square = lead * lead / (ca_maxf(0, high[gene]) + floor);
        sum += square * square;
    }
    return logf(sum) / 4;
}

static void describe(const side *s, int64_t row, const side *other, int64_t col, float *features) {
    const int64_t sibling = sibling_of(s, BROAD, row), genes = s->means.cols;
    const float contrast = ca_point(s->contrast, row)[col];
    float claimed = 0, best = s->present > 1 ? -INFINITY : contrast;
    for (int64_t label = 0; label < s->labels; label++)
        if (label != row && s->cells[label]) {
            claimed = ca_maxf(claimed, ca_point(s->weights[BROAD], label)[col] / s->totals[label]);
            best = ca_maxf(best, ca_point(s->contrast, label)[col]);
        }
    const ca_levels own = {1, genes, .low = ca_point(s->raised, row)};
    const ca_levels theirs = {1, genes, .high = ca_point(other->high, col)};
    features[CA_PAIR_BROAD] = sqrtf(ca_minf(1.2F, ca_point(s->weights[BROAD], row)[col]));
    features[CA_PAIR_SHARP] = sqrtf(ca_minf(1.2F, ca_point(s->weights[SHARP], row)[col]));
    features[CA_PAIR_RESIDUAL] = log_of_rest(
        ca_dot(ca_point(s->weights[BROAD], row), ca_point(s->across[BROAD], row), other->labels));
    features[CA_PAIR_DISTANCE] = features[CA_PAIR_BEYOND] =
        log_of_rest(ca_point(s->across[SHARP], row)[col]);
    features[CA_PAIR_LEAD] = lead_of(ca_point(s->low, row), ca_point(other->high, col), genes);
    features[CA_PAIR_CLAIMED] = claimed;
    features[CA_PAIR_CROWDED] = sibling < 0 ? 0 : ca_point(s->within[BROAD], row)[sibling];
    features[CA_PAIR_CONTRAST] = CLAMP(contrast - best, -4, 4);
    features[CA_PAIR_MARKERS] = features[CA_PAIR_SHOWN] = ca_point(s->markers, row)[col];
    features[CA_PAIR_PRESENT] = ca_point(s->found, row)[col];
    features[CA_PAIR_COSINE] = logf(ca_maxf(0, ca_point(s->across[BROAD], row)[col]) + 0.1F);
    features[CA_PAIR_EXCESS] = (float)log(ca_excess(own, theirs) + 0.1);
}

void ca_gene_features(const ca_gene_transfer *transfer, int64_t row, int64_t col,
                      ca_label_pair *pair) {
    describe(&transfer->sides[0], row, &transfer->sides[1], col, pair->features[0]);
    describe(&transfer->sides[1], col, &transfer->sides[0], row, pair->features[1]);
}
