/*
 * Each round clusters the cells softly, favouring clusters that mix batches, and then removes each
 * batch's ridge-shrunk offset in each cluster.
 *
 * Memberships are updated one block of cells at a time, against the totals of all other blocks.
 * Cells are dealt into blocks once and stored by block and batch, so that every pass is contiguous
 * and a block is taken out by subtracting its last totals; only the order of blocks is shuffled.
 */
#include "integrate/integrate.h"

#include "base/order.h"
#include "base/random.h"
#include "comm/checkpoint.h"
#include "comm/sample.h"
#include "device/dense.h"
#include "device/harmony.h"
#include "linalg/points.h"

#include <string.h>

enum { BLOCKS = 20, PASSES = 4, CELLS_A_CLUSTER = 30, MOST_STARTING_CELLS = 8192 };
static const double SIGMA = 0.1;        /* the width of a cluster */
static const double TOLERANCE = 1e-2;   /* on the objective's relative fall in a round */
static const double LEAST_SHARE = 1e-5; /* of a batch, for it to be corrected in a cluster */

/* Cells without a batch form one more group, and cells that are not fitted one more block. */
typedef struct {
    const ca_context *context;
    const ca_harmony_settings *settings;
    int64_t batches, clusters, depth, width; /* a row of totals is `width` long */
    double *sizes, fitted_cells;
    int64_t block_starts[BLOCKS + 2];
    ca_ints groups, rows, places; /* each arranged cell's row in the embedding, and the reverse */
    ca_matrix embedding;
    int64_t rounds;
    double objective; /* after the last of them */
    bool has_converged;

    ca_matrix original, corrected, memberships, centroids, penalties, shifts;
    ca_matrix64 totals, sums;

    /* On the host. */
    double *observed;     /* by batch and cluster, with a last column of log normalizers */
    double *block_totals; /* the same for each block */
    double *cluster_sizes, *host_sums;
    float *host_centroids, *host_penalties, *host_shifts;
    double block_energies[BLOCKS];
} harmony;

static ca_status arrange_cells(harmony *h, ca_arena *arena, ca_share cells, const int32_t *batch_of,
                               const int32_t *fitted, ca_matrix embedding) {
    CA_ARENA(scratch, arena->error);
    ca_device *device = h->context->device;
    const uint64_t key = ca_random_key(h->context->seed, "harmony blocks");
    const int64_t groups = h->batches + 1;
    int32_t *slots, *sorted, *places, *sorted_groups;
    int64_t *starts, *order;
    CA_NEW(&scratch, slots, cells.count);
    CA_NEW(&scratch, sorted, cells.count);
    CA_NEW(&scratch, places, cells.count);
    CA_NEW(&scratch, sorted_groups, cells.count);
    CA_NEW(&scratch, starts, (BLOCKS + 1) * groups + 1);
    CA_NEW(&scratch, order, cells.count);
    CA_NEW(arena, h->sizes, h->batches);
    for (int64_t cell = 0; cell < cells.total; cell++) {
        int64_t block = BLOCKS;
        if (fitted[cell] >= 0) {
            block = ca_random_below(key, (uint64_t)h->fitted_cells++, BLOCKS);
            h->sizes[batch_of[cell]]++;
        }
        if (ca_share_holds(cells, cell))
            slots[cell - cells.first] =
                (int32_t)(block * groups + (batch_of[cell] < 0 ? h->batches : batch_of[cell]));
    }
    ca_order_by_group(slots, cells.count, (BLOCKS + 1) * groups, starts, order);
    for (int64_t block = 0; block <= BLOCKS + 1; block++)
        h->block_starts[block] = starts[block * groups];
    for (int64_t at = 0; at < cells.count; at++) {
        sorted[at] = (int32_t)order[at];
        places[order[at]] = (int32_t)at;
        sorted_groups[at] = (int32_t)(slots[order[at]] % groups);
    }
    CA_TRY(ca_ints_new(device, arena, cells.count, sorted, &h->rows));
    CA_TRY(ca_ints_new(device, arena, cells.count, places, &h->places));
    CA_TRY(ca_ints_new(device, arena, cells.count, sorted_groups, &h->groups));
    CA_TRY(ca_matrix_new(device, arena, cells.count, h->depth, NULL, &h->original));
    return ca_gather_rows(device, embedding, h->rows, h->original);
}

