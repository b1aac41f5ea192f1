#include "align/donors.h"

#include "align/settings.h"
#include "base/random.h"

#include <string.h>

typedef struct {
    ca_drawn drawn;
    const int32_t *stratum_of;
    ca_points sums; /* by stratum; zero between uses, like the sizes */
    int64_t *sizes;
} leveller;

/* Takes off each stratum's mean distance from its labels' means, in one batch. */
static void remove_shifts(const leveller *self, ca_points means, int64_t batch) {
    const int64_t first = self->drawn.labelled->batch_starts[batch];
    const int64_t end = self->drawn.labelled->batch_starts[batch + 1];
    const int64_t *starts = self->drawn.labelled->starts, *cells = self->drawn.cells;
    const ca_points points = self->drawn.plain;
    for (int64_t label = first; label < end; label++)
        for (int64_t row = starts[label]; row < starts[label + 1]; row++) {
            const int32_t stratum = self->stratum_of[cells[row]];
            ca_add_scaled(ca_point(self->sums, stratum), 1, ca_point(points, row), points.cols);
            ca_add_scaled(ca_point(self->sums, stratum), -1, ca_point(means, label), points.cols);
            self->sizes[stratum]++;
        }
    for (int64_t row = starts[first]; row < starts[end]; row++) {
        const int32_t stratum = self->stratum_of[cells[row]];
        ca_add_scaled(ca_point(points, row),
                      -1 / ((float)self->sizes[stratum] + ca_align_defaults.space.doubtful_cells),
                      ca_point(self->sums, stratum), points.cols);
    }
    for (int64_t row = starts[first]; row < starts[end]; row++) {
        const int32_t stratum = self->stratum_of[cells[row]];
        if (self->sizes[stratum])
            memset(ca_point(self->sums, stratum), 0, (size_t)points.cols * sizeof(float));
        self->sizes[stratum] = 0;
    }
}

ca_status ca_strata_level(ca_drawn drawn, ca_grouping strata, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_labelled *labelled = drawn.labelled;
    leveller self = {drawn, .stratum_of = strata.group_of};
    CA_TRY(ca_points_new(&scratch, strata.count, drawn.plain.cols, &self.sums));
    CA_NEW(&scratch, self.sizes, strata.count);
    for (int sweep = 0; sweep < ca_align_defaults.space.strata_sweeps; sweep++) {
        ca_points means;
        CA_TRY(ca_points_means(&scratch, drawn.plain, labelled->starts, labelled->count, &means));
        for (int64_t batch = 0; batch < labelled->batches; batch++)
            remove_shifts(&self, means, batch);
    }
    return CA_OK;
}

enum { FIRST_HALF = 1, SECOND_HALF = 2 };

/* Deals each batch's sampled donors to the two halves in turn, in a random order. */
static ca_status deal_donors(ca_drawn drawn, const int32_t *batch_of, ca_grouping donors,
                             uint64_t key, int32_t *halves_of, ca_error *error) {
    CA_ARENA(scratch, error);
    int64_t *order, *home, *sizes, *dealt, count = 0;
    CA_NEW(&scratch, order, donors.count);
    CA_NEW(&scratch, home, donors.count); /* its batch, from 1 */
    CA_NEW(&scratch, sizes, donors.count + 1);
    CA_NEW(&scratch, dealt, donors.count + 1);
    for (int64_t row = 0; row < drawn.plain.rows; row++)
        home[donors.group_of[drawn.cells[row]]] = batch_of[drawn.cells[row]] + 1;
    for (int64_t donor = 0; donor < donors.count; donor++)
        if (home[donor]) {
            order[count++] = donor;
            sizes[home[donor]]++;
        }
    ca_random_shuffle(key, order, count, count);
    for (int64_t at = 0; at < count; at++) {
        const int64_t batch = home[order[at]];
        halves_of[order[at]] = sizes[batch] == 1    ? FIRST_HALF | SECOND_HALF
                               : dealt[batch]++ % 2 ? SECOND_HALF
                                                    : FIRST_HALF;
    }
    return CA_OK;
}

static ca_status keep_half(ca_arena *arena, ca_drawn all, ca_grouping donors,
                           const int32_t *halves_of, int half, ca_labelled *labelled,
                           ca_drawn *kept) {
    int64_t *starts, *cells, rows = 0;
    CA_NEW(arena, starts, all.labelled->count + 1);
    CA_NEW(arena, cells, all.plain.rows);
    *labelled = *all.labelled;
    labelled->starts = starts;
    *kept = (ca_drawn){labelled, .cells = cells};
    CA_TRY(ca_points_new(arena, all.plain.rows, all.plain.cols, &kept->plain));
    CA_TRY(ca_points_new(arena, all.guide.rows, all.guide.cols, &kept->guide));
    for (int64_t label = 0, row = 0; label < labelled->count; starts[++label] = rows)
        for (; row < all.labelled->starts[label + 1]; row++) {
            if (!(halves_of[donors.group_of[all.cells[row]]] & half))
                continue;
            ca_add_scaled(ca_point(kept->plain, rows), 1, ca_point(all.plain, row), all.plain.cols);
            ca_add_scaled(ca_point(kept->guide, rows), 1, ca_point(all.guide, row), all.guide.cols);
            cells[rows++] = all.cells[row];
        }
    kept->plain.rows = kept->guide.rows = rows;
    return CA_OK;
}

ca_status ca_evidence_of_halves(const ca_context *context, ca_arena *arena, ca_drawn drawn,
                                const int32_t *batch_of, ca_grouping donors, ca_grouping strata,
                                ca_evidence *halves) {
    const uint64_t key = ca_random_key(context->seed, "halves of donors");
    for (int at = 0; at < CA_HALVES; at++) {
        CA_ARENA(scratch, context->error);
        int32_t *halves_of;
        ca_labelled labelled;
        ca_drawn half;
        ca_space space;
        CA_NEW(&scratch, halves_of, donors.count);
        CA_TRY(deal_donors(drawn, batch_of, donors, ca_random(key, (uint64_t)at / 2), halves_of,
                           context->error));
        CA_TRY(keep_half(&scratch, drawn, donors, halves_of, at % 2 ? SECOND_HALF : FIRST_HALF,
                         &labelled, &half));
        CA_TRY(ca_strata_level(half, strata, context->error));
        CA_TRY(ca_space_new(context, &scratch, &labelled, half.plain, half.guide, &space));
        CA_TRY(ca_evidence_gather(context, arena, &space, &halves[at]));
    }
    return CA_OK;
}
