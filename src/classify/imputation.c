#include "classify/reference.h"

#include "base/order.h"
#include "base/random.h"
#include "classify/settings.h"
#include "comm/sample.h"
#include "device/csr.h"

#include <glib.h>
#include <string.h>

static ca_status count_wide(ca_arena *arena, const ca_reference *reference,
                            const ca_coverage *coverage, const bool *is_narrow, int64_t **wide) {
    CA_NEW(arena, *wide, reference->types);
    for (int64_t cell = 0; cell < reference->cells.total; cell++)
        if (reference->type_of[cell] >= 0)
            (*wide)[reference->type_of[cell]] += !is_narrow[coverage->set_of[cell]];
    return CA_OK;
}

ca_status ca_find_narrow_sets(ca_arena *arena, const ca_coverage *coverage, bool **is_narrow) {
    CA_NEW_UNSET(arena, *is_narrow, coverage->sets);
    for (int64_t set = 0; set < coverage->sets; set++)
        (*is_narrow)[set] =
            5 * ca_count_genes(ca_gene_set(coverage, set), coverage->genes) < coverage->genes;
    return CA_OK;
}

/* Gives each cell its type, or -1 if it is narrow and its type has enough others. */
static ca_status drop_needless(ca_arena *arena, const ca_reference *reference,
                               const ca_coverage *coverage, const bool *is_narrow,
                               int32_t **type_of, int64_t **wide) {
    CA_TRY(count_wide(arena, reference, coverage, is_narrow, wide));
    CA_NEW_UNSET(arena, *type_of, reference->cells.total);
    for (int64_t cell = 0; cell < reference->cells.total; cell++) {
        const int32_t type = (*type_of)[cell] = reference->type_of[cell];
        if (type < 0 || !is_narrow[coverage->set_of[cell]])
            continue;
        const int64_t others = (*wide)[type];
        if (others >= ca_classify_defaults.imputing.enough_wide ||
            reference->sizes[type] - others <
                ca_classify_defaults.imputing.narrow_for_a_wide * others)
            (*type_of)[cell] = -1;
    }
    return CA_OK;
}

ca_status ca_spare_panels(ca_arena *arena, const bool *is_panel, ca_reference *reference) {
    CA_ARENA(scratch, arena->error);
    const ca_coverage *coverage = &reference->coverage;
    bool *is_known, *is_spare;
    int32_t *type_of;
    int64_t *sizes;
    CA_NEW(&scratch, is_known, coverage->genes);
    CA_NEW_UNSET(&scratch, is_spare, coverage->sets);
    for (int64_t set = 0; set < coverage->sets; set++)
        for (int64_t gene = 0; !is_panel[set] && gene < coverage->genes; gene++)
            is_known[gene] |= ca_gene_set(coverage, set)[gene];
    for (int64_t set = 0; set < coverage->sets; set++) {
        const bool *own = ca_gene_set(coverage, set);
        is_spare[set] =
            is_panel[set] && 10 * ca_count_shared_genes(own, is_known, coverage->genes) >=
                                 9 * ca_count_genes(own, coverage->genes);
    }
    CA_TRY(drop_needless(arena, reference, coverage, is_spare, &type_of, &sizes));
    memset(sizes, 0, (size_t)reference->types * sizeof *sizes);
    for (int64_t cell = 0; cell < reference->cells.total; cell++)
        if (type_of[cell] >= 0)
            sizes[type_of[cell]]++;
    reference->type_of = type_of;
    reference->sizes = sizes;
    return CA_OK;
}

ca_status ca_choose_training_cells(ca_arena *arena, const ca_reference *reference,
                                   const ca_coverage *coverage, int32_t **type_of,
                                   bool **is_borrowed) {
    bool *is_narrow;
    int64_t *wide;
    CA_TRY(ca_find_narrow_sets(arena, coverage, &is_narrow));
    CA_TRY(drop_needless(arena, reference, coverage, is_narrow, type_of, &wide));
    CA_NEW_UNSET(arena, *is_borrowed, reference->types);
    for (int64_t type = 0; type < reference->types; type++)
        (*is_borrowed)[type] = !wide[type];
    return CA_OK;
}

