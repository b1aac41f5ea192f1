/*
 * Fits each family's own discriminant. The ranks take turns at runs of families, whose cells are
 * gathered for them, so that only so many cells are held twice.
 */
#include "classify/families.h"

#include "base/random.h"
#include "classify/settings.h"
#include "comm/sample.h"
#include "device/sparse.h"

typedef struct {
    const ca_context *context;
    const ca_reference *reference;
    const ca_families *families;
    int64_t most_genes;
    int32_t *type_of; /* for every cell; -1 unless it is one of its type's sample */
} fitting;

/* The families from `first` to before `end`. */
typedef struct {
    int64_t first, end;
} run;

/* Each listed type's place in a family's list. The others stay as they are. */
static void number_types(const ca_family *family, int32_t *number_of) {
    for (int32_t at = 0; at < family->discriminant.types; at++)
        number_of[family->types[at]] = at;
}

static ca_status gather(const fitting *self, ca_arena *arena, run some, int32_t rank,
                        ca_rows *rows) {
    CA_ARENA(scratch, arena->error);
    const ca_reference *reference = self->reference;
    const ca_cell_source source = {reference->values, reference->cells,
                                   .genes = ca_slabs_cols(reference->values)};
    int32_t *number_of, *group_of;
    CA_NEW_NONE(&scratch, number_of, reference->types);
    CA_NEW_UNSET(&scratch, group_of, reference->cells.total);
    for (int64_t family = some.first; family < some.end; family++)
        number_types(&self->families->items[family], number_of);
    for (int64_t cell = 0; cell < reference->cells.total; cell++)
        group_of[cell] = self->type_of[cell] < 0 || number_of[self->type_of[cell]] < 0 ? -1 : 0;
    return ca_rows_gather(self->context, arena, &source, group_of, 1, &rank, rows);
}

static ca_status copy_rows(ca_device *device, ca_arena *arena, const ca_rows *rows,
                           const int64_t *chosen, int64_t count, ca_slabs **slabs) {
    CA_ARENA(scratch, arena->error);
    CA_ARENA(memory, arena->error);
    ca_unit_cells taken;
    CA_TRY(ca_cells_take(device, device->shares_host_memory ? &memory : &scratch,
                         (ca_unit_cells){rows->x, rows->cells}, chosen, count, &taken));
    if (!device->shares_host_memory)
        CA_TRY(ca_csr_download(device, &memory, taken.x, &taken.x));
    CA_TRY(ca_slabs_new(device, arena, taken.x.cols, slabs));
    return ca_slabs_append(*slabs, taken.x, &memory);
}

/* A reference of one family's cells, which are among those gathered, all on this rank. */
static ca_status narrow_reference(const fitting *self, ca_arena *arena, const ca_rows *rows,
                                  const ca_family *family, ca_reference *own) {
    const ca_reference *whole = self->reference;
    int32_t *number_of, *type_of, *batch_of, *set_of;
    int64_t *chosen, *sizes, count = 0;
    CA_NEW_NONE(arena, number_of, whole->types);
    CA_NEW_UNSET(arena, chosen, rows->x.rows);
    CA_NEW_UNSET(arena, type_of, rows->x.rows);
    CA_NEW_UNSET(arena, batch_of, rows->x.rows);
    CA_NEW_UNSET(arena, set_of, rows->x.rows);
    CA_NEW(arena, sizes, family->discriminant.types);
    number_types(family, number_of);
    for (int64_t row = 0; row < rows->x.rows; row++) {
        const int64_t cell = rows->cells[row];
        if (number_of[self->type_of[cell]] < 0)
            continue;
        sizes[type_of[count] = number_of[self->type_of[cell]]]++;
        batch_of[count] = whole->batch_of[cell];
        set_of[count] = whole->coverage.set_of[cell];
        chosen[count++] = row;
    }
    *own = (ca_reference){NULL,  {0, count, count}, type_of,        family->discriminant.types,
                          sizes, batch_of,          whole->batches, whole->coverage};
    own->coverage.set_of = set_of;
    return copy_rows(self->context->device, arena, rows, chosen, count, &own->values);
}

