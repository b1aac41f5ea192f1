/*
 * The decoder's last layer and the likelihood, forward and backward. Matrices here have a column
 * for each cell, so vectors run across cells and the weights are used where they lie.
 *
 * The genes are cut into a fixed number of parts, which threads share out. The softmax joins all
 * genes twice, so there are three passes, and between them each part adds up all parts' sums in
 * order. Hence no result depends on the number of threads.
 */
#include "cpu/ops/lanes.h"
#include "cpu/ops/panels.h"
#include "cpu/ops/scvi.h"

enum { PARTS = 16, BLOCK_GENES = 22 * CA_STRIP, LIST = 1024, PREFETCHED_CELLS = 4 };

/* As the logarithm of its means, this makes a column of padding add nothing to any sum. */
#define PADDING_LOG (-1e30F)

/* A part's own rows, and those that it shows to the others. */
enum {
    OFFSETS,
    LOSSES,
    BY_THETA,
    LOG_THETAS,
    LOG_MEANS,
    ZERO_LOSSES,
    TAILS,
    POSTERIORS,
    POSTERIOR_TAILS,
    OWN_ROWS
};
enum { GREATEST, EXP_SUMS, SLOPE_SUMS, SHOWN_ROWS };

typedef struct {
    ca_minibatch cells;
    ca_counts counts;
    ca_emission emission;
    const ca_emission *gradients;
    int64_t rows, lanes; /* cells, and those with their padding */
    ca_matrix inputs, transposed;
    ca_matrix logits;   /* of every gene's share; later its means */
    ca_matrix slopes;   /* of every gene's log mean; later of its logit */
    ca_matrix partials; /* each part's input slopes, transposed */
    ca_matrix own, shown;
    ca_matrix tiles; /* for each thread, a block's counts and then its zero logits */
    ca_matrix cursors;
} decoding;

typedef struct {
    int64_t index, first, end;
    ca_matrix partial;
} gene_part;

static gene_part part_at(const decoding *job, int64_t index) {
    const int64_t genes = job->logits.rows, pairs = ca_div_up(genes, 2);
    const int64_t units = job->inputs.cols;
    return (gene_part){index, ca_min(genes, 2 * (pairs * index / PARTS)),
                       ca_min(genes, 2 * (pairs * (index + 1) / PARTS)),
                       CA_ROWS(job->partials, index * units, units)};
}

static float *own_row(const decoding *job, gene_part part, int row) {
    return ca_row(job->own, part.index * OWN_ROWS + row);
}

static float *shown_row(const decoding *job, int64_t part, int row) {
    return ca_row(job->shown, part * SHOWN_ROWS + row);
}

CA_SHARED void fill(float *row, int64_t count, float value) {
#pragma omp simd
    for (int64_t at = 0; at < count; at++)
        row[at] = value;
}

CA_SHARED float sum_lanes(const float *row, int64_t lanes) {
    ca_vector sum = {0};
    for (int64_t at = 0; at < lanes; at += CA_LANES)
        sum += ca_load(row + at);
    return ca_lanes_sum(sum);
}

/* The outputs of the layer from `first` on, without their biases. */
static void project(const decoding *job, int64_t first, ca_matrix outputs) {
    const ca_matrix weights = CA_ROWS(job->emission.weights, first, outputs.rows);
    CA_ISA(ca_product)(ca_as_is(weights), job->transposed, CA_SET_PRODUCT, outputs);
}

static void project_back(const decoding *job, gene_part part, int64_t first, ca_matrix slopes) {
    const ca_matrix weights = CA_ROWS(job->emission.weights, first, slopes.rows);
    for (int64_t row = 0; row < slopes.rows; row++)
        job->gradients->biases.data[first + row] = sum_lanes(ca_row(slopes, row), job->lanes);
    const ca_matrix gradients = CA_ROWS(job->gradients->weights, first, slopes.rows);
    CA_ISA(ca_product)(ca_as_is(slopes), job->inputs, CA_SET_PRODUCT, gradients);
    CA_ISA(ca_product)(ca_transposed(weights), slopes, CA_ADD_PRODUCT, part.partial);
}

