#include "classify/batch_model.h"

#include "base/order.h"
#include "classify/adapt.h"
#include "classify/pools.h"

#include <glib.h>
#include <string.h>

static void *take(char *block, int64_t *used, int64_t count, size_t size) {
    const int64_t start = *used;
    *used += ca_round_up(count * (int64_t)size, 8);
    return block ? block + start : NULL;
}

/* Points the model's arrays into a block, and gives its size. Without a block, only does that. */
static int64_t lay_out(const ca_classifier *classifier, const ca_batch_summary *sizes, char *block,
                       ca_batch_model *model) {
    const int64_t types = classifier->solution.means.rows, genes = classifier->solution.means.cols;
    const int64_t sketched = sizes->sketched, pools = sizes->pools, axes = sizes->axes;
    int64_t used = 0;
#define TAKE(array, count) array = take(block, &used, count, sizeof *(array))
    *model = (ca_batch_model){.vectors = {NULL, genes, axes + types, axes + types},
                              .pools.scores = {NULL, pools, types, types},
                              .sketch_posteriors = {NULL, sketched, types, types}};
    TAKE(model->summary, 1);
    TAKE(model->vectors.data, (axes + types) * genes);
    TAKE(model->offsets, axes + types);
    TAKE(model->centroids, pools * axes);
    TAKE(model->pools.evidence, pools);
    TAKE(model->pools.scores.data, pools * types);
    TAKE(model->pools.types, pools);
    TAKE(model->pools.shifts, pools);
    TAKE(model->doublet_shares, pools);
    TAKE(model->sketch_cells, sketched);
    TAKE(model->sketch_coordinates, sketched * axes);
    TAKE(model->sketch_posteriors.data, sketched * types);
#undef TAKE
    return used;
}

ca_status ca_batch_model_open(ca_device *device, ca_arena *arena, const ca_classifier *classifier,
                              ca_batch_summary *block, const float *depth_of,
                              ca_batch_model *model) {
    lay_out(classifier, block, (char *)block, model);
    model->depth_of = depth_of;
    model->vectors_on_device = model->vectors;
    if (!device->shares_host_memory)
        CA_TRY(ca_matrix_new(device, arena, model->vectors.rows, model->vectors.cols,
                             model->vectors.data, &model->vectors_on_device));
    CA_TRY(ca_matrix_new(device, arena, block->pools, block->axes, model->centroids,
                         &model->centroids_on_device));
    return ca_matrix_new(device, arena, block->sketched, block->axes, model->sketch_coordinates,
                         &model->coordinates_on_device);
}

/* A pool holds the means of its cells' own features, so that a stray among them stands out. */
static void join_pool(const ca_classify_settings *settings, const ca_cell_evidence *pool,
                      ca_cell_evidence *cell) {
    cell->of[CA_STRAY] = (float)ca_stray(settings->weights, cell, pool);
    for (int feature = CA_SHOWN; feature < CA_DIFFERENCE; feature++)
        cell->of[feature] = pool->of[feature];
}

/* Turns the adapted Gaussians' scores into probabilities. */
static void adapted_posteriors(const ca_classify_settings *settings, const ca_batch_model *model,
                               int64_t pool, double *scores) {
    const int64_t types = model->pools.scores.cols;
    const double weight = settings->adapting.of_pools * model->summary->of_pools;
    for (int64_t type = 0; type < types; type++)
        scores[type] = (scores[type] + weight * ca_row(model->pools.scores, pool)[type]) /
                       settings->adapting.temperature;
    ca_softmax(scores, types);
}

typedef struct {
    const ca_context *context;
    const ca_classifier *classifier;
    ca_batch_model *model;
    ca_unit_cells whole, unit; /* the sketch on all columns, and as the discriminant sees them */
    ca_cell_scores cells;
    ca_pools pools;
    ca_matrix64 axes; /* of the points */
    ca_pooled_cells pooled;
    ca_matrix64 posteriors;
    double *known;    /* each sketched cell's probability of being of a known type */
    int32_t *type_of; /* or -1 if it is likelier to be new */
} fitting;

