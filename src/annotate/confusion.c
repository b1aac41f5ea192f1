#include "annotate/evaluate.h"

#include <inttypes.h>

/* The matrix grows with their square. */
enum { MOST_LABELS = 3000 };

static double ratio(int64_t part, int64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

static void score(ca_confusion *confusion) {
    const int64_t count = confusion->labels.count;
    int64_t all_right = 0, present = 0;
    double recalls = 0, f1s = 0;
    for (int64_t label = 0; label < count; label++) {
        const int64_t right = confusion->counts[label * count + label];
        int64_t cells = 0, predicted = 0;
        for (int64_t other = 0; other < count; other++) {
            cells += confusion->counts[label * count + other];
            predicted += confusion->counts[other * count + label];
        }
        const ca_label_scores own = confusion->scores[label] =
            (ca_label_scores){cells, ratio(right, predicted), ratio(right, cells),
                              ratio(2 * right, cells + predicted)};
        confusion->cells += cells;
        all_right += right;
        present += cells > 0;
        recalls += own.recall;
        f1s += own.f1;
    }
    confusion->accuracy = ratio(all_right, confusion->cells);
    confusion->balanced_accuracy = recalls / (double)present;
    confusion->macro_f1 = f1s / (double)count;
}

ca_status ca_confusion_count(ca_arena *arena, ca_names labels, const int32_t *truth,
                             const int32_t *predicted, int64_t cells, ca_confusion *confusion) {
    CA_ARENA(scratch, arena->error);
    int64_t *place_of, count = 0;
    *confusion = (ca_confusion){0};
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
    CA_NEW(arena, confusion->counts, count * count);
    for (int64_t cell = 0; cell < cells; cell++)
        if (predicted[cell] >= 0)
            confusion->counts[place_of[truth[cell]] * count + place_of[predicted[cell]]]++;
    CA_NEW_UNSET(arena, confusion->scores, count);
    score(confusion);
    return CA_OK;
}
