#include "base/progress.h"

#include "support/support.h"

#include <stdlib.h>

/* Moves the past back, which is as if time went on. */
static void spend(ca_progress *progress, double seconds) {
    progress->started -= seconds;
    progress->last_shown -= seconds;
    progress->pace_since -= seconds;
}

static void the_time_left_follows_the_pace_of_the_pass(void **state) {
    (void)state;
    char *text;
    size_t size;
    ca_progress progress = {.stream = open_memstream(&text, &size)};
    ca_progress_stage(&progress, "Stage");
    spend(&progress, 1000);
    ca_progress_advance(&progress, 1, 100);
    spend(&progress, 2400);
    ca_progress_advance(&progress, 41, 100);
    spend(&progress, 1000);
    ca_progress_advance(&progress, 10, 100);
    spend(&progress, 1200);
    ca_progress_advance(&progress, 70, 100);
    fclose(progress.stream);
    assert_string_equal(text, "Stage\n"
                              "  41% done, about 59 min left\n"
                              "  70% done, about 10 min left\n");
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_time_left_follows_the_pace_of_the_pass)};
    return RUN_TESTS(tests);
}
