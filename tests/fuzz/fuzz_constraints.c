/* Tables of constraints, and the search for the lines that contradict each other. */
#include "harmonize/build_tree.h"
#include "support.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const ca_annotation annotations[] = {{"a", "T", 9}, {"a", "B", 9}, {"a", "N", 9},
                                                {"b", "T", 9}, {"b", "B", 9}, {"c", "T", 9},
                                                {"c", "N", 9}};
    const ca_labelled labelled = {.annotations = annotations,
                                  .count = CA_COUNT(annotations),
                                  .batches = 3,
                                  .batch_starts = (const int64_t[]){0, 3, 5, 7},
                                  .batch_of = (const int32_t[]){0, 0, 0, 1, 1, 2, 2}};
    ca_error error = {""};
    CA_ARENA(arena, &error);
    ca_rules rules = {0};
    fuzz_write("constraints", data, size);
    int64_t skipped;
    fuzz_check(ca_constraints_read(&arena, "constraints", NULL, &labelled, NULL, &rules, &skipped),
               &error);
    return 0;
}
