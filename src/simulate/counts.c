/*
 * Counts are negative binomial with shape 2. For a mean m, and p = 2 / (2 + m), the chance of k or
 * more is (1 - p)^k (1 + k p). So one uniform number gives a count, with no exp or log.
 */
#include "simulate/simulate.h"

#include "base/random.h"

#include <glib.h>
#include <omp.h>
#include <string.h>

/* Standard deviations on the log scale. */
static const double GENE_SPREAD = 1.4, STATE_SPREAD = 0.15;
static const double BATCH_DEPTH_SPREAD = 0.3, BATCH_GENE_SPREAD = 0.45, BATCH_TYPE_SPREAD = 0.15;

/* For a clade of each level: the share of genes that it shifts, and by how much. */
static const double SHIFTED[CA_TAXONOMY_LEVELS] = {0.10, 0.06, 0.04};
static const double SHIFT_SPREAD[CA_TAXONOMY_LEVELS] = {1.4, 1.25, 1.1};

/* A cell's counts grow with the root of the number of genes: 1,300 for 2,000 genes. */
static const double DEPTH_FACTOR = 29;

static void draw_type(const ca_scenario *scenario, int32_t type, float *logs) {
    const uint64_t genes = ca_random_key(scenario->seed, "simulated genes");
    const uint64_t clades = ca_random_key(scenario->seed, "simulated clades");
    for (int64_t gene = 0; gene < scenario->size.genes; gene++)
        logs[gene] = (float)(GENE_SPREAD * ca_random_normal(genes, gene));
    for (int level = 0; level < CA_TAXONOMY_LEVELS; level++) {
        const bool shared = scenario->twist == CA_ORTHOGONAL && level > 0;
        const int32_t origin = shared ? ca_clade_of(scenario, type, 1).first : 0;
        const uint64_t clade = ca_random(ca_random(clades, level),
                                         ca_clade_of(scenario, type, level + 1).first - origin);
        const uint64_t choice = ca_random(clade, 0), shift = ca_random(clade, 1);
        for (int64_t gene = 0; gene < scenario->size.genes; gene++)
            if (ca_random_uniform(choice, gene) < SHIFTED[level])
                logs[gene] += (float)(SHIFT_SPREAD[level] * ca_random_normal(shift, gene));
    }
}

ca_status ca_profiles_new(ca_arena *arena, const ca_scenario *scenario,
                          ca_type_profiles *profiles) {
    const int64_t types = scenario->size.types;
    const int64_t stride = ca_round_up(scenario->size.genes, CA_MODULES);
    *profiles = (ca_type_profiles){.scenario = scenario, .stride = stride, .batch = -1};
    CA_NEW(arena, profiles->logs, types * stride);
    CA_NEW(arena, profiles->means, types * stride);
    CA_NEW(arena, profiles->batch_genes, stride);
    CA_NEW(arena, profiles->donor_genes, stride);
    CA_NEW(arena, profiles->is_found, types);
    CA_NEW(arena, profiles->module_sums, types * CA_MODULES);
    const uint64_t key = ca_random_key(scenario->seed, "simulated loadings");
    for (int module = 0; module < CA_MODULES; module++)
        for (int state = 0; state < CA_STATES; state++)
            profiles->loadings[module][state] =
                STATE_SPREAD * ca_random_normal(ca_random(key, module), state);
#pragma omp parallel for
    for (int32_t type = 0; type < types; type++)
        draw_type(scenario, type, profiles->logs + type * stride);
    return CA_OK;
}

void ca_profiles_embed(const ca_type_profiles *profiles, int64_t cell, int32_t type, float *point) {
    const ca_scenario *scenario = profiles->scenario;
    const uint64_t noise = ca_random(ca_random_key(scenario->seed, "simulated scatter"), cell);
    const uint64_t places = ca_random_key(scenario->seed, "simulated places");
    for (int at = 0; at < CA_SIMULATED_DIMENSIONS; at++) {
        double place = ca_random_normal(noise, at);
        for (int level = 0; level < CA_TAXONOMY_LEVELS; level++) {
            const int32_t clade = ca_clade_of(scenario, type, level + 1).first;
            place += SHIFT_SPREAD[level] *
                     ca_random_normal(ca_random(ca_random(places, level), clade), at);
        }
        point[at] = (float)place;
    }
}

