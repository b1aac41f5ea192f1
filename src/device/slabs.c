#include "device/slabs.h"

#include "base/stop.h"
#include "device/sparse.h"

#include <glib.h>
#include <string.h>

/* A selection of columns or a change of values, kept to be done to a slab whenever it is read. */
typedef struct {
    const int32_t *new_column; /* on the host */
    int64_t cols;
    ca_slab_visitor change;
    void *state;
    bool is_by_row; /* the change ignores columns, so a later selection may go first */
} slab_step;

/* The selections that may go first among some steps, as one. `new_column` is NULL without any. */
typedef struct {
    int32_t *new_column;
    int64_t cols;
    int64_t steps; /* that it spans, up to and with the first change that needs its columns */
} selection;

static ca_status join_selections(ca_arena *arena, const slab_step *steps, int64_t count,
                                 int64_t old_cols, selection *joined) {
    *joined = (selection){0};
    while (joined->steps < count) {
        const slab_step *step = &steps[joined->steps++];
        if (!step->new_column && step->is_by_row)
            continue;
        if (!step->new_column)
            break;
        int32_t *map = joined->new_column;
        if (map) {
            for (int64_t column = 0; column < old_cols; column++)
                map[column] = map[column] < 0 ? -1 : step->new_column[map[column]];
        } else {
            CA_NEW_COPY(arena, joined->new_column, step->new_column, old_cols);
        }
        joined->cols = step->cols;
    }
    return CA_OK;
}

static ca_status make_changes(ca_device *device, const slab_step *steps, int64_t count,
                              ca_slab slab) {
    for (const slab_step *step = steps; step < steps + count; step++)
        if (step->change)
            CA_TRY(step->change(step->state, device, slab));
    return CA_OK;
}