/* The types that some cell plainly has, even by itself. Pools must not mix those. */
static ca_status count_plain_types(const fitting *self, int64_t *count) {
    CA_ARENA(scratch, self->context->error);
    const ca_classify_settings *settings = self->classifier->trained.settings;
    const ca_matrix64 probabilities = self->cells.probabilities;
    bool *is_met;
    CA_NEW(&scratch, is_met, probabilities.cols);
    *count = 0;
    for (int64_t cell = 0; cell < probabilities.rows; cell++) {
        const int64_t type = ca_greatest(ca_row(probabilities, cell), probabilities.cols);
        const double novelty = ca_novelty(settings->weights, &self->cells.evidence[cell]);
        if (ca_row(probabilities, cell)[type] < settings->batches.plain * (1 + novelty))
            continue;
        *count += !is_met[type];
        is_met[type] = true;
    }
    return CA_OK;
}

static ca_status weigh_pools(ca_arena *arena, fitting *self) {
    ca_device *device = self->context->device;
    const ca_solution *solution = &self->classifier->solution;
    const ca_known_types *known = &self->classifier->known;
    const int64_t sketched = self->unit.x.rows;
    ca_pooled_cells *pooled = &self->pooled;
    ca_mean_profiles profiles;
    double *detected, *sizes;
    CA_NEW_UNSET(arena, detected, sketched);
    CA_NEW(arena, sizes, self->pools.count);
    *pooled = (ca_pooled_cells){self->pools.count, self->pools.pool_of,
                                .probabilities = self->cells.probabilities, .detected = detected};
    for (int64_t cell = 0; cell < sketched; cell++) {
        detected[cell] = (double)ca_detected_genes(self->cells.x, cell);
        sizes[pooled->pool_of[cell]]++;
    }
    for (int64_t cell = 0; cell < sketched; cell++)
        for (int feature = 0; feature < CA_STRAY; feature++)
            self->model->pools.evidence[pooled->pool_of[cell]].of[feature] +=
                self->cells.evidence[cell].of[feature] / (float)sizes[pooled->pool_of[cell]];
    CA_TRY(ca_profiles_of_cells(device, arena, self->whole.x, pooled->pool_of, pooled->pools,
                                &profiles));
    CA_TRY(ca_levels_of(arena, profiles, known->columns, known->levels.genes, known->total,
                        &pooled->levels));
    CA_TRY(ca_host_stack(arena, solution->weights, self->pools.loadings, &self->axes));
    CA_TRY(ca_host_basis(device, arena, self->axes, &solution->covariance, &self->axes));
    CA_TRY(ca_cells_project(device, arena, self->unit.x, self->axes, &pooled->points));
    CA_TRY(ca_host_dots(device, arena, solution->means, self->axes, &pooled->centres));
    return ca_weigh_pools(device, known, pooled, &self->model->pools);
}

/* Where k-means cuts one population is chance, so pools that touch share their evidence. */
static ca_status smooth_evidence(const fitting *self) {
    CA_ARENA(scratch, self->context->error);
    const ca_classify_settings *settings = self->classifier->trained.settings;
    const int64_t pools = self->pools.count, count = CA_DIFFERENCE - CA_SHOWN;
    ca_cell_evidence *evidence = self->model->pools.evidence;
    ca_matrix64 links, features;
    CA_TRY(ca_pools_link(self->context->device, &scratch, &self->pools, self->unit.x.rows,
                         settings->batches.links, &links));
    CA_TRY(ca_host_new(&scratch, pools, count + 1, &features));
    for (int64_t pool = 0; pool < pools; pool++) {
        for (int64_t at = 0; at < count; at++)
            ca_row(features, pool)[at] = evidence[pool].of[CA_SHOWN + at];
        ca_row(features, pool)[count] = self->model->pools.shifts[pool];
    }
    for (int step = 0; step < settings->batches.link_steps; step++)
        CA_TRY(ca_host_product(self->context->device, &scratch, links, CA_AS_IS, features, CA_AS_IS,
                               &features));
    for (int64_t pool = 0; pool < pools; pool++) {
        for (int64_t at = 0; at < count; at++)
            evidence[pool].of[CA_SHOWN + at] = (float)ca_row(features, pool)[at];
        self->model->pools.shifts[pool] = (float)ca_row(features, pool)[count];
    }
    return CA_OK;
}