static ca_status fit_run(const fitting *self, ca_arena *arena, run some, const ca_rows *rows) {
    ca_comm alone = ca_comm_alone(self->context->error);
    const ca_context context = {self->context->error, self->context->device, &alone,
                                &(ca_progress){0}, .seed = self->context->seed};
    for (int64_t number = some.first; number < some.end; number++) {
        CA_ARENA(scratch, arena->error);
        ca_family *family = &self->families->items[number];
        ca_reference own;
        CA_TRY(narrow_reference(self, &scratch, rows, family, &own));
        CA_TRY(ca_linear_discriminant_fit(&context, arena, &own, self->most_genes,
                                          &family->discriminant));
    }
    return CA_OK;
}

static ca_status share(ca_comm *comm, ca_arena *arena, int rank, ca_discriminant *fitted) {
    CA_TRY(ca_comm_broadcast(comm, &fitted->genes, sizeof fitted->genes, rank));
    if (!fitted->genes)
        return CA_OK;
#define SHARE(array, count)                                                                        \
    if (comm->rank != rank)                                                                        \
        CA_NEW_UNSET(arena, array, count);                                                         \
    CA_TRY(ca_comm_broadcast(comm, array, (count) * (int64_t)sizeof *(array), rank))
    SHARE(fitted->columns, fitted->genes);
    SHARE(fitted->counts, fitted->types);
    SHARE(fitted->means, fitted->types * fitted->genes);
    SHARE(fitted->variances, fitted->genes);
    SHARE(fitted->factors, CA_FACTORS * fitted->genes);
    SHARE(fitted->heads, CA_HEADS * ca_calibration_size(fitted->types));
#undef SHARE
    return CA_OK;
}

static int64_t cells_of(const fitting *self, int64_t number) {
    const ca_family *family = &self->families->items[number];
    int64_t cells = 0;
    for (int64_t at = 0; at < family->discriminant.types; at++)
        cells += ca_min(self->reference->sizes[family->types[at]],
                        ca_classify_defaults.families.fitted_cells);
    return cells;
}

/* So many runs, each of about as many cells. */
static void plan_runs(const fitting *self, int64_t cells, int64_t count, run *runs) {
    for (int64_t at = 0, family = 0, before = 0; at < count; at++) {
        runs[at].first = family;
        while (family < self->families->count &&
               (2 * before + cells_of(self, family)) * count <= 2 * cells * (at + 1))
            before += cells_of(self, family++);
        runs[at].end = family;
    }
}

static ca_status fit_round(const fitting *self, ca_arena *arena, const run *runs) {
    CA_ARENA(scratch, arena->error);
    ca_comm *comm = self->context->comm;
    ca_rows own = {0}, none;
    for (int rank = 0; rank < comm->ranks; rank++)
        if (runs[rank].first < runs[rank].end)
            CA_TRY(gather(self, &scratch, runs[rank], rank, rank == comm->rank ? &own : &none));
    CA_TRY(fit_run(self, arena, runs[comm->rank], &own));
    for (int rank = 0; rank < comm->ranks; rank++)
        for (int64_t family = runs[rank].first; family < runs[rank].end; family++)
            CA_TRY(share(comm, arena, rank, &self->families->items[family].discriminant));
    return CA_OK;
}

ca_status ca_family_discriminants_fit(const ca_context *context, ca_arena *arena,
                                      const ca_reference *reference, int64_t most_genes,
                                      const ca_families *families) {
    CA_ARENA(scratch, context->error);
    const int ranks = context->comm->ranks;
    fitting self = {
        context, reference, families,
        .most_genes = lround(ceil((double)most_genes * ca_classify_defaults.families.gene_share))};
    int64_t cells = 0;
    run *runs;
    CA_TRY(ca_thin_groups(&scratch, ca_random_key(context->seed, "cells of families"),
                          reference->type_of, reference->cells.total, reference->types,
                          ca_classify_defaults.families.fitted_cells, &self.type_of));
    for (int64_t family = 0; family < families->count; family++)
        cells += cells_of(&self, family);
    const int64_t count = ca_round_up(ca_div_up(cells, CA_GATHERED_AT_ONCE), ranks);
    CA_NEW_UNSET(&scratch, runs, count);
    plan_runs(&self, cells, count, runs);
    for (int64_t at = 0; at < count; at += ranks) {
        CA_TRY(fit_round(&self, arena, runs + at));
        ca_progress_advance(context->progress, at + ranks, count);
    }
    return CA_OK;
}
