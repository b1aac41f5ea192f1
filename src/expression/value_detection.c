#include "expression/expression.h"

#include "dataset/dataset.h"

#include <inttypes.h>
#include <string.h>

enum { MOST_LINES = 8 };

static void describe(ca_detected_kind found, GString *text) {
    static const char *const words[] = {"counts",
                                        "linear values",
                                        "log1p values",
                                        "log2(1 + x) values",
                                        "log10(1 + x) values",
                                        "scaled values, some negative"};
    g_string_append(text,
                    found.is_uncentred ? "values scaled without centring" : words[found.kind]);
    if (found.total > 0)
        g_string_append_printf(text, ", scaled to %.0f a cell", found.total);
    if (found.is_assumed)
        g_string_append(text, ", judging by their size alone");
    if (found.unlogged)
        g_string_append_printf(text, ", but %" PRId64 " cells are not logarithms", found.unlogged);
}

/* Of one file's groups, those without a sign may be scaled. Every rank looks at the same cells. */
static ca_status find_scaling(const ca_dataset *dataset, const ca_file_batch *groups, int64_t count,
                              ca_error *error, ca_detected_kind *by_group) {
    CA_ARENA(scratch, error);
    const ca_study_file *file = groups->file;
    int64_t guesses = 0;
    for (int64_t at = 0; at < count; at++)
        guesses += by_group[at].is_guess;
    if (!guesses)
        return CA_OK;
    bool *in_doubt, *is_marked, is_scaled; /* the missing batch comes first */
    CA_NEW(&scratch, in_doubt, dataset->batches.count + 1);
    CA_NEW_UNSET(&scratch, is_marked, file->cells);
    for (int64_t at = 0; at < count; at++)
        in_doubt[groups[at].batch + 1] = by_group[at].is_guess;
    for (int64_t cell = 0; cell < file->cells; cell++)
        is_marked[cell] = in_doubt[dataset->batch_of[file->first + cell] + 1];
    CA_TRY(ca_probe_scaling(&file->layer, is_marked, file->cells, error, &is_scaled));
    for (int64_t at = 0; is_scaled && at < count; at++)
        if (by_group[at].is_guess)
            by_group[at] = (ca_detected_kind){CA_VALUES_SCALED, .is_uncentred = true};
    return CA_OK;
}

static ca_status describe_each(ca_arena *arena, const ca_dataset *dataset,
                               const ca_file_batch *groups, int64_t count,
                               ca_detected_values *detected) {
    for (int64_t at = 0; at < count; at++) {
        g_autoptr(GString) text = g_string_new(groups[at].file->path);
        if (groups[at].batch < 0)
            g_string_append(text, ", without a batch");
        else if (groups[at].cells < groups[at].file->cells)
            g_string_append_printf(text, ", batch '%s'", dataset->batches.items[groups[at].batch]);
        g_string_append_printf(text, ": %" PRId64 " cells with ", groups[at].cells);
        describe(detected->values.by_group[at], text);
        CA_FORMAT(arena, detected->lines.items[detected->lines.count++], "%s", text->str);
    }
    return CA_OK;
}

static ca_status describe_briefly(ca_arena *arena, int64_t count, ca_detected_values *detected) {
    int64_t groups[CA_VALUE_KINDS] = {0};
    for (int64_t at = 0; at < count; at++)
        groups[detected->values.by_group[at].kind]++;
    for (ca_value_kind kind = 0; kind < CA_VALUE_KINDS; kind++) {
        g_autoptr(GString) text = g_string_new("");
        describe((ca_detected_kind){.kind = kind}, text);
        if (groups[kind])
            CA_FORMAT(arena, detected->lines.items[detected->lines.count++],
                      "%" PRId64 " of %" PRId64 " batches have %s", groups[kind], count, text->str);
    }
    return CA_OK;
}

ca_status ca_detect_values(const ca_context *context, ca_arena *arena, const ca_dataset *dataset,
                           const double *facts, ca_detected_values *detected) {
    CA_ARENA(scratch, context->error);
    *detected = (ca_detected_values){0};
    ca_values *values = &detected->values;
    ca_file_batches found;
    int32_t *family_of;
    CA_TRY(ca_file_batches_find(&scratch, dataset, &found));
    const ca_file_batch *groups = found.items;
    const int32_t *group_of = found.number_of + dataset->cells.first;
    const int64_t count = found.count;
    CA_NEW_UNSET(&scratch, family_of, count);
    for (int64_t at = 0; at < count; at++)
        family_of[at] = groups[at].first_of_file;
    CA_TRY(ca_values_detect(context, arena, facts, dataset->cells.count,
                            (ca_value_groups){count, group_of, family_of}, values));
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && groups[end].first_of_file == first)
            end++;
        CA_TRY(find_scaling(dataset, groups + first, end - first, scratch.error,
                            values->by_group + first));
    }

    for (int64_t at = 0; at < count; at++) {
        if (values->by_group[at].kind == CA_VALUES_SCALED) {
            detected->scaled = groups[at].file;
            detected->sign = values->by_group[at].is_uncentred
                                 ? "one spread or one ceiling across genes"
                                 : "negative values";
        }
    }
    CA_NEW_UNSET(arena, detected->batches, detected->count = count);
    memcpy(detected->batches, groups, (size_t)count * sizeof *groups);
    CA_NEW(arena, detected->lines.items, count);
    return count <= MOST_LINES ? describe_each(arena, dataset, groups, count, detected)
                               : describe_briefly(arena, count, detected);
}
