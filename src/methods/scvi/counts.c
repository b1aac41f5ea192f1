#include "methods/scvi/scvi.h"

#include <stdlib.h>

/*
 * A value has been rounded to float32 a few times, mostly as a logarithm, which costs a few
 * millionths of it. So large counts would pass for whole at any scale, and a scale is tried only
 * while it leaves the cell a small one.
 */
#define TOLERANCE 1e-5
enum { GREATEST_LEAST_COUNT = 256, GREATEST_COUNT = 1000000000 };

enum { TABLED_FACTORIALS = 256 };

typedef struct {
    int32_t gene;
    float value;
} entry;

/* Room on the host for a tile of cells. */
typedef struct {
    int32_t *columns;
    float *values;
    uint16_t *genes;
    entry *entries;
    double log_factorials[TABLED_FACTORIALS];
} piece;

static double nearest_whole(double value) {
    return (double)(int64_t)(value + 0.5);
}

static bool are_whole(const float *values, int64_t count, double factor) {
    for (int64_t at = 0; at < count; at++) {
        const double scaled = values[at] * factor;
        if (!(scaled < GREATEST_COUNT) || fabs(scaled - nearest_whole(scaled)) > TOLERANCE * scaled)
            return false;
    }
    return true;
}

/* The least factor that makes counts of a cell's positive values, or 0 if there is none. */
static double find_factor(const float *values, int64_t count, ca_count_scale scale) {
    if (are_whole(values, count, scale.factor))
        return scale.factor;
    double least = INFINITY;
    for (int64_t at = 0; at < count; at++)
        least = fmin(least, fmax(1, values[at] * scale.factor));
    for (int units = 2; !scale.is_counts && units * least <= GREATEST_LEAST_COUNT; units++)
        if (are_whole(values, count, units * scale.factor))
            return units * scale.factor;
    return 0;
}

static int by_gene(const void *a, const void *b) {
    return ((const entry *)a)->gene - ((const entry *)b)->gene;
}

static void sort_row(int32_t *columns, float *values, int64_t count, entry *entries) {
    for (int64_t at = 0; at < count; at++)
        entries[at] = (entry){columns[at], values[at]};
    qsort(entries, (size_t)count, sizeof *entries, by_gene);
    for (int64_t at = 0; at < count; at++) {
        columns[at] = entries[at].gene;
        values[at] = entries[at].value;
    }
}

/* Leaves a row's positive values, made linear, at its start in rising order of genes. */
static int32_t tidy_row(const piece *room, int64_t first, int64_t count) {
    int32_t *columns = room->columns + first, falls = 0, kept = 0;
    float *values = room->values + first;
#pragma omp simd reduction(+ : falls)
    for (int64_t at = 1; at < count; at++)
        falls += columns[at] < columns[at - 1];
    if (falls)
        sort_row(columns, values, count, room->entries + first);
#pragma omp simd
    for (int64_t at = 0; at < count; at++)
        values[at] = ca_expm1(values[at]);
    for (int64_t at = 0; at < count; at++) {
        room->genes[first + kept] = (uint16_t)columns[at];
        values[kept] = values[at];
        kept += values[at] > 0;
    }
    return kept;
}

static double log_factorial(double count) {
    int sign;
    return lgamma_r(count + 1, &sign);
}

static void make_whole(float *values, double factor, const double *log_factorials,
                       ca_example *cell) {
    double total = 0, logs = 0;
    for (int64_t at = 0; at < cell->nonzeros; at++) {
        const double count = nearest_whole(values[at] * factor);
        values[at] = (float)count;
        total += count;
        logs += count < TABLED_FACTORIALS ? log_factorials[(int)count] : log_factorial(count);
    }
    cell->total = (float)total;
    cell->log_factorials = (float)logs;
}

static void make_logs(float *values, ca_example *cell) {
    for (int64_t at = 0; at < cell->nonzeros; at++) {
        values[at] = log1pf(values[at]);
        cell->total += values[at];
        cell->log_factorials += (float)log_factorial(values[at]);
    }
}

