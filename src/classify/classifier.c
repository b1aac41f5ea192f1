#include "classify/classifier.h"

#include "base/order.h"
#include "classify/doublets.h"

/* Dot products of a type's mean m, the mean type c, and the type's weights w. */
typedef struct ca_type_geometry {
    double mm, mc, cc, wm, wc;
} geometry;

ca_status ca_trained_new(ca_arena *arena, const ca_discriminant *fitted,
                         const ca_families *families, const int32_t *column_of, int64_t width,
                         ca_trained *trained) {
    int32_t *columns;
    CA_NEW_UNSET(arena, columns, fitted->genes);
    for (int64_t gene = 0; gene < fitted->genes; gene++)
        columns[gene] = column_of ? column_of[fitted->columns[gene]] : fitted->columns[gene];
    *trained = (ca_trained){&ca_classify_defaults,
                            fitted,
                            columns,
                            .width = width,
                            .families = families && families->count ? families : NULL,
                            column_of};
    return CA_OK;
}

static ca_status measure_types(ca_arena *arena, ca_classifier *self) {
    const ca_matrix64 means = self->solution.means;
    double apart = 0, whole = 1e-6;
    CA_NEW_UNSET(arena, self->geometry, means.rows);
    for (int64_t type = 0; type < means.rows; type++) {
        const double *m = ca_row(means, type), *w = ca_row(self->solution.weights, type);
        const double *c = self->solution.centre.data;
        const geometry own = {ca_dot64(m, m, means.cols) + 1e-6, ca_dot64(m, c, means.cols),
                              ca_dot64(c, c, means.cols) + 1e-6, ca_dot64(w, m, means.cols),
                              ca_dot64(w, c, means.cols)};
        self->geometry[type] = own;
        apart += own.mm - 2 * own.mc + own.cc;
        whole += own.mm;
    }
    const double typical = sqrt(whole / (double)(means.rows * ca_max(self->solution.measured, 1)));
    CA_NEW_UNSET(arena, self->rarities, means.cols);
    for (int64_t gene = 0; gene < means.cols; gene++) {
        double most = 0;
        for (int64_t type = 0; type < means.rows; type++)
            most = fmax(most, ca_row(means, type)[gene]);
        self->rarities[gene] = (float)(1 / (1 + 10 * most / typical));
    }
    self->spread = log(0.05 + apart / whole);
    return CA_OK;
}

static ca_status find_quartiles(ca_arena *arena, ca_known_types *known) {
    CA_ARENA(scratch, arena->error);
    const int64_t types = known->levels.rows, genes = known->levels.genes;
    const int64_t below = (types - 2) / 4 + 1;
    double *values;
    int64_t *order;
    CA_NEW_UNSET(&scratch, values, types);
    CA_NEW_UNSET(&scratch, order, types);
    CA_NEW(arena, known->quartiles, genes);
    for (int64_t gene = 0; gene < genes; gene++) {
        int64_t zeros = 0;
        for (int64_t type = 0; type < types; type++)
            zeros += (values[type] = known->levels.mid[type * genes + gene]) == 0;
        if (zeros >= below)
            continue;
        ca_order_least(values, types, below, order);
        known->quartiles[gene] = (float)values[order[below - 1]];
    }
    return CA_OK;
}

static void describe_gene(const ca_known_types *known, int32_t gene) {
    const int64_t types = known->levels.rows;
    double sum = 0, squares = 0;
    for (int64_t type = 0; type < types; type++) {
        const ca_levels row = ca_levels_row(known->levels, type);
        sum += row.mid[gene];
        squares +=
            row.mid[gene] * row.mid[gene] - ca_level_error(row, gene) * ca_level_error(row, gene);
    }
    const double mean = sum / (double)types;
    known->weights[gene] =
        (float)sqrt(fmax(squares / (double)types - mean * mean, 0) / (mean + 0.3));
    for (int64_t type = 0; type < types; type++) {
        const ca_levels row = ca_levels_row(known->levels, type);
        ca_markers_consider(&known->markers[type], gene, row.low[gene],
                            (float)((sum - row.mid[gene]) / (double)(types - 1)));
        ca_markers_consider(&known->broad_markers[type], gene, row.low[gene],
                            known->quartiles[gene]);
    }
}

static ca_status find_markers(ca_arena *arena, ca_mean_profiles profiles, int64_t count,
                              ca_known_types *known) {
    const int64_t types = profiles.rows;
    const int32_t *genes = known->genes;
    CA_TRY(ca_levels_of(arena, profiles, genes, count, 0, &known->levels));
    CA_TRY(find_quartiles(arena, known));
    CA_NEW_UNSET(arena, known->weights, known->screened);
    CA_NEW_UNSET(arena, known->markers, types);
    CA_NEW_UNSET(arena, known->broad_markers, types);
    known->total = 0;
    for (int64_t type = 0; type < types; type++) {
        ca_markers_start(&known->markers[type], known->settings->evidence.markers);
        ca_markers_start(&known->broad_markers[type], known->settings->evidence.broad_markers);
        for (int64_t gene = 0; gene < count; gene++)
            known->total += profiles.means[type * profiles.genes + genes[gene]] / (double)types;
    }
    for (int32_t gene = 0; gene < known->screened; gene++)
        describe_gene(known, gene);
    return CA_OK;
}

