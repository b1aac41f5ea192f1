/* Slabs that are read again from their origin, under every mix of room. */
#include "device/slabs.h"

#include "support/support.h"

#include <math.h>

enum { SLABS = 6, COLS = 24, ROWS = SLABS * CA_TILE, KEPT = COLS / 4 };

typedef struct {
    ca_csr parts[SLABS];
    bool of_counts;
    int64_t bytes, reads, surveyed;
} origin;

static ca_status copy_of(ca_csr part, ca_arena *memory, ca_csr *copy) {
    *copy = part;
    CA_TRY(ca_csr_allocate(memory, copy));
    copy->offsets[0] = 0;
    ca_csr_put_rows(*copy, 0, part);
    return CA_OK;
}

static ca_status read_part(void *state, int64_t first, int64_t rows, uint64_t checksum,
                           ca_arena *memory, ca_csr *host) {
    origin *from = state;
    from->reads++;
    assert_int_equal(rows, CA_TILE);
    CA_TRY(copy_of(from->parts[first / CA_TILE], memory, host));
    return ca_csr_checksum(*host) == checksum ? CA_OK : ca_fail(test.error, "it has changed");
}

static ca_status survey(void *state, ca_device *device, ca_slab slab) {
    (void)device;
    assert_int_equal(slab.x.cols, COLS);
    ((origin *)state)->surveyed += slab.x.rows;
    return CA_OK;
}

/* Rooms are shares of the whole matrix. The CPU has only the host's. */
static ca_slabs *fill(origin *from, double on_device, double on_host, const int32_t *needed) {
    const bool of_counts = from->of_counts;
    const float others[] = {256, 0.5F, -3, 1e30F, 254.5F};
    *from = (origin){.of_counts = of_counts};
    for (int index = 0; index < SLABS; index++) {
        const ca_csr part = from->parts[index] = random_csr(CA_TILE, COLS, 0.8);
        for (int64_t at = 0; of_counts && at < part.nonzeros; at++)
            part.values[at] =
                below(100) ? (float)(1 + below(255)) : others[below(CA_COUNT(others))];
        from->bytes += ca_csr_bytes(part);
    }
    const bool shared = test.device->shares_host_memory;
    test.device->slab_room = shared ? 0 : (int64_t)(on_device * (double)from->bytes);
    test.device->host_room = (int64_t)((on_host + shared * on_device) * (double)from->bytes);
    ca_slabs *slabs;
    OK(ca_slabs_new(test.device, &test_arena, COLS, &slabs));
    ca_slabs_set_origin(slabs, (ca_slab_origin){read_part, survey, from, needed});
    for (int index = 0; index < SLABS; index++) {
        CA_ARENA(memory, test.error);
        ca_csr copy;
        OK(copy_of(from->parts[index], &memory, &copy));
        OK(ca_slabs_append(slabs, copy, &memory));
    }
    assert_int_equal(from->surveyed, ROWS);
    return slabs;
}

static double *visit(ca_slabs *slabs, const int32_t *needed) {
    const int64_t cols = ca_slabs_cols(slabs);
    double *dense = HOST(double, ROWS *cols);
    for (int64_t index = 0; index < SLABS; index++) {
        ca_slab slab;
        ca_csr x;
        OK(needed ? ca_slabs_open_some(slabs, index, needed, &slab)
                  : ca_slabs_open(slabs, index, CA_TO_READ, &slab));
        OK(ca_csr_download(test.device, &test_arena, slab.x, &x));
        assert_int_equal(x.cols, cols);
        assert_int_equal(ca_slabs_find(slabs, slab.first + 3), index);
        memcpy(dense + slab.first * cols, dense_of(x), (size_t)(x.rows * cols) * sizeof *dense);
        assert_true(test.device->host_room >= 0 && test.device->slab_room >= 0);
    }
    return dense;
}

static void halve_columns(ca_slabs *slabs) {
    int32_t evens[COLS];
    for (int column = 0; column < COLS; column++)
        evens[column] = column % 2 ? -1 : column / 2;
    OK(ca_slabs_select(slabs, evens, ca_slabs_cols(slabs) / 2));
}

static void steps_are_repeated_whatever_the_room(void **state) {
    (void)state;
    const double rooms[][2] = {{0, 0}, {0.2, 0.2}, {0, 0.4}, {0.4, 0}, {0, 1}, {1, 0}};
    float *factors = HOST(float, ROWS), scales[COLS], limits[COLS];
    for (int row = 0; row < ROWS; row++)
        factors[row] = (float)(1 + row % 5);
    for (int column = 0; column < COLS; column++) {
        scales[column] = (float)(1 + column);
        limits[column] = 3;
    }
    for (int room = 0; room < CA_COUNT(rooms); room++) {
        origin from = {0};
        ca_slabs *slabs = fill(&from, rooms[room][0], rooms[room][1], NULL);
        OK(ca_slabs_map(slabs, CA_MAP_LOG1P, factors));
        visit(slabs, NULL);
        assert_int_equal(from.reads == 0, rooms[room][0] + rooms[room][1] == 1);
        halve_columns(slabs);
        OK(ca_slabs_scale_columns(slabs, scales, limits));
        halve_columns(slabs);
        const double *found = visit(slabs, NULL);
        for (int64_t index = 0; index < SLABS; index++) {
            const double *given = dense_of(from.parts[index]);
            for (int64_t at = 0; at < (int64_t)CA_TILE * KEPT; at++) {
                const int64_t row = index * CA_TILE + at / KEPT;
                const double want = log1p(factors[row] * given[4 * at]) * scales[at % KEPT * 2];
                CLOSE(found[row * KEPT + at % KEPT], fmin(want, 3), 1e-5);
            }
        }
        from.reads = 0;
        assert_memory_equal(visit(slabs, NULL), found, sizeof *found * ROWS * KEPT);
        assert_int_equal(from.reads, room == 0 ? SLABS : 0);
        ca_slabs_clear(slabs);
    }
}

