/*
 * A batch's shift is the mean of its cells less their types' means, in deviations. Genes are added
 * into a few bins with random signs, which keeps distances (Charikar, Chen and Farach-Colton 2002).
 * Cohorts are k-means of the shifts, weighted by cells, on distances less what noise adds to them.
 */
#include "classify/cohorts.h"

#include "base/random.h"
#include "comm/sample.h"

enum { BINS = 256, ROUNDS = 3 };

/* A batch's sums are in whole units, so that the order of the ranks does not show. */
enum { SQUARES = BINS, DEPTH, CELLS, SUMS };
static const double UNIT = 1 << 10;

typedef struct {
    const ca_context *context;
    const ca_classifier *classifier;
    const int32_t *batch_of;
    int32_t *bin_of; /* each gene's */
    double *factors; /* likewise */
    ca_matrix64 types;
    double *totals; /* of each type's mean */
    int64_t *sums;
} binning;

static ca_status bin_types(ca_arena *arena, binning *self) {
    const ca_solution *solution = &self->classifier->solution;
    const uint64_t key = ca_random_key(self->context->seed, "cohort bins");
    const ca_matrix64 means = solution->means;
    CA_NEW_UNSET(arena, self->bin_of, means.cols);
    CA_NEW_UNSET(arena, self->factors, means.cols);
    CA_TRY(ca_host_new(arena, means.rows, BINS, &self->types));
    for (int64_t gene = 0; gene < means.cols; gene++) {
        const uint64_t draw = ca_random(key, (uint64_t)gene);
        self->bin_of[gene] = (int32_t)(draw / 2 % BINS);
        self->factors[gene] = (draw % 2 ? 1 : -1) / sqrt(solution->variances[gene]);
    }
    CA_NEW(arena, self->totals, means.rows);
    for (int64_t type = 0; type < means.rows; type++)
        for (int64_t gene = 0; gene < means.cols; gene++) {
            ca_row(self->types, type)[self->bin_of[gene]] +=
                self->factors[gene] * ca_row(means, type)[gene];
            self->totals[type] += ca_row(means, type)[gene];
        }
    return CA_OK;
}

static ca_status add_cells(void *state, int64_t group, ca_unit_cells block) {
    (void)group;
    const binning *self = state;
    CA_ARENA(scratch, self->context->error);
    ca_cell_scores cells;
    CA_TRY(ca_score_cells(self->context->device, &scratch, self->classifier, block.x, &cells));
    const ca_csr x = cells.x;
    for (int64_t row = 0; row < x.rows; row++) {
        const int64_t type = ca_greatest(ca_row(cells.probabilities, row), self->types.rows);
        int64_t *sums = self->sums + (int64_t)self->batch_of[block.cells[row]] * SUMS;
        double bins[BINS], total = 0;
        for (int bin = 0; bin < BINS; bin++)
            bins[bin] = -ca_row(self->types, type)[bin];
        for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++) {
            bins[self->bin_of[x.columns[at]]] += self->factors[x.columns[at]] * x.values[at];
            total += x.values[at];
        }
        /* The values of a row of length 1 add up to about the root of their number. */
        sums[DEPTH] += (int64_t)(UNIT * 2 * log(fmax(total, 1) / fmax(self->totals[type], 1)));
        for (int bin = 0; bin < BINS; bin++)
            sums[bin] += (int64_t)(UNIT * bins[bin]);
        sums[SQUARES] += (int64_t)(UNIT * ca_dot64(bins, bins, BINS));
        sums[CELLS]++;
    }
    return CA_OK;
}

/* Of a batch or a cohort. Squared lengths are for a gene, as the settings' are. */
typedef struct {
    float bins[BINS];
    double noise, log_depth, cells;
} shift;

static shift shift_of(const int64_t *sums, double genes) {
    const double cells = (double)sums[CELLS];
    shift found = {.noise = (double)sums[SQUARES] / (UNIT * cells * genes),
                   .log_depth = (double)sums[DEPTH] / (UNIT * cells)};
    for (int bin = 0; bin < BINS; bin++) {
        found.bins[bin] = (float)((double)sums[bin] / (UNIT * cells * sqrt(genes)));
        found.noise -= found.bins[bin] * found.bins[bin];
    }
    found.noise /= fmax(cells - 1, 1);
    return found;
}

static ca_status measure_shifts(ca_arena *arena, binning *self, const ca_cell_source *source,
                                int64_t batches, shift **shifts) {
    CA_ARENA(scratch, arena->error);
    const ca_context *context = self->context;
    const int64_t cells = source->cells.total;
    ca_sample tried;
    int32_t *group_of;
    CA_TRY(bin_types(&scratch, self));
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(context->seed, "cohort cells"), self->batch_of,
                            cells, batches, self->classifier->trained.settings->cohorts.tried_cells,
                            &tried));
    CA_NEW_NONE(&scratch, group_of, cells);
    CA_NEW(&scratch, self->sums, batches * SUMS);
    for (int64_t at = 0; at < tried.count; at++)
        group_of[tried.cells[at]] = 0;
    CA_TRY(ca_rows_visit(context, source, group_of, 1, add_cells, self));
    CA_TRY(ca_comm_all(context->comm, CA_SUM, self->sums, batches * SUMS));
    CA_NEW_UNSET(arena, *shifts, batches);
    for (int64_t batch = 0; batch < batches; batch++)
        (*shifts)[batch] = shift_of(self->sums + batch * SUMS,
                                    (double)ca_max(self->classifier->solution.measured, 1));
    for (int64_t cell = 0; cell < cells; cell++)
        if (self->batch_of[cell] >= 0)
            (*shifts)[self->batch_of[cell]].cells++;
    return CA_OK;
}