/* Turns the values in `room` into counts. Their cells start at `first`, and they at `place`. */
static void recover_tile(const piece *room, const int64_t *offsets, int64_t rows, int64_t first,
                         int64_t place, const ca_count_scale *scales, ca_scvi_counts *counts) {
    int64_t inexact = 0, first_inexact = counts->first_inexact;
#pragma omp parallel for reduction(+ : inexact) reduction(min : first_inexact)
    for (int64_t row = 0; row < rows; row++) {
        const int64_t start = offsets[row] - offsets[0];
        ca_example *cell = &counts->examples[first + row];
        *cell = (ca_example){counts->cells.first + first + row, place + start,
                             .nonzeros = tidy_row(room, start, offsets[row + 1] - offsets[row])};
        if (scales[first + row].keeps_logs) {
            make_logs(room->values + start, cell);
            continue;
        }
        const double factor =
            find_factor(room->values + start, cell->nonzeros, scales[first + row]);
        if (factor > 0) {
            make_whole(room->values + start, factor, room->log_factorials, cell);
        } else if (cell->nonzeros) {
            inexact++;
            first_inexact = ca_min(first_inexact, cell->number);
        }
    }
    counts->inexact += inexact;
    counts->first_inexact = first_inexact;
}

/* The slab's counts go to the device from `place` on, each row's where its values were. */
static ca_status recover_slab(ca_device *device, const piece *room, ca_slab slab, int64_t place,
                              const ca_count_scale *scales, ca_scvi_counts *counts) {
    CA_ARENA(scratch, device->error);
    const ca_csr x = slab.x;
    const ca_counts all = counts->on_device;
    int64_t *offsets;
    CA_NEW_UNSET(&scratch, offsets, x.rows + 1);
    CA_TRY(ca_download(device, offsets, x.offsets, (size_t)(x.rows + 1) * sizeof *offsets));
    for (int64_t top = 0; top < x.rows; top += CA_TILE) {
        const int64_t rows = ca_min(CA_TILE, x.rows - top), from = offsets[top], to = place + from;
        const size_t count = (size_t)(offsets[top + rows] - from);
        CA_TRY(ca_download(device, room->columns, x.columns + from, count * sizeof *x.columns));
        CA_TRY(ca_download(device, room->values, x.values + from, count * sizeof *x.values));
        recover_tile(room, offsets + top, rows, slab.first + top, to, scales, counts);
        CA_TRY(ca_upload(device, all.genes + to, room->genes, count * sizeof *all.genes));
        CA_TRY(ca_upload(device, all.values + to, room->values, count * sizeof *all.values));
    }
    return CA_OK;
}

/* ca_slabs_nonzeros may still count genes that were dropped. */
static ca_status count_nonzeros(ca_slabs *values, int64_t *nonzeros) {
    *nonzeros = 0;
    for (int64_t index = 0; index < ca_slabs_count(values); index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open(values, index, CA_TO_READ, &slab));
        *nonzeros += slab.x.nonzeros;
    }
    return CA_OK;
}

static ca_status make_room(ca_arena *arena, int64_t genes, piece *room) {
    CA_NEW_UNSET(arena, room->columns, CA_TILE * genes);
    CA_NEW_UNSET(arena, room->values, CA_TILE * genes);
    CA_NEW(arena, room->genes, CA_TILE * genes);
    CA_NEW_UNSET(arena, room->entries, CA_TILE * genes);
    for (int count = 0; count < TABLED_FACTORIALS; count++)
        room->log_factorials[count] = log_factorial(count);
    return CA_OK;
}

ca_status ca_scvi_counts_recover(const ca_context *context, ca_arena *arena, ca_slabs *values,
                                 ca_share cells, const ca_count_scale *scales,
                                 ca_scvi_counts *counts) {
    CA_ARENA(scratch, context->error);
    ca_device *device = context->device;
    *counts = (ca_scvi_counts){cells, ca_slabs_cols(values), .first_inexact = cells.total};
    CA_REQUIRE(context->error, counts->genes <= CA_MOST_COUNTED_GENES);
    CA_NEW(arena, counts->examples, cells.count);
    int64_t nonzeros;
    CA_TRY(count_nonzeros(values, &nonzeros));
    CA_DEVICE_NEW_UNSET(device, arena, counts->on_device.genes, nonzeros);
    CA_DEVICE_NEW_UNSET(device, arena, counts->on_device.values, nonzeros);
    piece room;
    CA_TRY(make_room(&scratch, counts->genes, &room));
    for (int64_t index = 0, place = 0; index < ca_slabs_count(values); index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open(values, index, CA_TO_READ, &slab));
        CA_TRY(recover_slab(device, &room, slab, place, scales, counts));
        place += slab.x.nonzeros;
        ca_slabs_discard(values, index);
    }
    ca_slabs_clear(values);
    CA_TRY(ca_comm_all(context->comm, CA_SUM, &counts->inexact, 1));
    return ca_comm_all(context->comm, CA_MIN, &counts->first_inexact, 1);
}
