/* Sorts many types into families, by k-means on the directions of their means. */
#include "classify/families.h"

#include "base/random.h"
#include "classify/pools.h"
#include "comm/sample.h"
#include "linalg/points.h"

#include <string.h>

/* Screening all types would take a row of all genes for each. The largest, and others at random. */
static ca_status choose_genes(const ca_context *context, ca_arena *arena,
                              const ca_reference *reference, int32_t **columns, int64_t *genes) {
    CA_ARENA(scratch, context->error);
    const int64_t types = reference->types, half = ca_classify_defaults.families.screened_types / 2;
    const uint64_t key = ca_random_key(context->seed, "screened types");
    ca_reference some = *reference;
    double *keys;
    int64_t *order, *sizes;
    int32_t *number_of, *type_of;
    CA_NEW_UNSET(&scratch, keys, types);
    CA_NEW_UNSET(&scratch, order, types);
    CA_NEW_UNSET(&scratch, sizes, 2 * half);
    CA_NEW_NONE(&scratch, number_of, types);
    CA_NEW_UNSET(&scratch, type_of, reference->cells.total);
    some.types = 0;
    for (int by_size = 1; by_size >= 0; by_size--) {
        for (int64_t type = 0; type < types; type++)
            keys[type] = number_of[type] >= 0 ? 1
                                              : ca_random_uniform(key, (uint64_t)type) -
                                                    by_size * (double)reference->sizes[type];
        ca_order_least(keys, types, half, order);
        for (int64_t at = 0; at < half; at++)
            sizes[number_of[order[at]] = (int32_t)some.types++] = reference->sizes[order[at]];
    }
    for (int64_t cell = 0; cell < reference->cells.total; cell++)
        type_of[cell] = reference->type_of[cell] < 0 ? -1 : number_of[reference->type_of[cell]];
    some.type_of = type_of;
    some.sizes = sizes;
    return ca_screen_genes(context, arena, &some, ca_classify_defaults.families.genes, columns,
                           genes);
}

/* Of a few cells of each type. */
static ca_status find_means(const ca_context *context, ca_arena *arena,
                            const ca_reference *reference, ca_type_means *means) {
    CA_ARENA(scratch, context->error);
    const int64_t types = reference->types, cells = reference->cells.total;
    ca_cell_source source = {.values = reference->values, .cells = reference->cells};
    ca_coverage coverage;
    ca_matrix64 both;
    int32_t *type_of;
    double *counts;
    CA_TRY(choose_genes(context, arena, reference, &means->columns, &source.genes));
    if (!source.genes)
        return ca_fail(context->error, CA_NO_GENE_DIFFERS);
    source.columns = means->columns;
    CA_TRY(ca_thin_groups(&scratch, ca_random_key(context->seed, "cells for families"),
                          reference->type_of, cells, types,
                          ca_classify_defaults.families.averaged_cells, &type_of));
    CA_TRY(ca_rows_sums(context, &scratch, &source, type_of, types, &both));
    CA_TRY(ca_coverage_select(&scratch, &reference->coverage, cells, source.columns, source.genes,
                              &coverage));
    CA_TRY(ca_coverage_count(&scratch, &coverage, type_of, cells, types, &counts));
    CA_TRY(ca_mean_profiles_new(arena, types, source.genes, &means->profiles));
#pragma omp parallel for
    for (int64_t at = 0; at < types * source.genes; at++)
        ca_profile_set(means->profiles, at, counts[at], both.data[at],
                       both.data[types * source.genes + at]);
    return CA_OK;
}

typedef struct {
    const ca_context *context;
    ca_points points; /* a row for each type */
    int64_t usual;    /* the types of a family */
    ca_families *families;
} clustering;

