/* Fits a model of families: its discriminant, the families' lists of types, and its tests. */
#include "classify/families.h"

#include "base/random.h"
#include "classify/predict.h"
#include "comm/sample.h"

/* Probabilities are summed in whole units, so that the order of the ranks does not show. */
enum { UNIT = 1 << 12 };

enum { FOLDS = 3 };

typedef struct {
    const ca_context *context;
    const ca_reference *reference;
    int64_t most_genes;
    ca_discriminant *fitted;
    ca_families *families;
} fitting;

/* Labels each cell that has a group alone: with its families or, `to_types`, with its types. */
static ca_status label(const fitting *self, const int32_t *group_of, bool to_types,
                       ca_probabilities probabilities) {
    CA_ARENA(scratch, self->context->error);
    const ca_reference *reference = self->reference;
    ca_predictions predictions = {.probabilities = probabilities};
    ca_trained trained;
    CA_NEW_UNSET(&scratch, predictions.calls, reference->cells.count);
    CA_TRY(ca_trained_new(&scratch, self->fitted, to_types ? self->families : NULL, NULL,
                          ca_slabs_cols(reference->values), &trained));
    const ca_cells_to_label asked = {reference->values, reference->cells, &reference->coverage,
                                     group_of, .batches = reference->types};
    return ca_predict(self->context, &trained, &asked, &predictions);
}

/* Families by types: the mean probability of the family in a few of the type's cells. */
static ca_status find_routes(ca_arena *arena, const fitting *self, int32_t **routes) {
    CA_ARENA(scratch, arena->error);
    const ca_reference *reference = self->reference;
    const int64_t types = reference->types, each = ca_classify_defaults.families.routed_cells;
    ca_probabilities probabilities;
    int32_t *type_of;
    CA_NEW(arena, *routes, self->families->count * types);
    CA_TRY(ca_thin_groups(&scratch, ca_random_key(self->context->seed, "routed cells"),
                          reference->type_of, reference->cells.total, types, each, &type_of));
    CA_TRY(ca_probabilities_new(&scratch, reference->cells.count, types, false, &probabilities));
    CA_TRY(label(self, type_of, false, probabilities));
    for (int64_t at = 0; at < reference->cells.count * probabilities.width; at++) {
        const int32_t type = type_of[reference->cells.first + at / probabilities.width];
        if (type >= 0 && probabilities.values[at] > 0)
            (*routes)[probabilities.types[at] * types + type] += (int32_t)lroundf(
                UNIT * probabilities.values[at] / (float)ca_min(each, reference->sizes[type]));
    }
    return ca_comm_all(self->context->comm, CA_SUM, *routes, self->families->count * types);
}

static ca_status list_types(ca_arena *arena, const fitting *self, int32_t number,
                            const int32_t *routes) {
    CA_ARENA(scratch, arena->error);
    const int64_t types = self->reference->types;
    ca_family *family = &self->families->items[number];
    double *keys;
    int64_t *order, own = 0;
    bool *is_listed;
    CA_NEW_UNSET(&scratch, keys, types);
    CA_NEW_UNSET(&scratch, order, types);
    CA_NEW(&scratch, is_listed, types);
    for (int64_t type = 0; type < types; type++) {
        own += self->families->family_of[type] == number;
        keys[type] = self->families->family_of[type] == number ? -2 : -routes[type] / (double)UNIT;
    }
    const int64_t most = ca_min(types, 2 * own + ca_classify_defaults.families.spare_guests);
    ca_order_least(keys, types, most, order);
    for (int64_t at = 0; at < most; at++)
        is_listed[order[at]] = -keys[order[at]] >= ca_classify_defaults.families.least_guest;
    CA_NEW_UNSET(arena, family->types, most);
    for (int32_t type = 0; type < types; type++)
        if (is_listed[type])
            family->types[family->discriminant.types++] = type;
    return CA_OK;
}

