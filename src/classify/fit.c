/*
 * The discriminant is fitted to a bounded sample of each type's cells. Ranks share the work on
 * those cells and on the matrices of genes by genes, and each repeats the small algebra.
 */
#include "classify/discriminant.h"

#include "base/random.h"
#include "classify/components.h"
#include "classify/reference.h"
#include "classify/settings.h"
#include "comm/sample.h"
#include "linalg/eigen.h"

#include <math.h>

/* The head sees a part of the sample, which is 32 cells or more of each of few types. */
enum { HEAD_SCORES = 1 << 17, LEAST_HEAD_SAMPLE = 6, FEW_TYPES = 64 };

/*
 * The one cell of a type is in no fold but a last group, which is never left out. A fit without a
 * kernel is one of many, and must be quick. It leaves out only its first fold, and its covariance
 * is that of the other cells, which are all in the last group.
 */
enum { FOLDS = 3, GROUPS = FOLDS + 1, ALL = FOLDS };

/* A covariance needs a second cell from one type in so many. */
enum { TYPES_FOR_A_SPARE_CELL = 4 };

/* Over the cells of a group, from all ranks. */
typedef struct {
    double *counts;
    ca_matrix64 sums;
    ca_split_matrix products;
} moments;

typedef struct {
    const ca_context *context;
    const ca_reference *reference;
    ca_discriminant *fitted;
    ca_coverage coverage;            /* of its genes */
    int32_t *group_of, *landmark_of; /* for every cell; -1 for none */
    bool *is_for_head, *is_borrowed; /* by cell, and by type */
    int64_t landmarks;
    ca_unit_cells blocks[GROUPS]; /* this rank's shares */
    moments moments[GROUPS];      /* of each fold, and then of ALL cells */
    ca_matrix64 means, effects;   /* the types' plain means, and their batches' part in those */
    ca_discriminant without_fold[FOLDS]; /* from the other groups */
    ca_solution solutions[FOLDS];        /* of those */
    ca_kernel kernels[FOLDS];            /* likewise */
    ca_out_of_fold *results;
    bool has_kernel;
} fitting;

static int folds_of(const fitting *self) {
    return self->has_kernel ? FOLDS : 1;
}

static ca_status deal_cells(ca_arena *arena, fitting *self) {
    CA_ARENA(scratch, self->context->error);
    const ca_reference *reference = self->reference;
    const int64_t types = reference->types;
    const int64_t for_head = ca_max(LEAST_HEAD_SAMPLE, HEAD_SCORES / (types * types));
    ca_sample sample;
    int32_t *type_of;
    double roots = 0;
    CA_TRY(
        ca_choose_training_cells(arena, reference, &self->coverage, &type_of, &self->is_borrowed));
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(self->context->seed, "discriminant cells"),
                            type_of, reference->cells.total, types,
                            ca_max(ca_classify_defaults.fitting.least_type_sample,
                                   ca_classify_defaults.fitting.sample / types),
                            &sample));
    for (int64_t cell = 0; cell < reference->cells.total; cell++)
        self->group_of[cell] = self->landmark_of[cell] = -1;
    for (int64_t type = 0; type < types; type++)
        roots += sqrt((double)(sample.starts[type + 1] - sample.starts[type]));
    for (int64_t type = 0; type < types; type++) {
        const int64_t first = sample.starts[type], count = sample.starts[type + 1] - first;
        for (int64_t at = 0; at < count; at++) {
            const int64_t cell = sample.cells[first + at];
            const int32_t fold = (int32_t)((first + at) % FOLDS);
            self->group_of[cell] = count == 1 || fold >= folds_of(self) ? ALL : fold;
            self->is_for_head[cell] = count > 1 && at < for_head * FOLDS / folds_of(self);
            if ((double)at * roots < ca_classify_defaults.fitting.landmarks * sqrt((double)count))
                self->landmark_of[cell] = (int32_t)self->landmarks++;
        }
    }
    return CA_OK;
}