static void find_logits(const decoding *job, gene_part part) {
    float *greatest = shown_row(job, part.index, GREATEST);
    float *sums = shown_row(job, part.index, EXP_SUMS);
    const int64_t lanes = job->lanes;
    fill(greatest, lanes, PADDING_LOG);
    fill(sums, lanes, 0);
    project(job, part.first, CA_ROWS(job->logits, part.first, part.end - part.first));
    for (int64_t gene = part.first; gene < part.end; gene++) {
        const float *logits = ca_row(job->logits, gene), bias = job->emission.biases.data[gene];
#pragma omp simd
        for (int64_t cell = 0; cell < lanes; cell++)
            greatest[cell] = ca_maxf(greatest[cell], logits[cell] + bias);
    }
    for (int64_t gene = part.first; gene < part.end; gene++) {
        const float *logits = ca_row(job->logits, gene), bias = job->emission.biases.data[gene];
#pragma omp simd
        for (int64_t cell = 0; cell < lanes; cell++)
            sums[cell] += ca_exp(logits[cell] + bias - greatest[cell]);
    }
}

/* What turns each cell's logits into the logarithms of its means. */
static void find_offsets(const decoding *job, gene_part part) {
    float *offsets = own_row(job, part, OFFSETS), *sums = own_row(job, part, LOSSES);
    float *totals = own_row(job, part, BY_THETA);
    const int64_t lanes = job->lanes, rows = job->rows;
    fill(offsets, lanes, PADDING_LOG);
    fill(sums, lanes, 0);
    for (int64_t cell = 0; cell < lanes; cell++)
        totals[cell] = cell < rows ? ca_example_at(job->cells, cell)->total : 0;
    for (int64_t other = 0; other < PARTS; other++) {
        const float *greatest = shown_row(job, other, GREATEST);
#pragma omp simd
        for (int64_t cell = 0; cell < lanes; cell++)
            offsets[cell] = ca_maxf(offsets[cell], greatest[cell]);
    }
    for (int64_t other = 0; other < PARTS; other++) {
        const float *greatest = shown_row(job, other, GREATEST);
        const float *exp_sums = shown_row(job, other, EXP_SUMS);
#pragma omp simd
        for (int64_t cell = 0; cell < lanes; cell++)
            sums[cell] += exp_sums[cell] * ca_exp(greatest[cell] - offsets[cell]);
    }
#pragma omp simd
    for (int64_t cell = 0; cell < lanes; cell++) {
        const float offset = ca_log(totals[cell] / sums[cell]) - offsets[cell];
        offsets[cell] = totals[cell] > 0 ? offset : PADDING_LOG;
    }
}

/* Non-zero counts that wait for their gamma functions. */
typedef struct {
    int64_t length;
    float counts[LIST], log_thetas[LIST];
    int32_t places[LIST]; /* among the gradients of log_thetas */
} nonzero_list;

/* Empties the list, and returns its loss. */
static double score_nonzeros(const decoding *job, nonzero_list *list) {
    const int64_t padded = ca_round_up(list->length, CA_LANES);
    for (int64_t at = list->length; at < padded; at++)
        list->counts[at] = list->log_thetas[at] = 0;
    float thetas[LIST], slopes[LIST], sum = 0;
#pragma omp simd
    for (int64_t at = 0; at < padded; at++)
        thetas[at] = ca_exp(list->log_thetas[at]);
#pragma omp simd reduction(+ : sum)
    for (int64_t at = 0; at < padded; at++) {
        const ca_sloped ratio = ca_gamma_ratio(list->counts[at], thetas[at]);
        sum += ratio.value;
        slopes[at] = thetas[at] * ratio.slope;
    }
    float *gradients = job->gradients ? job->gradients->log_thetas.data : NULL;
    for (int64_t at = 0; gradients && at < list->length; at++)
        gradients[list->places[at]] -= slopes[at];
    list->length = 0;
    return -sum;
}

static int64_t theta_column(const decoding *job, int64_t cell) {
    return job->emission.log_thetas.cols > 1 ? ca_example_at(job->cells, cell)->batch : 0;
}

/* For each cell, how many of its counts this thread has passed. */
static int32_t *own_cursors(const decoding *job) {
    return (int32_t *)ca_row(job->cursors, omp_get_thread_num());
}