/* Lists the measured genes, with the discriminant's first. */
static ca_status describe_types(ca_arena *arena, const bool *measured, ca_classifier *self) {
    CA_ARENA(scratch, arena->error);
    const ca_trained *trained = &self->trained;
    ca_known_types *known = &self->known;
    bool *is_screened;
    int64_t count = 0;
    *known = (ca_known_types){trained->settings, .screened = self->solution.measured};
    CA_NEW_UNSET(arena, known->columns, trained->width);
    CA_NEW_UNSET(arena, known->genes, trained->width);
    CA_NEW(&scratch, is_screened, trained->width);
    for (int64_t gene = 0; gene < trained->fitted->genes; gene++)
        if (trained->columns[gene] >= 0)
            is_screened[trained->columns[gene]] = true;
    for (int screened = 1; screened >= 0; screened--)
        for (int32_t column = 0; column < trained->width; column++)
            if (is_screened[column] == screened && (!measured || measured[column])) {
                known->genes[count] = ca_gene_of_column(trained, column);
                known->columns[count++] = column;
            }
    if (count <= trained->settings->evidence.panel_genes)
        known->screened = count;
    return find_markers(arena, trained->profiles, count, known);
}

ca_status ca_classifier_new(ca_device *device, ca_arena *arena, const ca_trained *trained,
                            const bool *measured, bool adapts, ca_classifier *self) {
    CA_ARENA(scratch, device->error);
    const ca_solution *solution = &self->solution;
    bool *has;
    *self = (ca_classifier){.trained = *trained};
    int32_t *columns;
    CA_NEW_UNSET(&scratch, has, trained->fitted->genes);
    CA_NEW_UNSET(arena, columns, trained->fitted->genes);
    for (int64_t gene = 0; gene < trained->fitted->genes; gene++) {
        has[gene] = !measured || measured[trained->columns[gene]];
        columns[gene] = has[gene] ? trained->columns[gene] : -1;
    }
    self->trained.columns = columns;
    CA_TRY(ca_discriminant_solve(device, arena, trained->fitted, has, &self->solution));
    ca_matrix64 vectors;
    CA_TRY(ca_host_stack(&scratch, solution->weights, solution->means, &vectors));
    if (solution->kernel_axes.rows)
        CA_TRY(ca_host_stack(&scratch, vectors, solution->kernel_axes, &vectors));
    CA_TRY(ca_vectors_upload(device, arena, vectors, &self->vectors));
    CA_TRY(measure_types(arena, self));
    return adapts ? describe_types(arena, measured, self) : CA_OK;
}

static float within(double value, double least, double most) {
    return (float)fmin(fmax(value, least), most);
}

/*
 * A shallow cell is a short copy of its type's mean. Once that is undone, it lies some share of the
 * way from the mean type to its own, along the type's weights.
 */
static ca_cell_evidence weigh_cell(const ca_classifier *self, const double *scores,
                                   const double *dots, int64_t type, ca_csr x, int64_t row) {
    const int64_t types = self->solution.means.rows;
    const geometry g = self->geometry[type];
    ca_cell_evidence evidence;
    for (int feature = 0; feature < CA_FEATURES; feature++)
        evidence.of[feature] = NAN;
    const double scale = fmax(dots[type] / g.mm, 0.05);
    const double xw = scores[type] - self->solution.offsets[type];
    evidence.of[CA_ONE] = 1;
    evidence.of[CA_SPREAD] = (float)self->spread;
    evidence.of[CA_CELL_ALONG] = within((xw / scale - g.wc) / fmax(g.wm - g.wc, 1e-6), -0.5, 1.2);
    evidence.of[CA_CELL_COSINE] = (float)log(scale);
    evidence.of[CA_CELL_RESIDUAL] =
        (float)log(fmax(1.02 - dots[type] * dots[type] / g.mm, 0.02) / fmax(1.02 - g.mm, 0.02));
    evidence.of[CA_CELL_GENES] = (float)log(1 + (double)ca_detected_genes(x, row));
    evidence.of[CA_CELL_MARGIN] = (float)log(4 + ca_margin(scores, types));
    double alien = 0, whole = 1e-12;
    for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++) {
        const float square = x.values[at] * x.values[at];
        alien += square * square * self->rarities[x.columns[at]];
        whole += square * square;
    }
    evidence.of[CA_CELL_ALIEN] = (float)(alien / whole);
    return evidence;
}

ca_status ca_score_cells(ca_device *device, ca_arena *arena, const ca_classifier *self, ca_csr x,
                         ca_cell_scores *cells) {
    CA_ARENA(scratch, device->error);
    const ca_solution *solution = &self->solution;
    const int64_t types = solution->means.rows;
    ca_matrix64 found, votes = {0};
    cells->x = x;
    if (!device->shares_host_memory)
        CA_TRY(ca_csr_download(device, arena, x, &cells->x));
    CA_TRY(ca_cells_times(device, arena, x, self->vectors, &found));
    CA_TRY(ca_host_new(arena, x.rows, types, &cells->probabilities));
    CA_NEW_UNSET(arena, cells->evidence, x.rows);
    cells->scores = CA_COLUMNS(found, 0, types);
    if (solution->kernel_axes.rows)
        CA_TRY(ca_kernel_votes(device, &scratch, &solution->fitted->kernel, types,
                               CA_COLUMNS(found, 2 * types, CA_KERNEL_AXES), &votes));
#pragma omp parallel for
    for (int64_t row = 0; row < x.rows; row++) {
        double *scores = ca_row(found, row), *probabilities = ca_row(cells->probabilities, row);
        for (int64_t type = 0; type < types; type++)
            scores[type] += solution->offsets[type];
        ca_discriminant_posteriors(solution, scores, votes.rows ? ca_row(votes, row) : NULL,
                                   probabilities);
        cells->evidence[row] = weigh_cell(self, scores, scores + types,
                                          ca_greatest(probabilities, types), cells->x, row);
    }
    return CA_OK;
}