static ca_status sum_group(ca_arena *arena, const fitting *self, ca_unit_cells block,
                           bool has_products, moments *own) {
    ca_device *device = self->context->device;
    ca_comm *comm = self->context->comm;
    const int64_t types = self->fitted->types, genes = self->fitted->genes;
    int32_t *type_of;
    ca_matrix64 squares, products;
    CA_NEW_UNSET(arena, type_of, block.x.rows);
    CA_NEW(arena, own->counts, types);
    for (int64_t row = 0; row < block.x.rows; row++)
        own->counts[type_of[row] = self->reference->type_of[block.cells[row]]]++;
    CA_TRY(ca_cells_moments(device, arena, block.x, type_of, types, false, &own->sums, &squares));
    CA_TRY(ca_comm_all(comm, CA_SUM, own->counts, types));
    CA_TRY(ca_comm_all(comm, CA_SUM, own->sums.data, types * genes));
    if (!has_products)
        return CA_OK;
    CA_TRY(ca_cells_products(device, arena, block.x, &products));
    return ca_split_sum(comm, products, &own->products);
}

/* The last group is never left out, so its moments grow into those of all. */
static ca_status sum_groups(ca_arena *arena, fitting *self, const ca_cell_source *source) {
    CA_ARENA(scratch, arena->error);
    ca_cell_source whole = *source;
    if (!ca_coverage_is_whole(&self->coverage))
        CA_TRY(ca_impute(self->context, &scratch, self->reference, source, &self->coverage,
                         (ca_grouping){self->group_of, GROUPS}, &whole.values));
    CA_TRY(ca_rows_deal(self->context, arena, &whole, self->group_of, GROUPS, self->blocks));
    ca_arena_clear(&scratch);
    for (int at = 0; at < GROUPS; at++)
        if (at < folds_of(self) || at == ALL)
            CA_TRY(sum_group(arena, self, self->blocks[at], self->has_kernel || at == ALL,
                             &self->moments[at]));
    const moments *all = &self->moments[ALL];
    for (int fold = 0; fold < folds_of(self); fold++) {
        for (int64_t type = 0; type < self->fitted->types; type++)
            all->counts[type] += self->moments[fold].counts[type];
        ca_host_add(all->sums, 1, self->moments[fold].sums);
        if (self->has_kernel)
            ca_host_add(all->products.rows, 1, self->moments[fold].products.rows);
    }
    return CA_OK;
}

static ca_status find_effects(ca_arena *arena, fitting *self) {
    const moments *all = &self->moments[ALL];
    CA_TRY(ca_host_new(arena, all->sums.rows, all->sums.cols, &self->means));
    for (int64_t type = 0; type < all->sums.rows; type++)
        ca_host_add(CA_ROWS(self->means, type, 1), 1 / all->counts[type],
                    CA_ROWS(all->sums, type, 1));
    return ca_batch_effects(self->context, arena, self->reference, self->blocks, GROUPS,
                            all->counts, self->means, &self->effects);
}

/* Fills in the counts and means, and `scaled` with the plain means times the roots of the counts.
 */
static double pool_means(const fitting *self, const ca_discriminant *fitted,
                         const moments *left_out, ca_matrix64 scaled) {
    const moments *all = &self->moments[ALL];
    double cells = 0;
    for (int64_t type = 0; type < fitted->types; type++) {
        const double count = all->counts[type] - (left_out ? left_out->counts[type] : 0);
        for (int64_t gene = 0; gene < fitted->genes; gene++) {
            const double sum =
                ca_row(all->sums, type)[gene] - (left_out ? ca_row(left_out->sums, type)[gene] : 0);
            fitted->means[type * fitted->genes + gene] =
                (float)fmin(fmax(sum / count - ca_row(self->effects, type)[gene], 0), 1);
            ca_row(scaled, type)[gene] = sum / sqrt(count);
        }
        fitted->counts[type] = (float)count;
        cells += count;
    }
    return cells;
}

