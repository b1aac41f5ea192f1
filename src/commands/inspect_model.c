/* What `inspect` says of a model. */
#include "commands/common/labelling.h"
#include "io/model_file.h"

enum { LISTED_GENES = 20, PRINTED_GENES = 8 };

static ca_status add_genes(ca_error *error, const ca_model *model, const ca_explanation *why,
                           int64_t type, json_t *list) {
    CA_ARENA(scratch, error);
    const int64_t genes = why->width;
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
    for (int64_t at = 0; at < ca_min(LISTED_GENES, genes) && evidence[order[at]] > 0; at++) {
        const int32_t gene =
            model->screened[why->genes ? why->genes[type * genes + order[at]] : order[at]];
        json_array_append_new(
            list, json_pack("{ss ss sf ss}", "gene", model->genes.items[gene], "symbol",
                            ca_gene_symbol(model->genes, model->aliases, gene), "share",
                            evidence[order[at]] / total, "direction",
                            why->differences[type * genes + order[at]] > 0 ? "high" : "low"));
    }
    return CA_OK;
}

/* Scripts may ask any model for its votes and members. Without a swarm, they get those of one. */
static void add_votes(const ca_model *model, const ca_explanation *why, int64_t type,
                      json_t *json) {
    json_t *votes = json_array();
    double squares = 0;
    for (int64_t member = 0; member < (model->swarm ? model->swarm->members : 1); member++) {
        const double vote = model->swarm ? why->votes[member * model->labels.count + type] : 1;
        squares += vote * vote;
        json_array_append_new(votes, json_real(vote));
    }
    json_object_update_new(json, json_pack("{sf so}", "effective_members",
                                           squares > 0 ? 1 / squares : 0, "votes", votes));
}

static json_t *describe_members(const ca_model *model, const ca_explanation *why, int64_t cells) {
    const ca_swarm *swarm = model->swarm;
    const int64_t members = swarm ? swarm->members : 1;
    const float *counts = swarm ? swarm->counts : model->discriminant.counts;
    double seen = 0;
    for (int64_t at = 0; at < members * model->discriminant.types; at++)
        seen += counts[at];
    return json_pack("{sI sI sI sf sf}", "count", (json_int_t)members, "genes_each",
                     (json_int_t)(swarm ? swarm->width : why->genes_used), "genes_used",
                     (json_int_t)why->genes_used, "gene_overlap", why->gene_overlap, "cell_share",
                     seen / (double)members / (double)cells);
}

static ca_status add_types(ca_error *error, const ca_model *model, const ca_explanation *why,
                           json_t *json) {
    const ca_taxonomy *taxonomy = &model->taxonomy;
    json_t *types = json_array();
    json_object_set_new(json, "types", types);
    for (int64_t type = 0; type < model->labels.count; type++) {
        const int32_t node = model->label_nodes[type], parent = taxonomy->parent[node];
        json_t *own = json_pack("{ss ss? sI s[] ss*}", "label", model->labels.items[type], "parent",
                                parent == CA_ROOT ? NULL : taxonomy->names.items[parent], "cells",
                                (json_int_t)model->label_cells[type], "genes", "term",
                                taxonomy->terms.count ? taxonomy->terms.items[node] : NULL);
        CA_TRY(ca_json_append(types, own, error));
        add_votes(model, why, type, own);
        CA_TRY(add_genes(error, model, why, type, json_object_get(own, "genes")));
    }
    return CA_OK;
}

static json_t *summarize(const char *path, const ca_model *model, const ca_explanation *why) {
    int64_t cells = 0;
    for (int64_t type = 0; type < model->labels.count; type++)
        cells += model->label_cells[type];
    return json_pack("{so ss ss sI sI sI so}", "file", ca_json_text(path), "kind", "model",
                     "method", model->swarm ? "swarm" : "discriminant", "cells", (json_int_t)cells,
                     "genes", (json_int_t)model->genes.count, "screened_genes",
                     (json_int_t)model->screened_count, "members",
                     describe_members(model, why, cells));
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

static void print_type(const json_t *type, bool is_swarm, GString *text) {
    const json_t *genes = json_object_get(type, "genes");
    const char *parent = text_of(type, "parent");
    g_string_append_printf(text, "  %s%s%s: %.0f cells", text_of(type, "label"),
                           *parent ? ", under " : "", parent, number_of(type, "cells"));
    if (is_swarm)
        g_string_append_printf(text, "; votes worth %.1f even members",
                               number_of(type, "effective_members"));
    g_string_append(text, "\n   ");
    for (size_t at = 0; at < MIN(json_array_size(genes), PRINTED_GENES); at++) {
        const json_t *gene = json_array_get(genes, at);
        g_string_append_printf(text, "%s %s%s", at ? "," : "", text_of(gene, "symbol"),
                               g_str_equal(text_of(gene, "direction"), "low") ? " (low)" : "");
    }
    g_string_append_c(text, '\n');
}

static void print(const json_t *json, bool is_swarm, GString *text) {
    const json_t *members = json_object_get(json, "members"),
                 *types = json_object_get(json, "types");
    g_string_printf(text, "model: %s\n", text_of(json, "file"));
    print_training(json_object_get(json, "training"), text);
    g_string_append_printf(text,
                           "cells: %.0f\ngenes: %.0f, of which %.0f are screened and %.0f in use\n",
                           number_of(json, "cells"), number_of(json, "genes"),
                           number_of(json, "screened_genes"), number_of(members, "genes_used"));
    if (is_swarm)
        g_string_append_printf(text,
                               "members: %.0f, each on %.0f genes and %.1f%% of the cells\n"
                               "overlap: two members share %.1f%% of their genes\n",
                               number_of(members, "count"), number_of(members, "genes_each"),
                               100 * number_of(members, "cell_share"),
                               100 * number_of(members, "gene_overlap"));
    g_string_append_printf(text, "types, and the genes that decide them: %zu\n",
                           json_array_size(types));
    for (size_t at = 0; at < json_array_size(types); at++)
        print_type(json_array_get(types, at), is_swarm, text);
}

ca_status ca_inspect_model(ca_run *run, const char *path, bool as_json) {
    if (run->context->comm->rank != 0)
        return CA_OK;
    ca_context context = *run->context;
    ca_comm alone = ca_comm_alone(context.error);
    context.comm = &alone;
    ca_model model;
    ca_explanation why;
    const char *record;
    CA_TRY(ca_model_read(run->arena, &alone, path, &model));
    CA_TRY(ca_model_read_record(run->arena, path, &record));
    CA_TRY(ca_model_explain(&context, run->arena, &model, &why));
    json_auto_t *json = summarize(path, &model, &why);
    CA_TRY(add_types(context.error, &model, &why, json));
    if (json_object_set_new(json, "training", json_loads(record, 0, NULL)))
        return ca_fail(context.error, "%s: the model is damaged: its record is not JSON", path);
    if (as_json)
        return ca_run_print_json(run, json);
    print(json, model.swarm, run->result);
    return CA_OK;
}
