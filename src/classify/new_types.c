#include "classify/predict.h"

#include "base/order.h"
#include "base/random.h"
#include "classify/pools.h"
#include "comm/sample.h"

#include <string.h>

enum { KINDS = 2 };

/* Cells that have fewer of the discriminant's genes in common are compared on all of them. */
enum { FEWEST_COMMON_GENES = 20 };

typedef struct {
    const ca_context *context;
    const ca_trained *trained;
    const ca_cells_to_label *asked;
    ca_new_types *found;       /* until the end, its cells' groups count from 1, and 0 is none */
    int32_t *genes, *screened; /* the columns that the sample's cells all measured */
    int64_t gene_count, screened_count;
    ca_pools pools;
    int32_t *group_of_pool;
} grouping;

static ca_status choose_genes(ca_arena *arena, const ca_sample *sample, grouping *self) {
    CA_ARENA(scratch, arena->error);
    const ca_coverage *coverage = self->asked->coverage;
    const ca_trained *trained = self->trained;
    bool *is_common, *is_met;
    int64_t common = 0;
    CA_NEW_UNSET(&scratch, is_common, trained->width);
    CA_NEW(&scratch, is_met, coverage->sets);
    CA_NEW_UNSET(arena, self->genes, trained->width);
    CA_NEW_UNSET(arena, self->screened, trained->fitted->genes);
    memset(is_common, true, (size_t)trained->width);
    for (int64_t at = 0; at < sample->count; at++)
        is_met[coverage->set_of[sample->cells[at]]] = true;
    for (int64_t set = 0; set < coverage->sets; set++)
        if (is_met[set])
            ca_intersect_genes(is_common, ca_gene_set(coverage, set), trained->width);
    for (int64_t gene = 0; gene < trained->fitted->genes; gene++)
        common += is_common[trained->columns[gene]];
    for (int64_t gene = 0; gene < trained->fitted->genes; gene++)
        if (common < FEWEST_COMMON_GENES || is_common[trained->columns[gene]])
            self->screened[self->screened_count++] = trained->columns[gene];
    for (int32_t column = 0; column < trained->width; column++)
        if (common < FEWEST_COMMON_GENES || is_common[column])
            self->genes[self->gene_count++] = column;
    return CA_OK;
}

/* Finds the groups of the sample's new cells. */
static ca_status cluster(ca_arena *arena, grouping *self, ca_unit_cells whole) {
    CA_ARENA(scratch, arena->error);
    const ca_classify_settings *settings = self->trained->settings;
    ca_device *device = self->context->device;
    ca_pools *pools = &self->pools;
    ca_unit_cells unit;
    ca_mean_profiles profiles;
    double *sizes;
    self->found->count = 1;
    CA_TRY(ca_cells_on_genes(device, &scratch, whole, self->screened, self->screened_count, &unit));
    if (whole.x.rows >= 2 * settings->groups.fewest_cells)
        CA_TRY(ca_pools_find(self->context, arena, settings, unit.x, 0, pools));
    if (!pools->count)
        return CA_OK;
    CA_NEW(&scratch, sizes, pools->count);
    CA_NEW(arena, self->group_of_pool, pools->count);
    for (int64_t row = 0; row < whole.x.rows; row++)
        sizes[pools->pool_of[row]]++;
    CA_TRY(
        ca_profiles_of_cells(device, &scratch, whole.x, pools->pool_of, pools->count, &profiles));
    return ca_merge_pools(settings, profiles, sizes, self->genes, self->gene_count,
                          self->group_of_pool, &self->found->count, arena->error);
}

/* The mean type's profile in one gene. */
static double in_reference(ca_mean_profiles profiles, int32_t gene) {
    double sum = 0;
    for (int64_t type = 0; type < profiles.rows; type++)
        sum += profiles.means[type * profiles.genes + gene];
    return sum / (double)profiles.rows;
}