/*
 * The factors are the leading components of the scaled genes, each less the variance of the last,
 * which is taken to be noise.
 */
static ca_status find_factors(const fitting *self, const ca_discriminant *fitted,
                              ca_split_matrix scatter, double cells) {
    CA_ARENA(scratch, self->context->error);
    const int64_t genes = fitted->genes;
    double *scales, *values;
    ca_matrix64 top;
    CA_TRY(ca_split_diagonal(&scratch, scatter, &scales));
    for (int64_t gene = 0; gene < genes; gene++)
        scales[gene] = fitted->variances[gene] = (float)fmax(scales[gene] / cells, 0);
    ca_level_variances(scales, genes, genes);
    for (int64_t gene = 0; gene < genes; gene++)
        scales[gene] = 1 / sqrt(scales[gene]);
    scatter.scales = scales;
    CA_TRY(ca_randomized_eigen(self->context, &scratch, scatter, CA_FACTORS, &values, &top));
    const double noise = top.rows == CA_FACTORS ? values[CA_FACTORS - 1] : 0;
    for (int64_t factor = 0; factor < CA_FACTORS; factor++) {
        const double size = factor < top.rows ? sqrt(fmax(values[factor] - noise, 0) / cells) : 0;
        for (int64_t gene = 0; gene < genes; gene++)
            fitted->factors[factor * genes + gene] =
                size > 0 ? (float)(size * ca_row(top, factor)[gene] / scales[gene]) : 0;
    }
    return CA_OK;
}

/*
 * Fills in the moments of all cells, or all but a fold's. `products` are those of the same cells.
 * Without any, it leaves the covariance as it is.
 */
static ca_status pool_moments(ca_arena *arena, const fitting *self, const moments *left_out,
                              ca_split_matrix products, ca_discriminant *fitted) {
    CA_ARENA(scratch, self->context->error);
    CA_NEW(arena, fitted->counts, fitted->types);
    CA_NEW(arena, fitted->means, fitted->types * fitted->genes);
    CA_TRY(ca_host_new(&scratch, fitted->types, fitted->genes, &products.less));
    const double cells = pool_means(self, fitted, left_out, products.less);
    if (!products.rows.cols)
        return CA_OK;
    CA_NEW(arena, fitted->variances, fitted->genes);
    CA_NEW(arena, fitted->factors, CA_FACTORS * fitted->genes);
    return find_factors(self, fitted, products, cells);
}

static ca_status fit_kernel(ca_arena *arena, fitting *self) {
    CA_ARENA(scratch, self->context->error);
    ca_discriminant *fitted = self->fitted;
    const moments *all = &self->moments[ALL];
    ca_components components;
    ca_kernel_training training = {self->blocks,
                                   GROUPS,
                                   FOLDS,
                                   self->reference->type_of,
                                   fitted->counts,
                                   fitted->types,
                                   self->landmark_of,
                                   .landmarks = self->landmarks};
    double cells = 0;
    CA_TRY(ca_host_new(&scratch, 1, fitted->genes, &components.mean));
    for (int64_t type = 0; type < fitted->types; type++)
        cells += all->counts[type];
    for (int64_t type = 0; type < fitted->types; type++)
        ca_host_add(components.mean, 1 / cells, CA_ROWS(all->sums, type, 1));
    CA_TRY(ca_components_of(self->context, &scratch, all->products, cells, CA_KERNEL_AXES,
                            &components));
    training.loadings = components.loadings;
    training.means = self->means;
    return ca_kernel_fit(self->context, arena, &training, &fitted->kernel, self->kernels);
}