static ca_status find_known_cells(ca_arena *arena, fitting *self) {
    const ca_classify_settings *settings = self->classifier->trained.settings;
    const ca_pool_results *pools = &self->model->pools;
    const int64_t sketched = self->unit.x.rows, types = pools->scores.cols;
    CA_TRY(ca_host_new(arena, sketched, types, &self->posteriors));
    CA_NEW_UNSET(arena, self->known, sketched);
    CA_NEW_UNSET(arena, self->type_of, sketched);
    double *strays;
    CA_NEW_UNSET(arena, strays, sketched);
    for (int64_t cell = 0; cell < sketched; cell++) {
        const int32_t pool = self->pools.pool_of[cell];
        double *posteriors = ca_row(self->posteriors, cell);
        join_pool(settings, &pools->evidence[pool], &self->cells.evidence[cell]);
        ca_posteriors_with_pool(settings, ca_row(self->cells.probabilities, cell),
                                ca_row(pools->scores, pool), types, posteriors);
        self->known[cell] = 1 / (1 + ca_novelty(settings->weights, &self->cells.evidence[cell]));
        self->model->summary->known_share += self->known[cell] / (double)sketched;
        self->type_of[cell] =
            self->known[cell] < 0.5 ? -1 : (int32_t)ca_greatest(posteriors, types);
        strays[cell] = self->cells.evidence[cell].of[CA_STRAY];
    }
    self->model->summary->far_stray = fmax(
        ca_quantile(strays, sketched, 1 - settings->samples.strays), settings->samples.least_stray);
    return CA_OK;
}

static ca_status adapt(ca_arena *arena, const fitting *self) {
    ca_device *device = self->context->device;
    const ca_classify_settings *settings = self->classifier->trained.settings;
    const ca_batch_model *model = self->model;
    ca_batch_summary *summary = model->summary;
    const ca_adapting_cells cells = {settings,         &self->classifier->solution,
                                     self->unit.x,     self->cells.scores,
                                     self->posteriors, self->known,
                                     &self->pooled,    model->pools.scores};
    const int64_t types = self->posteriors.cols;
    ca_difference difference;
    ca_matrix64 weights, scores;
    CA_TRY(ca_measure_difference(device, &cells, &difference));
    summary->difference = ca_ramp_at(settings->adapting.platform, difference.distance);
    summary->of_pools = summary->difference * ca_ramp_at(settings->adapting.genes,
                                                         (double)self->classifier->known.screened);
    summary->strength = settings->adapting.most_strength *
                        ca_ramp_at(settings->adapting.distance, difference.distance) *
                        ca_ramp_at(settings->adapting.variety, difference.variety);
    summary->is_unchecked =
        summary->difference > 0.5 && difference.variety < settings->adapting.variety.from;
    if (!(summary->strength > 0))
        return CA_OK;
    CA_TRY(ca_adapt(device, arena, &cells, summary->of_pools, &weights,
                    model->offsets + summary->axes, &scores));
    CA_TRY(ca_host_product(device, arena, weights, CA_AS_IS, self->axes, CA_AS_IS, &weights));
    ca_vectors_by_gene(weights, CA_COLUMNS(model->vectors, summary->axes, types));
    ca_host_add(model->sketch_posteriors, 1, scores);
    for (int64_t cell = 0; cell < scores.rows; cell++)
        adapted_posteriors(settings, model, self->pools.pool_of[cell],
                           ca_row(model->sketch_posteriors, cell));
    return CA_OK;
}

