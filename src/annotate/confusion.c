#include "annotate/confusion.h"

#include "io/table.h"

#include <inttypes.h>

/* The matrix grows with their square. */
enum { MOST_LABELS = 3000 };

/* A ratio without cells is 0, as in scikit-learn. */
typedef struct {
    int64_t cells, right;
    double precision, recall, f1;
} label_scores;

typedef struct {
    int64_t cells;
    double accuracy, balanced_accuracy, macro_f1;
} metrics;

ca_status ca_confusion_count(ca_arena *arena, ca_names labels, const int32_t *truth,
                             const int32_t *predicted, int64_t cells, ca_confusion *confusion) {
    CA_ARENA(scratch, arena->error);
    int64_t *place_of, count = 0;
    CA_NEW(&scratch, place_of, labels.count);
    CA_NEW(arena, confusion->labels.items, labels.count);
    for (int64_t cell = 0; cell < cells; cell++)
        if (predicted[cell] >= 0)
            place_of[truth[cell]] = place_of[predicted[cell]] = 1;
    for (int64_t label = 0; label < labels.count; label++)
        if (place_of[label]) {
            place_of[label] = count;
            confusion->labels.items[count++] = labels.items[label];
        }
    confusion->labels.count = count;
    if (count == 0)
        return ca_fail(arena->error, "no cell to test has both a label and counts");
    if (count > MOST_LABELS)
        return ca_fail(arena->error, "there are %" PRId64 " labels to compare, and the limit is %d",
                       count, MOST_LABELS);
    CA_NEW(arena, confusion->cells, count * count);
    for (int64_t cell = 0; cell < cells; cell++)
        if (predicted[cell] >= 0)
            confusion->cells[place_of[truth[cell]] * count + place_of[predicted[cell]]]++;
    return CA_OK;
}

static double ratio(int64_t part, int64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

static label_scores scores_of(const ca_confusion *confusion, int64_t label) {
    const int64_t count = confusion->labels.count, right = confusion->cells[label * count + label];
    int64_t cells = 0, predicted = 0;
    for (int64_t other = 0; other < count; other++) {
        cells += confusion->cells[label * count + other];
        predicted += confusion->cells[other * count + label];
    }
    return (label_scores){cells, right, ratio(right, predicted), ratio(right, cells),
                          ratio(2 * right, cells + predicted)};
}

static metrics metrics_of(const ca_confusion *confusion) {
    int64_t cells = 0, right = 0, present = 0;
    double recalls = 0, f1s = 0;
    for (int64_t label = 0; label < confusion->labels.count; label++) {
        const label_scores own = scores_of(confusion, label);
        cells += own.cells;
        right += own.right;
        present += own.cells > 0;
        recalls += own.recall;
        f1s += own.f1;
    }
    return (metrics){cells, ratio(right, cells), recalls / (double)present,
                     f1s / (double)confusion->labels.count};
}

json_t *ca_confusion_json(const ca_confusion *confusion) {
    const int64_t count = confusion->labels.count;
    json_t *types = json_array(), *matrix = json_array();
    for (int64_t label = 0; label < count; label++) {
        const label_scores own = scores_of(confusion, label);
        json_t *row = json_array();
        for (int64_t other = 0; other < count; other++)
            json_array_append_new(row, json_integer(confusion->cells[label * count + other]));
        json_array_append_new(matrix, row);
        json_array_append_new(types,
                              json_pack("{ss sI sf sf sf}", "label", confusion->labels.items[label],
                                        "cells", (json_int_t)own.cells, "precision", own.precision,
                                        "recall", own.recall, "f1", own.f1));
    }
    const metrics all = metrics_of(confusion);
    return json_pack("{sI sf sf sf so so}", "cells", (json_int_t)all.cells, "accuracy",
                     all.accuracy, "balanced_accuracy", all.balanced_accuracy, "macro_f1",
                     all.macro_f1, "types", types, "confusion", matrix);
}

void ca_confusion_print(const ca_confusion *confusion, GString *text) {
    const int64_t count = confusion->labels.count;
    const metrics all = metrics_of(confusion);
    g_string_append_printf(text,
                           "cells: %" PRId64
                           "\naccuracy: %.4f\nbalanced accuracy: %.4f\nmacro F1: %.4f\n\n"
                           "        cells  precision  recall      F1  label\n",
                           all.cells, all.accuracy, all.balanced_accuracy, all.macro_f1);
    int64_t largest = count;
    for (int64_t label = 0; label < count; label++) {
        const label_scores own = scores_of(confusion, label);
        largest = ca_max(largest, own.cells);
        g_string_append_printf(text, "%4" PRId64 " %8" PRId64 " %10.4f %7.4f %7.4f  %s\n",
                               label + 1, own.cells, own.precision, own.recall, own.f1,
                               confusion->labels.items[label]);
    }
    const int width = g_snprintf(NULL, 0, " %" PRId64, largest);
    g_string_append(text, "\ntrue labels (rows) by predicted ones:\n     ");
    for (int64_t label = 0; label < count; label++)
        g_string_append_printf(text, "%*" PRId64, width, label + 1);
    for (int64_t label = 0; label < count; label++) {
        g_string_append_printf(text, "\n%4" PRId64 " ", label + 1);
        for (int64_t other = 0; other < count; other++)
            g_string_append_printf(text, "%*" PRId64, width,
                                   confusion->cells[label * count + other]);
    }
    g_string_append_c(text, '\n');
}

static ca_status write_types(ca_arena *arena, const char *path, const ca_confusion *confusion) {
    const char *header[] = {"label", "cells", "precision", "recall", "f1"};
    ca_table_writer *table;
    CA_TRY(ca_table_create(arena, path, (ca_names){header, CA_COUNT(header)}, &table));
    for (int64_t label = 0; label < confusion->labels.count; label++) {
        const label_scores own = scores_of(confusion, label);
        ca_table_text(table, confusion->labels.items[label]);
        ca_table_integer(table, own.cells);
        ca_table_real(table, own.precision);
        ca_table_real(table, own.recall);
        ca_table_real(table, own.f1);
    }
    return ca_table_close(table);
}

static ca_status write_matrix(ca_arena *arena, const char *path, const ca_confusion *confusion) {
    const ca_names labels = confusion->labels;
    ca_names header = {.count = 1 + labels.count};
    CA_NEW(arena, header.items, header.count);
    for (int64_t at = 0; at < header.count; at++)
        header.items[at] = at ? labels.items[at - 1] : "true_label";
    ca_table_writer *table;
    CA_TRY(ca_table_create(arena, path, header, &table));
    for (int64_t label = 0; label < labels.count; label++) {
        ca_table_text(table, labels.items[label]);
        for (int64_t other = 0; other < labels.count; other++)
            ca_table_integer(table, confusion->cells[label * labels.count + other]);
    }
    return ca_table_close(table);
}

ca_status ca_confusion_write(ca_arena *arena, ca_output *output, const ca_confusion *confusion) {
    const char *path;
    CA_TRY(ca_output_path(output, "types.tsv", &path));
    CA_TRY(write_types(arena, path, confusion));
    CA_TRY(ca_output_path(output, "confusion.tsv", &path));
    return write_matrix(arena, path, confusion);
}
