/* scVI as a method of integration. */
#include "embed/embed.h"

#include <inttypes.h>

static ca_status refuse_values(const ca_context *context, const ca_dataset *dataset,
                               const ca_scvi_counts *counts) {
    const ca_study_file *file = dataset->files;
    while (!ca_share_holds((ca_share){file->first, .count = file->cells}, counts->first_inexact))
        file++;
    return ca_fail(context->error,
                   "%s: scVI needs counts, and they cannot be recovered from %s, whose values in "
                   "cell %" PRId64 " are not whole multiples of one count (%" PRId64
                   " such cells in all); give --layer a matrix of counts, or use --integrate "
                   "harmony",
                   file->path, file->layer.name, counts->first_inexact - file->first + 1,
                   counts->inexact);
}

static ca_status recover_counts(const ca_context *context, ca_arena *arena,
                                const ca_dataset *dataset, const ca_expression *expression,
                                bool keeps_logs, ca_scvi_counts *counts, int64_t *recovered_cells) {
    CA_ARENA(scratch, context->error);
    ca_count_scale *scales;
    int64_t recovered = 0;
    CA_NEW_UNSET(&scratch, scales, dataset->cells.count);
    for (int64_t cell = 0; cell < dataset->cells.count; cell++) {
        const double least = expression->least[cell];
        const bool is_counts = expression->kinds[cell] == CA_VALUES_COUNTS || least == 0 ||
                               ca_is_excluded(dataset, dataset->cells.first + cell);
        const double unit = is_counts ? 1 : least;
        scales[cell] = (ca_count_scale){expression->totals[cell] / CA_TARGET_TOTAL / unit,
                                        is_counts, keeps_logs};
        recovered += !is_counts && !keeps_logs;
    }
    CA_TRY(
        ca_scvi_counts_recover(context, arena, expression->values, dataset->cells, scales, counts));
    if (counts->inexact)
        return refuse_values(context, dataset, counts);
    CA_TRY(ca_comm_all(context->comm, CA_SUM, &recovered, 1));
    if (recovered)
        ca_progress_note(context->progress,
                         "recovered the counts of %" PRId64 " cells from normalized values",
                         recovered);
    *recovered_cells = recovered;
    return CA_OK;
}

ca_status ca_embed_scvi(const ca_context *context, ca_arena *arena, ca_scvi_settings settings,
                        const ca_dataset *dataset, const int32_t *fitted,
                        const ca_expression *expression, ca_embedding *result) {
    CA_ARENA(scratch, context->error);

    /* The rest are scvi-tools' defaults. */
    settings.training.optimizer = (ca_optimizer_settings){CA_ADAM, settings.training.optimizer.rate,
                                                          .epsilon = 0.01, .weight_decay = 1e-6};

    ca_scvi_counts counts;

    ca_progress_stage(context->progress, "Preparing counts");
    CA_TRY(recover_counts(context, &scratch, dataset, expression, settings.input == CA_SCVI_ON_LOGS,
                          &counts, &result->recovered_cells));
    ca_progress_stage(context->progress, "Removing batch effects with scVI");
    CA_TRY(ca_scvi(context, arena, &settings, &counts, dataset->strata.group_of,
                   dataset->strata.count, fitted, &result->rows, &result->scvi));
    const ca_history *history = &result->scvi.history;
    if (result->scvi.held_out)
        ca_progress_note(context->progress, "after %" PRId64 " epochs the held-out ELBO is %.2f",
                         history->epochs, -history->held_out[history->epochs]);
    return CA_OK;
}