/* Deals some cells of each type that are in no fold into the folds. */
static ca_status add_lenders(ca_arena *arena, uint64_t key, const ca_reference *reference,
                             ca_grouping *folds) {
    CA_ARENA(scratch, arena->error);
    const int64_t cells = reference->cells.total;
    int32_t *fold_of;
    ca_sample spare;
    CA_NEW_UNSET(arena, fold_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        fold_of[cell] = folds->group_of[cell] < 0 ? reference->type_of[cell] : -1;
    CA_TRY(ca_sample_groups(&scratch, key, fold_of, cells, reference->types,
                            ca_classify_defaults.imputing.spare_lenders, &spare));
    memcpy(fold_of, folds->group_of, (size_t)cells * sizeof *fold_of);
    for (int64_t at = 0; at < spare.count; at++)
        fold_of[spare.cells[at]] = (int32_t)(at % folds->count);
    folds->group_of = fold_of;
    return CA_OK;
}

typedef struct {
    int64_t types, folds, genes, words;
    ca_csr x;                       /* the cells that are in a fold, from all ranks */
    int32_t *set_of;                /* each row's */
    int32_t *pool_of;               /* each row's type and fold, as one number */
    ca_sample pools;                /* their rows, shuffled */
    int64_t *place_of;              /* each row's in its pool */
    uint64_t *set_bits, *pool_bits; /* the genes that a set has, and that any cell of a pool has */
    int64_t *lenders;               /* types by types: itself, and then the most alike first */
    bool *is_narrow;                /* by set */
    int64_t *wide;                  /* by type */
    uint64_t key;
} hot_deck;

static ca_status list_rows(ca_arena *arena, uint64_t key, const ca_reference *reference,
                           const ca_coverage *coverage, ca_grouping folds, hot_deck *self) {
    const int64_t rows = self->x.rows, pools = self->types * self->folds;
    CA_NEW_UNSET(arena, self->set_of, rows);
    CA_NEW_UNSET(arena, self->pool_of, rows);
    CA_NEW_UNSET(arena, self->place_of, rows);
    CA_NEW(arena, self->set_bits, coverage->sets * self->words);
    CA_NEW(arena, self->pool_bits, pools * self->words);
    for (int64_t set = 0; set < coverage->sets; set++)
        for (int64_t gene = 0; gene < self->genes; gene++)
            self->set_bits[set * self->words + gene / 64] |=
                (uint64_t)ca_gene_set(coverage, set)[gene] << gene % 64;
    for (int64_t cell = 0, row = 0; row < rows; cell++) {
        if (folds.group_of[cell] < 0)
            continue;
        const int32_t set = self->set_of[row] = coverage->set_of[cell];
        const int32_t pool = self->pool_of[row++] =
            (int32_t)(reference->type_of[cell] * self->folds + folds.group_of[cell]);
        for (int64_t word = 0; word < self->words; word++)
            self->pool_bits[pool * self->words + word] |= self->set_bits[set * self->words + word];
    }
    CA_TRY(ca_sample_groups(arena, key, self->pool_of, rows, pools, rows, &self->pools));
    for (int64_t at = 0; at < rows; at++) {
        const int64_t row = self->pools.cells[at];
        self->place_of[row] = at - self->pools.starts[self->pool_of[row]];
    }
    return CA_OK;
}

/* Each type's means less the mean type's, with 0 where it has no cell that measured the gene. */
static ca_status find_profiles(ca_arena *arena, const hot_deck *self, const ca_coverage *coverage,
                               ca_matrix64 *profiles, ca_matrix64 *is_known) {
    CA_ARENA(scratch, arena->error);
    ca_coverage of_rows = *coverage;
    int32_t *type_of;
    of_rows.set_of = self->set_of;
    CA_NEW_UNSET(&scratch, type_of, self->x.rows);
    CA_TRY(ca_host_new(arena, self->types, self->genes, profiles));
    for (int64_t row = 0; row < self->x.rows; row++) {
        double *sums =
            ca_row(*profiles, type_of[row] = (int32_t)(self->pool_of[row] / self->folds));
        for (int64_t at = self->x.offsets[row]; at < self->x.offsets[row + 1]; at++)
            sums[self->x.columns[at]] += self->x.values[at];
    }
    *is_known = *profiles;
    CA_TRY(ca_coverage_count(arena, &of_rows, type_of, self->x.rows, self->types, &is_known->data));
    for (int64_t gene = 0; gene < self->genes; gene++) {
        double sum = 0, known = 0;
        for (int64_t type = 0; type < self->types; type++) {
            double *cells = ca_row(*is_known, type) + gene;
            sum += ca_row(*profiles, type)[gene] /= fmax(1, *cells);
            known += *cells = *cells > 0;
        }
        for (int64_t type = 0; type < self->types; type++)
            ca_row(*profiles, type)[gene] = ca_row(*is_known, type)[gene] *
                                            (ca_row(*profiles, type)[gene] - sum / fmax(1, known));
    }
    return CA_OK;
}

/* By the correlation of two types' profiles, over the genes that both have. */
static ca_status order_lenders(ca_device *device, ca_arena *arena, const ca_coverage *coverage,
                               hot_deck *self) {
    CA_ARENA(scratch, arena->error);
    const int64_t types = self->types;
    ca_matrix64 profiles, is_known, products, squares;
    CA_TRY(find_profiles(&scratch, self, coverage, &profiles, &is_known));
    CA_TRY(ca_host_dots(device, &scratch, profiles, profiles, &products));
    for (int64_t at = 0; at < types * self->genes; at++)
        profiles.data[at] *= profiles.data[at];
    CA_TRY(ca_host_dots(device, &scratch, profiles, is_known, &squares));
    CA_NEW_UNSET(arena, self->lenders, types * types);
    for (int64_t type = 0; type < types; type++) {
        double *keys = ca_row(products, type);
        /* As floats, so that the threads' order of summing breaks no tie. */
        for (int64_t other = 0; other < types; other++)
            keys[other] = other == type
                              ? -2
                              : (float)(-keys[other] / sqrt(ca_row(squares, type)[other] *
                                                                ca_row(squares, other)[type] +
                                                            1e-12));
        ca_order_rising(keys, types, self->lenders + type * types);
    }
    return CA_OK;
}

typedef struct {
    GArray *columns, *values;
    uint64_t *lacking;
} growing_rows;

static bool can_lend(const hot_deck *self, const uint64_t *has, const uint64_t *lacking) {
    uint64_t any = 0;
    for (int64_t word = 0; word < self->words; word++)
        any |= has[word] & lacking[word];
    return any;
}

static void borrow(const hot_deck *self, int64_t row, growing_rows *to) {
    const uint64_t *has = self->set_bits + self->set_of[row] * self->words;
    if (!can_lend(self, has, to->lacking))
        return;
    for (int64_t at = self->x.offsets[row]; at < self->x.offsets[row + 1]; at++) {
        const int32_t gene = self->x.columns[at];
        if ((has[gene / 64] & to->lacking[gene / 64]) >> gene % 64 & 1) {
            g_array_append_val(to->columns, gene);
            g_array_append_val(to->values, self->x.values[at]);
        }
    }
    for (int64_t word = 0; word < self->words; word++)
        to->lacking[word] &= ~has[word];
}

/*
 * The mean of a few wide cells is noisy, however many narrow ones repeat it. So some of those
 * borrow from any type instead, which shrinks that mean towards the common one.
 */
static int64_t lending_type(const hot_deck *self, int64_t row) {
    const int64_t type = self->pool_of[row] / self->folds, wide = self->wide[type];
    const bool is_shrunk =
        wide && self->is_narrow[self->set_of[row]] &&
        ca_random_below(self->key, 2 * (uint64_t)row,
                        wide + ca_classify_defaults.imputing.half_shrunk) >= wide;
    return is_shrunk ? ca_random_below(self->key, 2 * (uint64_t)row + 1, self->types) : type;
}

/* A cell starts with itself, and goes on round its pool, so that the lenders take turns. */
static void complete_row(const hot_deck *self, int64_t row, growing_rows *to) {
    const int64_t type = lending_type(self, row), fold = self->pool_of[row] % self->folds;
    memset(to->lacking, -1, (size_t)self->words * sizeof *to->lacking);
    borrow(self, row, to);
    for (int64_t turn = 0; turn < self->types * self->folds; turn++) {
        const int64_t pool = self->lenders[type * self->types + turn / self->folds] * self->folds +
                             (fold + turn) % self->folds;
        const int64_t first = self->pools.starts[pool],
                      count = self->pools.starts[pool + 1] - first;
        for (int64_t at = self->place_of[row];
             can_lend(self, self->pool_bits + pool * self->words, to->lacking); at++)
            borrow(self, self->pools.cells[first + at % count], to);
    }
}

/* `*row` is that of the first of these cells that is in a fold, and moves on. */
static ca_status add_slab(ca_slabs *slabs, const hot_deck *self, const int32_t *fold_of,
                          int64_t cells, int64_t *row, ca_error *error) {
    CA_ARENA(scratch, error);
    CA_ARENA(memory, error);
    g_autoptr(GArray) columns = g_array_sized_new(false, false, sizeof(int32_t), 1);
    g_autoptr(GArray) values = g_array_sized_new(false, false, sizeof(float), 1);
    growing_rows grown = {columns, .values = values};
    int64_t *offsets;
    CA_NEW_UNSET(&scratch, grown.lacking, self->words);
    CA_NEW(&scratch, offsets, cells + 1);
    for (int64_t cell = 0; cell < cells; offsets[++cell] = values->len)
        if (fold_of[cell] >= 0)
            complete_row(self, (*row)++, &grown);
    const ca_csr grown_rows = {cells,
                               self->genes,
                               values->len,
                               .offsets = offsets,
                               .columns = (int32_t *)columns->data,
                               .values = (float *)values->data};
    ca_csr x = grown_rows;
    CA_TRY(ca_csr_allocate(&memory, &x));
    x.offsets[0] = 0;
    ca_csr_put_rows(x, 0, grown_rows);
    return ca_slabs_append(slabs, x, &memory);
}

ca_status ca_impute(const ca_context *context, ca_arena *arena, const ca_reference *reference,
                    const ca_cell_source *source, const ca_coverage *coverage, ca_grouping folds,
                    ca_slabs **imputed) {
    CA_ARENA(scratch, context->error);
    const ca_share cells = source->cells;
    hot_deck self = {reference->types, folds.count, source->genes,
                     .words = ca_div_up(source->genes, 64)};
    int32_t *is_left_out;
    int64_t row = 0;
    CA_TRY(add_lenders(&scratch, ca_random_key(context->seed, "spare lenders"), reference, &folds));
    CA_NEW_UNSET(&scratch, is_left_out, cells.total);
    for (int64_t cell = 0; cell < cells.total; cell++) {
        is_left_out[cell] = folds.group_of[cell] < 0 ? -1 : 0;
        row += cell < cells.first && !is_left_out[cell];
    }
    CA_TRY(ca_rows_share(context, &scratch, source, is_left_out, &self.x));
    CA_TRY(list_rows(&scratch, ca_random_key(context->seed, "lenders"), reference, coverage, folds,
                     &self));
    CA_TRY(ca_find_narrow_sets(&scratch, coverage, &self.is_narrow));
    CA_TRY(count_wide(&scratch, reference, coverage, self.is_narrow, &self.wide));
    self.key = ca_random_key(context->seed, "lending types");
    CA_TRY(order_lenders(context->device, &scratch, coverage, &self));
    CA_TRY(ca_slabs_new(context->device, arena, source->genes, imputed));
    for (int64_t first = 0; first < cells.count; first += CA_SLAB_ROWS)
        CA_TRY(add_slab(*imputed, &self, folds.group_of + cells.first + first,
                        ca_min(CA_SLAB_ROWS, cells.count - first), &row, context->error));
    return CA_OK;
}
