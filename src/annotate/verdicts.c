#include "annotate/verdicts.h"

#include "classify/settings.h"
#include "report/page.h"

/* Of more batches, the terminal lists only so many that do not fit. */
enum { MOST_PRINTED = 12 };

static const char *reason_names[CA_REASONS] = {"new", "unsure", "doublet", "empty", "excluded"};
const ca_names ca_reason_names = {reason_names, CA_REASONS};

enum { FITS, MAY_FIT, PARTLY_FITS, DOES_NOT_FIT, HAS_NO_CELLS, VERDICTS };
static const char *const verdict_names[VERDICTS] = {"fits", "may fit", "partly fits",
                                                    "does not fit", "has no cells"};

typedef struct {
    int64_t labelled, unchecked, of[CA_REASONS];
} tally;

/* Doublets say nothing about the reference. */
static int64_t single_cells_of(const tally *own) {
    return own->labelled + own->of[CA_NEW_TYPE] + own->of[CA_UNSURE];
}

static int verdict_of(const tally *own) {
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

static void count_cell(tally *own, int32_t reason) {
    ++*(reason == CA_LABELLED ? &own->labelled : &own->of[reason]);
}

static int64_t cells_of(const tally *own) {
    return single_cells_of(own) + own->of[CA_DOUBLET];
}

static json_t *shares_of(const tally *own) {
    const double whole = (double)ca_max(cells_of(own), 1);
    json_t *shares = json_pack("{sf}", "labelled", (double)own->labelled / whole);
    for (int reason = 0; ca_is_counted(reason); reason++)
        json_object_set_new(shares, reason_names[reason],
                            json_real((double)own->of[reason] / whole));
    return shares;
}

json_t *ca_reason_shares(const int32_t *reasons, int64_t cells) {
    tally all = {0};
    for (int64_t cell = 0; cell < cells; cell++)
        count_cell(&all, reasons[cell]);
    return shares_of(&all);
}

void ca_shares_print(json_t *shares, GString *text) {
    const char *name, *before = ":";
    json_t *share;
    json_object_foreach(shares, name, share) {
        g_string_append_printf(text, "%s %.1f%% %s", before, 100 * json_real_value(share), name);
        before = ",";
    }
}

static void note_verdict(ca_run *run, const char *kind, const char *name, const tally *own) {
    json_auto_t *shares = shares_of(own);
    g_autoptr(GString) text = g_string_new("");
    if (cells_of(own))
        ca_shares_print(shares, text);
    if (verdict_of(own) == FITS &&
        (double)own->labelled < ca_classify_defaults.calls.fits * (double)cells_of(own))
        g_string_append_printf(text, "; without the doublets, %.1f%% labelled",
                               100 * (double)own->labelled / (double)single_cells_of(own));
    if (own->of[CA_EMPTY])
        g_string_append_printf(text, "; empty droplets: %lld", (long long)own->of[CA_EMPTY]);
    if (verdict_of(own) == MAY_FIT)
        g_string_append(text,
                        "; cells of one type alone can pass for a relative, so check markers");
    ca_progress_note(run->context->progress, "%s '%s' %s%s", kind, name,
                     verdict_names[verdict_of(own)], text->str);
}

/* Group 0 is that of the cells without one. */
static ca_status judge(ca_run *run, const char *kind, ca_groups groups, const int32_t *reasons,
                       const int32_t *is_unchecked, int64_t cells, json_t *list) {
    CA_ARENA(scratch, run->context->error);
    const int64_t count = groups.names.count;
    int64_t found[VERDICTS] = {0};
    tally *tallies;
    CA_NEW(&scratch, tallies, count + 1);
    for (int64_t cell = 0; cell < cells; cell++) {
        tally *own = &tallies[groups.group_of[cell] + 1];
        count_cell(own, reasons[cell]);
        own->unchecked += is_unchecked[cell] && reasons[cell] == CA_LABELLED;
    }
    for (int64_t group = 0, printed = 0; group <= count; group++) {
        const tally *own = &tallies[group];
        const char *name = group ? groups.names.items[group - 1] : "";
        const int verdict = verdict_of(own);
        if (!cells_of(own) && !own->of[CA_EMPTY])
            continue;
        if (json_array_append_new(
                list, json_pack("{so ss sI so sI}", kind, ca_json_text(name), "verdict",
                                verdict_names[verdict], "cells", (json_int_t)cells_of(own),
                                "shares", shares_of(own), "empty", (json_int_t)own->of[CA_EMPTY])))
            return ca_out_of_memory(scratch.error);
        found[verdict]++;
        if (count <= MOST_PRINTED || (verdict != FITS && printed++ < MOST_PRINTED))
            note_verdict(run, kind, name, own);
    }
    if (count > MOST_PRINTED)
        ca_progress_note(run->context->progress,
                         "each %s's verdict is in run.json: %lld fit, %lld may fit, %lld partly "
                         "fit, %lld do not fit",
                         kind, (long long)found[FITS], (long long)found[MAY_FIT],
                         (long long)found[PARTLY_FITS], (long long)found[DOES_NOT_FIT]);
    return CA_OK;
}

ca_status ca_give_verdicts(ca_run *run, const ca_dataset *dataset, ca_groups samples,
                           const int32_t *reasons, const int32_t *is_unchecked) {
    const ca_groups batches = {dataset->batches, dataset->batch_of};
    json_auto_t *of_batches = json_array(), *of_samples = json_array();
    CA_TRY(judge(run, "batch", batches, reasons, is_unchecked, dataset->cells.total, of_batches));
    json_object_set(run->record, "verdicts", of_batches);
    if (!samples.group_of)
        return CA_OK;
    CA_TRY(judge(run, "sample", samples, reasons, is_unchecked, dataset->cells.total, of_samples));
    json_object_set(run->record, "sample_verdicts", of_samples);
    return CA_OK;
}