/* The known cells are one more group, after the others. */
static ca_status find_markers(ca_arena *arena, const grouping *self, const ca_rows *rows) {
    CA_ARENA(scratch, arena->error);
    const int64_t groups = self->found->count, width = rows->x.cols;
    int32_t *group_of;
    double *sizes;
    ca_mean_profiles profiles;
    CA_NEW_UNSET(&scratch, group_of, rows->x.rows);
    CA_NEW(&scratch, sizes, groups + 1);
    CA_NEW(arena, self->found->markers, groups);
    for (int64_t row = 0; row < rows->x.rows; row++) {
        const int32_t group = self->found->group_of[rows->cells[row]];
        sizes[group_of[row] = group ? group - 1 : (int32_t)groups]++;
    }
    CA_TRY(ca_profiles_of_cells(self->context->device, &scratch, rows->x, group_of, groups + 1,
                                &profiles));
    for (int64_t group = 0; group < groups; group++)
        ca_markers_start(&self->found->markers[group], CA_GROUP_MARKERS);
    for (const int32_t *gene = self->genes; gene < self->genes + self->gene_count; gene++) {
        const int32_t own = ca_gene_of_column(self->trained, *gene);
        double sum = 0;
        for (int64_t group = 0; group <= groups; group++)
            sum += sizes[group] * profiles.means[group * width + *gene];
        for (int64_t group = 0; group < groups; group++) {
            const double mean = profiles.means[group * width + *gene];
            const double low = mean - profiles.errors[group * width + *gene];
            const double others =
                (sum - sizes[group] * mean) / fmax((double)rows->x.rows - sizes[group], 1);
            if (low > 2 * others + 1)
                ca_markers_consider(
                    &self->found->markers[group], own, (float)log1p(low),
                    (float)log1p(fmax(others, in_reference(self->trained->profiles, own))));
        }
    }
    return CA_OK;
}

static ca_status group_sample(ca_arena *arena, grouping *self, const ca_sample *sample) {
    CA_ARENA(scratch, arena->error);
    const ca_share cells = self->asked->cells;
    const ca_cell_source source = {self->asked->values, cells, .genes = self->trained->width};
    int32_t *kind_of;
    ca_rows rows;
    ca_unit_cells whole;
    CA_NEW_NONE(&scratch, kind_of, cells.total);
    for (int64_t at = 0; at < sample->count; at++)
        kind_of[sample->cells[at]] =
            at < sample->starts[CA_KNOWN_CELL] ? CA_NEW_CELL : CA_KNOWN_CELL;
    CA_TRY(ca_rows_gather(self->context, &scratch, &source, kind_of, KINDS,
                          (const int32_t[KINDS]){0}, &rows));
    if (self->context->comm->rank != 0)
        return CA_OK;
    CA_TRY(ca_rows_whole(self->context->device, &scratch, &rows, CA_NEW_CELL, &whole));
    CA_TRY(cluster(arena, self, whole));
    for (int64_t row = 0; row < whole.x.rows; row++)
        self->found->group_of[whole.cells[row]] =
            1 + (self->pools.count ? self->group_of_pool[self->pools.pool_of[row]] : 0);
    return find_markers(arena, self, &rows);
}

/* Gives the other ranks an array that rank 0 has. */
static ca_status share(ca_comm *comm, ca_arena *arena, void *pointer, int64_t bytes) {
    char **array = pointer;
    if (comm->rank != 0)
        CA_NEW_UNSET(arena, *array, bytes);
    return ca_comm_broadcast(comm, *array, bytes, 0);
}
#define SHARE(array, count) share(comm, arena, &(array), (count) * (int64_t)sizeof *(array))

static ca_status share_groups(ca_arena *arena, grouping *self) {
    ca_comm *comm = self->context->comm;
    ca_pools *pools = &self->pools;
    int64_t sizes[] = {self->found->count, pools->count, pools->loadings.rows};
    CA_TRY(ca_comm_broadcast(comm, sizes, sizeof sizes, 0));
    const int64_t axes = sizes[2], genes = self->screened_count;
    self->found->count = sizes[0];
    pools->count = sizes[1];
    pools->loadings = (ca_matrix64){pools->loadings.data, axes, genes, genes};
    CA_TRY(SHARE(self->found->markers, self->found->count));
    if (!pools->count)
        return CA_OK;
    CA_TRY(SHARE(pools->loadings.data, axes * genes));
    CA_TRY(SHARE(pools->offsets, axes));
    CA_TRY(SHARE(pools->centroids, pools->count * axes));
    return SHARE(self->group_of_pool, pools->count);
}

