/*
 * A command that reads studies and writes what it read as cells.h5ad: each cell's label, number and
 * total in obs, and its normalized values or its embedding in obsm["values"].
 */
#include "commands/common/inputs.h"
#include "comm/world.h"
#include "commands/common/output.h"
#include "expression/expression.h"
#include "probe/probe.h"

#include <string.h>

static ca_status make_dense(ca_run *run, const ca_expression *expression, ca_cell_matrix *matrix) {
    const int64_t cols = expression->genes.count;
    float *dense;
    CA_NEW(run->arena, dense, ca_slabs_rows(expression->values) * cols);
    for (int64_t index = 0; index < ca_slabs_count(expression->values); index++) {
        ca_slab slab;
        CA_TRY(ca_slabs_open(expression->values, index, CA_TO_READ, &slab));
        CA_REQUIRE(&probe_error, slab.first % CA_TILE == 0 && slab.x.cols == cols);
        for (int64_t row = 0; row < slab.x.rows; row++)
            for (int64_t at = slab.x.offsets[row]; at < slab.x.offsets[row + 1]; at++) {
                float *value = &dense[(slab.first + row) * cols + slab.x.columns[at]];
                CA_REQUIRE(&probe_error, *value == 0 && slab.x.values[at] > 0);
                *value = slab.x.values[at];
            }
    }
    *matrix = (ca_cell_matrix){"values", dense, cols, expression->genes, NULL};
    return CA_OK;
}

/* With `genes`, as a model that has those, each with an equal share. */
static ca_status read_expression(ca_run *run, const ca_dataset *dataset, const char *genes,
                                 ca_expression *expression) {
    ca_expression_settings settings;
    ca_options_fill(&ca_expression_options, run->values, &settings);
    if (!genes)
        return ca_expression_join(run->context, run->arena, dataset, &settings, expression);
    g_auto(GStrv) split = g_strsplit(genes, ",", -1);
    ca_names names = {NULL, g_strv_length(split)};
    float *shares;
    CA_NEW(run->arena, names.items, names.count);
    CA_NEW(run->arena, shares, names.count);
    for (int64_t at = 0; at < names.count; at++) {
        CA_FORMAT(run->arena, names.items[at], "%s", split[at]);
        shares[at] = 1 / (float)names.count;
    }
    const ca_reference_genes reference = {names, shares, .total_genes = settings.total_genes};
    CA_TRY(ca_expression_match(run->context, run->arena, dataset, &reference, expression));
    CA_TRY(ca_expression_read(run->context, run->arena, dataset, &reference, expression));
    json_t *flags = json_array();
    const ca_coverage *coverage = &expression->coverage;
    for (int64_t at = 0; at < dataset->file_count * names.count; at++) {
        const int32_t set = coverage->set_of[dataset->files[at / names.count].first];
        json_array_append_new(flags, json_boolean(ca_gene_set(coverage, set)[at % names.count]));
    }
    json_object_set_new(run->record, "measured", flags);
    return CA_OK;
}

static ca_status read_and_write(ca_run *run) {
    const char *key = g_hash_table_lookup(run->values, "embedding");
    ca_dataset_settings input;
    ca_output *output;
    ca_dataset dataset;
    ca_cell_matrix matrix;
    float *numbers, *one_count;
    CA_TRY(ca_dataset_settings_read(run, &input));
    CA_TRY(ca_run_begin_output(run, CA_OUTPUT_FOLDER, &output));
    CA_TRY(ca_run_open_dataset(run, NULL, &input, &dataset));
    const ca_share cells = dataset.cells;
    CA_NEW(run->arena, numbers, cells.total);
    CA_NEW(run->arena, one_count, cells.total);
    for (int64_t cell = 0; cell < cells.total; cell++)
        numbers[cell] = (float)cell;
    if (key) {
        ca_matrix embedding;
        CA_TRY(ca_dataset_embedding(run->context, run->arena, &dataset, key, &embedding));
        matrix = (ca_cell_matrix){"values", embedding.data, .cols = embedding.cols};
    } else {
        ca_expression read;
        CA_TRY(read_expression(run, &dataset, g_hash_table_lookup(run->values, "genes"), &read));
        ca_record_expression(run->record, &dataset, &read);
        CA_TRY(make_dense(run, &read, &matrix));
        for (int64_t cell = 0; cell < cells.count; cell++)
            if (!read.is_empty[cells.first + cell])
                one_count[cells.first + cell] = (float)(1e4 * read.least[cell] / read.totals[cell]);
        CA_TRY(ca_comm_all(run->context->comm, CA_SUM, one_count, cells.total));
    }
    const ca_cell_column columns[] = {{"label", dataset.labels, .codes = dataset.label_of},
                                      {"number", .numbers = numbers},
                                      {"one_count", .numbers = one_count, .not_in_table = true}};
    CA_TRY(
        ca_output_cells(run->context, output, &dataset, columns, CA_COUNT(columns), &matrix, true));
    return ca_run_publish(run, output);
}

/* Takes lines of name=value, where the name `input` gives a file. It runs under mpirun too. */
PROBE(studies, const char *request) {
    PROBE_BEGIN;
    CA_TRY(ca_world_join(&arena, NULL, context.comm));
    context.progress->stream = context.comm->rank == 0 ? stderr : NULL;
    g_auto(GStrv) lines = g_strsplit(request, "\n", -1);
    g_autoptr(GHashTable) values = g_hash_table_new(g_str_hash, g_str_equal);
    json_auto_t *record = json_object();
    const ca_option model[] = {{"model", CA_INPUT, .placeholder = "FILE"}};
    const ca_option_group group = CA_OPTION_GROUP("Input", model, const char *);
    const ca_command command = {.groups = (const ca_option_group *const[]){&group, NULL}};
    ca_run run = {&command, &context, &arena, .values = values, .record = record};
    CA_NEW(&arena, run.inputs.items, g_strv_length(lines));
    for (char **line = lines; *line; line++) {
        char *value = strchr(*line, '=');
        *value++ = '\0';
        if (strcmp(*line, "input") == 0)
            run.inputs.items[run.inputs.count++] = value;
        else
            g_hash_table_insert(values, *line, value);
    }
    return ca_comm_finish(context.comm, read_and_write(&run));
}

PROBE(stop, void) {
    ca_world_stop();
    return CA_OK;
}