/* `memory` owns the slab's arrays on the device, and no more, before and after. */
static ca_status run_steps(ca_device *device, const slab_step *steps, int64_t count,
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

/* The same for a slab that is packed, as ca_csr_unpack gives it. `memory` starts empty. */
static ca_status unpack_with_steps(ca_device *device, const slab_step *steps, int64_t count,
                                   const ca_packed_csr *packed, const int32_t *needed,
                                   ca_arena *memory, ca_slab *slab) {
    CA_ARENA(scratch, device->error);
    selection joined;
    CA_TRY(join_selections(&scratch, steps, count, packed->cols, &joined));
    /* Entries are picked one by one, which pays only if most are dropped. */
    if (!joined.new_column || 3 * joined.cols > packed->cols) {
        CA_TRY(ca_csr_unpack(memory, packed, needed, &slab->x));
        return run_steps(device, steps, count, memory, slab);
    }
    CA_TRY(ca_csr_unpack_columns(memory, packed, needed, joined.new_column, joined.cols, &slab->x));
    CA_TRY(make_changes(device, steps, joined.steps, *slab));
    return run_steps(device, steps + joined.steps, count - joined.steps, memory, slab);
}

enum { MOST_PACKED_VISITS = 24 };

typedef enum { ABSENT, PACKED, ON_HOST, ON_DEVICE } slab_place;

typedef struct {
    ca_slab slab; /* only its rows are known while it is absent or packed */
    ca_packed_csr packed;
    int64_t packed_visits;
    slab_place place;
    ca_arena memory;
    int64_t taken;    /* of the room in that place */
    int64_t steps;    /* that it has been through */
    bool *omitted;    /* the rows that it lacks; NULL if it is whole */
    bool is_pinned;   /* it cannot be read again */
    int64_t nonzeros; /* when it was last seen whole */
    uint64_t checksum;
} stored_slab;

struct ca_slabs {
    ca_device *device;
    ca_slab_origin origin;
    GArray *stored, *steps;
    ca_arena lasting;
    int64_t rows, cols, first_cols;
    const int32_t *narrowed;
    /* The open slab, if it is not stored on the device. */
    ca_arena visit;
    ca_slab visited;
    bool is_whole_visit;
};

static stored_slab *stored_at(const ca_slabs *slabs, int64_t index) {
    return &g_array_index(slabs->stored, stored_slab, index);
}

static int64_t *room_in(ca_device *device, slab_place place) {
    return place == ON_HOST || device->shares_host_memory ? &device->host_room : &device->slab_room;
}

/* Gives back a slab's room, and moves its arrays to `memory`. */
static void take_out(ca_device *device, stored_slab *stored, ca_arena *memory) {
    ca_arena_move(memory, &stored->memory);
    *room_in(device, stored->place) += stored->taken;
    stored->taken = 0;
    stored->place = ABSENT;
}

static void discard(ca_device *device, stored_slab *stored) {
    CA_ARENA(memory, device->error);
    take_out(device, stored, &memory);
    g_clear_pointer(&stored->omitted, g_free);
}

static bool fits(ca_device *device, int64_t bytes) {
    return bytes <= *room_in(device, ON_DEVICE) || bytes <= *room_in(device, ON_HOST);
}

/* Stores a matrix that is on the device. If it must go to the host, `memory` is left as it is. */
static ca_status put_in(ca_device *device, stored_slab *stored, ca_csr x, ca_arena *memory) {
    stored->taken = ca_csr_bytes(x);
    stored->nonzeros = stored->omitted ? stored->nonzeros : x.nonzeros;
    const bool stays = device->shares_host_memory || stored->taken <= device->slab_room;
    stored->place = stays ? ON_DEVICE : ON_HOST;
    *room_in(device, stored->place) -= stored->taken;
    if (!stays)
        return ca_csr_download(device, &stored->memory, x, &stored->slab.x);
    stored->slab.x = x;
    ca_arena_move(&stored->memory, memory);
    return CA_OK;
}

static ca_status apply_steps(const ca_slabs *slabs, int64_t first, ca_arena *memory,
                             ca_slab *slab) {
    if (first == slabs->steps->len)
        return CA_OK;
    return run_steps(slabs->device, &g_array_index(slabs->steps, slab_step, first),
                     slabs->steps->len - first, memory, slab);
}

static ca_status pack(ca_device *device, stored_slab *stored) {
    if (stored->place != ON_DEVICE || !device->shares_host_memory || stored->is_pinned)
        return CA_OK;
    CA_ARENA(packed, device->error);
    CA_ARENA(wide, device->error);
    CA_TRY(ca_csr_pack(&packed, stored->slab.x, &stored->packed));
    if (!stored->packed.bytes)
        return CA_OK;
    take_out(device, stored, &wide);
    ca_arena_move(&stored->memory, &packed);
    stored->place = PACKED;
    device->host_room -= stored->taken = stored->packed.bytes;
    return CA_OK;
}

/* Makes a packed slab's needed rows the visited slab. */
static ca_status visit_packed(ca_slabs *slabs, const stored_slab *stored, const int32_t *needed) {
    slabs->visited.first = stored->slab.first;
    const int64_t count = slabs->steps->len - stored->steps;
    CA_TRY(unpack_with_steps(slabs->device,
                             count ? &g_array_index(slabs->steps, slab_step, stored->steps) : NULL,
                             count, &stored->packed, needed ? needed + stored->slab.first : NULL,
                             &slabs->visit, &slabs->visited));
    slabs->is_whole_visit = !needed && !stored->omitted;
    return CA_OK;
}

/* Stores a packed slab as any other, if there is room. If not, it is only visited. */
static ca_status unpack(ca_slabs *slabs, stored_slab *stored) {
    ca_device *device = slabs->device;
    CA_ARENA(packed, device->error);
    ca_arena_clear(&slabs->visit);
    CA_TRY(visit_packed(slabs, stored, NULL));
    if (!fits(device, ca_csr_bytes(slabs->visited.x) - stored->taken))
        return CA_OK;
    take_out(device, stored, &packed);
    slabs->is_whole_visit = false;
    stored->steps = slabs->steps->len;
    return put_in(device, stored, slabs->visited.x, &slabs->visit);
}

static ca_status catch_up(ca_slabs *slabs, stored_slab *stored) {
    if (stored->place == ABSENT || stored->steps == slabs->steps->len)
        return CA_OK;
    if (stored->place == PACKED)
        return unpack(slabs, stored);
    CA_ARENA(memory, slabs->device->error);
    ca_slab slab = stored->slab;
    const bool was_on_host = stored->place == ON_HOST;
    take_out(slabs->device, stored, &memory);
    if (was_on_host)
        CA_TRY(ca_csr_to_device(slabs->device, &memory, &slab.x));
    CA_TRY(apply_steps(slabs, stored->steps, &memory, &slab));
    stored->steps = slabs->steps->len;
    return put_in(slabs->device, stored, slab.x, &memory);
}

static bool has_row(const stored_slab *stored, int64_t row) {
    return stored->place != ABSENT && !(stored->omitted && stored->omitted[row]);
}

static bool has_rows(const stored_slab *stored, const int32_t *needed) {
    if (stored->place != ABSENT && !stored->omitted)
        return true;
    bool has_all = needed;
    for (int64_t row = 0; has_all && row < stored->slab.x.rows; row++)
        has_all = needed[stored->slab.first + row] < 0 || has_row(stored, row);
    return has_all;
}

/* Drops the rows that are not needed, if that is most of them. */
static ca_status thin(ca_device *device, stored_slab *stored, const int32_t *needed) {
    ca_csr x = stored->slab.x;
    int64_t held = 0, kept = 0;
    needed += stored->slab.first;
    for (int64_t row = 0; row < x.rows; row++) {
        held += has_row(stored, row);
        kept += has_row(stored, row) && needed[row] >= 0;
    }
    if (2 * kept >= held || stored->is_pinned)
        return CA_OK;
    stored->omitted = stored->omitted ? stored->omitted : g_new0(bool, x.rows);
    for (int64_t row = 0; row < x.rows; row++)
        stored->omitted[row] |= needed[row] < 0;
    CA_ARENA(memory, device->error);
    const slab_place place = stored->place;
    take_out(device, stored, &memory);
    if (place == PACKED) {
        CA_ARENA(wide, device->error);
        CA_TRY(ca_csr_unpack(&wide, &stored->packed, needed, &x));
        ca_arena_clear(&memory);
        CA_TRY(put_in(device, stored, x, &wide));
        return pack(device, stored);
    }
    if (place == ON_DEVICE)
        CA_TRY(ca_csr_to_host(device, &memory, &x));
    CA_TRY(ca_csr_omit_rows(&memory, stored->omitted, &x));
    CA_TRY(ca_csr_to_device(device, &memory, &x));
    return put_in(device, stored, x, &memory);
}

static bool is_overfull(const ca_device *device) {
    return device->host_room < 0;
}

/* Thins the latest slab, and then others, until it has room. Failing that, it is only visited. */
static ca_status make_room(ca_slabs *slabs, stored_slab *latest, const int32_t *needed) {
    ca_device *device = slabs->device;
    CA_TRY(thin(device, latest, needed));
    for (int64_t index = ca_slabs_count(slabs) - 1; index >= 0 && is_overfull(device); index--)
        CA_TRY(thin(device, stored_at(slabs, index), needed));
    if (!is_overfull(device))
        return CA_OK;
    slabs->visited = latest->slab;
    slabs->is_whole_visit = !latest->omitted;
    const bool was_on_host = latest->place == ON_HOST;
    ca_arena_clear(&slabs->visit);
    take_out(device, latest, &slabs->visit);
    discard(device, latest);
    return was_on_host ? ca_csr_to_device(device, &slabs->visit, &slabs->visited.x) : CA_OK;
}

/* Brings the visited slab, which is fresh from its origin, up to date, and stores what fits. */
static ca_status admit(ca_slabs *slabs, stored_slab *stored, ca_slab_use use,
                       const int32_t *needed) {
    ca_device *device = slabs->device;
    CA_TRY(apply_steps(slabs, 0, &slabs->visit, &slabs->visited));
    const ca_csr x = slabs->visited.x;
    const bool has_room = stored->is_pinned || fits(device, ca_csr_bytes(x) - stored->taken);
    stored->nonzeros = x.nonzeros;
    slabs->is_whole_visit = use == CA_TO_READ_ONCE || (!has_room && !needed);
    if (slabs->is_whole_visit)
        return CA_OK;
    discard(device, stored);
    stored->steps = slabs->steps->len;
    CA_TRY(put_in(device, stored, x, &slabs->visit));
    return has_room ? CA_OK : make_room(slabs, stored, needed);
}

static void end_visit(ca_slabs *slabs) {
    slabs->is_whole_visit = false;
    ca_arena_clear(&slabs->visit);
}

static ca_status read_again(ca_slabs *slabs, stored_slab *stored, ca_slab_use use,
                            const int32_t *needed) {
    const ca_slab_origin *origin = &slabs->origin;
    slabs->visited.first = stored->slab.first;
    CA_TRY(origin->read(origin->state, stored->slab.first, stored->slab.x.rows, stored->checksum,
                        &slabs->visit, &slabs->visited.x));
    CA_TRY(ca_csr_to_device(slabs->device, &slabs->visit, &slabs->visited.x));
    return admit(slabs, stored, use, needed);
}

static ca_status open_empty(ca_slabs *slabs, const stored_slab *stored, ca_slab *slab) {
    *slab = (ca_slab){{.rows = stored->slab.x.rows, .cols = slabs->cols}, stored->slab.first};
    CA_TRY(ca_csr_allocate(&slabs->visit, &slab->x));
    memset(slab->x.offsets, 0, (size_t)(slab->x.rows + 1) * sizeof *slab->x.offsets);
    return ca_csr_to_device(slabs->device, &slabs->visit, &slab->x);
}

static ca_status open_packed(ca_slabs *slabs, stored_slab *stored, const int32_t *needed,
                             ca_slab *slab) {
    const bool stays = ++stored->packed_visits <= MOST_PACKED_VISITS;
    CA_TRY(stays ? visit_packed(slabs, stored, needed) : unpack(slabs, stored));
    *slab = slabs->visited;
    return CA_OK;
}

static ca_status open_slab(ca_slabs *slabs, int64_t index, ca_slab_use use, const int32_t *needed,
                           ca_slab *slab) {
    CA_REQUIRE(slabs->device->error, index >= 0 && index < ca_slabs_count(slabs));
    CA_TRY(ca_stop_check(slabs->device->error));
    stored_slab *stored = stored_at(slabs, index);
    if (!slabs->is_whole_visit || slabs->visited.first != stored->slab.first) {
        end_visit(slabs);
        if (!has_rows(stored, needed))
            CA_TRY(read_again(slabs, stored, use, needed));
        else if (stored->place == ABSENT)
            return open_empty(slabs, stored, slab);
        else if (stored->place == PACKED)
            return open_packed(slabs, stored, needed, slab);
    }
    *slab = slabs->visited;
    if (slabs->is_whole_visit || stored->place == ABSENT)
        return CA_OK;
    ca_arena_clear(&slabs->visit);
    CA_TRY(catch_up(slabs, stored));
    *slab = stored->slab;
    if (stored->place == ON_DEVICE)
        return CA_OK;
    CA_TRY(ca_csr_upload(slabs->device, &slabs->visit, stored->slab.x, &slab->x));
    slabs->visited = *slab;
    return CA_OK;
}

ca_status ca_slabs_open(ca_slabs *slabs, int64_t index, ca_slab_use use, ca_slab *slab) {
    return open_slab(slabs, index, use, slabs->narrowed, slab);
}

ca_status ca_slabs_open_rows(ca_slabs *slabs, int64_t index, ca_slab_use use, const int32_t *wanted,
                             ca_slab *slab) {
    CA_REQUIRE(slabs->device->error, index >= 0 && index < ca_slabs_count(slabs));
    const stored_slab *stored = stored_at(slabs, index);
    int64_t count = 0;
    for (int64_t row = 0; row < stored->slab.x.rows; row++)
        count += wanted[stored->slab.first + row] >= 0;
    if (stored->place != PACKED || 2 * count > stored->slab.x.rows || !has_rows(stored, wanted))
        return ca_slabs_open(slabs, index, use, slab);
    CA_TRY(ca_stop_check(slabs->device->error));
    end_visit(slabs);
    CA_TRY(visit_packed(slabs, stored, wanted));
    *slab = slabs->visited;
    return CA_OK;
}

ca_status ca_slabs_open_some(ca_slabs *slabs, int64_t index, const int32_t *needed, ca_slab *slab) {
    return open_slab(slabs, index, CA_TO_READ, needed, slab);
}

ca_status ca_slabs_append(ca_slabs *slabs, ca_csr host, ca_arena *memory) {
    ca_device *device = slabs->device;
    const ca_slab_origin *origin = &slabs->origin;
    CA_REQUIRE(device->error, host.cols == slabs->first_cols && slabs->rows % CA_TILE == 0);
    CA_TRY(ca_stop_check(device->error));
    end_visit(slabs);
    const stored_slab added = {.slab = {host, slabs->rows},
                               .memory = {device->error, NULL},
                               .is_pinned = !origin->read,
                               .checksum = origin->read ? ca_csr_checksum(host) : 0};
    g_array_append_val(slabs->stored, added);
    slabs->rows += host.rows;
    slabs->visited = added.slab;
    ca_arena_move(&slabs->visit, memory);
    CA_TRY(ca_csr_to_device(device, &slabs->visit, &slabs->visited.x));
    if (origin->on_append)
        CA_TRY(origin->on_append(origin->state, device, slabs->visited));
    stored_slab *stored = stored_at(slabs, ca_slabs_count(slabs) - 1);
    CA_TRY(admit(slabs, stored, CA_TO_READ, origin->needed));
    if (slabs->narrowed)
        CA_TRY(thin(device, stored, slabs->narrowed));
    CA_TRY(pack(device, stored));
    end_visit(slabs);
    return CA_OK;
}

ca_status ca_slabs_narrow(ca_slabs *slabs, const int32_t *needed) {
    end_visit(slabs);
    slabs->narrowed = needed;
    for (int64_t index = 0; needed && index < ca_slabs_count(slabs); index++)
        CA_TRY(thin(slabs->device, stored_at(slabs, index), needed));
    return CA_OK;
}

/* Applies every step to the slabs that are in memory, without waiting for a visit. */
static ca_status catch_up_all(ca_slabs *slabs) {
    end_visit(slabs);
    for (int64_t index = 0; index < ca_slabs_count(slabs); index++)
        CA_TRY(catch_up(slabs, stored_at(slabs, index)));
    end_visit(slabs);
    return CA_OK;
}

/* Appends a step. What it refers to is in their lasting arena. */
static void record_step(ca_slabs *slabs, slab_step step) {
    g_array_append_val(slabs->steps, step);
    slabs->cols = step.new_column ? step.cols : slabs->cols;
    slabs->is_whole_visit = false;
}

void ca_slabs_discard(ca_slabs *slabs, int64_t index) {
    discard(slabs->device, stored_at(slabs, index));
}

static void free_slabs(ca_slabs *slabs) {
    end_visit(slabs);
    for (int64_t index = 0; index < ca_slabs_count(slabs); index++)
        discard(slabs->device, stored_at(slabs, index));
    g_array_set_size(slabs->stored, 0);
    g_array_set_size(slabs->steps, 0);
    ca_arena_clear(&slabs->lasting);
    slabs->first_cols = slabs->cols;
    slabs->rows = 0;
}

void ca_slabs_clear(ca_slabs *slabs) {
    free_slabs(slabs);
}

static void release_slabs(void *resource) {
    ca_slabs *slabs = resource;
    free_slabs(slabs);
    g_array_unref(slabs->stored);
    g_array_unref(slabs->steps);
}

ca_status ca_slabs_new(ca_device *device, ca_arena *arena, int64_t cols, ca_slabs **slabs) {
    CA_NEW(arena, *slabs, 1);
    **slabs = (ca_slabs){.device = device,
                         .stored = g_array_new(false, false, sizeof(stored_slab)),
                         .steps = g_array_new(false, false, sizeof(slab_step)),
                         .lasting = {device->error, NULL},
                         .cols = cols,
                         .first_cols = cols,
                         .visit = {device->error, NULL}};
    return ca_arena_own(arena, *slabs, release_slabs);
}

void ca_slabs_set_origin(ca_slabs *slabs, ca_slab_origin origin) {
    slabs->origin = origin;
}

int64_t ca_slabs_count(const ca_slabs *slabs) {
    return slabs->stored->len;
}

int64_t ca_slabs_rows(const ca_slabs *slabs) {
    return slabs->rows;
}

int64_t ca_slabs_cols(const ca_slabs *slabs) {
    return slabs->cols;
}

int64_t ca_slabs_nonzeros(const ca_slabs *slabs) {
    int64_t nonzeros = 0;
    for (int64_t index = 0; index < ca_slabs_count(slabs); index++)
        nonzeros += stored_at(slabs, index)->nonzeros;
    return nonzeros;
}

int64_t ca_slabs_find(const ca_slabs *slabs, int64_t row) {
    int64_t index = 0;
    for (int64_t end = ca_slabs_count(slabs); end - index > 1;) {
        const int64_t middle = (index + end) / 2;
        *(stored_at(slabs, middle)->slab.first <= row ? &index : &end) = middle;
    }
    return index;
}

ca_status ca_slabs_select(ca_slabs *slabs, const int32_t *new_column, int64_t cols) {
    const int64_t old_cols = ca_slabs_cols(slabs);
    bool unchanged = cols == old_cols;
    for (int64_t column = 0; unchanged && column < cols; column++)
        unchanged = new_column[column] == column;
    if (unchanged)
        return CA_OK;
    int32_t *copy;
    CA_NEW_COPY(&slabs->lasting, copy, new_column, old_cols);
    record_step(slabs, (slab_step){.new_column = copy, .cols = cols});
    return catch_up_all(slabs);
}

void ca_slabs_change(ca_slabs *slabs, ca_slab_visitor change, void *state) {
    record_step(slabs, (slab_step){.change = change, .state = state});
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
    CA_NEW(&slabs->lasting, mapping, 1);
    mapping->map = map;
    CA_TRY(ca_floats_new(slabs->device, &slabs->lasting, ca_slabs_rows(slabs), factors,
                         &mapping->factors));
    record_step(slabs, (slab_step){.change = map_rows, .state = mapping, .is_by_row = true});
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
    ca_device *device = slabs->device;
    ca_arena *arena = &slabs->lasting;
    column_scaling *scaling;
    CA_NEW(arena, scaling, 1);
    CA_TRY(ca_floats_new(device, arena, ca_slabs_cols(slabs), scales, &scaling->scales));
    CA_TRY(ca_floats_new(device, arena, ca_slabs_cols(slabs), limits, &scaling->limits));
    ca_slabs_change(slabs, scale_columns, scaling);
    return CA_OK;
}