/* Each gene's highest level in the types that doublets are made of, as this batch has them. */
static ca_status find_ceiling(ca_arena *arena, const fitting *self, ca_levels *ceiling) {
    const ca_doublet_model *doublets = &self->model->summary->doublets;
    const ca_levels levels = self->pooled.levels;
    float *highest, *sums, *singles;
    CA_NEW(arena, highest, levels.genes);
    for (int32_t at = 0; at < doublets->count; at++) {
        CA_ARENA(scratch, arena->error);
        float cells = 1e-6F;
        CA_NEW(&scratch, sums, levels.genes);
        CA_NEW(&scratch, singles, levels.rows);
        for (int64_t cell = 0; cell < self->posteriors.rows; cell++) {
            const int32_t pool = self->pools.pool_of[cell];
            if (self->type_of[cell] == doublets->types[at])
                singles[pool] += 1 - self->model->doublet_shares[pool];
        }
        for (int64_t pool = 0; pool < levels.rows; pool++) {
            cells += singles[pool];
            for (int64_t gene = 0; singles[pool] > 0 && gene < levels.genes; gene++)
                sums[gene] += singles[pool] * ca_levels_row(levels, pool).high[gene];
        }
        for (int64_t gene = 0; gene < levels.genes; gene++)
            highest[gene] = MAX(highest[gene], sums[gene] / cells);
    }
    *ceiling = (ca_levels){1, levels.genes, highest, highest, highest};
    return CA_OK;
}

/*
 * The genes that a cell would detect in a batch of its model's usual depth. It is 0, which no
 * doublet has, in a batch whose own shift could pass for a second cell's markers.
 */
static float depth_in(const ca_batch_model *model, ca_csr x, const int64_t *cells, int64_t row) {
    const float of_batch = model->depth_of ? model->depth_of[cells[row]] : 1;
    return of_batch > 0 ? (float)ca_detected_genes(x, row) / of_batch : 0;
}

static ca_status find_doublets(ca_arena *arena, const fitting *self) {
    const ca_classify_settings *settings = self->classifier->trained.settings;
    ca_doublet_model *doublets = &self->model->summary->doublets;
    float *sizes, *depths, *shares = self->model->doublet_shares;
    int32_t *type_of;
    ca_levels ceiling;
    CA_NEW(arena, sizes, self->pools.count);
    CA_NEW_UNSET(arena, depths, self->cells.x.rows);
    CA_NEW_UNSET(arena, type_of, self->cells.x.rows);
    for (int64_t cell = 0; cell < self->cells.x.rows; cell++) {
        depths[cell] = depth_in(self->model, self->cells.x, self->unit.cells, cell);
        type_of[cell] = self->model->depth_of && depths[cell] == 0 ? -1 : self->type_of[cell];
    }
    CA_TRY(ca_doublets_fit(settings, self->cells.x, depths, type_of, &self->classifier->solution,
                           doublets, arena->error));
    for (int64_t cell = 0; cell < self->posteriors.rows; cell++) {
        const int64_t type = ca_greatest(ca_row(self->posteriors, cell), self->posteriors.cols);
        sizes[self->pools.pool_of[cell]]++;
        shares[self->pools.pool_of[cell]] +=
            (float)ca_is_doublet(settings, doublets, self->cells.x, cell, depths[cell], type, 0);
    }
    for (int64_t pool = 0; pool < self->pools.count; pool++)
        shares[pool] /= sizes[pool];
    CA_TRY(find_ceiling(arena, self, &ceiling));
    for (int64_t pool = 0; pool < self->pools.count; pool++)
        if (ca_excess(ca_levels_row(self->pooled.levels, pool), ceiling) >
            settings->doublets.most_excess)
            shares[pool] = NAN;
    return CA_OK;
}

static ca_status start_model(ca_arena *arena, const fitting *self) {
    const ca_pools *pools = &self->pools;
    ca_batch_model *model = self->model;
    ca_batch_summary sizes = {
        .sketched = self->unit.x.rows, .pools = pools->count, .axes = pools->loadings.rows};
    char *block;
    sizes.bytes = lay_out(self->classifier, &sizes, NULL, model);
    CA_NEW(arena, block, sizes.bytes);
    lay_out(self->classifier, &sizes, block, model);
    *model->summary = sizes;
    ca_vectors_by_gene(pools->loadings, model->vectors);
    memcpy(model->offsets, pools->offsets, (size_t)sizes.axes * sizeof(double));
    memcpy(model->centroids, pools->centroids, (size_t)(sizes.pools * sizes.axes) * sizeof(float));
    memcpy(model->sketch_coordinates, pools->coordinates,
           (size_t)(sizes.sketched * sizes.axes) * sizeof(float));
    memcpy(model->sketch_cells, self->unit.cells, (size_t)sizes.sketched * sizeof(int64_t));
    return CA_OK;
}

