#include "annotate/annotate.h"

/* Of more groups, the terminal lists only so many that do not fit. */
enum { MOST_PRINTED = 12 };

enum { FITS, MAY_FIT, PARTLY_FITS, DOES_NOT_FIT, HAS_NO_CELLS, VERDICTS };
static const char *const verdict_names[VERDICTS] = {"fits", "may fit", "partly fits",
                                                    "does not fit", "has no cells"};

/* Doublets say nothing about the reference. */
static int64_t single_cells_of(const ca_reason_counts *own) {
    return own->labelled + own->of[CA_NEW_TYPE] + own->of[CA_UNSURE];
}

static int verdict_of(const ca_reason_counts *own) {
    const double cells = (double)single_cells_of(own);
    if (cells == 0)
        return HAS_NO_CELLS;
    const double enough = ca_classify_defaults.calls.fits * cells;
    if ((double)own->labelled >= enough)
        return (double)(own->labelled - own->unchecked) >= enough ? FITS : MAY_FIT;
    return (double)own->of[CA_NEW_TYPE] >= ca_classify_defaults.calls.does_not_fit * cells
               ? DOES_NOT_FIT
               : PARTLY_FITS;
}

int64_t ca_counted_cells(const ca_reason_counts *counts) {
    return single_cells_of(counts) + counts->of[CA_DOUBLET];
}

double ca_reason_share(const ca_reason_counts *counts, int reason) {
    return (double)(reason == CA_LABELLED ? counts->labelled : counts->of[reason]) /
           (double)ca_max(ca_counted_cells(counts), 1);
}

void ca_shares_print(const ca_reason_counts *counts, GString *text) {
    g_string_append_printf(text, ": %.1f%% labelled", 100 * ca_reason_share(counts, CA_LABELLED));
    for (int reason = 0; ca_is_counted(reason); reason++)
        g_string_append_printf(text, ", %.1f%% %s", 100 * ca_reason_share(counts, reason),
                               ca_reason_names.items[reason]);
}

static void note_verdict(ca_progress *progress, const char *kind, const ca_verdict *item) {
    const ca_reason_counts *own = &item->counts;
    const double cells = (double)ca_counted_cells(own);
    g_autoptr(GString) text = g_string_new("");
    if (cells > 0)
        ca_shares_print(own, text);
    if (verdict_of(own) == FITS && (double)own->labelled < ca_classify_defaults.calls.fits * cells)
        g_string_append_printf(text, "; without the doublets, %.1f%% labelled",
                               100 * (double)own->labelled / (double)single_cells_of(own));
    if (own->of[CA_EMPTY])
        g_string_append_printf(text, "; empty droplets: %lld", (long long)own->of[CA_EMPTY]);
    if (verdict_of(own) == MAY_FIT)
        g_string_append(text,
                        "; cells of one type alone can pass for a relative, so check markers");
    ca_progress_note(progress, "%s '%s' %s%s", kind, item->name, item->verdict, text->str);
}

static void count_cell(ca_reason_counts *counts, int32_t reason, bool is_unchecked) {
    ++*(reason == CA_LABELLED ? &counts->labelled : &counts->of[reason]);
    counts->unchecked += is_unchecked && reason == CA_LABELLED;
}

ca_status ca_give_verdicts(ca_progress *progress, ca_arena *arena, const char *kind,
                           ca_groups groups, const int32_t *reasons, const int32_t *is_unchecked,
                           int64_t cells, ca_verdicts *verdicts) {
    CA_ARENA(scratch, arena->error);
    const int64_t count = groups.names.count;
    int64_t found[VERDICTS] = {0};
    ca_reason_counts *counts; /* first of the cells without a group */
    *verdicts = (ca_verdicts){.kind = kind};
    CA_NEW(&scratch, counts, count + 1);
    CA_NEW(arena, verdicts->items, count + 1);
    for (int64_t cell = 0; cell < cells; cell++) {
        count_cell(&counts[groups.group_of[cell] + 1], reasons[cell], is_unchecked[cell]);
        count_cell(&verdicts->total, reasons[cell], is_unchecked[cell]);
    }
    for (int64_t group = 0, printed = 0; group <= count; group++) {
        const int verdict = verdict_of(&counts[group]);
        const ca_verdict item = {group ? groups.names.items[group - 1] : "", verdict_names[verdict],
                                 counts[group]};
        if (!ca_counted_cells(&item.counts) && !item.counts.of[CA_EMPTY])
            continue;
        verdicts->items[verdicts->count++] = item;
        found[verdict]++;
        if (count <= MOST_PRINTED || (verdict != FITS && printed++ < MOST_PRINTED))
            note_verdict(progress, kind, &item);
    }
    if (count > MOST_PRINTED)
        ca_progress_note(progress,
                         "each %s's verdict is in run.json: %lld fit, %lld may fit, %lld partly "
                         "fit, %lld do not fit",
                         kind, (long long)found[FITS], (long long)found[MAY_FIT],
                         (long long)found[PARTLY_FITS], (long long)found[DOES_NOT_FIT]);
    return CA_OK;
}