/* By the discriminant and the kernel that did not see this fold. */
static ca_status score(ca_arena *arena, const fitting *self, int64_t fold, ca_csr x,
                       ca_matrix64 *scores, ca_matrix64 *votes) {
    CA_ARENA(scratch, self->context->error);
    ca_device *device = self->context->device;
    const ca_solution *solution = &self->solutions[fold];
    const int64_t types = self->fitted->types;
    const int64_t axes = self->has_kernel ? CA_KERNEL_AXES : 0;
    ca_matrix64 vectors, found;
    CA_TRY(ca_host_widen(&scratch, self->fitted->kernel.axes, axes, x.cols, &vectors));
    CA_TRY(ca_host_stack(&scratch, solution->weights, vectors, &vectors));
    CA_TRY(ca_cells_project(device, arena, x, vectors, &found));
    *scores = CA_COLUMNS(found, 0, types);
    for (int64_t row = 0; row < x.rows; row++)
        for (int64_t type = 0; type < types; type++)
            ca_row(*scores, row)[type] += solution->offsets[type];
    if (!self->has_kernel)
        return ca_host_new(arena, x.rows, types, votes);
    return ca_kernel_votes(device, arena, &self->kernels[fold], types,
                           CA_COLUMNS(found, types, CA_KERNEL_AXES), votes);
}

/* The scores of this rank's cells for the head, with the votes beside them. */
static ca_status score_for_head(ca_arena *arena, const fitting *self, ca_matrix64 *both,
                                int32_t **type_of) {
    const int64_t types = self->fitted->types;
    int64_t cells = 0;
    for (int64_t fold = 0; fold < folds_of(self); fold++)
        for (int64_t row = 0; row < self->blocks[fold].x.rows; row++)
            cells += self->is_for_head[self->blocks[fold].cells[row]];
    CA_TRY(ca_host_new(arena, cells, 2 * types, both));
    CA_NEW(arena, *type_of, cells);
    for (int64_t fold = 0, at = 0; fold < folds_of(self); fold++) {
        CA_ARENA(scratch, self->context->error);
        ca_unit_cells block;
        ca_matrix64 scores, votes;
        CA_TRY(ca_cells_marked(self->context->device, &scratch, self->blocks[fold],
                               self->is_for_head, &block));
        CA_TRY(score(&scratch, self, fold, block.x, &scores, &votes));
        for (int64_t row = 0; row < block.x.rows; row++, at++) {
            (*type_of)[at] = self->reference->type_of[block.cells[row]];
            for (int64_t type = 0; type < types; type++) {
                ca_row(*both, at)[type] = ca_row(scores, row)[type];
                ca_row(*both, at)[types + type] = ca_row(votes, row)[type];
            }
        }
    }
    return CA_OK;
}

static ca_status calibrate(const fitting *self) {
    CA_ARENA(scratch, self->context->error);
    const int64_t types = self->fitted->types;
    ca_matrix64 both;
    int32_t *type_of;
    CA_TRY(score_for_head(&scratch, self, &both, &type_of));
    CA_TRY(ca_heads_calibrate(self->context->comm, CA_COLUMNS(both, 0, types),
                              CA_COLUMNS(both, types, self->has_kernel ? types : 0), type_of,
                              self->fitted->counts, self->fitted->heads));
    int64_t cells = both.rows, right = 0;
    for (int64_t at = 0; at < both.rows; at++) {
        double *own = ca_row(both, at);
        ca_discriminant_posteriors(self->solutions, own, self->has_kernel ? own + types : NULL,
                                   own);
        right += ca_greatest(own, types) == type_of[at];
    }
    CA_TRY(ca_comm_all(self->context->comm, CA_SUM, &cells, 1));
    CA_TRY(ca_comm_all(self->context->comm, CA_SUM, &right, 1));
    /*
     * Biases that one fold chose, or few cells of each type, also make up for chance errors of the
     * other cells' means. In full, they give small types the cells of large ones.
     */
    for (int64_t at = 0; (!self->has_kernel || types > FEW_TYPES) && at < CA_HEADS * types; at++)
        self->fitted->heads[at / types * ca_calibration_size(types) + CA_BIASES + at % types] /= 2;
    /* A type that only a panel measured has most of its genes from a neighbour. */
    for (int64_t at = 0; at < CA_HEADS * types; at++)
        self->fitted->heads[at / types * ca_calibration_size(types) + CA_BIASES + at % types] -=
            self->is_borrowed[at % types] ? ca_classify_defaults.imputing.handicap : 0;
    self->results->cells = cells;
    self->results->accuracy = cells ? (double)right / (double)cells : NAN;
    return CA_OK;
}

