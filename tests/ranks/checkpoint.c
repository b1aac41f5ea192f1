/* Checkpoints, on however many ranks this is started. */
#include "comm/checkpoint.h"

#include "base/files.h"
#include "base/stop.h"
#include "comm/world.h"
#include "support/support.h"

#include <stdlib.h>
#include <unistd.h>

/* The split array is longer than one piece. */
enum { ROUNDS = 6, CELLS = 5 << 20, NEVER = -1 };

static ca_comm world;
static char folder[64];

typedef struct {
    int64_t round, first_round;
    ca_share cells;
    int32_t *values;
    ca_floats total;
} counter;

static ca_status keep(ca_checkpoint *checkpoint, void *state) {
    counter *self = state;
    CA_TRY(CA_KEEP(checkpoint, &self->round, 1));
    CA_TRY(CA_KEEP_AS(checkpoint, self->values, self->cells.count, CA_SPLIT));
    return CA_KEEP_DEVICE(checkpoint, self->total.data, 1);
}

/* Each round adds its number to the total, and each cell's number to its value. */
static ca_status count(const ca_context *context, int64_t stop_in, counter *self) {
    CA_ARENA(scratch, context->error);
    ca_checkpoint *checkpoint;
    CA_TRY(
        ca_checkpoint_open(context, &scratch, CA_PHASE_TREE, "counting", keep, self, &checkpoint));
    for (self->first_round = self->round; self->round < ROUNDS; self->round++) {
        CA_TRY(ca_checkpoint_pass(checkpoint));
        if (self->round == stop_in && world.rank == world.ranks - 1)
            ca_stop_request(true);
        float total = GET(self->total)[0] + (float)self->round;
        CA_TRY(CA_PUT(context->device, self->total, &total, 1));
        for (int64_t at = 0; at < self->cells.count; at++)
            self->values[at] += (int32_t)(self->cells.first + at);
        CA_TRY(ca_comm_barrier(context->comm));
    }
    return ca_checkpoint_finish(checkpoint);
}

/* Gives the round at which it started. With `alone`, rank 0 does it all. */
static int64_t run(bool alone, const char *option, int64_t stop_in) {
    CA_ARENA(arena, test.error);
    ca_comm comm = alone ? ca_comm_alone(test.error) : world;
    ca_context context = test;
    context.comm = &comm;
    const float zero = 0;
    counter self = {.cells = ca_my_cells(&context, CELLS), .total = put_floats(&zero, 1)};
    self.values = HOST(int32_t, self.cells.count);
    OK(ca_checkpoints_new(&arena, &comm, &context.checkpoints));
    ca_checkpoints_depend_on(&context, CA_PHASE_TREE, "the option", "%s", option);
    ca_checkpoints_depend_on(&context, CA_PHASE_FIT, "a later option", "%lld", (long long)stop_in);
    ca_checkpoints_start(&context, folder, 1e6);
    const ca_status status = ca_comm_finish(&comm, count(&context, stop_in, &self));
    ca_stop_request(false);
    if (stop_in != NEVER) {
        FAILS(status, "stopped on request");
        return self.first_round;
    }
    OK(status);
    CLOSE(GET(self.total)[0], ROUNDS * (ROUNDS - 1) / 2.0, 0);
    for (int64_t at = 0; at < self.cells.count; at++)
        assert_true(self.values[at] == ROUNDS * (self.cells.first + at));
    return self.first_round;
}

static int join(void **state) {
    (void)state;
    OK(ca_world_join(&test_arena, NULL, &world));
    if (world.rank == 0) {
        ca_path_remove(folder);
        g_strlcpy(folder, "checkpoints-XXXXXX", sizeof folder);
        assert_non_null(mkdtemp(folder));
    }
    return (int)ca_comm_broadcast(&world, folder, sizeof folder, 0);
}

static void one_rank_stops_all_and_they_resume(void **state) {
    join(state);
    assert_int_equal(run(false, "a", 1), 0);
    assert_int_equal(run(false, "a", 3), 2);
    assert_int_equal(run(false, "a", NEVER), 4);
}

static void the_number_of_ranks_may_change(void **state) {
    join(state);
    run(false, "a", 2);
    if (world.rank == 0)
        assert_int_equal(run(true, "a", NEVER), 3);
    OK(ca_comm_barrier(&world));
}

static void another_option_starts_afresh(void **state) {
    join(state);
    run(false, "a", 2);
    assert_int_equal(run(false, "b", NEVER), 0);
}

static void damage_starts_afresh(void **state) {
    join(state);
    CA_PATH(path, folder, "counting-1");
    for (int cut = 0; cut < 2; cut++) {
        ca_path_remove(world.rank == 0 ? path : "");
        run(false, "a", 2);
        if (world.rank == 0) {
            FILE *file = fopen(path, "r+b");
            assert_true(file && fseek(file, CELLS, SEEK_SET) == 0 && fputs("damage", file) >= 0);
            assert_true(fclose(file) == 0 && (!cut || truncate(path, CELLS) == 0));
        }
        assert_int_equal(run(false, "a", NEVER), 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(one_rank_stops_all_and_they_resume),
                                       cmocka_unit_test(the_number_of_ranks_may_change),
                                       cmocka_unit_test(another_option_starts_afresh),
                                       cmocka_unit_test(damage_starts_afresh)};
    const int failed = RUN_TESTS(tests);
    ca_path_remove(world.rank == 0 ? folder : "");
    ca_world_stop();
    return failed;
}
