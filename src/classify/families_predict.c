/* A cell's likeliest few families each share out their probability among their lists of types. */
#include "classify/families.h"

#include "classify/settings.h"
#include "device/sparse.h"

enum { ROUTES = 3 };

struct ca_family_scorer {
    int32_t *columns;  /* of its genes in the matrix */
    ca_matrix weights; /* genes by types, on the device */
    ca_floats offsets; /* likewise */
    double measured;   /* the share of its genes */
};

static ca_status prepare(ca_device *device, ca_arena *arena, const ca_discriminant *fitted,
                         const int32_t *column_of, const bool *measured, ca_family_scorer *self) {
    CA_ARENA(scratch, device->error);
    ca_solution solution;
    ca_matrix64 by_gene;
    float *floats;
    bool *has;
    CA_NEW_UNSET(arena, self->columns, fitted->genes);
    CA_NEW_UNSET(&scratch, has, fitted->genes);
    CA_NEW_UNSET(&scratch, floats, fitted->genes * fitted->types);
    for (int64_t gene = 0; gene < fitted->genes; gene++) {
        self->columns[gene] = column_of ? column_of[fitted->columns[gene]] : fitted->columns[gene];
        has[gene] = !measured || measured[self->columns[gene]];
        self->columns[gene] = has[gene] ? self->columns[gene] : -1;
    }
    CA_TRY(ca_discriminant_solve(device, &scratch, fitted, has, &solution));
    self->measured = (double)solution.measured / (double)fitted->genes;
    CA_TRY(ca_host_transpose(&scratch, solution.weights, &by_gene));
    ca_host_narrow(by_gene, floats);
    CA_TRY(ca_matrix_new(device, arena, fitted->genes, fitted->types, floats, &self->weights));
    ca_host_narrow((ca_matrix64){solution.offsets, 1, fitted->types, fitted->types}, floats);
    return ca_floats_new(device, arena, fitted->types, floats, &self->offsets);
}

ca_status ca_family_scorers_new(ca_device *device, ca_arena *arena, const ca_families *families,
                                const int32_t *column_of, const bool *measured,
                                ca_family_scorer **scorers) {
    CA_NEW(arena, *scorers, families->count);
    for (int64_t at = 0; at < families->count; at++)
        if (families->items[at].discriminant.genes)
            CA_TRY(prepare(device, arena, &families->items[at].discriminant, column_of, measured,
                           *scorers + at));
    return CA_OK;
}

/* Some rows of a slab against a family's types. Without genes to go by, the scores are all 0. */
static ca_status score(ca_device *device, ca_arena *arena, const ca_discriminant *fitted,
                       const ca_family_scorer *scorer, ca_unit_cells slab, const int64_t *rows,
                       int64_t count, ca_matrix64 *scores) {
    ca_unit_cells block;
    ca_matrix found = {NULL, count, fitted->types, fitted->types};
    float *host;
    if (!(scorer->measured > 0))
        return ca_host_new(arena, count, fitted->types, scores);
    CA_TRY(ca_cells_take(device, arena, slab, rows, count, &block));
    CA_TRY(ca_cells_on_genes(device, arena, block, scorer->columns, fitted->genes, &block));
    CA_DEVICE_NEW_UNSET(device, arena, found.data, count * found.cols);
    CA_NEW_UNSET(arena, host, count * found.cols);
    CA_TRY(ca_sparse_product(device, block.x, scorer->weights, scorer->offsets, found));
    CA_TRY(CA_GET(device, host, found, count * found.cols));
    return ca_host_widen(arena, host, count, found.cols, scores);
}

/* A route is a row's number times ROUTES, plus a family's place among its likeliest. */
typedef struct {
    ca_unit_cells slab;
    int32_t *family_of; /* each route's, or -1 */
    float *weights;     /* likewise */
    ca_likeliest *lists;
} routing;

static ca_status follow_routes(ca_device *device, const routing *self, const ca_family *family,
                               const ca_family_scorer *scorer, const int64_t *routes,
                               int64_t count) {
    CA_ARENA(scratch, device->error);
    const ca_discriminant *fitted = &family->discriminant;
    ca_matrix64 scores;
    int64_t *rows;
    CA_NEW_UNSET(&scratch, rows, count);
    for (int64_t at = 0; at < count; at++)
        rows[at] = routes[at] / ROUTES;
    CA_TRY(score(device, &scratch, fitted, scorer, self->slab, rows, count, &scores));
#pragma omp parallel for if (count > 16)
    for (int64_t at = 0; at < count; at++) {
        double *own = ca_row(scores, at);
        if (fitted->genes)
            ca_head_posteriors(fitted->heads, fitted->types, scorer->measured, own, NULL, own);
        else
            ca_softmax(own, fitted->types);
        for (int64_t type = 0; type < fitted->types; type++)
            if (own[type] > 1e-7)
                ca_likeliest_add(&self->lists[rows[at]], family->types[type],
                                 self->weights[routes[at]] * (float)own[type]);
    }
    return CA_OK;
}

static void plan_routes(const routing *self, int64_t row, ca_probabilities of_families) {
    ca_likeliest list = {0};
    for (int64_t at = 0; at < of_families.width; at++)
        ca_likeliest_add(&list, ca_type_at(of_families, at), of_families.values[at]);
    for (int at = 0; at < ROUTES; at++)
        if (at == 0 || list.values[at] >= ca_classify_defaults.families.least_route) {
            self->family_of[row * ROUTES + at] = list.types[at];
            self->weights[row * ROUTES + at] = list.values[at];
        }
}

ca_status ca_choose_in_families(ca_device *device, const ca_families *families,
                                const ca_family_scorer *scorers, ca_unit_cells slab,
                                const int32_t *group_of, ca_probabilities probabilities) {
    CA_ARENA(scratch, device->error);
    const int64_t rows = slab.x.rows;
    routing self = {.slab = slab};
    int64_t *starts, *routes;
    CA_NEW_NONE(&scratch, self.family_of, rows * ROUTES);
    CA_NEW_UNSET(&scratch, self.weights, rows * ROUTES);
    CA_NEW(&scratch, self.lists, rows);
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        if (group_of[row] >= 0)
            plan_routes(&self, row, ca_probabilities_row(probabilities, row));
    CA_TRY(ca_list_by_group(&scratch, self.family_of, rows * ROUTES, families->count, &starts,
                            &routes));
    for (int64_t at = 0; at < families->count; at++)
        if (starts[at] < starts[at + 1])
            CA_TRY(follow_routes(device, &self, &families->items[at], scorers + at,
                                 routes + starts[at], starts[at + 1] - starts[at]));
#pragma omp parallel for
    for (int64_t row = 0; row < rows; row++)
        if (group_of[row] >= 0)
            ca_likeliest_store(self.lists[row], ca_probabilities_row(probabilities, row));
    return CA_OK;
}