static ca_status predict_block(void *state, int64_t fold, ca_unit_cells block) {
    const fitting *self = state;
    CA_ARENA(scratch, self->context->error);
    ca_matrix64 scores, votes;
    const bool has_kernel = ca_kernel_applies(&self->solutions[fold]);
    CA_TRY(score(&scratch, self, fold, block.x, &scores, &votes));
    for (int64_t row = 0; row < scores.rows; row++) {
        const int64_t own = block.cells[row] - self->reference->cells.first;
        ca_discriminant_posteriors(&self->solutions[fold], ca_row(scores, row),
                                   has_kernel ? ca_row(votes, row) : NULL, ca_row(scores, row));
        ca_host_narrow(CA_ROWS(scores, row, 1),
                       self->results->probabilities.values + own * scores.cols);
    }
    return CA_OK;
}

static ca_status solve_folds(ca_arena *arena, fitting *self, const bool *measured) {
    for (int fold = 0; fold < folds_of(self); fold++)
        CA_TRY(ca_discriminant_solve(self->context->device, arena, &self->without_fold[fold],
                                     measured, &self->solutions[fold]));
    return CA_OK;
}

/*
 * No fold's discriminant saw a cell outside the sample, so the first takes them all. Each cell is
 * scored on the genes that it measured.
 */
static ca_status predict_all(fitting *self, const ca_cell_source *source) {
    CA_ARENA(scratch, self->context->error);
    int32_t *fold_of;
    CA_NEW_UNSET(&scratch, fold_of, source->cells.total);
    for (int64_t cell = 0; cell < source->cells.total; cell++)
        if (self->results->type_of[cell] >= 0)
            self->group_of[cell] = self->group_of[cell] < 0 ? 0 : self->group_of[cell] % FOLDS;
    for (int64_t set = 0; set < self->coverage.sets; set++) {
        CA_ARENA(memory, self->context->error);
        if (!ca_groups_in_set(&self->coverage, set, self->group_of, source->cells.total, fold_of))
            continue;
        if (!ca_coverage_is_whole(&self->coverage))
            CA_TRY(solve_folds(&memory, self, ca_gene_set(&self->coverage, set)));
        CA_TRY(ca_rows_visit(self->context, source, fold_of, FOLDS, predict_block, self));
    }
    return CA_OK;
}

/* Turns a fold's products into those of all other cells. */
static void leave_out(ca_matrix64 all, ca_matrix64 fold) {
#pragma omp parallel for
    for (int64_t at = 0; at < all.rows * all.cols; at++)
        fold.data[at] = all.data[at] - fold.data[at];
}

static ca_status pool_with_kernel(ca_arena *arena, ca_arena *scratch, fitting *self) {
    for (int fold = 0; fold < FOLDS; fold++) {
        leave_out(self->moments[ALL].products.rows, self->moments[fold].products.rows);
        self->without_fold[fold] = *self->fitted;
        CA_TRY(pool_moments(scratch, self, &self->moments[fold], self->moments[fold].products,
                            &self->without_fold[fold]));
    }
    CA_TRY(pool_moments(arena, self, NULL, self->moments[ALL].products, self->fitted));
    return fit_kernel(arena, self);
}

/*
 * Types of one cell show no noise, and leave the head no cell to learn that from. With next to no
 * others, what parts the types is taken for noise too.
 */
