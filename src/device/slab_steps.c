#include "device/slab_steps.h"

#include "device/sparse.h"

#include <string.h>

/* The selections that may go first among some steps, as one. `new_column` is NULL without any. */
typedef struct {
    int32_t *new_column;
    int64_t cols;
    int64_t steps; /* that it spans, up to and with the first change that needs its columns */
} selection;

static ca_status join_selections(ca_arena *arena, const ca_slab_step *steps, int64_t count,
                                 int64_t old_cols, selection *joined) {
    *joined = (selection){0};
    while (joined->steps < count) {
        const ca_slab_step *step = &steps[joined->steps++];
        if (!step->new_column && step->is_by_row)
            continue;
        if (!step->new_column)
            break;
        int32_t *map = joined->new_column;
        if (map) {
            for (int64_t column = 0; column < old_cols; column++)
                map[column] = map[column] < 0 ? -1 : step->new_column[map[column]];
        } else {
            CA_NEW_UNSET(arena, joined->new_column, old_cols);
            memcpy(joined->new_column, step->new_column, (size_t)old_cols * sizeof *map);
        }
        joined->cols = step->cols;
    }
    return CA_OK;
}

static ca_status make_changes(ca_device *device, const ca_slab_step *steps, int64_t count,
                              ca_slab slab) {
    for (const ca_slab_step *step = steps; step < steps + count; step++)
        if (step->change)
            CA_TRY(step->change(step->state, device, slab));
    return CA_OK;
}

ca_status ca_slab_steps_apply(ca_device *device, const ca_slab_step *steps, int64_t count,
                              ca_arena *memory, ca_slab *slab) {
    selection joined;
    for (int64_t first = 0; first < count; first += joined.steps) {
        CA_ARENA(scratch, device->error);
        CA_TRY(join_selections(&scratch, steps + first, count - first, slab->x.cols, &joined));
        if (joined.new_column) {
            ca_ints map;
            CA_TRY(ca_ints_new(device, &scratch, slab->x.cols, joined.new_column, &map));
            ca_arena_move(&scratch, memory);
            CA_TRY(ca_sparse_select(device, memory, slab->x, map, joined.cols, &slab->x));
            ca_arena_clear(&scratch);
        }
        CA_TRY(make_changes(device, steps + first, joined.steps, *slab));
    }
    return CA_OK;
}

ca_status ca_slab_steps_unpack(ca_device *device, const ca_slab_step *steps, int64_t count,
                               const ca_packed_csr *packed, const int32_t *needed, ca_arena *memory,
                               ca_slab *slab) {
    CA_ARENA(scratch, device->error);
    selection joined;
    CA_TRY(join_selections(&scratch, steps, count, packed->cols, &joined));
    /* Entries are picked one by one, which pays only if most are dropped. */
    if (!joined.new_column || 3 * joined.cols > packed->cols) {
        CA_TRY(ca_csr_unpack(memory, packed, needed, &slab->x));
        return ca_slab_steps_apply(device, steps, count, memory, slab);
    }
    CA_TRY(ca_csr_unpack_columns(memory, packed, needed, joined.new_column, joined.cols, &slab->x));
    CA_TRY(make_changes(device, steps, joined.steps, *slab));
    return ca_slab_steps_apply(device, steps + joined.steps, count - joined.steps, memory, slab);
}

ca_status ca_slabs_select(ca_slabs *slabs, const int32_t *new_column, int64_t cols) {
    const int64_t old_cols = ca_slabs_cols(slabs);
    bool unchanged = cols == old_cols;
    for (int64_t column = 0; unchanged && column < cols; column++)
        unchanged = new_column[column] == column;
    if (unchanged)
        return CA_OK;
    int32_t *copy;
    CA_NEW_UNSET(ca_slabs_arena(slabs), copy, old_cols);
    memcpy(copy, new_column, (size_t)old_cols * sizeof *copy);
    ca_slabs_record(slabs, (ca_slab_step){.new_column = copy, .cols = cols});
    return ca_slabs_catch_up(slabs);
}

void ca_slabs_change(ca_slabs *slabs, ca_slab_visitor change, void *state) {
    ca_slabs_record(slabs, (ca_slab_step){.change = change, .state = state});
}

typedef struct {
    ca_row_map map;
    ca_floats factors;
} row_mapping;

static ca_status map_rows(void *state, ca_device *device, ca_slab slab) {
    const row_mapping *mapping = state;
    return ca_sparse_map(device, slab.x, mapping->map,
                         CA_SLICE(mapping->factors, slab.first, slab.x.rows));
}

ca_status ca_slabs_map(ca_slabs *slabs, ca_row_map map, const float *factors) {
    row_mapping *mapping;
    CA_NEW(ca_slabs_arena(slabs), mapping, 1);
    mapping->map = map;
    CA_TRY(ca_floats_new(ca_slabs_device(slabs), ca_slabs_arena(slabs), ca_slabs_rows(slabs),
                         factors, &mapping->factors));
    ca_slabs_record(slabs, (ca_slab_step){.change = map_rows, .state = mapping, .is_by_row = true});
    return CA_OK;
}

typedef struct {
    ca_floats scales, limits;
} column_scaling;

static ca_status scale_columns(void *state, ca_device *device, ca_slab slab) {
    const column_scaling *scaling = state;
    return ca_sparse_scale_columns(device, slab.x, scaling->scales, scaling->limits);
}

ca_status ca_slabs_scale_columns(ca_slabs *slabs, const float *scales, const float *limits) {
    ca_device *device = ca_slabs_device(slabs);
    ca_arena *arena = ca_slabs_arena(slabs);
    column_scaling *scaling;
    CA_NEW(arena, scaling, 1);
    CA_TRY(ca_floats_new(device, arena, ca_slabs_cols(slabs), scales, &scaling->scales));
    CA_TRY(ca_floats_new(device, arena, ca_slabs_cols(slabs), limits, &scaling->limits));
    ca_slabs_change(slabs, scale_columns, scaling);
    return CA_OK;
}