ca_status ca_batch_model_fit(const ca_context *context, ca_arena *arena,
                             const ca_classifier *classifier, ca_unit_cells sample,
                             const float *depth_of, ca_batch_model *model) {
    CA_ARENA(scratch, context->error);
    const ca_trained *trained = &classifier->trained;
    fitting self = {context, classifier, model, .whole = sample};
    int64_t types;
    *model = (ca_batch_model){0};
    CA_TRY(ca_cells_on_genes(context->device, &scratch, sample, trained->columns,
                             trained->fitted->genes, &self.unit));
    CA_TRY(ca_score_cells(context->device, &scratch, classifier, self.unit.x, &self.cells));
    CA_TRY(count_plain_types(&self, &types));
    CA_TRY(ca_pools_find(context, &scratch, trained->settings, self.unit.x, types, &self.pools));
    if (!self.pools.count)
        return CA_OK;
    CA_TRY(start_model(arena, &self));
    model->depth_of = depth_of;
    CA_TRY(weigh_pools(&scratch, &self));
    CA_TRY(smooth_evidence(&self));
    CA_TRY(find_known_cells(&scratch, &self));
    CA_TRY(adapt(&scratch, &self));
    CA_TRY(find_doublets(&scratch, &self));
    CA_TRY(ca_find_shifts(&classifier->known, &self.pooled, &model->pools, self.type_of,
                          &model->summary->shifts, context->error));
    return ca_batch_model_open(context->device, arena, classifier, model->summary, depth_of, model);
}

/* The rows of the nearest `count` points to the coordinates of some cells, which are on the host.
 */
static ca_status find_nearest(ca_device *device, ca_arena *arena, ca_matrix64 found,
                              const int64_t *rows, int64_t cells, ca_matrix points, int64_t count,
                              int32_t **nearest) {
    CA_ARENA(scratch, device->error);
    float *host;
    CA_NEW_UNSET(&scratch, host, cells * points.cols);
    for (int64_t at = 0; at < cells; at++)
        for (int64_t axis = 0; axis < points.cols; axis++)
            host[at * points.cols + axis] = (float)ca_row(found, rows ? rows[at] : at)[axis];
    return ca_find_nearest(device, arena, host, cells, points, count, nearest);
}

/*
 * Moves the adapted probabilities in `found` towards those of each cell's nearest in the sketch,
 * other than itself. A cell that both models are all but certain of is spared the search.
 */
static ca_status smooth_posteriors(ca_device *device, const ca_classify_settings *settings,
                                   const ca_batch_model *model, const int64_t *cells,
                                   ca_matrix64 own, ca_matrix64 found) {
    CA_ARENA(scratch, device->error);
    const int64_t types = own.cols, axes = model->summary->axes;
    const int neighbours = settings->adapting.neighbours;
    const double share = settings->adapting.smoothing;
    int64_t *rows, count = 0;
    int32_t *nearest;
    CA_NEW_UNSET(&scratch, rows, own.rows);
    for (int64_t row = 0; row < own.rows; row++)
        if (ca_dot64(ca_row(own, row), ca_row(found, row) + axes, types) <
            settings->adapting.certain)
            rows[count++] = row;
    if (!count)
        return CA_OK;
    CA_TRY(find_nearest(device, &scratch, found, rows, count, model->coordinates_on_device,
                        neighbours + 1, &nearest));
#pragma omp parallel for
    for (int64_t at = 0; at < count; at++) {
        const int32_t *next = nearest + at * (neighbours + 1);
        double *posteriors = ca_row(found, rows[at]) + axes;
        for (int64_t type = 0; type < types; type++)
            posteriors[type] *= 1 - share;
        for (int taken = 0; taken < neighbours; taken++, next++) {
            next += model->sketch_cells[*next] == cells[rows[at]];
            for (int64_t type = 0; type < types; type++)
                posteriors[type] +=
                    share / neighbours * ca_row(model->sketch_posteriors, *next)[type];
        }
    }
    return CA_OK;
}