static ca_status allocate(harmony *h, ca_arena *arena) {
    ca_device *device = h->context->device;
    const int64_t groups = h->batches + 1, k = h->clusters, cells = h->original.rows;
    CA_TRY(ca_matrix_new(device, arena, cells, h->depth, NULL, &h->corrected));
    CA_TRY(ca_matrix_new(device, arena, cells, k, NULL, &h->memberships));
    CA_TRY(ca_matrix_new(device, arena, k, h->depth, NULL, &h->centroids));
    CA_TRY(ca_matrix_new(device, arena, groups, k, NULL, &h->penalties));
    CA_TRY(ca_matrix_new(device, arena, groups * k, h->depth, NULL, &h->shifts));
    CA_TRY(ca_matrix64_new(device, arena, BLOCKS * groups, h->width, NULL, &h->totals));
    CA_TRY(ca_matrix64_new(device, arena, h->batches * k, h->depth, NULL, &h->sums));
    CA_NEW(arena, h->observed, h->batches * h->width);
    CA_NEW(arena, h->block_totals, BLOCKS * groups * h->width);
    CA_NEW(arena, h->cluster_sizes, k);
    CA_NEW(arena, h->host_centroids, k * h->depth);
    CA_NEW(arena, h->host_penalties, groups * k);
    /* With thousands of batches these are the largest arrays, and so are not held twice. */
    h->host_sums = h->sums.data;
    h->host_shifts = h->shifts.data;
    if (device->shares_host_memory)
        return CA_OK;
    CA_NEW(arena, h->host_sums, h->batches * k * h->depth);
    CA_NEW(arena, h->host_shifts, groups * k * h->depth);
    return CA_OK;
}

static ca_status start_centroids(harmony *h, ca_share cells, const int32_t *fitted,
                                 ca_matrix embedding) {
    const ca_context *context = h->context;
    CA_ARENA(scratch, context->error);
    ca_sample sample;
    float *points;
    CA_TRY(ca_sample_pooled(&scratch, ca_random_key(context->seed, "harmony start"), fitted,
                            cells.total, MOST_STARTING_CELLS, &sample));
    CA_TRY(ca_sample_rows(context, &scratch, embedding, cells, &sample, &points));
    return ca_kmeans(context->device, ca_random_key(context->seed, "harmony k-means"), points,
                     sample.count, h->depth, h->clusters, h->host_centroids);
}

static double *totals_of(const harmony *h, int64_t block) {
    return h->block_totals + block * (h->batches + 1) * h->width;
}

/* Adds a block's totals to the observed ones, with a sign of 1 or -1. */
static void count_block(harmony *h, int64_t block, double sign) {
    const double *totals = totals_of(h, block);
    memset(h->cluster_sizes, 0, (size_t)h->clusters * sizeof *h->cluster_sizes);
    for (int64_t batch = 0; batch < h->batches; batch++)
        for (int64_t k = 0; k < h->clusters; k++)
            h->cluster_sizes[k] += h->observed[batch * h->width + k] +=
                sign * totals[batch * h->width + k];
}

static double expected(const harmony *h, int64_t batch, int64_t k) {
    return h->cluster_sizes[k] * h->sizes[batch] / h->fitted_cells;
}

/* Above 1 where a batch is scarcer in a cluster than chance would make it, and at most 2. */
static double scarcity(const harmony *h, int64_t batch, int64_t k) {
    const double chance = expected(h, batch, k);
    return (2 * chance + 1) / (h->observed[batch * h->width + k] + chance + 1);
}

static ca_status set_penalties(harmony *h, double theta) {
    for (int64_t group = 0; group <= h->batches; group++)
        for (int64_t k = 0; k < h->clusters; k++) {
            const double base = group < h->batches && theta > 0 ? scarcity(h, group, k) : 1;
            h->host_penalties[group * h->clusters + k] =
                (float)fmax(1e-12, theta == 2 ? base * base : pow(base, theta));
        }
    return CA_PUT(h->context->device, h->penalties, h->host_penalties,
                  (h->batches + 1) * h->clusters);
}

/* Assigns `count` blocks under the present penalties, and fetches their totals over all ranks. */
static ca_status assign_blocks(harmony *h, int64_t first, int64_t count, bool keep) {
    ca_device *device = h->context->device;
    const int64_t groups = h->batches + 1, size = count * groups * h->width;
    CA_TRY(CA_ZERO(device, h->totals, size));
    for (int64_t at = 0; at < count; at++) {
        const int64_t top = h->block_starts[first + at];
        const int64_t rows = h->block_starts[first + at + 1] - top;
        CA_TRY(ca_harmony_assign(device, CA_ROWS(h->memberships, top, rows),
                                 CA_SLICE(h->groups, top, rows), h->penalties, keep,
                                 CA_ROWS(h->totals, at * groups, groups)));
    }
    if (first == BLOCKS)
        return CA_OK;
    CA_TRY(ca_comm_sum_device(h->context->comm, device, h->totals.data, size));
    return CA_GET(device, totals_of(h, first), h->totals, size);
}