static uint64_t donor_key(const ca_type_profiles *profiles, uint64_t purpose) {
    const uint64_t donors = ca_random_key(profiles->scenario->seed, "simulated donors");
    return ca_random(ca_random(donors, profiles->donor), purpose);
}

void ca_profiles_enter(ca_type_profiles *profiles, int64_t donor) {
    const ca_scenario_size size = profiles->scenario->size;
    const int64_t seed = profiles->scenario->seed, batch = donor / size.donors;
    const uint64_t depths = ca_random_key(seed, "simulated batch depths");
    const uint64_t genes = ca_random(ca_random_key(seed, "simulated batch genes"), batch);
    const bool is_new_batch = batch != profiles->batch;
    profiles->batch = batch;
    profiles->donor = donor;
    profiles->depth =
        size.depth * DEPTH_FACTOR * sqrt((double)size.genes) *
        exp(size.batch_strength * BATCH_DEPTH_SPREAD * ca_random_normal(depths, batch));
    memset(profiles->is_found, false, (size_t)size.types);
    const uint64_t own = donor_key(profiles, 0);
    for (int64_t gene = 0; gene < size.genes; gene++) {
        if (is_new_batch)
            profiles->batch_genes[gene] = BATCH_GENE_SPREAD * ca_random_normal(genes, gene);
        if (size.donors > 1)
            profiles->donor_genes[gene] = BATCH_GENE_SPREAD * ca_random_normal(own, gene);
    }
}

static void find_type(const ca_type_profiles *profiles, int64_t type) {
    const ca_scenario_size size = profiles->scenario->size;
    const uint64_t batches = ca_random_key(profiles->scenario->seed, "simulated batch types");
    const uint64_t of_batch = ca_random(ca_random(batches, profiles->batch), type);
    const uint64_t of_donor = ca_random(donor_key(profiles, 1), type);
    double *sums = memset(profiles->module_sums + type * CA_MODULES, 0, CA_MODULES * sizeof *sums);
    for (int64_t gene = 0; gene < size.genes; gene++) {
        const int64_t at = type * profiles->stride + gene;
        double effect =
            size.batch_strength *
            (profiles->batch_genes[gene] + BATCH_TYPE_SPREAD * ca_random_normal(of_batch, gene));
        if (size.donors > 1 && size.donor_strength > 0)
            effect += size.donor_strength * (profiles->donor_genes[gene] +
                                             BATCH_TYPE_SPREAD * ca_random_normal(of_donor, gene));
        profiles->means[at] = (float)exp(profiles->logs[at] + effect);
        sums[gene % CA_MODULES] += profiles->means[at];
    }
}

static void find_types(ca_type_profiles *profiles, const int32_t *types, int64_t count) {
    g_autoptr(GArray) wanted = g_array_new(false, false, sizeof *types);
    for (const int32_t *type = types; type < types + count; type++) {
        if (!profiles->is_found[*type])
            g_array_append_vals(wanted, type, 1);
        profiles->is_found[*type] = true;
    }
#pragma omp parallel for schedule(dynamic)
    for (guint at = 0; at < wanted->len; at++)
        find_type(profiles, g_array_index(wanted, int32_t, at));
}

enum {
    BLOCK_ENTRIES = 1 << 22,
    VECTOR_COUNTS = 8, /* few counts are larger, and those go on one by one */
    WORK_ROWS = 2
};

static const double CELL_DEPTH_SPREAD = 0.35;

ca_status ca_sampler_new(ca_arena *arena, ca_type_profiles *profiles, ca_sampler *sampler) {
    const int64_t stride = profiles->stride, threads = omp_get_max_threads();
    const int64_t cells = ca_max(threads, BLOCK_ENTRIES / stride);
    *sampler = (ca_sampler){profiles, cells, {.cols = profiles->scenario->size.genes}, NULL};
    CA_NEW(arena, sampler->block.offsets, cells + 1);
    CA_NEW_UNSET(arena, sampler->block.columns, cells * stride);
    CA_NEW_UNSET(arena, sampler->block.values, cells * stride);
    CA_NEW(arena, sampler->work, threads * WORK_ROWS * stride);
    return CA_OK;
}