CA_VECTORIZED static double distance_of(const shift *one, const shift *other) {
    float squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int bin = 0; bin < BINS; bin++)
        squares += (one->bins[bin] - other->bins[bin]) * (one->bins[bin] - other->bins[bin]);
    return squares - one->noise - other->noise;
}

typedef struct {
    const shift *shifts;
    int64_t batches;
    shift *centres;
    ca_cohorts found;
    double *distances; /* of each batch from its cohort */
} clustering;

/* Moves the cohorts from `first` on to their batches' mean. One without any stays. */
static void move_centres(const clustering *self, int64_t first) {
#pragma omp parallel for
    for (int64_t cohort = first; cohort < self->found.count; cohort++) {
        shift mean = {0};
        for (int64_t batch = 0; batch < self->batches; batch++) {
            const shift *own = &self->shifts[batch];
            if (self->found.cohort_of[batch] != cohort)
                continue;
            const double share = own->cells / (mean.cells += own->cells);
            for (int bin = 0; bin < BINS; bin++)
                mean.bins[bin] += (float)share * (own->bins[bin] - mean.bins[bin]);
            mean.log_depth += share * (own->log_depth - mean.log_depth);
            mean.noise = (1 - share) * (1 - share) * mean.noise + share * share * own->noise;
        }
        if (mean.cells > 0)
            self->centres[cohort] = mean;
    }
}

/* A batch stays in its cohort unless one of those from `first` on is nearer. */
static void assign(const clustering *self, int64_t first) {
#pragma omp parallel for
    for (int64_t batch = 0; batch < self->batches; batch++) {
        int32_t *nearest = &self->found.cohort_of[batch];
        self->distances[batch] = distance_of(&self->shifts[batch], &self->centres[*nearest]);
        for (int32_t cohort = (int32_t)first; cohort < self->found.count; cohort++) {
            const double distance = distance_of(&self->shifts[batch], &self->centres[cohort]);
            if (distance < self->distances[batch]) {
                self->distances[batch] = distance;
                *nearest = cohort;
            }
        }
    }
}

static void settle(const clustering *self, int64_t first) {
    for (int round = 0; round < ROUNDS; round++) {
        move_centres(self, first);
        assign(self, first);
    }
}

/* As k-means++ does, by a race between the batches that lie too far from their cohorts; or -1. */
static int64_t draw_stray(const clustering *self, uint64_t key, double near) {
    int64_t winner = -1;
    double fastest = 0;
    for (int64_t batch = 0; batch < self->batches; batch++) {
        const double speed = self->shifts[batch].cells * (near - self->distances[batch]) /
                             log(ca_random_uniform(key, (uint64_t)batch));
        if (speed > fastest) {
            fastest = speed;
            winner = batch;
        }
    }
    return winner;
}

static ca_status renumber(ca_error *error, int64_t batches, ca_cohorts *cohorts) {
    CA_ARENA(scratch, error);
    int32_t *numbers;
    CA_NEW_NONE(&scratch, numbers, cohorts->count);
    cohorts->count = 0;
    for (int32_t *cohort = cohorts->cohort_of; cohort < cohorts->cohort_of + batches; cohort++) {
        if (numbers[*cohort] < 0)
            numbers[*cohort] = (int32_t)cohorts->count++;
        *cohort = numbers[*cohort];
    }
    return CA_OK;
}

ca_status ca_cohorts_find(const ca_context *context, ca_arena *arena,
                          const ca_classifier *classifier, const ca_cell_source *source,
                          const int32_t *batch_of, int64_t batches, int64_t most,
                          ca_cohorts *cohorts) {
    CA_ARENA(scratch, context->error);
    const ca_classify_settings *settings = classifier->trained.settings;
    const uint64_t key = ca_random_key(context->seed, "cohort seeds");
    shift *shifts;
    CA_TRY(measure_shifts(&scratch, &(binning){context, classifier, .batch_of = batch_of}, source,
                          batches, &shifts));
    clustering self = {shifts, batches, .found.count = 1};
    CA_NEW(&scratch, self.centres, most);
    CA_NEW(&scratch, self.distances, batches);
    CA_NEW(arena, self.found.cohort_of, batches);
    settle(&self, 0);
    while (self.found.count < most) {
        const int64_t added = self.found.count;
        const int64_t stray =
            draw_stray(&self, ca_random(key, (uint64_t)added), settings->cohorts.near);
        if (stray < 0)
            break;
        self.found.cohort_of[stray] = (int32_t)self.found.count++;
        settle(&self, added);
        /* The cohorts that it has drawn from move too. */
        move_centres(&self, 0);
        assign(&self, added);
    }
    settle(&self, 0);
    *cohorts = (ca_cohorts){most + batches, .cohort_of = self.found.cohort_of};
    CA_NEW(arena, cohorts->depths, batches);
    for (int64_t batch = 0; batch < batches; batch++) {
        int32_t *cohort = &cohorts->cohort_of[batch];
        const bool is_large = shifts[batch].cells >= (double)settings->cohorts.large;
        if (self.distances[batch] <= settings->cohorts.near) {
            cohorts->depths[batch] =
                (float)exp(shifts[batch].log_depth - self.centres[*cohort].log_depth);
        } else if (is_large || self.distances[batch] > settings->cohorts.far) {
            cohorts->depths[batch] = 1;
            *cohort = (int32_t)(most + batch);
        }
    }
    /* Processors may round otherwise, and every rank must have the same plan. */
    CA_TRY(ca_comm_broadcast(context->comm, cohorts->cohort_of,
                             batches * (int64_t)sizeof *cohorts->cohort_of, 0));
    return renumber(context->error, batches, cohorts);
}