/*
 * A block's distances and entropy, over SIGMA. A membership's log is its log penalty less its
 * distance and its log normalizer, so the distances cancel.
 */
static double block_energy(const harmony *h, int64_t block) {
    double energy = 0;
    for (int64_t batch = 0; batch < h->batches; batch++) {
        const double *totals = totals_of(h, block) + batch * h->width;
        energy -= totals[h->clusters];
        for (int64_t k = 0; k < h->clusters; k++)
            energy += totals[k] * logf(h->host_penalties[batch * h->clusters + k]);
    }
    return energy;
}

static double objective(const harmony *h) {
    double sum = 0;
    for (int64_t block = 0; block < BLOCKS; block++)
        sum += h->block_energies[block];
    for (int64_t batch = 0; batch < h->batches; batch++)
        for (int64_t k = 0; k < h->clusters; k++)
            sum -=
                h->settings->theta * h->observed[batch * h->width + k] * log(scarcity(h, batch, k));
    return sum;
}

/* Memberships by distance alone. */
static ca_status start_clusters(harmony *h, ca_matrix cells) {
    ca_device *device = h->context->device;
    CA_TRY(CA_PUT(device, h->centroids, h->host_centroids, h->clusters * h->depth));
    CA_TRY(ca_harmony_affinities(device, cells, h->centroids, (float)SIGMA, h->memberships));
    CA_TRY(set_penalties(h, 0));
    CA_TRY(assign_blocks(h, 0, BLOCKS, false));
    memset(h->observed, 0, (size_t)(h->batches * h->width) * sizeof *h->observed);
    for (int64_t block = 0; block < BLOCKS; block++) {
        count_block(h, block, 1);
        h->block_energies[block] = block_energy(h, block);
    }
    return CA_OK;
}

static ca_status diversify(harmony *h, int64_t round) {
    const uint64_t key = ca_random_key(h->context->seed, "harmony order");
    int64_t order[BLOCKS];
    for (int64_t block = 0; block < BLOCKS; block++)
        order[block] = block;
    for (int64_t pass = 0; pass < PASSES; pass++) {
        const bool last = pass == PASSES - 1;
        ca_random_shuffle(ca_random(key, (uint64_t)(round * PASSES + pass)), order, BLOCKS, BLOCKS);
        for (int64_t at = 0; at < BLOCKS; at++) {
            count_block(h, order[at], -1);
            CA_TRY(set_penalties(h, h->settings->theta));
            CA_TRY(assign_blocks(h, order[at], 1, last));
            count_block(h, order[at], 1);
            if (last)
                h->block_energies[order[at]] = block_energy(h, order[at]);
        }
    }
    return assign_blocks(h, BLOCKS, 1, true);
}

static bool is_present(const harmony *h, int64_t batch, int64_t k) {
    return h->observed[batch * h->width + k] > LEAST_SHARE * h->sizes[batch] && h->sizes[batch] > 0;
}

/*
 * The ridge regression of one cluster on its batches, in closed form: the intercept, which becomes
 * the centroid, is the mean of the batches weighted by what their ridge holds back.
 */
static void regress(harmony *h, int64_t k, double *intercept) {
    const int64_t depth = h->depth;
    double weight = 0;
    int64_t present = 0;
    memset(intercept, 0, (size_t)depth * sizeof *intercept);
    for (int64_t batch = 0; batch < h->batches; batch++) {
        memset(h->host_shifts + (batch * h->clusters + k) * depth, 0,
               (size_t)depth * sizeof(float));
        if (!is_present(h, batch, k))
            continue;
        const double size = h->observed[batch * h->width + k];
        const double ridge = h->settings->ridge * expected(h, batch, k);
        for (int64_t at = 0; at < depth; at++)
            intercept[at] +=
                ridge / (size + ridge) * h->host_sums[(batch * h->clusters + k) * depth + at];
        weight += ridge / (size + ridge) * size;
        present++;
    }
    if (present < 2)
        return;
    for (int64_t at = 0; at < depth; at++)
        h->host_centroids[k * depth + at] = (float)(intercept[at] /= weight);
    ca_unit_length(h->host_centroids + k * depth, depth);
    for (int64_t batch = 0; batch < h->batches; batch++) {
        const double size = h->observed[batch * h->width + k];
        const double shrunk = size + h->settings->ridge * expected(h, batch, k);
        const int64_t row = (batch * h->clusters + k) * depth;
        for (int64_t at = 0; is_present(h, batch, k) && at < depth; at++)
            h->host_shifts[row + at] =
                (float)((h->host_sums[row + at] - size * intercept[at]) / shrunk);
    }
}