static void allow_for_single_cells(const ca_discriminant *fitted) {
    const int64_t types = fitted->types, genes = fitted->genes;
    double spare = 0;
    for (int64_t type = 0; type < types; type++)
        spare += fitted->counts[type] - 1;
    const double share = 1 - TYPES_FOR_A_SPARE_CELL * spare / (double)types;
    for (int64_t gene = 0; share > 0 && gene < genes; gene++) {
        double mean = 0, scatter = 0;
        for (int64_t type = 0; type < types; type++)
            mean += fitted->means[type * genes + gene] / (double)types;
        for (int64_t type = 0; type < types; type++)
            scatter += pow(fitted->means[type * genes + gene] - mean, 2);
        fitted->variances[gene] += (float)(share * scatter / (double)(types - 1));
    }
}

static ca_status pool_without_kernel(ca_arena *arena, ca_arena *scratch, fitting *self) {
    ca_discriminant *fitted = self->fitted, *without = self->without_fold;
    CA_TRY(pool_moments(arena, self, NULL, (ca_split_matrix){0}, fitted));
    *without = *fitted;
    CA_TRY(pool_moments(scratch, self, self->moments, self->moments[ALL].products, without));
    allow_for_single_cells(without);
    CA_NEW_COPY(arena, fitted->variances, without->variances, fitted->genes);
    CA_NEW_COPY(arena, fitted->factors, without->factors, CA_FACTORS * fitted->genes);
    return CA_OK;
}

static ca_status fit(ca_arena *arena, fitting self, int64_t most_genes) {
    CA_ARENA(scratch, arena->error);
    const ca_reference *reference = self.reference;
    ca_discriminant *fitted = self.fitted;
    *fitted = (ca_discriminant){.types = reference->types};
    CA_TRY(ca_screen_genes(self.context, arena, reference, most_genes, &fitted->columns,
                           &fitted->genes));
    if (!fitted->genes)
        return CA_OK;
    CA_NEW(arena, fitted->heads, CA_HEADS * ca_calibration_size(fitted->types));

    const ca_cell_source source = {reference->values, reference->cells, fitted->columns,
                                   fitted->genes, .is_spent = self.results->spends_matrix};
    CA_NEW_UNSET(&scratch, self.group_of, reference->cells.total);
    CA_NEW_UNSET(&scratch, self.landmark_of, reference->cells.total);
    CA_NEW(&scratch, self.is_for_head, reference->cells.total);
    CA_TRY(ca_coverage_select(&scratch, &reference->coverage, reference->cells.total,
                              fitted->columns, fitted->genes, &self.coverage));
    CA_TRY(deal_cells(&scratch, &self));
    CA_TRY(sum_groups(&scratch, &self, &source));
    CA_TRY(find_effects(&scratch, &self));
    CA_TRY((self.has_kernel ? pool_with_kernel : pool_without_kernel)(arena, &scratch, &self));
    CA_TRY(solve_folds(&scratch, &self, NULL));
    CA_TRY(calibrate(&self));
    return self.results->probabilities.width ? predict_all(&self, &source) : CA_OK;
}

ca_status ca_discriminant_fit(const ca_context *context, ca_arena *arena,
                              const ca_reference *reference, int64_t most_genes,
                              ca_discriminant *fitted, ca_out_of_fold *results) {
    CA_TRY(fit(arena, (fitting){context, reference, fitted, .results = results, .has_kernel = true},
               most_genes));
    return fitted->genes ? CA_OK : ca_fail(context->error, CA_NO_GENE_DIFFERS);
}

ca_status ca_linear_discriminant_fit(const ca_context *context, ca_arena *arena,
                                     const ca_reference *reference, int64_t most_genes,
                                     ca_discriminant *fitted) {
    ca_out_of_fold results = {.spends_matrix = true};
    return fit(arena, (fitting){context, reference, fitted, .results = &results}, most_genes);
}
