/* Copies, slabs that do not fit, recordings and the link between devices. */
#include "comm/gpu.h"
#include "device/dense.h"
#include "device/device.h"
#include "device/slabs.h"
#include "device/sparse.h"
#include "support/support.h"

/* Together these fill the staging buffers more than once before anything is waited for. */
static void uploads_may_reuse_the_host_at_once(void **state) {
    (void)state;
    enum { PARTS = 9, PART = 1300001 };
    int32_t *host = HOST(int32_t, PART);
    const ca_ints all = put_ints(HOST(int32_t, (int64_t)PARTS * PART), (int64_t)PARTS * PART);
    for (int64_t part = 0; part < PARTS; part++) {
        for (int32_t at = 0; at < PART; at++)
            host[at] = (int32_t)part * PART + at;
        OK(ca_upload(test.device, all.data + part * PART, host, PART * sizeof *host));
    }
    const int32_t *found = GET(all);
    int64_t wrong = 0;
    for (int64_t at = 0; at < all.count; at++)
        wrong += found[at] != at;
    assert_int_equal(wrong, 0);
}

static void survives_running_out_of_memory(void **state) {
    (void)state;
    FAILS(ca_device_alloc(test.device, &test_arena, 1LL << 50, 1) ? CA_OK : CA_FAILED,
          "out of memory");
    const float value = 3;
    CLOSE(*GET(put_floats(&value, 1)), 3, 0);
}

enum { SLABS = 4, COLS = 12 };

/* Appends slabs, and gives the sums that the rows have in their even columns. */
static double *append_slabs(ca_slabs *slabs) {
    double *sums = HOST(double, (int64_t)SLABS *CA_TILE);
    for (int64_t index = 0; index < SLABS; index++) {
        CA_ARENA(nothing, test.error);
        const ca_csr x = random_csr(CA_TILE, COLS, 0.5);
        for (int64_t row = 0; row < x.rows; row++)
            for (int64_t at = x.offsets[row]; at < x.offsets[row + 1]; at++)
                sums[index * CA_TILE + row] += x.columns[at] % 2 ? 0 : x.values[at];
        OK(ca_slabs_append(slabs, x, &nothing));
    }
    return sums;
}

static void slabs_keep_changes_wherever_they_live(void **state) {
    (void)state;
    const int64_t room_before = test.device->slab_room, rooms[] = {0, 20000, 1 << 20};
    float twos[SLABS * CA_TILE];
    int32_t evens[COLS];
    for (int row = 0; row < CA_COUNT(twos); row++)
        twos[row] = 2;
    for (int column = 0; column < COLS; column++)
        evens[column] = column % 2 ? -1 : column / 2;
    for (int room = 0; room < CA_COUNT(rooms); room++) {
        test.device->slab_room = rooms[room];
        ca_slabs *slabs;
        ca_slab slab;
        OK(ca_slabs_new(test.device, &test_arena, COLS, &slabs));
        const double *want = append_slabs(slabs);
        OK(ca_slabs_map(slabs, CA_MAP_SCALE, twos));
        OK(ca_slabs_select(slabs, evens, COLS / 2));
        assert_in_range(test.device->slab_room, 0, rooms[room]);
        for (int64_t index = 0; index < SLABS; index++) {
            const ca_doubles sums = put_doubles(NULL, CA_TILE);
            OK(ca_slabs_open(slabs, index, CA_TO_READ, &slab));
            OK(ca_sparse_row_sums(test.device, slab.x, sums));
            const double *found = GET(sums);
            for (int64_t row = 0; row < CA_TILE; row++)
                CLOSE(found[row], 2 * want[slab.first + row], 1e-12);
        }
        ca_slabs_clear(slabs);
        assert_int_equal(test.device->slab_room, rooms[room]);
    }
    test.device->slab_room = room_before;
}

/* Multiplies the first of two numbers by the second, through a temporary. */
static ca_status multiply_in_place(void *data) {
    const ca_matrix *numbers = data;
    CA_ARENA(scratch, test.error);
    ca_matrix product;
    CA_TRY(ca_matrix_new(test.device, &scratch, 1, 1, NULL, &product));
    CA_TRY(ca_gemm(test.device, 1, numbers[0], CA_AS_IS, numbers[1], CA_AS_IS, 1, product));
    return ca_device_copy(test.device, numbers[0].data, product.data, sizeof(float));
}

static void replays_see_new_device_memory(void **state) {
    (void)state;
    const float one = 1;
    ca_matrix numbers[] = {put_matrix(&one, 1, 1), put_matrix(NULL, 1, 1)};
    ca_recording recording = {
        .device = test.device, .arena = &test_arena, .routine = multiply_in_place, .data = numbers};
    for (int run = 2; run <= 6; run++) {
        const float factor = (float)run;
        OK(CA_PUT(test.device, numbers[1], &factor, 1));
        OK(ca_recording_run(&recording));
    }
    CLOSE(*GET_MATRIX(numbers[0]), 720, 0);
}

/* This is all of NCCL that one GPU can run. */
static void one_rank_sums_to_itself(void **state) {
    (void)state;
    if (!test.device->shares_host_memory)
        OK(ca_gpu_link(&test_arena, test.device, test.comm));
    const float *host = random_floats(1000);
    const ca_floats values = put_floats(host, 1000);
    OK(ca_comm_sum_device(test.comm, test.device, values.data, values.count));
    OK(ca_comm_reduce_device(test.comm, test.device, values.data, values.count, CA_FLOAT, 0));
    assert_memory_equal(GET(values), host, 1000 * sizeof *host);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(uploads_may_reuse_the_host_at_once),
                                       cmocka_unit_test(survives_running_out_of_memory),
                                       cmocka_unit_test(slabs_keep_changes_wherever_they_live),
                                       cmocka_unit_test(replays_see_new_device_memory),
                                       cmocka_unit_test(one_rank_sums_to_itself)};
    return RUN_ON_EVERY_DEVICE(tests);
}