static ca_status correct(harmony *h) {
    CA_ARENA(scratch, h->context->error);
    ca_device *device = h->context->device;
    const int64_t fitted = h->block_starts[BLOCKS], size = h->sums.rows * h->depth;
    double *intercept;
    CA_NEW(&scratch, intercept, h->depth);
    CA_TRY(CA_ZERO(device, h->sums, size));
    CA_TRY(ca_harmony_sums(device, CA_ROWS(h->memberships, 0, fitted),
                           CA_SLICE(h->groups, 0, fitted), CA_ROWS(h->original, 0, fitted),
                           h->sums));
    CA_TRY(ca_comm_sum_device(h->context->comm, device, h->sums.data, size));
    if (!device->shares_host_memory)
        CA_TRY(CA_GET(device, h->host_sums, h->sums, size));
    for (int64_t k = 0; k < h->clusters; k++)
        regress(h, k, intercept);
    if (!device->shares_host_memory)
        CA_TRY(CA_PUT(device, h->shifts, h->host_shifts, size));
    return ca_harmony_correct(device, h->memberships, h->groups, h->original, h->shifts,
                              h->corrected);
}

static ca_status run_round(harmony *h) {
    CA_TRY(start_clusters(h, h->rounds ? h->corrected : h->original));
    const double before = h->rounds ? h->objective : objective(h);
    CA_TRY(diversify(h, h->rounds++));
    CA_TRY(correct(h));
    h->objective = objective(h);
    h->has_converged = before - h->objective < TOLERANCE * fabs(before);
    return CA_OK;
}

/* The cells pass through the caller's matrix, whose order does not depend on the ranks. */
static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    harmony *h = state;
    ca_device *device = h->context->device;
    CA_TRY(CA_KEEP(checkpoint, &h->rounds, 1));
    CA_TRY(CA_KEEP(checkpoint, &h->objective, 1));
    CA_TRY(CA_KEEP(checkpoint, &h->has_converged, 1));
    CA_TRY(CA_KEEP(checkpoint, h->host_centroids, h->clusters * h->depth));
    CA_TRY(ca_gather_rows(device, h->corrected, h->places, h->embedding));
    CA_TRY(CA_KEEP_AS(checkpoint, h->embedding.data, h->embedding.rows * h->depth,
                      CA_ON_DEVICE | CA_SPLIT));
    return ca_gather_rows(device, h->embedding, h->rows, h->corrected);
}

ca_status ca_harmony(const ca_context *context, const ca_harmony_settings *settings, ca_share cells,
                     const int32_t *batch_of, int64_t batches, const int32_t *fitted,
                     ca_matrix embedding, int64_t *rounds) {
    CA_ARENA(scratch, context->error);
    harmony h = {context, settings, batches, .depth = embedding.cols, .embedding = embedding};
    CA_TRY(arrange_cells(&h, &scratch, cells, batch_of, fitted, embedding));
    CA_REQUIRE(context->error, h.fitted_cells > 0 && settings->rounds > 0);
    h.clusters = ca_max(1, ca_min(settings->clusters, llround(h.fitted_cells / CELLS_A_CLUSTER)));
    h.width = h.clusters + 1;
    CA_TRY(allocate(&h, &scratch));
    CA_TRY(start_centroids(&h, cells, fitted, embedding));
    ca_checkpoint *checkpoint;
    CA_TRY(ca_checkpoint_open(context, &scratch, CA_PHASE_EMBED, "Harmony", keep, &h, &checkpoint));
    while (h.rounds < settings->rounds && !h.has_converged) {
        CA_TRY(ca_checkpoint_pass(checkpoint));
        CA_TRY(run_round(&h));
        ca_progress_advance(context->progress, h.rounds, settings->rounds);
    }
    CA_TRY(ca_checkpoint_finish(checkpoint));
    *rounds = h.rounds;
    return ca_gather_rows(context->device, h.corrected, h.places, embedding);
}