/* Makes a block's counts dense, and returns the loss of their gamma functions. */
static double spread_counts(const decoding *job, int64_t first, ca_matrix dense) {
    const ca_matrix log_thetas = job->emission.log_thetas;
    const ca_counts counts = job->counts;
    const int64_t stride = job->gradients ? job->gradients->log_thetas.stride : 0;
    const int64_t stop = first + dense.rows;
    memset(dense.data, 0, (size_t)(dense.rows * dense.stride) * sizeof *dense.data);
    for (int64_t gene = first; job->gradients && gene < stop; gene++)
        fill(ca_row(job->gradients->log_thetas, gene), log_thetas.cols, 0);
    int32_t *cursors = own_cursors(job);
    nonzero_list list;
    list.length = 0;
    double loss = 0;
    for (int64_t cell = 0; cell < job->rows; cell++) {
        const int64_t later = ca_min(cell + PREFETCHED_CELLS, job->rows - 1);
        const int64_t ahead = ca_example_at(job->cells, later)->first + cursors[later];
        __builtin_prefetch(counts.genes + ahead);
        __builtin_prefetch(counts.values + ahead);
        const ca_example example = *ca_example_at(job->cells, cell);
        const int64_t column = theta_column(job, cell), end = example.first + example.nonzeros;
        int64_t at = example.first + cursors[cell], next = list.length;
        for (; at < end && counts.genes[at] < stop; at++, next++) {
            const int64_t gene = counts.genes[at];
            list.counts[next] = ca_row(dense, gene - first)[cell] = counts.values[at];
            list.log_thetas[next] = ca_row(log_thetas, gene)[column];
            list.places[next] = (int32_t)(gene * stride + column);
        }
        cursors[cell] = (int32_t)(at - example.first);
        list.length = next;
        if (next > LIST - BLOCK_GENES)
            loss += score_nonzeros(job, &list);
    }
    return loss + score_nonzeros(job, &list);
}

/*
 * One gene's row of each. Short loops over them take half the time of one long one, whose chain of
 * dependent steps would fill the processor's queues.
 */
typedef struct {
    const float *counts;
    float *means, *slopes, *by_theta, *zero_losses, *losses;
    float *zero_logits; /* without their bias; then their slopes */
} gene_rows;

CA_SHARED void score_binomial(const decoding *job, gene_part part, int64_t gene, gene_rows rows,
                              bool by_batch) {
    const float *offsets = own_row(job, part, OFFSETS), bias = job->emission.biases.data[gene];
    const float *all_log_thetas = ca_row(job->emission.log_thetas, gene);
    const ca_theta theta = ca_theta_of(all_log_thetas[0]);
    float *log_means = own_row(job, part, LOG_MEANS), *log_thetas = own_row(job, part, LOG_THETAS);
    const int64_t lanes = job->lanes;
    for (int64_t cell = 0; by_batch && cell < job->rows; cell++)
        log_thetas[cell] = all_log_thetas[theta_column(job, cell)];
#pragma omp simd
    for (int64_t cell = 0; cell < lanes; cell++) {
        log_means[cell] = rows.means[cell] + bias + offsets[cell];
        rows.means[cell] = ca_exp(log_means[cell]);
    }
#pragma omp simd
    for (int64_t cell = 0; cell < lanes; cell++) {
        const ca_binomial found =
            ca_binomial_of(rows.counts[cell], log_means[cell], rows.means[cell],
                           by_batch ? ca_theta_of(log_thetas[cell]) : theta);
        rows.zero_losses[cell] = found.zero_loss;
        rows.losses[cell] += found.added_loss;
        rows.slopes[cell] = found.by_mean;
        rows.by_theta[cell] = found.by_theta;
    }
}

