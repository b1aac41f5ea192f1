#include "annotate/evaluate.h"

/* The matrix grows with their square. */
enum { MOST_MATRIX_LABELS = 3000 };

static double ratio(int64_t part, int64_t whole) {
    return whole ? (double)part / (double)whole : 0;
}

/* `right` and `predicted` are each label's cells, and the scores have their numbers of cells. */
static void score(const int64_t *right, const int64_t *predicted, ca_confusion *confusion) {
    const int64_t count = confusion->labels.count;
    int64_t all_right = 0, present = 0;
    double recalls = 0, f1s = 0;
    for (int64_t label = 0; label < count; label++) {
        const int64_t cells = confusion->scores[label].cells;
        const ca_label_scores own = confusion->scores[label] = (ca_label_scores){
            cells, ratio(right[label], predicted[label]), ratio(right[label], cells),
            ratio(2 * right[label], cells + predicted[label])};
        confusion->cells += cells;
        all_right += right[label];
        present += cells > 0;
        recalls += own.recall;
        f1s += own.f1;
    }
    confusion->accuracy = ratio(all_right, confusion->cells);
    confusion->balanced_accuracy = recalls / (double)present;
    confusion->macro_f1 = f1s / (double)count;
}

static int by_labels(const void *left, const void *right) {
    const ca_mistake *a = left, *b = right;
    return a->truth != b->truth ? a->truth - b->truth : a->predicted - b->predicted;
}

static int by_falling_cells(const void *left, const void *right) {
    const ca_mistake *a = left, *b = right;
    return a->cells != b->cells ? (a->cells < b->cells ? 1 : -1) : by_labels(a, b);
}

/* They come with one for each cell. */
static void join_mistakes(ca_confusion *confusion) {
    ca_mistake *items = confusion->mistakes;
    int64_t count = 0;
    qsort(items, (size_t)confusion->mistake_count, sizeof *items, by_labels);
    for (const ca_mistake *own = items; own < items + confusion->mistake_count; own++)
        if (count && !by_labels(own, &items[count - 1]))
            items[count - 1].cells++;
        else
            items[count++] = *own;
    qsort(items, (size_t)count, sizeof *items, by_falling_cells);
    confusion->mistake_count = count;
}

ca_status ca_confusion_count(ca_arena *arena, ca_names labels, const int32_t *truth,
                             const int32_t *predicted, int64_t cells, ca_confusion *confusion) {
    CA_ARENA(scratch, arena->error);
    int32_t *place_of, count = 0;
    int64_t *right, *given, wrong = 0;
    *confusion = (ca_confusion){0};
    CA_NEW(&scratch, place_of, labels.count);
    CA_NEW(arena, confusion->labels.items, labels.count);
    for (int64_t cell = 0; cell < cells; cell++)
        if (predicted[cell] >= 0) {
            place_of[truth[cell]] = place_of[predicted[cell]] = 1;
            wrong += predicted[cell] != truth[cell];
        }
    for (int64_t label = 0; label < labels.count; label++)
        if (place_of[label]) {
            place_of[label] = count;
            confusion->labels.items[count++] = labels.items[label];
        }
    confusion->labels.count = count;
    if (count == 0)
        return ca_fail(arena->error, "no cell to test has both a label and counts");
    if (count <= MOST_MATRIX_LABELS)
        CA_NEW(arena, confusion->counts, (int64_t)count * count);
    CA_NEW(arena, confusion->scores, count);
    CA_NEW_UNSET(arena, confusion->mistakes, wrong + 1);
    CA_NEW(&scratch, right, count);
    CA_NEW(&scratch, given, count);
    for (int64_t cell = 0; cell < cells; cell++) {
        if (predicted[cell] < 0)
            continue;
        const ca_mistake own = {place_of[truth[cell]], place_of[predicted[cell]], 1};
        confusion->scores[own.truth].cells++;
        given[own.predicted]++;
        if (own.truth == own.predicted)
            right[own.truth]++;
        else
            confusion->mistakes[confusion->mistake_count++] = own;
        if (confusion->counts)
            confusion->counts[own.truth * count + own.predicted]++;
    }
    join_mistakes(confusion);
    score(right, given, confusion);
    return CA_OK;
}