/* What turns a type's means into one cell's, for each module. */
static void draw_scales(const ca_type_profiles *profiles, uint64_t key, int32_t type,
                        float *scales) {
    double states[CA_STATES], factors[CA_MODULES], total = 0;
    for (int state = 0; state < CA_STATES; state++)
        states[state] = ca_random_normal(key, state);
    for (int module = 0; module < CA_MODULES; module++) {
        double shift = 0;
        for (int state = 0; state < CA_STATES; state++)
            shift += profiles->loadings[module][state] * states[state];
        factors[module] = exp(shift);
        total += factors[module] * profiles->module_sums[type * CA_MODULES + module];
    }
    const double depth =
        profiles->depth * exp(CELL_DEPTH_SPREAD * ca_random_normal(key, CA_STATES));
    for (int module = 0; module < CA_MODULES; module++)
        scales[module] = (float)(factors[module] * depth / total);
}

/* Gives every gene its mean and its uniform number, and lists those whose count is not 0. */
static int64_t find_expressed(const ca_type_profiles *profiles, uint64_t key, int32_t type,
                              const float *scales, float *restrict means, float *restrict draws,
                              int32_t *restrict genes) {
    const float *profile = profiles->means + type * profiles->stride;
    int64_t found = 0;
    for (int32_t first = 0; first < profiles->stride; first += CA_MODULES) {
        int32_t bits[CA_MODULES], expressed[CA_MODULES];
        for (int lane = 0; lane < CA_MODULES; lane += 2) {
            const uint64_t pair = ca_random(key, (uint64_t)(first + lane) / 2);
            memcpy(bits + lane, &pair, sizeof pair);
        }
#pragma omp simd
        for (int lane = 0; lane < CA_MODULES; lane++) {
            const float mean = means[first + lane] = profile[first + lane] * scales[lane];
            const float draw = draws[first + lane] =
                ((float)(bits[lane] & INT32_MAX) + 0.5F) * 0x1p-31F;
            expressed[lane] = draw * (2 + mean) * (2 + mean) < mean * (4 + mean);
        }
#pragma GCC unroll 8
        for (int lane = 0; lane < CA_MODULES; lane++) {
            genes[found] = first + lane;
            found += expressed[lane];
        }
    }
    return found;
}

static float large_count(double mean, double draw) {
    const double p = 2 / (2 + mean);
    double count = 0, power = 1 - p;
    while (power * (1 + (count + 1) * p) > draw) {
        power *= 1 - p;
        count++;
    }
    return (float)count;
}

static int64_t draw_cell(const ca_type_profiles *profiles, uint64_t key, int32_t type, float *work,
                         int32_t *genes, float *restrict counts) {
    float scales[CA_MODULES], *means = work, *draws = work + profiles->stride;
    draw_scales(profiles, ca_random(key, 0), type, scales);
    const int64_t found =
        find_expressed(profiles, ca_random(key, 1), type, scales, means, draws, genes);
#pragma omp simd
    for (int64_t at = 0; at < found; at++) {
        const float p = 2 / (2 + means[genes[at]]), draw = draws[genes[at]];
        float count = 1, power = 1 - p;
#pragma GCC unroll 8
        for (int k = 2; k <= VECTOR_COUNTS; k++) {
            power *= 1 - p;
            count += power * (1 + (float)k * p) > draw ? 1.0F : 0.0F;
        }
        counts[at] = count;
    }
    for (int64_t at = 0; at < found; at++)
        if (counts[at] == VECTOR_COUNTS)
            counts[at] = large_count(means[genes[at]], draws[genes[at]]);
    return found;
}

void ca_sampler_draw(ca_sampler *sampler, int64_t first, int64_t count, const int32_t *types) {
    const ca_type_profiles *profiles = sampler->profiles;
    const int64_t stride = profiles->stride;
    find_types(sampler->profiles, types, count);
    const uint64_t key =
        ca_random(ca_random_key(profiles->scenario->seed, "simulated counts"), profiles->batch);
    ca_csr *block = &sampler->block;
#pragma omp parallel for schedule(dynamic, 4)
    for (int64_t row = 0; row < count; row++)
        block->offsets[row + 1] =
            draw_cell(profiles, ca_random(key, first + row), types[row],
                      sampler->work + omp_get_thread_num() * WORK_ROWS * stride,
                      block->columns + row * stride, block->values + row * stride);
    for (int64_t row = 0; row < count; row++) {
        const int64_t start = block->offsets[row], length = block->offsets[row + 1];
        memmove(block->columns + start, block->columns + row * stride, length * sizeof(int32_t));
        memmove(block->values + start, block->values + row * stride, length * sizeof(float));
        block->offsets[row + 1] += start;
    }
    block->rows = count;
    block->nonzeros = block->offsets[count];
}