static void inflate(const decoding *job, gene_part part, float bias, gene_rows rows) {
    float *tails = own_row(job, part, TAILS), *posteriors = own_row(job, part, POSTERIORS);
    float *posterior_tails = own_row(job, part, POSTERIOR_TAILS);
    const int64_t lanes = job->lanes;
#pragma omp simd
    for (int64_t cell = 0; cell < lanes; cell++) {
        const float logit = rows.zero_logits[cell] + bias;
        const float posterior =
            ca_inflation_posterior(rows.counts[cell], rows.zero_losses[cell], logit);
        posteriors[cell] = posterior;
        tails[cell] = ca_logit_tail(logit);
        posterior_tails[cell] = ca_logit_tail(posterior);
    }
#pragma omp simd
    for (int64_t cell = 0; cell < lanes; cell++) {
        const ca_inflation found =
            ca_inflation_of(rows.zero_losses[cell], rows.zero_logits[cell] + bias, tails[cell],
                            posteriors[cell], posterior_tails[cell]);
        rows.zero_losses[cell] = found.loss;
        rows.slopes[cell] *= found.weight;
        rows.by_theta[cell] *= found.weight;
        rows.zero_logits[cell] = found.by_logit;
    }
}

static void score_gene(const decoding *job, gene_part part, int64_t gene, const float *counts,
                       float *zero_logits) {
    const gene_rows rows = {counts,
                            ca_row(job->logits, gene),
                            ca_row(job->slopes, gene),
                            own_row(job, part, BY_THETA),
                            own_row(job, part, ZERO_LOSSES),
                            own_row(job, part, LOSSES),
                            zero_logits};
    const bool by_batch = job->emission.log_thetas.cols > 1;
    if (by_batch)
        score_binomial(job, part, gene, rows, true);
    else
        score_binomial(job, part, gene, rows, false);
    if (ca_is_inflated(job->emission))
        inflate(job, part, job->emission.biases.data[job->logits.rows + gene], rows);
    ca_add_row(rows.losses, rows.zero_losses, job->lanes);
    if (!job->gradients)
        return;
    ca_add_row(shown_row(job, part.index, SLOPE_SUMS), rows.slopes, job->lanes);
    float *gradients = ca_row(job->gradients->log_thetas, gene);
    if (!by_batch)
        gradients[0] += sum_lanes(rows.by_theta, job->lanes);
    for (int64_t cell = 0; by_batch && cell < job->rows; cell++)
        gradients[theta_column(job, cell)] += rows.by_theta[cell];
    fill(zero_logits + job->rows, job->lanes - job->rows, 0);
}

static double score_part(const decoding *job, gene_part part) {
    find_offsets(job, part);
    fill(own_row(job, part, LOSSES), job->lanes, 0);
    fill(own_row(job, part, LOG_THETAS), job->lanes, 0);
    fill(shown_row(job, part.index, SLOPE_SUMS), job->lanes, 0);
    if (job->gradients)
        fill(part.partial.data, part.partial.rows * part.partial.stride, 0);
    const bool inflated = ca_is_inflated(job->emission);
    const int64_t tile = (int64_t)omp_get_thread_num() * 2 * BLOCK_GENES;
    double loss = 0;
    for (int64_t first = part.first; first < part.end; first += BLOCK_GENES) {
        const int64_t genes = ca_min(BLOCK_GENES, part.end - first);
        const ca_matrix counts = CA_ROWS(job->tiles, tile, genes);
        const ca_matrix zero_logits = CA_ROWS(job->tiles, tile + BLOCK_GENES, genes);
        if (inflated)
            project(job, job->logits.rows + first, zero_logits);
        loss += spread_counts(job, first, counts);
        for (int64_t row = 0; row < genes; row++)
            score_gene(job, part, first + row, ca_row(counts, row), ca_row(zero_logits, row));
        if (inflated && job->gradients)
            project_back(job, part, job->logits.rows + first, zero_logits);
    }
    for (int64_t cell = 0; cell < job->rows; cell++)
        loss += own_row(job, part, LOSSES)[cell];
    return loss;
}

/* Takes the slopes of the log means back through the softmax and the layer. */
static void return_slopes(const decoding *job, gene_part part) {
    const int64_t lanes = job->lanes;
    float *factors = own_row(job, part, OFFSETS);
    fill(factors, lanes, 0);
    for (int64_t other = 0; other < PARTS; other++)
        ca_add_row(factors, shown_row(job, other, SLOPE_SUMS), lanes);
    for (int64_t cell = 0; cell < job->rows; cell++)
        factors[cell] /= ca_maxf(1, ca_example_at(job->cells, cell)->total);
    for (int64_t first = part.first; first < part.end; first += BLOCK_GENES) {
        const ca_matrix block = CA_ROWS(job->slopes, first, ca_min(BLOCK_GENES, part.end - first));
        for (int64_t row = 0; row < block.rows; row++) {
            const float *means = ca_row(job->logits, first + row);
            float *slopes = ca_row(block, row);
#pragma omp simd
            for (int64_t cell = 0; cell < lanes; cell++)
                slopes[cell] -= means[cell] * factors[cell];
        }
        project_back(job, part, first, block);
    }
}