static void a_sample_takes_the_place_of_the_whole(void **state) {
    (void)state;
    int32_t *needed = HOST(int32_t, ROWS);
    for (int row = 0; row < ROWS; row++)
        needed[row] = row % 7 || row / CA_TILE == 4 ? -1 : 0;
    for (int kind = 0; kind < 4; kind++) {
        const bool foreseen = kind % 2;
        origin from = {.of_counts = kind / 2};
        ca_slabs *slabs = fill(&from, 0.1, 0.25, foreseen ? needed : NULL);
        visit(slabs, needed);
        assert_int_equal(from.reads == 0, foreseen);
        from.reads = 0;
        const double *some = visit(slabs, needed);
        assert_int_equal(from.reads, 0);
        const double *all = visit(slabs, NULL);
        for (int64_t index = 0; index < SLABS; index++)
            assert_memory_equal(all + index * CA_TILE * COLS, dense_of(from.parts[index]),
                                sizeof *all * CA_TILE * COLS);
        for (int64_t row = 0; row < ROWS; row++)
            if (needed[row] >= 0)
                assert_memory_equal(some + row * COLS, all + row * COLS, sizeof *all * COLS);
        ca_slabs_clear(slabs);
    }
}

/* The CPU packs them, so 0.6 of the room will do. They never fit unpacked, but half of them do. */
static void counts_come_back_exactly(void **state) {
    (void)state;
    origin from = {.of_counts = true};
    ca_slabs *slabs = fill(&from, 0, test.device->shares_host_memory ? 0.6 : 1, NULL);
    float *twos = HOST(float, ROWS);
    for (int row = 0; row < ROWS; row++)
        twos[row] = 2;
    OK(ca_slabs_map(slabs, CA_MAP_SCALE, twos));
    for (int64_t round = 0, step = 1; round < 28; round++) {
        if (round == 26) {
            halve_columns(slabs);
            step = 2;
        }
        const double *found = visit(slabs, NULL);
        for (int index = 0; index < SLABS; index++) {
            const double *given = dense_of(from.parts[index]);
            for (int64_t at = 0; at < (int64_t)CA_TILE * COLS; at += step)
                assert_true(*found++ == 2 * given[at]);
        }
    }
    assert_int_equal(from.reads, 0);
    ca_slabs_clear(slabs);
}

/* Long rows lose most of their columns as they are unpacked, and the rest change places. */
static void few_columns_of_counts_come_back_exactly(void **state) {
    (void)state;
    enum { WIDE = 500, EVERY = 5, NARROW = WIDE / EVERY };
    CA_ARENA(nothing, test.error);
    const ca_csr x = random_csr(CA_TILE, WIDE, 0.4);
    for (int64_t at = 0; at < x.nonzeros; at++)
        x.values[at] = below(50) ? (float)(1 + below(255)) : x.values[at] + 255;
    int32_t new_column[WIDE];
    float twos[CA_TILE];
    for (int column = 0; column < WIDE; column++)
        new_column[column] = column % EVERY ? -1 : NARROW - 1 - column / EVERY;
    for (int row = 0; row < CA_TILE; row++)
        twos[row] = 2;
    const double *given = dense_of(x);
    ca_slabs *slabs;
    ca_slab slab;
    origin unread = {0};
    test.device->host_room = 1 << 20;
    OK(ca_slabs_new(test.device, &test_arena, WIDE, &slabs));
    ca_slabs_set_origin(slabs, (ca_slab_origin){.read = read_part, .state = &unread});
    OK(ca_slabs_append(slabs, x, &nothing));
    OK(ca_slabs_map(slabs, CA_MAP_SCALE, twos));
    OK(ca_slabs_select(slabs, new_column, NARROW));
    OK(ca_slabs_open(slabs, 0, CA_TO_READ, &slab));
    OK(ca_csr_download(test.device, &test_arena, slab.x, &slab.x));
    const double *found = dense_of(slab.x);
    for (int64_t at = 0; at < (int64_t)CA_TILE * WIDE; at += EVERY)
        assert_true(found[at / WIDE * NARROW + new_column[at % WIDE]] == 2 * given[at]);
    ca_slabs_clear(slabs);
}

static void a_changed_origin_is_noticed(void **state) {
    (void)state;
    origin from = {0};
    ca_slab slab;
    ca_slabs *slabs = fill(&from, 0, 0, NULL);
    from.parts[1].values[5] *= 2;
    from.parts[2].columns[7] ^= 1;
    from.parts[3].offsets[9]++;
    OK(ca_slabs_open(slabs, 0, CA_TO_READ, &slab));
    for (int index = 1; index <= 3; index++)
        FAILS(ca_slabs_open(slabs, index, CA_TO_READ, &slab), "changed");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(steps_are_repeated_whatever_the_room),
                                       cmocka_unit_test(a_sample_takes_the_place_of_the_whole),
                                       cmocka_unit_test(counts_come_back_exactly),
                                       cmocka_unit_test(few_columns_of_counts_come_back_exactly),
                                       cmocka_unit_test(a_changed_origin_is_noticed)};
    return RUN_ON_EVERY_DEVICE(tests);
}