static ca_status call_in_batch(ca_device *device, const ca_classify_settings *settings,
                               const ca_batch_model *model, ca_unit_cells block, ca_csr on_host,
                               const ca_block_calls *calls) {
    CA_ARENA(scratch, device->error);
    const ca_batch_summary *summary = model->summary;
    const int64_t rows = block.x.rows, types = calls->own.cols, axes = summary->axes;
    const double pooled_share = (1 - summary->strength) * summary->of_pools;
    const bool adapts = summary->strength > 0;
    ca_matrix64 found;
    int32_t *pool_of;
    CA_TRY(ca_cells_times(device, &scratch, block.x,
                          CA_COLUMNS(model->vectors_on_device, 0, axes + adapts * types), &found));
    for (int64_t row = 0; row < rows; row++)
        for (int64_t at = 0; at < found.cols; at++)
            ca_row(found, row)[at] += model->offsets[at];
    CA_TRY(
        find_nearest(device, &scratch, found, NULL, rows, model->centroids_on_device, 1, &pool_of));
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++) {
        double *pooled = ca_row(calls->adapted, row);
        join_pool(settings, &model->pools.evidence[pool_of[row]], &calls->evidence[row]);
        calls->evidence[row].of[CA_DIFFERENCE] = (float)summary->difference;
        ca_posteriors_with_pool(settings, ca_row(calls->own, row),
                                ca_row(model->pools.scores, pool_of[row]), types, pooled);
        calls->calls[row] =
            (ca_cell_call){.shift = model->pools.shifts[pool_of[row]],
                           .known_share = (float)summary->known_share,
                           .difference = (float)summary->difference,
                           .own_share = (float)(1 - summary->strength - pooled_share),
                           .is_unchecked = summary->is_unchecked,
                           .is_doublet = ca_is_doublet(settings, &summary->doublets, on_host, row,
                                                       depth_in(model, on_host, block.cells, row),
                                                       ca_greatest(pooled, types),
                                                       model->doublet_shares[pool_of[row]])};
        for (int64_t type = 0; type < types; type++)
            pooled[type] *= pooled_share;
        if (adapts)
            adapted_posteriors(settings, model, pool_of[row], ca_row(found, row) + axes);
    }
    if (!adapts)
        return CA_OK;
    CA_TRY(smooth_posteriors(device, settings, model, block.cells, calls->own, found));
    for (int64_t row = 0; row < rows; row++)
        for (int64_t type = 0; type < types; type++)
            ca_row(calls->adapted, row)[type] +=
                summary->strength * ca_row(found, row)[axes + type];
    return CA_OK;
}

ca_status ca_call_cells(ca_device *device, ca_arena *arena, const ca_classifier *classifier,
                        const ca_batch_model *model, ca_unit_cells block, ca_block_calls *calls) {
    const ca_classify_settings *settings = classifier->trained.settings;
    ca_cell_scores cells;
    CA_TRY(ca_score_cells(device, arena, classifier, block.x, &cells));
    *calls = (ca_block_calls){.evidence = cells.evidence, .own = cells.probabilities};
    CA_NEW_UNSET(arena, calls->calls, block.x.rows);
    CA_TRY(ca_host_new(arena, block.x.rows, calls->own.cols, &calls->adapted));
    for (int64_t row = 0; row < block.x.rows; row++)
        calls->calls[row] = (ca_cell_call){.shift = NAN, .known_share = NAN, .own_share = 1};
    if (model->summary)
        CA_TRY(call_in_batch(device, settings, model, block, cells.x, calls));
#pragma omp parallel for
    for (int64_t row = 0; row < block.x.rows; row++)
        calls->calls[row].novelty = (float)ca_novelty(settings->weights, &cells.evidence[row]);
    return CA_OK;
}
