/* The command that says what a file holds, and how the other commands would read it. */
#include "base/files.h"
#include "commands/common/dry_run.h"
#include "commands/common/inputs.h"
#include "commands/common/labelling.h"
#include "expression/expression.h"
#include "expression/genes.h"
#include "expression/measured_genes.h"
#include "expression/read_steps.h"
#include "io/model_file.h"
#include "output/run_json.h"

#include <inttypes.h>
#include <math.h>

enum { EXAMPLES = 4 };

static const ca_option options[] = {
    {"json", CA_FLAG, 0, .help = "Print JSON"},
};

static const ca_option_group inspect_options = CA_OPTION_GROUP("Output", options, bool);

/* The same findings in both forms. */
typedef struct {
    json_t *json;
    GString *text;
} findings;

static json_t *json_names(ca_names names, int64_t most) {
    return ca_json_names((ca_names){names.items, ca_min(names.count, most)});
}

static void add_names(findings found, const char *key, const char *title, ca_names names,
                      int64_t most) {
    json_object_set_new(found.json, key, json_names(names, most));
    g_string_append_printf(found.text, "%s: %s\n", title, CA_PREVIEW(names, most, 2048));
}

/* Tiles are added in order, so that every number of ranks gives the same bits. */
static ca_status sum_matrix(const ca_context *context, ca_share cells, const double *facts,
                            double *sum) {
    CA_ARENA(scratch, context->error);
    const int64_t count = ca_div_up(cells.total, CA_TILE);
    double *tiles;
    CA_NEW(&scratch, tiles, count);
    for (int64_t cell = 0; cell < cells.count; cell++)
        tiles[(cells.first + cell) / CA_TILE] += facts[cell * CA_ROW_FACTS + CA_ROW_SUMS];
    CA_TRY(ca_comm_all(context->comm, CA_SUM, tiles, count));
    *sum = 0;
    for (int64_t tile = 0; tile < count; tile++)
        *sum += tiles[tile];
    return CA_OK;
}

/* Each feature stands for itself, but 10x formats count only their genes, as scanpy does. */
static ca_status map_as_stored(ca_arena *arena, const ca_study_file *file, bool only_genes,
                               ca_gene_map *map) {
    const ca_frame *features = &file->layer.genes;
    bool *is_other = NULL;
    *map = (ca_gene_map){0};
    CA_NEW_UNSET(arena, map->gene_of, features->rows);
    if (only_genes)
        CA_TRY(ca_find_other_features(arena, features, &is_other));
    for (int64_t at = 0; at < features->rows; at++)
        map->gene_of[at] = is_other && is_other[at] ? CA_NOT_A_GENE : (int32_t)map->matched++;
    map->others = features->rows - map->matched;
    return CA_OK;
}

static ca_status add_values(ca_run *run, const ca_dataset *dataset, const ca_gene_map *map,
                            findings found) {
    ca_loaded loaded;
    ca_detected_values detected;
    double sum;
    /* The facts of each row are enough, so no gene is kept. */
    const ca_load_plan plan = {.maps = map, .genes = map->matched, .kept = &(int32_t){0}};
    CA_TRY(ca_load_rows(run->context, run->arena, run->arena, dataset, &plan, &loaded));
    /* Values are judged by the genes alone. */
    ca_gene_map genes;
    ca_loaded of_genes = loaded;
    CA_TRY(map_as_stored(run->arena, dataset->files, true, &genes));
    const ca_load_plan narrower = {.maps = &genes, .genes = genes.matched, .kept = plan.kept};
    if (genes.matched < map->matched)
        CA_TRY(ca_load_rows(run->context, run->arena, run->arena, dataset, &narrower, &of_genes));
    CA_TRY(ca_gaps_remove(run->context, run->arena, dataset, map, loaded.gaps, NULL, &(bool){0}));
    CA_TRY(ca_detect_values(run->context, run->arena, dataset, of_genes.facts, &detected));
    CA_TRY(sum_matrix(run->context, dataset->cells, loaded.facts, &sum));
    int64_t nonzeros = 0;
    for (int64_t cell = 0; cell < dataset->cells.count; cell++)
        nonzeros += (int64_t)loaded.facts[cell * CA_ROW_FACTS + CA_ROW_NONZEROS];
    CA_TRY(ca_comm_all(run->context->comm, CA_SUM, &nonzeros, 1));
    json_object_update_new(found.json,
                           json_pack("{sI sf so}", "nonzeros", (json_int_t)nonzeros, "sum", sum,
                                     "values", ca_values_json(dataset, &detected)));
    g_string_append_printf(found.text, "non-zeros: %" PRId64 ", which sum to %.10g\n", nonzeros,
                           sum);
    for (int64_t at = 0; at < detected.lines.count; at++)
        g_string_append_printf(found.text, "values: %s\n", detected.lines.items[at]);
    return CA_OK;
}

