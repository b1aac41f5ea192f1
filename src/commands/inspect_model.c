#include "commands/inspect_model.h"

#include "base/checksum.h"
#include "base/order.h"
#include "expression/genes.h"
#include "io/model_format.h"
#include "methods/scsorterdl/swarm.h"
#include "report/page.h"

enum { LISTED_GENES = 20, PRINTED_GENES = 8 };

bool ca_is_model(const char *path) {
    ca_error ignored;
    CA_ARENA(scratch, &ignored);
    ca_h5 file;
    const char *format;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return false;
    /* HDF5 is kept from a damaged model. */
    return ca_checksum_verify(path) != CA_CHECKSUM_ABSENT ||
           (ca_h5_open(&scratch, NULL, path, &file) == CA_OK &&
            ca_h5_has_attribute(file, "format") &&
            ca_h5_get_text(&scratch, file, "format", &format) == CA_OK &&
            g_str_equal(format, CA_MODEL_FORMAT));
}

static ca_status add_record(ca_error *error, const char *path, json_t *json) {
    CA_ARENA(scratch, error);
    ca_h5 file;
    ca_names text;
    CA_TRY(ca_h5_open(&scratch, NULL, path, &file));
    CA_TRY(ca_h5_read_names(&scratch, file, "record", &text));
    if (text.count != 1 ||
        json_object_set_new(json, "training", json_loads(text.items[0], 0, NULL)))
        return ca_h5_fail(file, "the model is damaged: its record is not JSON");
    return CA_OK;
}

static ca_status add_genes(ca_error *error, const ca_model *model, const ca_explanation *why,
                           int64_t type, json_t *list) {
    CA_ARENA(scratch, error);
    const int64_t genes = model->swarm.genes;
    const double *evidence = why->evidence + type * genes;
    double *keys, total = 0;
    int64_t *order;
    CA_NEW_UNSET(&scratch, keys, genes);
    CA_NEW_UNSET(&scratch, order, genes);
    for (int64_t gene = 0; gene < genes; gene++) {
        keys[gene] = -evidence[gene];
        total += evidence[gene];
    }
    ca_order_rising(keys, genes, order);
    for (int64_t at = 0; at < ca_min(LISTED_GENES, genes) && evidence[order[at]] > 0; at++)
        json_array_append_new(
            list,
            json_pack("{ss ss sf ss}", "gene", model->genes.items[model->swarm.columns[order[at]]],
                      "symbol",
                      ca_gene_symbol(model->genes, model->aliases, model->swarm.columns[order[at]]),
                      "share", evidence[order[at]] / total, "direction",
                      why->differences[type * genes + order[at]] > 0 ? "high" : "low"));
    return CA_OK;
}

static ca_status add_types(ca_error *error, const ca_model *model, const ca_explanation *why,
                           json_t *json) {
    const ca_swarm *swarm = &model->swarm;
    json_t *types = json_array();
    json_object_set_new(json, "types", types);
    for (int64_t type = 0; type < swarm->types; type++) {
        const int32_t parent = model->taxonomy.parent[model->label_nodes[type]];
        json_t *votes = json_array(), *genes = json_array();
        double squares = 0;
        for (int64_t member = 0; member < swarm->members; member++) {
            const double vote = why->votes[member * swarm->types + type];
            squares += vote * vote;
            json_array_append_new(votes, json_real(vote));
        }
        json_array_append_new(
            types, json_pack("{ss ss? sI sf so so}", "label", model->labels.items[type], "parent",
                             parent == CA_ROOT ? NULL : model->taxonomy.names.items[parent],
                             "cells", (json_int_t)model->label_cells[type], "effective_members",
                             squares > 0 ? 1 / squares : 0, "genes", genes, "votes", votes));
        if (model->taxonomy.terms.count)
            json_object_set_new(json_array_get(types, type), "term",
                                json_string(model->taxonomy.terms.items[model->label_nodes[type]]));
        CA_TRY(add_genes(error, model, why, type, genes));
    }
    return CA_OK;
}

static json_t *summarize(const char *path, const ca_model *model, const ca_explanation *why) {
    const ca_swarm *swarm = &model->swarm;
    int64_t cells = 0;
    double seen = 0;
    for (int64_t type = 0; type < swarm->types; type++)
        cells += model->label_cells[type];
    for (int64_t at = 0; at < swarm->members * swarm->types; at++)
        seen += swarm->counts[at];
    return json_pack("{so ss sI sI sI s{sI sI sI sf sf}}", "file", ca_json_text(path), "kind",
                     "model", "cells", (json_int_t)cells, "genes", (json_int_t)model->genes.count,
                     "screened_genes", (json_int_t)swarm->genes, "members", "count",
                     (json_int_t)swarm->members, "genes_each", (json_int_t)swarm->width,
                     "genes_used", (json_int_t)why->genes_used, "gene_overlap", why->gene_overlap,
                     "cell_share", seen / (double)swarm->members / (double)cells);
}

