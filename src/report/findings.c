/* The findings that run.json and report.html share, as JSON. */
#include "report/report.h"

#include "io/json.h"

/* Only the greatest shifts of a cohort are listed. */
enum { MOST_SHIFTS = 200 };

static json_t *name_of(ca_names names, int32_t number) {
    return ca_json_text(number < 0 ? "" : names.items[number]);
}

static json_t *list_genes(const ca_model *model, const int32_t *genes) {
    json_t *list = json_array();
    for (int at = 0; at < CA_MOVED_GENES && genes[at] >= 0; at++)
        json_array_append_new(
            list, ca_json_text(ca_gene_symbol(model->genes, model->aliases, genes[at])));
    return list;
}

/* A family goes by its largest type. */
static json_t *name_of_shifted(const ca_model *model, int32_t number) {
    if (!model->families.count)
        return name_of(model->labels, number);
    int32_t largest = -1, others = -1;
    for (int32_t type = 0; type < model->labels.count; type++)
        if (model->families.family_of[type] == number &&
            (!++others || model->label_cells[type] > model->label_cells[largest]))
            largest = type;
    g_autofree char *name =
        g_strdup_printf("%s and %d alike", model->labels.items[largest], others);
    return ca_json_text(others ? name : model->labels.items[largest]);
}

static json_t *describe_shift(const ca_annotated *annotated, const ca_adapted *item,
                              const ca_type_shift *shift) {
    const ca_model *model = annotated->model;
    const ca_dataset *dataset = annotated->query.dataset;
    const ca_groups samples = annotated->query.samples;
    const bool is_sample = samples.group_of && !item->is_mixed;
    return json_pack("{so so* so* so sf so so}", "batch",
                     name_of(dataset->batches, dataset->batch_of[item->cell]), "cohort_batches",
                     item->batches > 1 ? json_integer(item->batches) : NULL, "sample",
                     is_sample ? name_of(samples.names, samples.group_of[item->cell]) : NULL,
                     "label", name_of_shifted(model, shift->type), "shift",
                     round(shift->shift * 1e3) / 1e3, "up", list_genes(model, shift->up), "down",
                     list_genes(model, shift->down));
}

ca_status ca_json_set_shifts(json_t *object, const ca_annotated *annotated, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_adapted *items = annotated->labelling.adapted;
    const int64_t count = annotated->labelling.adapted_count * CA_SHIFTED_TYPES;
    json_t *list = json_array();
    double *keys;
    int64_t *order;
    CA_TRY(ca_json_set(object, "shifts", list, error));
    CA_NEW(&scratch, keys, count);
    CA_NEW_UNSET(&scratch, order, count);
    for (int64_t at = 0; at < count; at++) {
        const ca_type_shifts *shifts = &items[at / CA_SHIFTED_TYPES].shifts;
        const ca_type_shift *shift = &shifts->items[at % CA_SHIFTED_TYPES];
        if (at % CA_SHIFTED_TYPES < shifts->count && ca_max(shift->up[0], shift->down[0]) >= 0)
            keys[at] = -shift->shift;
    }
    ca_order_rising(keys, count, order);
    for (int64_t at = 0; at < ca_min(count, MOST_SHIFTS) && keys[order[at]] < 0; at++) {
        const ca_adapted *item = &items[order[at] / CA_SHIFTED_TYPES];
        CA_TRY(ca_json_append(
            list,
            describe_shift(annotated, item, &item->shifts.items[order[at] % CA_SHIFTED_TYPES]),
            error));
    }
    return CA_OK;
}

static json_t *list_shares(const ca_reason_counts *counts) {
    json_t *shares = json_pack("{sf}", "labelled", ca_reason_share(counts, CA_LABELLED));
    for (int reason = 0; ca_is_counted(reason); reason++)
        json_object_set_new(shares, ca_reason_names.items[reason],
                            json_real(ca_reason_share(counts, reason)));
    return shares;
}

ca_status ca_json_set_verdicts(json_t *object, const char *key, const ca_verdicts *verdicts,
                               ca_error *error) {
    if (!verdicts->kind)
        return CA_OK;
    json_t *list = json_array();
    CA_TRY(ca_json_set(object, key, list, error));
    for (const ca_verdict *own = verdicts->items; own < verdicts->items + verdicts->count; own++)
        CA_TRY(ca_json_append(
            list,
            json_pack("{so ss sI so sI}", verdicts->kind, ca_json_text(own->name), "verdict",
                      own->verdict, "cells", (json_int_t)ca_counted_cells(&own->counts), "shares",
                      list_shares(&own->counts), "empty", (json_int_t)own->counts.of[CA_EMPTY]),
            error));
    return CA_OK;
}

ca_status ca_json_set_scores(json_t *object, const char *key, const ca_evaluation *evaluation,
                             bool with_matrix, ca_error *error) {
    const ca_confusion *confusion = &evaluation->confusion;
    const int64_t count = confusion->labels.count;
    json_t *types = json_array(), *matrix = with_matrix && confusion->counts ? json_array() : NULL;
    for (int64_t label = 0; label < count; label++) {
        const ca_label_scores own = confusion->scores[label];
        json_array_append_new(types,
                              json_pack("{ss sI sf sf sf}", "label", confusion->labels.items[label],
                                        "cells", (json_int_t)own.cells, "precision", own.precision,
                                        "recall", own.recall, "f1", own.f1));
    }
    for (int64_t label = 0; matrix && label < count; label++) {
        json_t *row = json_array();
        for (int64_t other = 0; other < count; other++)
            json_array_append_new(row, json_integer(confusion->counts[label * count + other]));
        json_array_append_new(matrix, row);
    }
    json_t *scores =
        json_pack("{sI sf sf sf so so* so}", "cells", (json_int_t)confusion->cells, "accuracy",
                  confusion->accuracy, "balanced_accuracy", confusion->balanced_accuracy,
                  "macro_f1", confusion->macro_f1, "types", types, "confusion", matrix, "shares",
                  list_shares(&evaluation->verdicts.total));
    CA_TRY(ca_json_set(object, key, scores, error));
    return ca_json_set_verdicts(scores, "verdicts", &evaluation->verdicts, error);
}