static void sum_partials(const decoding *job, int64_t unit, ca_matrix input_slopes) {
    for (int64_t left = 0; left < job->rows; left += CA_LANES) {
        ca_vector sum = {0};
        for (int64_t part = 0; part < PARTS; part++)
            sum += ca_load(ca_row(job->partials, part * input_slopes.cols + unit) + left);
        for (int64_t lane = 0; lane < ca_min(CA_LANES, job->rows - left); lane++)
            ca_row(input_slopes, left + lane)[unit] = sum[lane];
    }
}

/* Every thread calls it. */
static void run_passes(const decoding *job, double *losses, ca_matrix input_slopes) {
    int64_t first, end;
    ca_share_out(PARTS, &first, &end);
    for (int64_t cell = 0, gene = part_at(job, first).first; cell < job->rows; cell++)
        own_cursors(job)[cell] =
            (int32_t)ca_seek_gene(job->counts, ca_example_at(job->cells, cell), gene);
    for (int64_t part = first; part < end; part++)
        find_logits(job, part_at(job, part));
#pragma omp barrier
    for (int64_t part = first; part < end; part++)
        losses[part] = score_part(job, part_at(job, part));
    if (!job->gradients)
        return;
#pragma omp barrier
    /* Backwards, since the last part is still in the cache. */
    for (int64_t part = end - 1; part >= first; part--)
        return_slopes(job, part_at(job, part));
#pragma omp barrier
    ca_share_out(input_slopes.cols, &first, &end);
    for (int64_t unit = first; unit < end; unit++)
        sum_partials(job, unit, input_slopes);
}

static ca_status borrow_matrices(ca_device *device, int64_t units, decoding *job) {
    job->inputs = ca_padded_shape(job->rows, units);
    job->transposed = ca_padded_shape(units, job->rows);
    job->logits = job->slopes = ca_padded_shape(job->emission.log_thetas.rows, job->lanes);
    job->partials = ca_padded_shape(PARTS * units, job->lanes);
    job->own = ca_padded_shape((int64_t)PARTS * OWN_ROWS, job->lanes);
    job->shown = ca_padded_shape((int64_t)PARTS * SHOWN_ROWS, job->lanes);
    job->tiles = ca_padded_shape((int64_t)omp_get_max_threads() * 2 * BLOCK_GENES, job->lanes);
    job->cursors = ca_padded_shape(omp_get_max_threads(), job->lanes);
    return CA_BORROW(device, &job->inputs, &job->transposed, &job->logits, &job->slopes,
                     &job->partials, &job->own, &job->shown, &job->tiles, &job->cursors);
}

ca_status CA_ISA(ca_cpu_counts_loss)(ca_device *device, ca_minibatch cells, ca_counts counts,
                                     ca_emission emission, ca_matrix inputs, ca_doubles loss,
                                     const ca_emission *gradients, ca_matrix input_slopes) {
    decoding job = {cells, counts, emission, gradients, .rows = ca_minibatch_size(cells)};
    job.lanes = ca_round_up(job.rows, CA_LANES);
    CA_TRY(borrow_matrices(device, inputs.cols, &job));
    CA_ISA(ca_pad)(ca_as_is(inputs), job.inputs);
    CA_ISA(ca_pad)(ca_transposed(job.inputs), job.transposed);
    double losses[PARTS];
#pragma omp parallel
    run_passes(&job, losses, input_slopes);
    for (int64_t part = 0; part < PARTS; part++)
        loss.data[0] += losses[part];
    for (int64_t row = 0; row < job.rows; row++)
        loss.data[0] += ca_example_at(cells, row)->log_factorials;
    return CA_OK;
}