static const char *text_of(const json_t *object, const char *key) {
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static double number_of(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key));
}

static void print_training(const json_t *training, GString *text) {
    const json_t *files = json_object_get(training, "files"),
                 *swarm = json_object_get(training, "swarm");
    swarm = swarm ? swarm : json_object_get(training, "discriminant");
    for (size_t at = 0; at < json_array_size(files); at++) {
        const json_t *file = json_array_get(files, at);
        g_string_append_printf(text, "trained on: a file of %.0f cells, with labels from '%s'\n",
                               number_of(file, "cells"), text_of(file, "label_key"));
    }
    if (number_of(swarm, "held_out_cells") > 0)
        g_string_append_printf(text, "held out: %.1f%% of %.0f cells are right\n",
                               100 * number_of(swarm, "held_out_accuracy"),
                               number_of(swarm, "held_out_cells"));
}

static void print_type(const json_t *type, GString *text) {
    const json_t *genes = json_object_get(type, "genes");
    const char *parent = text_of(type, "parent");
    g_string_append_printf(text, "  %s%s%s: %.0f cells; votes worth %.1f even members\n   ",
                           text_of(type, "label"), *parent ? ", under " : "", parent,
                           number_of(type, "cells"), number_of(type, "effective_members"));
    for (size_t at = 0; at < MIN(json_array_size(genes), PRINTED_GENES); at++) {
        const json_t *gene = json_array_get(genes, at);
        g_string_append_printf(text, "%s %s%s", at ? "," : "", text_of(gene, "symbol"),
                               g_str_equal(text_of(gene, "direction"), "low") ? " (low)" : "");
    }
    g_string_append_c(text, '\n');
}

static void print(const json_t *json, GString *text) {
    const json_t *members = json_object_get(json, "members"),
                 *types = json_object_get(json, "types");
    g_string_printf(text, "model: %s\n", text_of(json, "file"));
    print_training(json_object_get(json, "training"), text);
    g_string_append_printf(text,
                           "cells: %.0f\ngenes: %.0f, of which %.0f are screened and %.0f in use\n",
                           number_of(json, "cells"), number_of(json, "genes"),
                           number_of(json, "screened_genes"), number_of(members, "genes_used"));
    g_string_append_printf(text,
                           "members: %.0f, each on %.0f genes and %.1f%% of the cells\n"
                           "overlap: two members share %.1f%% of their genes\ntypes, and the genes "
                           "that decide them: %zu\n",
                           number_of(members, "count"), number_of(members, "genes_each"),
                           100 * number_of(members, "cell_share"),
                           100 * number_of(members, "gene_overlap"), json_array_size(types));
    for (size_t at = 0; at < json_array_size(types); at++)
        print_type(json_array_get(types, at), text);
}

/* A model without a swarm is shown as one whose only member is the discriminant. */
static ca_status explain_discriminant(ca_device *device, ca_arena *arena, ca_model *model,
                                      ca_explanation *why) {
    const int64_t types = model->swarm.types, genes = model->swarm.genes;
    const ca_discriminant *fitted = &model->discriminant;
    ca_solution solution;
    CA_TRY(ca_discriminant_solve(device, arena, fitted, NULL, &solution));
    *why = (ca_explanation){.genes_used = fitted->genes};
    CA_NEW(arena, why->votes, types);
    CA_NEW(arena, why->evidence, types * genes);
    CA_NEW(arena, why->differences, types * genes);
    for (int64_t gene = 0; gene < fitted->genes; gene++) {
        double middle = 0;
        for (int64_t type = 0; type < types; type++)
            middle += ca_row(solution.means, type)[gene] / (double)types;
        for (int64_t type = 0; type < types; type++) {
            const int64_t at = type * genes + fitted->columns[gene];
            why->votes[type] = 1;
            why->differences[at] = ca_row(solution.means, type)[gene] - middle;
            why->evidence[at] = why->differences[at] * ca_row(solution.weights, type)[gene];
        }
    }
    model->swarm.members = 1;
    model->swarm.width = fitted->genes;
    model->swarm.counts = fitted->counts;
    return CA_OK;
}

ca_status ca_inspect_model(ca_run *run, const char *path, bool as_json) {
    if (run->context->comm->rank != 0)
        return CA_OK;
    ca_context context = *run->context;
    ca_comm alone = ca_comm_alone(context.error);
    context.comm = &alone;
    ca_model model;
    ca_explanation why;
    CA_TRY(ca_model_read(run->arena, &alone, path, &model));
    CA_TRY(model.swarm.members ? ca_swarm_explain(&context, run->arena, &model.swarm, &why)
                               : explain_discriminant(context.device, run->arena, &model, &why));
    json_auto_t *json = summarize(path, &model, &why);
    CA_TRY(add_types(context.error, &model, &why, json));
    CA_TRY(add_record(context.error, path, json));
    if (as_json)
        return ca_run_print_json(run, json);
    print(json, run->result);
    return CA_OK;
}
