/* A report's part on the model, and on the genes that the query lacks. */
#include "report/report.h"

enum { MOST_FILES = 500, TOP_GENES = 10 };

/* Those with the fewest genes first. Also finds the screened genes that some file lacks. */
static ca_status list_files(const ca_model *model, const ca_query *query, bool *is_lacking,
                            json_t *list, ca_error *error) {
    CA_ARENA(scratch, error);
    const int64_t files = query->dataset->file_count, genes = model->screened_count;
    double *measured;
    int64_t *order;
    CA_NEW(&scratch, measured, files);
    CA_NEW_UNSET(&scratch, order, files);
    for (int64_t at = 0; at < files * genes; at++) {
        measured[at / genes] += query->measured[at];
        is_lacking[at % genes] |= !query->measured[at];
    }
    ca_order_rising(measured, files, order);
    for (const int64_t *file = order; file < order + ca_min(files, MOST_FILES); file++)
        CA_TRY(ca_json_append(list,
                              json_pack("{so sI sI}", "path",
                                        ca_json_text(query->dataset->files[*file].path), "measured",
                                        (json_int_t)measured[*file], "matched",
                                        (json_int_t)query->expression.maps[*file].matched),
                              error));
    return CA_OK;
}

/* Those that are lacking, of the genes in which a type most exceeds the mean type. */
static json_t *lacking_genes(const ca_model *model, const ca_discriminant *fitted, int64_t row,
                             const bool *is_lacking, const double *means, double *leads) {
    json_t *list = json_array();
    for (int64_t gene = 0; gene < fitted->genes; gene++)
        leads[gene] = fitted->means[row * fitted->genes + gene] - means[gene];
    for (int taken = 0; taken < ca_min(TOP_GENES, fitted->genes); taken++) {
        const int64_t top = ca_greatest(leads, fitted->genes), column = fitted->columns[top];
        leads[top] = -INFINITY;
        if (is_lacking[column])
            json_array_append_new(list, ca_json_text(ca_gene_symbol(model->genes, model->aliases,
                                                                    model->screened[column])));
    }
    return list;
}

static ca_status list_types(const ca_model *model, int64_t part, const bool *is_lacking,
                            json_t *list, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_discriminant *fitted = ca_model_part(model, part);
    double *means, *leads;
    CA_NEW(&scratch, means, fitted->genes);
    CA_NEW_UNSET(&scratch, leads, fitted->genes);
    for (int64_t row = 0; row < fitted->types; row++)
        for (int64_t gene = 0; gene < fitted->genes; gene++)
            means[gene] += fitted->means[row * fitted->genes + gene] / (double)fitted->types;
    for (int64_t row = 0; row < fitted->types; row++) {
        const int64_t type = ca_type_of_part(model, part, row);
        if (type >= 0)
            CA_TRY(ca_json_append(
                list,
                json_pack("{si sI so}", "node", model->label_nodes[type], "cells",
                          (json_int_t)model->label_cells[type], "lacking",
                          lacking_genes(model, fitted, row, is_lacking, means, leads)),
                error));
    }
    return CA_OK;
}

ca_status ca_report_set_model(json_t *document, const ca_model *model, const ca_query *query,
                              ca_error *error) {
    CA_ARENA(scratch, error);
    json_t *object =
        json_pack("{s[] s[] sI sI}", "files", "types", "genes", (json_int_t)model->screened_count,
                  "all_genes", (json_int_t)model->genes.count);
    bool *is_lacking;
    CA_TRY(ca_json_set(document, "model", object, error));
    CA_NEW(&scratch, is_lacking, model->screened_count);
    CA_TRY(list_files(model, query, is_lacking, json_object_get(object, "files"), error));
    for (int64_t part = 0; part < ca_model_parts(model); part++)
        CA_TRY(list_types(model, part, is_lacking, json_object_get(object, "types"), error));
    return CA_OK;
}