/* Puts some types into so many clusters, around their own centre. */
static ca_status cluster(const clustering *self, ca_arena *arena, const int64_t *types,
                         int64_t count, int64_t clusters, int32_t **cluster_of) {
    CA_ARENA(scratch, arena->error);
    ca_device *device = self->context->device;
    ca_points own, centroids;
    ca_matrix on_device;
    CA_TRY(ca_points_new(&scratch, count, self->points.cols, &own));
    CA_TRY(ca_points_new(&scratch, clusters, own.cols, &centroids));
    for (int64_t at = 0; at < count; at++)
        memcpy(ca_point(own, at), ca_point(self->points, types[at]), own.cols * sizeof(float));
    CA_TRY(ca_points_centre(own, scratch.error));
    CA_TRY(ca_kmeans(device, ca_random_key(self->context->seed, "families"), own.data, count,
                     own.cols, clusters, centroids.data));
    CA_TRY(ca_matrix_new(device, &scratch, clusters, own.cols, centroids.data, &on_device));
    return ca_find_nearest(device, arena, own.data, count, on_device, 1, cluster_of);
}

/* A cluster of over twice the usual size is split again: in order, if k-means hardly parts it. */
static ca_status split(const clustering *self, const int64_t *types, int64_t count, bool in_order) {
    CA_ARENA(scratch, self->context->error);
    const int64_t clusters = ca_div_up(count, self->usual);
    int64_t *starts, *order;
    int32_t *cluster_of;
    if (count <= 2 * self->usual || in_order) {
        const int64_t parts = in_order ? clusters : count > 0;
        for (int64_t at = 0; at < count; at++)
            self->families->family_of[types[at]] =
                (int32_t)(self->families->count + at * parts / count);
        self->families->count += parts;
        return CA_OK;
    }
    CA_TRY(cluster(self, &scratch, types, count, clusters, &cluster_of));
    CA_TRY(ca_list_by_group(&scratch, cluster_of, count, clusters, &starts, &order));
    for (int64_t at = 0; at < count; at++)
        order[at] = types[order[at]];
    for (int64_t at = 0; at < clusters; at++) {
        const int64_t size = starts[at + 1] - starts[at];
        CA_TRY(split(self, order + starts[at], size, 50 * size > 49 * count));
    }
    return CA_OK;
}

/* A family's mean, its types, and the sum of their squared distances from that. */
typedef struct {
    float *mean;
    double size, scatter;
} family_shape;

/*
 * The squared distance between two families, beyond what chance gives parts of their sizes, over
 * that of their types from their means. The `usual` one counts as one more type.
 */
static double separation(const family_shape *a, const family_shape *b, double usual,
                         int64_t genes) {
    const double size = a->size + b->size;
    if (!(a->size > 0 && b->size > 0) || size > (double)ca_classify_defaults.families.most_joined)
        return INFINITY;
    const double spread = (a->scatter + b->scatter + usual) / (size - 1);
    return ca_squared_distance(a->mean, b->mean, genes) / spread - 1 / a->size - 1 / b->size;
}

static ca_status find_shapes(ca_arena *arena, const clustering *self, family_shape **shapes) {
    const int64_t genes = self->points.cols;
    const int32_t *family_of = self->families->family_of;
    CA_NEW(arena, *shapes, self->families->count);
    for (int64_t family = 0; family < self->families->count; family++)
        CA_NEW(arena, (*shapes)[family].mean, genes);
    for (int64_t type = 0; type < self->points.rows; type++)
        (*shapes)[family_of[type]].size++;
    for (int64_t type = 0; type < self->points.rows; type++) {
        const family_shape *own = *shapes + family_of[type];
        ca_add_scaled(own->mean, (float)(1 / own->size), ca_point(self->points, type), genes);
    }
    for (int64_t type = 0; type < self->points.rows; type++) {
        family_shape *own = *shapes + family_of[type];
        own->scatter += ca_squared_distance(own->mean, ca_point(self->points, type), genes);
    }
    return CA_OK;
}

static void absorb(family_shape *into, family_shape *other, int64_t genes) {
    const double share = other->size / (into->size + other->size);
    into->scatter +=
        other->scatter + into->size * share * ca_squared_distance(into->mean, other->mean, genes);
    for (int64_t gene = 0; gene < genes; gene++)
        into->mean[gene] += (float)share * (other->mean[gene] - into->mean[gene]);
    into->size += other->size;
    other->size = 0;
}

