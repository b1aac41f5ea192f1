#include "harmonize/embed_scvi.h"

#include "methods/scvi/scvi.h"
#include "report/page.h"

#include <inttypes.h>

#define AT(field) offsetof(ca_scvi_settings, field)
static const ca_option options[] = {
    {"scvi-input", CA_CHOICE, AT(input), "counts|logs", "counts",
     .help = "Counts, or log-normalized values in their place, as OTHarmonizer's program has it"},
    {"scvi-latents", CA_INTEGER, AT(shape.latents), "N", "10", "Dimensions of the embedding", 1,
     .most = 1000},
    {"scvi-layers", CA_INTEGER, AT(shape.layers), "N", "1",
     "Hidden layers in the encoder, and in the decoder", 1, .most = 100},
    {"scvi-units", CA_INTEGER, AT(shape.units), "N", "128", "Units in a hidden layer", 1,
     .most = 4096},
    {"scvi-dropout", CA_REAL, AT(shape.dropout), "X", "0.1",
     "Share of the encoder's units that a cell drops in a step", .most = 0.9},
    {"scvi-likelihood", CA_CHOICE, AT(shape.likelihood), "zinb|nb", "zinb",
     .help = "The negative binomial, with or without zero inflation"},
    {"scvi-dispersion", CA_CHOICE, AT(shape.dispersion), "gene|gene-batch", "gene",
     .help = "One dispersion for each gene, or for each gene in each batch"},
    {"scvi-epochs", CA_INTEGER, AT(training.epochs), "N", "80", "Most passes over the cells", 1,
     .most = 1e6},
    {"scvi-minibatch", CA_INTEGER, AT(training.minibatch), "N", "128",
     "Cells in a step, on all ranks together", 2, .most = 16384},
    {"scvi-learning-rate", CA_REAL, AT(training.optimizer.rate), "X", "0.001", "Step size of Adam",
     1e-9, .most = 1e3},
    {"scvi-warm-up", CA_INTEGER, AT(warm_up), "N", "400",
     "Epochs over which the weight of the KL divergence rises from 0 to 1", .most = 1e6},
    {"scvi-held-out", CA_REAL, AT(held_out), "X", "0.1",
     "Share of cells that only measures the loss", .most = 0.5},
    {"scvi-patience", CA_INTEGER, AT(training.patience), "N", "0",
     "Stop after this many epochs without a lower held-out loss; 0 never stops early", .most = 1e6},
};
#undef AT

const ca_option_group ca_scvi_options = CA_OPTION_GROUP("scVI", options, ca_scvi_settings);

static ca_status refuse_values(const ca_run *run, const ca_dataset *dataset,
                               const ca_scvi_counts *counts) {
    const ca_study_file *file = dataset->files;
    while (!ca_share_holds((ca_share){file->first, .count = file->cells}, counts->first_inexact))
        file++;
    return ca_fail(run->context->error,
                   "%s: scVI needs counts, and they cannot be recovered from %s, whose values in "
                   "cell %" PRId64 " are not whole multiples of one count (%" PRId64
                   " such cells in all); give --layer a matrix of counts, or use --integrate "
                   "harmony",
                   file->path, file->layer.name, counts->first_inexact - file->first + 1,
                   counts->inexact);
}

static ca_status recover_counts(ca_run *run, ca_arena *arena, const ca_dataset *dataset,
                                const ca_expression *expression, bool keeps_logs,
                                ca_scvi_counts *counts, json_t *record) {
    CA_ARENA(scratch, run->context->error);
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
    CA_TRY(ca_scvi_counts_recover(run->context, arena, expression->values, dataset->cells, scales,
                                  counts));
    if (counts->inexact)
        return refuse_values(run, dataset, counts);
    CA_TRY(ca_comm_all(run->context->comm, CA_SUM, &recovered, 1));
    if (recovered)
        ca_progress_note(run->context->progress,
                         "recovered the counts of %" PRId64 " cells from normalized values",
                         recovered);
    json_object_set_new(record, "recovered_cells", json_integer(recovered));
    return CA_OK;
}

/* From the first epoch on. */
static json_t *curve_of(const double *losses, int64_t epochs) {
    json_t *curve = json_array();
    for (int64_t epoch = 1; epoch <= epochs; epoch++)
        json_array_append_new(curve, ca_json_number(losses[epoch]));
    return curve;
}

static void report(ca_progress *progress, const ca_scvi_summary *summary, json_t *record) {
    const ca_history *history = &summary->history;
    if (summary->held_out)
        ca_progress_note(progress, "after %" PRId64 " epochs the held-out ELBO is %.2f",
                         history->epochs, -history->held_out[history->epochs]);
    json_object_update_new(
        record, json_pack("{sI sI sI so so}", "trained_cells", (json_int_t)summary->trained,
                          "held_out_cells", (json_int_t)summary->held_out, "epochs",
                          (json_int_t)history->epochs, "training_loss",
                          curve_of(history->training, history->epochs), "held_out_loss",
                          curve_of(history->held_out, summary->held_out ? history->epochs : 0)));
}

ca_status ca_embed_scvi(ca_run *run, const ca_dataset *dataset, const int32_t *fitted,
                        const ca_expression *expression, ca_matrix *embedding, json_t *record) {
    const ca_context *context = run->context;
    CA_ARENA(scratch, context->error);
    ca_scvi_settings settings;
    ca_options_fill(&ca_scvi_options, run->values, &settings);
    /* The rest are scvi-tools' defaults. */
    settings.training.optimizer = (ca_optimizer_settings){CA_ADAM, settings.training.optimizer.rate,
                                                          .epsilon = 0.01, .weight_decay = 1e-6};
    if (settings.training.patience && settings.held_out == 0)
        return ca_fail_usage(context->error, "--scvi-patience needs --scvi-held-out above 0");

    ca_scvi_counts counts;
    ca_scvi_summary summary;
    ca_progress_stage(context->progress, "Preparing counts");
    CA_TRY(recover_counts(run, &scratch, dataset, expression, settings.input == CA_SCVI_ON_LOGS,
                          &counts, record));
    ca_progress_stage(context->progress, "Removing batch effects with scVI");
    CA_TRY(ca_scvi(context, run->arena, &settings, &counts, dataset->strata.group_of,
                   dataset->strata.count, fitted, embedding, &summary));
    report(context->progress, &summary, record);
    return CA_OK;
}