/* Where no matrix would be read, X is described all the same. */
static ca_status add_matrix(ca_run *run, const ca_dataset *dataset, findings found) {
    ca_study_file *file = dataset->files;
    const ca_source *source = file->source;
    const ca_layer *layer = &file->layer;
    if (file->no_layer) {
        json_object_set_new(found.json, "problem", ca_json_text(file->no_layer));
        g_string_append_printf(found.text, "problem: %s\n", file->no_layer);
        if (ca_names_find(source->layers, "X") < 0)
            return CA_OK;
        CA_TRY(source->open_layer(source, run->arena, "X", &file->layer));
    }
    ca_gene_map map;
    CA_TRY(map_as_stored(run->arena, file, source->drops_other_features, &map));
    json_object_update_new(found.json,
                           json_pack("{sI sI ss ss ss?}", "genes", (json_int_t)map.matched,
                                     "other_features", (json_int_t)map.others, "layer", layer->name,
                                     "layout", layer->layout, "why_not_x", file->layer_reason));
    g_string_append_printf(found.text, "genes: %" PRId64 "\nmatrix: %s (%s)%s%s\n", map.matched,
                           layer->name, layer->layout, file->layer_reason ? ", as " : "",
                           file->layer_reason ? file->layer_reason : "");
    if (map.others)
        g_string_append_printf(found.text, "other features, left out: %" PRId64 "\n", map.others);
    CA_TRY(add_values(run, dataset, &map, found));
    ca_names genes;
    CA_TRY(ca_frame_names(&layer->genes, run->arena, &genes));
    add_names(found, "first_genes", "gene names", genes, EXAMPLES);
    add_names(found, "var", "columns of var", layer->genes.columns, INT64_MAX);
    return CA_OK;
}

/* Reals are counted by their bits, as writing millions of them as text would be slow. */
static ca_status add_column(const ca_source *source, const char *name, json_t *list,
                            GString *text) {
    CA_ARENA(scratch, source->error);
    ca_column column = {0};
    ca_dictionary *distinct;
    g_autoptr(GHashTable) reals = g_hash_table_new(g_double_hash, g_double_equal);
    const ca_status status = source->cells.read(&source->cells, &scratch, name, &column);
    if (status != CA_OK && column.is_foreign) {
        json_array_append_new(list, json_pack("{ss sn}", "name", name, "values"));
        g_string_append_printf(text, "  %s: neither text nor numbers\n", name);
        return CA_OK;
    }
    CA_TRY(status);
    if (column.integers)
        CA_TRY(ca_column_as_text(&scratch, &column));
    CA_TRY(ca_dictionary_new(&scratch, &distinct));
    int64_t missing = 0;
    for (int64_t cell = 0; cell < column.text.count; cell++) {
        const char *value = column.reals ? NULL : column.text.items[cell];
        if (column.reals && !isnan(column.reals[cell]))
            g_hash_table_add(reals, &column.reals[cell]);
        else if (value && *value)
            ca_dictionary_add(distinct, value);
        else
            missing++;
    }
    const ca_names values = ca_dictionary_names(distinct);
    const int64_t count = values.count + g_hash_table_size(reals);
    json_array_append_new(list, json_pack("{ss sI sI so}", "name", name, "values",
                                          (json_int_t)count, "missing", (json_int_t)missing,
                                          "first", json_names(values, EXAMPLES)));
    g_string_append_printf(text, "  %s: %" PRId64 " value%s", name, count, count == 1 ? "" : "s");
    if (values.count)
        g_string_append_printf(text, " (%s)", CA_PREVIEW(values, EXAMPLES, 256));
    if (missing)
        g_string_append_printf(text, ", missing for %" PRId64 " cells", missing);
    g_string_append_c(text, '\n');
    return CA_OK;
}