/* On the cells that are not in `left_out`, which must leave each type one. */
static ca_status fit_without(ca_arena *arena, fitting self, const int32_t *left_out) {
    CA_ARENA(scratch, arena->error);
    ca_reference kept = *self.reference, grouped;
    int32_t *type_of, *routes;
    int64_t *sizes;
    CA_NEW_NONE(&scratch, type_of, kept.cells.total);
    CA_NEW(&scratch, sizes, kept.types);
    for (int64_t cell = 0; cell < kept.cells.total; cell++)
        if (kept.type_of[cell] >= 0 && left_out[cell] < 0)
            sizes[type_of[cell] = kept.type_of[cell]]++;
    kept.type_of = type_of;
    kept.sizes = sizes;
    self.reference = &kept;
    CA_TRY(ca_reference_of_families(&scratch, &kept, self.families, &grouped));
    CA_TRY(ca_discriminant_fit(self.context, arena, &grouped, self.most_genes, self.fitted,
                               &(ca_out_of_fold){0}));
    CA_TRY(find_routes(&scratch, &self, &routes));
    CA_NEW(arena, self.families->items, self.families->count);
    for (int32_t family = 0; family < self.families->count; family++)
        CA_TRY(list_types(arena, &self, family, routes + family * kept.types));
    return ca_family_discriminants_fit(self.context, arena, &kept, self.most_genes, self.families);
}

/* The model is tested on a few cells that it is fitted without, of the types that can spare one. */
static ca_status fit_and_test(ca_arena *arena, const fitting *self, ca_out_of_fold *results) {
    CA_ARENA(scratch, arena->error);
    const ca_reference *reference = self->reference;
    const ca_share cells = reference->cells;
    const uint64_t key = ca_random_key(self->context->seed, "tested cells");
    ca_probabilities probabilities;
    int32_t *tested;
    int64_t right = 0;
    CA_TRY(ca_thin_groups(&scratch, key, reference->type_of, cells.total, reference->types, 1,
                          &tested));
    results->cells = 0;
    for (int64_t cell = 0; cell < cells.total; cell++) {
        if (tested[cell] >= 0 &&
            reference->sizes[tested[cell]] < ca_classify_defaults.families.tested_from)
            tested[cell] = -1;
        results->cells += tested[cell] >= 0;
    }
    CA_TRY(fit_without(arena, *self, tested));
    CA_TRY(ca_probabilities_new(&scratch, cells.count, reference->types, false, &probabilities));
    CA_TRY(label(self, tested, true, probabilities));
    for (int64_t row = 0; row < cells.count; row++) {
        const ca_probabilities own = ca_probabilities_row(probabilities, row);
        int64_t best = 0;
        for (int64_t at = 1; at < own.width; at++)
            best = own.values[at] > own.values[best] ? at : best;
        right += ca_type_at(own, best) == tested[cells.first + row];
    }
    CA_TRY(ca_comm_all(self->context->comm, CA_SUM, &right, 1));
    results->accuracy = results->cells ? (double)right / (double)results->cells : NAN;
    return CA_OK;
}

/* The first fold also takes the cells that no fit sees, and those that are all of their type. */
static ca_status label_out_of_fold(const fitting *self, const ca_out_of_fold *results) {
    const ca_reference *reference = self->reference;
    for (int fold = 0; fold < FOLDS; fold++) {
        CA_ARENA(scratch, self->context->error);
        ca_discriminant fitted;
        ca_families families = *self->families;
        const fitting other = {self->context, reference, self->most_genes, &fitted, &families};
        int32_t *left_out, *seen;
        CA_NEW_NONE(&scratch, left_out, reference->cells.total);
        CA_NEW(&scratch, seen, reference->types);
        for (int64_t cell = 0; cell < reference->cells.total; cell++) {
            const int32_t type = reference->type_of[cell];
            if (type >= 0 && reference->sizes[type] > 1 && (type + seen[type]++) % FOLDS == fold)
                left_out[cell] = type;
        }
        CA_TRY(fit_without(&scratch, other, left_out));
        for (int64_t cell = 0; fold == 0 && cell < reference->cells.total; cell++)
            if (reference->type_of[cell] < 0 || seen[reference->type_of[cell]] == 0)
                left_out[cell] = results->type_of[cell];
        CA_TRY(label(&other, left_out, true, results->probabilities));
    }
    return CA_OK;
}

ca_status ca_families_fit(const ca_context *context, ca_arena *arena, const ca_reference *reference,
                          int64_t most_genes, ca_discriminant *fitted, ca_families *families,
                          ca_out_of_fold *results) {
    const fitting self = {context, reference, most_genes, fitted, families};
    CA_TRY(fit_and_test(arena, &self, results));
    return results->probabilities.width ? label_out_of_fold(&self, results) : CA_OK;
}