/*
 * k-means also cuts up siblings that are all equally alike. Nothing would tell a cell which part
 * its type is in, so such parts are joined again, the closest first.
 */
static ca_status join_parts(const clustering *self) {
    CA_ARENA(scratch, self->context->error);
    ca_families *families = self->families;
    const int64_t count = families->count, genes = self->points.cols;
    family_shape *shapes;
    double *closeness; /* of each two, above the diagonal */
    int32_t *number_of;
    CA_TRY(find_shapes(&scratch, self, &shapes));
    CA_NEW_UNSET(&scratch, closeness, count * count);
    CA_NEW_UNSET(&scratch, number_of, count);
    double usual = 1e-9;
    for (int64_t family = 0; family < count; family++)
        usual += shapes[family].scatter / (double)(self->points.rows - count);
    for (int64_t left = count, a = -1, b = -1; left > 2; left--) {
        for (int64_t at = 0; at < count * count; at++) {
            const int64_t row = at / count, col = at % count;
            if (a < 0 || row == a || row == b || col == a || col == b)
                closeness[at] =
                    row < col ? -separation(shapes + row, shapes + col, usual, genes) : -INFINITY;
        }
        const int64_t best = ca_greatest(closeness, count * count);
        if (-closeness[best] > ca_classify_defaults.families.least_separation)
            break;
        absorb(shapes + (a = best / count), shapes + (b = best % count), genes);
        for (int64_t type = 0; type < self->points.rows; type++)
            if (families->family_of[type] == b)
                families->family_of[type] = (int32_t)a;
    }
    families->count = 0;
    for (int64_t family = 0; family < count; family++)
        number_of[family] = shapes[family].size ? (int32_t)families->count++ : -1;
    for (int64_t type = 0; type < self->points.rows; type++)
        families->family_of[type] = number_of[families->family_of[type]];
    return CA_OK;
}

static ca_status sort_types(const ca_context *context, ca_mean_profiles profiles,
                            ca_families *families) {
    CA_ARENA(scratch, context->error);
    const int64_t types = profiles.rows, genes = profiles.genes;
    const double wanted = fmax(ca_classify_defaults.families.fewest, sqrt((double)types));
    ca_levels levels;
    int32_t *all_genes;
    int64_t *all_types;
    CA_NEW_UNSET(&scratch, all_genes, genes);
    CA_NEW_UNSET(&scratch, all_types, types);
    for (int32_t gene = 0; gene < genes; gene++)
        all_genes[gene] = gene;
    for (int64_t type = 0; type < types; type++)
        all_types[type] = type;
    CA_TRY(ca_levels_of(&scratch, profiles, all_genes, genes, 0, &levels));
    const clustering self = {
        context, {levels.mid, types, genes}, lround((double)types / wanted), families};
    CA_TRY(split(&self, all_types, types, false));
    return join_parts(&self);
}

ca_status ca_families_find(const ca_context *context, ca_arena *arena,
                           const ca_reference *reference, ca_families *families,
                           ca_type_means *means) {
    *families = (ca_families){0};
    CA_NEW(arena, families->family_of, reference->types);
    CA_TRY(find_means(context, arena, reference, means));
    if (context->comm->rank == 0)
        CA_TRY(sort_types(context, means->profiles, families));
    CA_TRY(ca_comm_all(context->comm, CA_MAX, &families->count, 1));
    return ca_comm_all(context->comm, CA_MAX, families->family_of, reference->types);
}

ca_status ca_reference_of_families(ca_arena *arena, const ca_reference *reference,
                                   const ca_families *families, ca_reference *grouped) {
    int32_t *family_of;
    int64_t *sizes;
    *grouped = *reference;
    if (!families->count)
        return CA_OK;
    CA_NEW_NONE(arena, family_of, reference->cells.total);
    CA_NEW(arena, sizes, families->count);
    for (int64_t cell = 0; cell < reference->cells.total; cell++)
        if (reference->type_of[cell] >= 0)
            sizes[family_of[cell] = families->family_of[reference->type_of[cell]]]++;
    grouped->type_of = family_of;
    grouped->types = families->count;
    grouped->sizes = sizes;
    return CA_OK;
}