static ca_status place_block(void *state, int64_t kind, ca_unit_cells block) {
    const grouping *self = state;
    CA_ARENA(scratch, self->context->error);
    int32_t *pool_of;
    (void)kind;
    CA_TRY(ca_pools_place(self->context->device, &scratch, &self->pools, block.x, &pool_of));
    for (int64_t row = 0; row < block.x.rows; row++)
        self->found->group_of[block.cells[row]] = 1 + self->group_of_pool[pool_of[row]];
    return CA_OK;
}

static ca_status place_others(grouping *self, const int32_t *kind_of, const ca_sample *sample) {
    CA_ARENA(scratch, self->context->error);
    const ca_share cells = self->asked->cells;
    const ca_cell_source source = {self->asked->values, cells, self->screened,
                                   .genes = self->screened_count};
    int32_t *waiting;
    CA_NEW_UNSET(&scratch, waiting, cells.total);
    for (int64_t cell = 0; cell < cells.total; cell++)
        waiting[cell] = kind_of[cell] == CA_NEW_CELL ? 0 : -1;
    for (int64_t at = 0; at < sample->count; at++)
        waiting[sample->cells[at]] = -1;
    if (self->found->count > 1)
        CA_TRY(ca_rows_visit(self->context, &source, waiting, 1, place_block, self));
    CA_TRY(ca_comm_all(self->context->comm, CA_MAX, self->found->group_of, cells.total));
    for (int64_t cell = 0; self->found->count == 1 && cell < cells.total; cell++)
        self->found->group_of[cell] = kind_of[cell] == CA_NEW_CELL;
    return CA_OK;
}

static ca_status number_by_size(ca_arena *arena, int64_t cells, ca_new_types *found) {
    CA_ARENA(scratch, arena->error);
    const ca_marker_set *markers = found->markers;
    double *keys;
    int64_t *order;
    int32_t *numbers;
    CA_NEW(&scratch, keys, found->count + 1);
    CA_NEW_UNSET(&scratch, order, found->count);
    CA_NEW_UNSET(&scratch, numbers, found->count + 1);
    CA_NEW_UNSET(arena, found->markers, found->count);
    for (int64_t cell = 0; cell < cells; cell++)
        keys[found->group_of[cell]]--;
    ca_order_rising(keys + 1, found->count, order);
    numbers[0] = -1;
    for (int32_t at = 0; at < found->count; at++) {
        numbers[order[at] + 1] = at;
        found->markers[at] = markers[order[at]];
    }
    for (int64_t cell = 0; cell < cells; cell++)
        found->group_of[cell] = numbers[found->group_of[cell]];
    return CA_OK;
}

ca_status ca_find_new_types(const ca_context *context, ca_arena *arena, const ca_trained *trained,
                            const ca_cells_to_label *asked, const int32_t *kind_of,
                            ca_new_types *found) {
    CA_ARENA(scratch, context->error);
    const int64_t cells = asked->cells.total;
    grouping self = {context, trained, asked, .found = found};
    ca_sample sample;
    *found = (ca_new_types){0};
    CA_NEW(arena, found->group_of, cells);
    CA_TRY(ca_sample_groups(&scratch, ca_random_key(context->seed, "new cells"), kind_of, cells,
                            KINDS, trained->settings->groups.sample, &sample));
    if (sample.starts[CA_KNOWN_CELL]) {
        CA_TRY(choose_genes(&scratch, &sample, &self));
        CA_TRY(group_sample(&scratch, &self, &sample));
        CA_TRY(share_groups(&scratch, &self));
        CA_TRY(place_others(&self, kind_of, &sample));
    }
    return number_by_size(arena, cells, found);
}