static ca_status add_columns(const ca_source *source, findings found) {
    json_auto_t *list = json_array();
    json_object_set(found.json, "obs", list);
    g_string_append_printf(found.text, "columns of obs:%s\n",
                           source->cells.columns.count ? "" : " none");
    for (int64_t at = 0; at < source->cells.columns.count; at++)
        CA_TRY(add_column(source, source->cells.columns.items[at], list, found.text));
    return CA_OK;
}

/* Describes one file as if it were the only one. */
static ca_status add_file(ca_run *run, const ca_dataset *all, ca_study_file file, json_t *list) {
    ca_study_file *only = &file;
    ca_dataset dataset = *all;
    dataset.files = only;
    dataset.ordered = &only;
    dataset.file_count = 1;
    dataset.cells = ca_my_cells(run->context, file.cells);
    dataset.batch_of += file.first;
    dataset.label_of += file.first;
    file.first = 0;
    const ca_source *source = file.source;
    json_auto_t *json = json_pack("{so ss sI si si sf}", "file", ca_json_text(source->path),
                                  "format", source->format, "cells", (json_int_t)file.cells,
                                  "genes", 0, "nonzeros", 0, "sum", 0.0);
    const findings found = {json, run->result};
    json_array_append(list, json);
    g_string_append_printf(found.text, "%sfile: %s (%s)\ncells: %" PRId64 "\n",
                           found.text->len ? "\n" : "", source->path, source->format, file.cells);
    CA_TRY(add_matrix(run, &dataset, found));
    if (run->context->comm->rank != 0)
        return CA_OK;
    add_names(found, "layers", "layers", source->layers, INT64_MAX);
    add_names(found, "embeddings", "embeddings", source->embeddings, INT64_MAX);
    return add_columns(source, found);
}

/* A folder of results stands for its model. */
static ca_status enter_result(const ca_run *run, const char **path) {
    json_auto_t *files = ca_run_json_files(*path);
    if (json_object_get(files, "model.h5"))
        return ca_path_enter_folder(run->arena, "model.h5", path);
    if (json_object_get(files, "cells.h5ad"))
        return ca_fail(run->context->error,
                       "%s: it is a folder of results without a model; give its cells.h5ad", *path);
    return CA_OK;
}

static ca_status inspect(ca_run *run) {
    bool as_json;
    ca_dataset_settings input;
    ca_dataset dataset;
    ca_options_fill(&inspect_options, run->values, &as_json);
    CA_TRY(ca_dataset_settings_read(run, &input));
    ca_progress_stage(run->context->progress, "Reading the file");
    const char *path = run->inputs.items[0];
    CA_TRY(enter_result(run, &path));
    if (ca_is_model(path))
        return ca_inspect_model(run, path, as_json);
    CA_TRY(ca_dataset_open(run->context, run->arena, &input, &dataset));
    if (ca_run_is_dry(run))
        return ca_run_estimate(run, &dataset,
                               &(ca_planned_stages){.join = dataset.files->no_layer
                                                                ? NULL
                                                                : &(ca_expression_settings){0}});
    json_auto_t *list = json_array();
    for (int64_t at = 0; at < dataset.file_count; at++)
        CA_TRY(add_file(run, &dataset, dataset.files[at], list));
    json_t *json = dataset.file_count == 1 ? json_array_get(list, 0) : list;
    return as_json ? ca_run_print_json(run, json) : CA_OK;
}

const ca_command ca_inspect_command = {
    .about = {"inspect", "Say what a file holds and how it would be read", "FILE [OPTION...]",
              "cellarbor inspect study.h5ad\n"
              "cellarbor inspect model.h5\n"
              "cellarbor inspect study.h5ad --layer raw --batch-key donor --json\n"
              "cellarbor inspect filtered_feature_bc_matrix --obs metadata.csv\n"},
    .most_inputs = 1,
    .groups = (const ca_option_group *const[]){&ca_input_options, &inspect_options, &ca_run_options,
                                               NULL},
    .run = inspect,
    .is_light = true};
