#include "annotate/adapted.h"

#include "base/order.h"
#include "report/page.h"

/* Only the greatest shifts of a cohort are recorded. */
enum { MOST_SHIFTS = 200 };

typedef struct {
    ca_run *run;
    const ca_model *model;
    const ca_query *query;
    ca_adapted *items; /* by their first cells */
    int64_t count;
} listing;

static int by_first_cell(const void *left, const void *right) {
    const ca_adapted *a = left, *b = right;
    return (a->cell > b->cell) - (a->cell < b->cell);
}

static json_t *name_of(ca_names names, int32_t number) {
    return ca_json_text(number < 0 ? "" : names.items[number]);
}

/* A batch has the greatest strength of its parts. Batch 0 is that of the cells without one. */
static ca_status record_strengths(const listing *self) {
    CA_ARENA(scratch, self->run->context->error);
    const ca_dataset *dataset = self->query->dataset;
    double *strengths;
    int64_t adapted = 0;
    CA_NEW(&scratch, strengths, dataset->batches.count + 1);
    for (const ca_adapted *item = self->items; item < self->items + self->count; item++) {
        double *strength = &strengths[dataset->batch_of[item->cell] + 1];
        *strength = fmax(*strength, item->strength);
    }
    json_t *recorded = json_array();
    for (int32_t batch = 0; batch < dataset->batches.count; batch++) {
        adapted += strengths[batch + 1] > 0;
        json_array_append_new(recorded,
                              json_pack("{so sf}", "batch", name_of(dataset->batches, batch),
                                        "strength", strengths[batch + 1]));
    }
    json_object_set_new(self->run->record, "adapted", recorded);
    if (adapted)
        ca_progress_note(self->run->context->progress,
                         "adapted to %lld of %lld batches, which differ from the reference",
                         (long long)adapted, (long long)dataset->batches.count);
    return CA_OK;
}

static json_t *list_genes(const listing *self, const int32_t *columns) {
    const ca_model *model = self->model;
    const int32_t *gene_of = ca_query_genes(self->query, model);
    json_t *list = json_array();
    for (int at = 0; at < CA_MOVED_GENES && columns[at] >= 0; at++)
        json_array_append_new(
            list, ca_json_text(ca_gene_symbol(model->genes, model->aliases,
                                              gene_of ? gene_of[columns[at]] : columns[at])));
    return list;
}

static json_t *describe_shift(const listing *self, const ca_adapted *item,
                              const ca_type_shift *shift) {
    const ca_dataset *dataset = self->query->dataset;
    const ca_groups samples = self->query->samples;
    const bool is_sample = samples.group_of && !item->is_mixed;
    return json_pack(
        "{so so* so sf so so}", "batch", name_of(dataset->batches, dataset->batch_of[item->cell]),
        "sample", is_sample ? name_of(samples.names, samples.group_of[item->cell]) : NULL, "label",
        name_of(self->model->labels, shift->type), "shift", round(shift->shift * 1e3) / 1e3, "up",
        list_genes(self, shift->up), "down", list_genes(self, shift->down));
}

static ca_status record_shifts(const listing *self) {
    CA_ARENA(scratch, self->run->context->error);
    const int64_t places = self->count * CA_SHIFTED_TYPES;
    double *keys;
    int64_t *order;
    CA_NEW(&scratch, keys, places);
    CA_NEW_UNSET(&scratch, order, places);
    for (int64_t at = 0; at < places; at++) {
        const ca_type_shifts *shifts = &self->items[at / CA_SHIFTED_TYPES].shifts;
        const ca_type_shift *shift = &shifts->items[at % CA_SHIFTED_TYPES];
        if (at % CA_SHIFTED_TYPES < shifts->count && ca_max(shift->up[0], shift->down[0]) >= 0)
            keys[at] = -shift->shift;
    }
    ca_order_rising(keys, places, order);
    json_t *recorded = json_array();
    for (int64_t at = 0; at < ca_min(places, MOST_SHIFTS) && keys[order[at]] < 0; at++) {
        const ca_adapted *item = &self->items[order[at] / CA_SHIFTED_TYPES];
        json_array_append_new(
            recorded,
            describe_shift(self, item, &item->shifts.items[order[at] % CA_SHIFTED_TYPES]));
    }
    json_object_set_new(self->run->record, "shifts", recorded);
    return CA_OK;
}

ca_status ca_record_adapted(ca_run *run, const ca_model *model, const ca_query *query,
                            const GArray *own) {
    CA_ARENA(scratch, run->context->error);
    ca_comm *comm = run->context->comm;
    ca_received all;
    CA_TRY(ca_comm_gather(comm, &scratch, own->data, own->len * (int64_t)sizeof(ca_adapted),
                          CA_ALL_RANKS, &all));
    const listing self = {run, model, query, all.data,
                          all.starts[comm->ranks] / (int64_t)sizeof(ca_adapted)};
    if (self.count)
        qsort(self.items, (size_t)self.count, sizeof *self.items, by_first_cell);
    CA_TRY(record_strengths(&self));
    return record_shifts(&self);
}
