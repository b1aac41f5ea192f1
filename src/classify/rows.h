/* Chosen cells of a matrix, as the discriminant sees them: on its genes, and of length 1. */
#ifndef CA_CLASSIFY_ROWS_H
#define CA_CLASSIFY_ROWS_H

#include "comm/context.h"
#include "device/slabs.h"
#include "linalg/matrix.h"

typedef struct {
    ca_slabs *values; /* this rank's cells */
    ca_share cells;
    const int32_t *columns; /* the genes, rising, or -1 for one to leave empty; NULL for all */
    int64_t genes;
    bool is_spent; /* by the next gathering or dealing, which frees each slab as it goes */
} ca_cell_source;

/* Cells, sorted by group and then by number. */
typedef struct {
    ca_csr x;             /* on the device, in the order of their numbers */
    const int64_t *cells; /* each row's number */
    int64_t groups;
    int64_t *starts, *order; /* of the rows, as ca_order_by_group gives them */
} ca_rows;

static inline int64_t ca_rows_in(const ca_rows *rows, int64_t group) {
    return rows->starts[group + 1] - rows->starts[group];
}

/*
 * Gives each group's cells to the rank that `rank_of` names. `group_of` is for every rank's cells,
 * and negative for those that are not wanted.
 */
CA_CHECKED ca_status ca_rows_gather(const ca_context *context, ca_arena *arena,
                                    const ca_cell_source *source, const int32_t *group_of,
                                    int64_t groups, const int32_t *rank_of, ca_rows *rows);

/* Gives every rank's host the cells of group 0, in the order of their numbers. There is no other.
 */
CA_CHECKED ca_status ca_rows_share(const ca_context *context, ca_arena *arena,
                                   const ca_cell_source *source, const int32_t *group_of,
                                   ca_csr *host);

/* Some cells of one group, on the device and of length 1. */
typedef struct {
    ca_csr x;
    const int64_t *cells;
} ca_unit_cells;

/* As ca_rows_gather, but gives each rank its share of each group, in whole tiles. */
CA_CHECKED ca_status ca_rows_deal(const ca_context *context, ca_arena *arena,
                                  const ca_cell_source *source, const int32_t *group_of,
                                  int64_t groups, ca_unit_cells *blocks);

/* On every host: each group's sums of e^x - 1 in a row, and then its sums of their squares. */
CA_CHECKED ca_status ca_rows_sums(const ca_context *context, ca_arena *arena,
                                  const ca_cell_source *source, const int32_t *group_of,
                                  int64_t groups, ca_matrix64 *sums);

/* Nothing from here on is collective. */

/* Cuts a matrix down to some of its columns, which rise. */
CA_CHECKED ca_status ca_keep_genes(ca_error *error, ca_slabs *values, const int32_t *columns,
                                   int64_t genes);

CA_CHECKED ca_status ca_rows_block(ca_device *device, ca_arena *arena, const ca_rows *rows,
                                   int64_t group, ca_unit_cells *block);

/* The same cells with their values as they are. */
CA_CHECKED ca_status ca_rows_whole(ca_device *device, ca_arena *arena, const ca_rows *rows,
                                   int64_t group, ca_unit_cells *block);

/* Such cells on some of their columns, which rise, and of length 1 there. */
CA_CHECKED ca_status ca_cells_on_genes(ca_device *device, ca_arena *arena, ca_unit_cells whole,
                                       const int32_t *columns, int64_t genes, ca_unit_cells *block);

/* Some rows of a block, by their places in it. */
CA_CHECKED ca_status ca_cells_take(ca_device *device, ca_arena *arena, ca_unit_cells from,
                                   const int64_t *rows, int64_t count, ca_unit_cells *taken);

/* Those of a block's cells that are marked, among every rank's. */
CA_CHECKED ca_status ca_cells_marked(ca_device *device, ca_arena *arena, ca_unit_cells block,
                                     const bool *is_marked, ca_unit_cells *marked);

typedef ca_status (*ca_cells_visitor)(void *state, int64_t group, ca_unit_cells block);

/* Visits all of this rank's cells that are in a group, in one pass. */
CA_CHECKED ca_status ca_rows_visit(const ca_context *context, const ca_cell_source *source,
                                   const int32_t *group_of, int64_t groups, ca_cells_visitor visit,
                                   void *state);

/*
 * Its two steps. The next slab that has a cell in a group, from this rank's row `*next` on, with
 * all of its rows and columns; the cells in no group may be empty. At the end it has no rows.
 */
CA_CHECKED ca_status ca_rows_next(ca_arena *arena, const ca_cell_source *source,
                                  const int32_t *group_of, ca_slab_use use, int64_t *next,
                                  ca_unit_cells *slab);
CA_CHECKED ca_status ca_rows_visit_slab(ca_device *device, const ca_cell_source *source,
                                        ca_unit_cells slab, const int32_t *group_of, int64_t groups,
                                        ca_cells_visitor visit, void *state);

/* Each cell against each vector, on the host. A cell's row does not depend on the others. */
CA_CHECKED ca_status ca_cells_project(ca_device *device, ca_arena *arena, ca_csr x,
                                      ca_matrix64 vectors, ca_matrix64 *projected);

/* Its steps, for vectors that serve many blocks. They become columns: on the host, or the device.
 */
void ca_vectors_by_gene(ca_matrix64 vectors, ca_matrix by_gene);
CA_CHECKED ca_status ca_vectors_upload(ca_device *device, ca_arena *arena, ca_matrix64 vectors,
                                       ca_matrix *by_gene);
CA_CHECKED ca_status ca_cells_times(ca_device *device, ca_arena *arena, ca_csr x, ca_matrix by_gene,
                                    ca_matrix64 *projected);

/* Each group's sums and sums of squares, of x or else of e^x - 1. All but `x` is on the host. */
CA_CHECKED ca_status ca_cells_moments(ca_device *device, ca_arena *arena, ca_csr x,
                                      const int32_t *group_of, int64_t groups, bool unlog,
                                      ca_matrix64 *sums, ca_matrix64 *squares);

/* x'x, on the host. */
CA_CHECKED ca_status ca_cells_products(ca_device *device, ca_arena *arena, ca_csr x,
                                       ca_matrix64 *products);

#endif
