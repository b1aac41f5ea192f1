#include "dataset/dataset.h"

#include "comm/message.h"
#include "dataset/carried.h"
#include "dataset/covariates.h"
#include "dataset/label_columns.h"
#include "dataset/layer_choice.h"
#include "dataset/orientation.h"
#include "dataset/study_numbers.h"
#include "dataset/study_obs.h"
#include "dataset/subtree.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

static const ca_option input_options[] = {
    {"batch-key", CA_TEXT, offsetof(ca_input_settings, batch_key), "COLUMN",
     .help = "The column of obs that names each cell's study; without it, each file is one"},
    {"layer", CA_TEXT, offsetof(ca_input_settings, layer), "auto|X|raw|NAME", "auto",
     "The matrix or modality to read; auto takes X unless it is absent, scaled, unclear or cut to "
     "fewer genes",
     .common = true},
    {"obs", CA_TEXT, offsetof(ca_input_settings, obs), "FILE",
     .help = "A table, keyed by cell name, with more columns such as labels and batches"},
    {"cells-in", CA_CHOICE, offsetof(ca_input_settings, cells_in), "auto|rows|columns", "auto",
     .help = "Where a CSV or TSV matrix has its cells"},
    {"gene-map", CA_TEXT, offsetof(ca_input_settings, gene_map), "FILE|case",
     .help = "A table of two columns that renames genes, such as mouse genes to human ones; case "
             "pairs names that differ only in letter case"},
    {"dry-run", CA_FLAG, offsetof(ca_input_settings, dry_run),
     .help = "Check the inputs and the output, print each rank's estimated memory, and stop"},
};

const ca_option_group ca_input_options = CA_OPTION_GROUP("Input", input_options, ca_input_settings);

static const ca_option label_options[] = {
    {"label-key", CA_TEXT, offsetof(ca_label_settings, label_key), "COLUMN,...",
     .help = "The column of obs with the cell types, or one for each level; FILE:COLUMN gives a "
             "file its own"},
    {"unlabelled", CA_TEXT, offsetof(ca_label_settings, unlabelled), "LABEL,...",
     .help = "The labels that count as missing, in place of unknown, unassigned, NA, N/A, NaN, "
             "None, <NA> and #N/A in any letter case"},
};

const ca_option_group ca_label_options = CA_OPTION_GROUP("Input", label_options, ca_label_settings);

static const ca_option optional_label_options[] = {
    {"label-key", CA_TEXT, offsetof(ca_label_settings, label_key), "COLUMN",
     .help = "A column of obs with cell types, used only to measure the result"},
};

const ca_option_group ca_optional_label_options =
    CA_OPTION_GROUP("Input", optional_label_options, ca_label_settings);

static ca_status refuse_repeated_files(const ca_dataset *dataset, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_dictionary *seen;
    CA_TRY(ca_dictionary_new(&scratch, &seen));
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const char *path = dataset->files[at].path;
        struct stat file = {0};
        ca_names parts;
        CA_TRY(ca_source_files(&scratch, path, &parts));
        (void)stat(parts.count ? parts.items[0] : path, &file);
        g_autofree char *identity =
            g_strdup_printf("%ju %ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
        const int32_t first = ca_dictionary_add(seen, identity);
        if (first != at)
            return ca_fail(error, "%s: this file is given twice, also as %s", path,
                           dataset->files[first].path);
    }
    return CA_OK;
}

static ca_study_input with_options(ca_study_input input, const ca_input_settings *settings,
                                   const char *label_key) {
    if (!input.batch && !input.batch_key)
        input.batch_key = settings->batch_key;
    input.label_key = input.label_key ? input.label_key : label_key;
    input.layer = input.layer ? input.layer : settings->layer;
    input.covariates = input.covariates ? input.covariates : settings->covariates;
    input.obs = input.obs ? input.obs : settings->obs;
    input.cells_in = input.cells_in ? input.cells_in : settings->cells_in;
    return input;
}

static ca_status open_sources(ca_run *run, const ca_input_settings *settings, const char *label_key,
                              ca_dataset *dataset) {
    const ca_study_list added = settings->added;
    ca_study_list given;
    CA_TRY(ca_study_list_read(run->arena, run->inputs, run->context->progress, &given));
    *dataset = (ca_dataset){.file_count = added.count + given.count};
    CA_NEW(run->arena, dataset->files, dataset->file_count);
    for (int64_t at = 0; at < dataset->file_count; at++) {
        ca_study_file *file = &dataset->files[at];
        file->input = at < added.count
                          ? added.items[at]
                          : with_options(given.items[at - added.count], settings, label_key);
        file->path = file->input.path;
        CA_TRY(ca_source_open(run->arena, run->context->comm, file->path, file->input.layer,
                              &file->source));
        file->input.layer = file->source->layer;
    }
    CA_TRY(refuse_repeated_files(dataset, run->context->error));
    CA_TRY(ca_dataset_read_obs(run, dataset));
    CA_TRY(ca_dataset_orient(run, settings->known_genes, dataset));
    for (int64_t at = 0; at < dataset->file_count; at++) {
        ca_study_file *file = &dataset->files[at];
        file->cells = file->source->cells.rows;
        if (file->cells == 0)
            return ca_fail(run->context->error, "%s: it has no cells", file->path);
    }
    return ca_dataset_attach_obs(run, dataset);
}

static ca_status require_column(const ca_study_file *file, const char *key) {
    const ca_source *source = file->source;
    if (source->cells.columns.count == 0)
        return ca_fail(source->error,
                       "%s: there is no column '%s', nor any other; give --obs a table with cell "
                       "names and that column",
                       file->path, key);
    return ca_source_require(source, "column", source->cells.columns, key);
}

ca_status ca_study_column(ca_arena *arena, const ca_study_file *file, const char *key,
                          ca_names *text) {
    CA_TRY(require_column(file, key));
    return ca_frame_text(&file->source->cells, arena, key, text);
}

ca_status ca_study_groups(ca_run *run, ca_arena *arena, const ca_study_file *file, const char *key,
                          ca_names *text) {
    const ca_frame *cells = &file->source->cells;
    ca_column column;
    CA_TRY(require_column(file, key));
    CA_TRY(cells->read(cells, arena, ca_as_listed(cells->columns, key), &column));
    CA_TRY(ca_column_as_text(arena, &column));
    *text = column.text;
    const char *mark = NULL;
    int64_t marked = 0;
    for (int64_t cell = 0; cell < text->count; cell++) {
        const char *name = text->items[cell];
        if (name && !*name) {
            text->items[cell] = NULL;
        } else if (name && column.is_untyped && !column.is_quoted[cell] &&
                   ca_text_marks_gap(name)) {
            text->items[cell] = NULL;
            mark = marked++ ? mark : name;
        }
    }
    if (marked)
        ca_progress_note(run->context->progress,
                         "%s: the '%s' of %" PRId64 " cells is a mark such as %s, and counts as "
                         "missing; put it in quotes in the table if it is a name",
                         file->path, key, marked, mark);
    return CA_OK;
}

/* A file that a command added says itself which cells were excluded. */
static ca_status read_exclusions(ca_arena *arena, const ca_study_file *file,
                                 ca_selection *selection, bool is_query, ca_names *exclusions) {
    if (!selection)
        return ca_names_find(file->source->cells.columns, CA_EXCLUDED_COLUMN) < 0
                   ? CA_OK
                   : ca_study_column(arena, file, CA_EXCLUDED_COLUMN, exclusions);
    if (ca_selection_is_empty(selection))
        return CA_OK;
    exclusions->count = file->cells;
    CA_NEW(arena, exclusions->items, file->cells);
    return is_query ? CA_OK : ca_select_by_columns(selection, file, *exclusions);
}

static ca_status read_columns(ca_run *run, ca_arena *arena, const ca_study_file *file,
                              ca_selection *selection, bool is_query, ca_study_columns *columns) {
    const ca_names names = file->source->cells.columns;
    if (!file->input.label_key &&
        ca_option_find(run->command->groups, "label-key") == label_options) {
        char valid[1536];
        return ca_fail_usage(arena->error, "%s needs --label-key%s; %s has the columns %s",
                             run->command->about.name, names.count ? "" : " and --obs", file->path,
                             ca_names_preview(names, 60, valid, sizeof valid));
    }
    if (!file->input.batch && file->input.batch_key)
        CA_TRY(ca_study_groups(run, arena, file, file->input.batch_key, &columns->batches));
    CA_TRY(read_exclusions(arena, file, selection, is_query, &columns->exclusions));
    return ca_label_columns_read(run, arena, file, selection, columns);
}

/* The lineage is found on numbered cells, which are then numbered again without the others. */
static ca_status keep_subtree(ca_run *run, ca_arena *arena, ca_study_columns *columns,
                              ca_dataset *dataset) {
    bool *inside;
    const char *reason;
    CA_TRY(ca_select_subtree(run, dataset, &inside, &reason));
    for (int64_t at = 0; inside && at < dataset->file_count; at++) {
        const ca_study_file *file = &dataset->files[at];
        ca_names *exclusions = &columns[at].exclusions;
        if (!exclusions->count)
            CA_NEW(arena, exclusions->items, exclusions->count = file->cells);
        for (int64_t cell = 0; cell < file->cells; cell++)
            if (!inside[file->first + cell] && !exclusions->items[cell])
                exclusions->items[cell] = reason;
    }
    return inside ? ca_dataset_number(run->arena, columns, dataset) : CA_OK;
}

static ca_status report_exclusions(ca_run *run, const ca_dataset *dataset) {
    CA_ARENA(scratch, run->context->error);
    if (!dataset->exclusion_of)
        return CA_OK;
    int64_t *cells; /* the included ones come first */
    CA_NEW(&scratch, cells, dataset->exclusions.count + 1);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        cells[dataset->exclusion_of[cell] + 1]++;
    json_t *recorded = json_object();
    json_object_set_new(run->record, "excluded_cells", recorded);
    for (int64_t at = 0; at < dataset->exclusions.count; at++) {
        json_object_set_new(recorded, dataset->exclusions.items[at], json_integer(cells[at + 1]));
        ca_progress_note(run->context->progress, "%" PRId64 " cells are excluded (%s)",
                         cells[at + 1], dataset->exclusions.items[at]);
    }
    return cells[0] ? CA_OK : ca_fail_on_inputs(run, "every cell is excluded");
}

/* In a table, such a difference is a slip that cannot be seen. */
static void note_lookalikes(ca_run *run, ca_names labels) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int64_t at = 0; at < labels.count; at++) {
        char *plain = ca_name_plain(labels.items[at]);
        const char *other = g_hash_table_lookup(seen, plain);
        g_hash_table_replace(seen, plain, (void *)labels.items[at]);
        if (other) {
            ca_progress_note(run->context->progress,
                             "the labels '%s' and '%s' look alike, but count as two", other,
                             labels.items[at]);
            return;
        }
    }
}

static int64_t note_missing(ca_run *run, const ca_study_file *file, const char *key,
                            const int32_t *numbers) {
    int64_t missing = 0;
    for (int64_t cell = 0; key && cell < file->cells; cell++)
        missing += numbers[file->first + cell] < 0;
    if (missing)
        ca_progress_note(run->context->progress,
                         "%s: '%s' is missing for %" PRId64 " of %" PRId64 " cells", file->path,
                         key, missing, file->cells);
    return missing;
}

static json_t *text_or_null(const char *text) {
    return text ? ca_json_text(text) : json_null();
}

static void record_files(ca_run *run, const ca_dataset *dataset) {
    json_t *files = json_array();
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = &dataset->files[at];
        const ca_study_input *input = &file->input;
        const json_int_t no_label =
            note_missing(run, file, input->label_key, dataset->shown.label_of);
        const json_int_t no_batch =
            note_missing(run, file, input->batch_key, dataset->shown.batch_of);
        json_array_append_new(
            files, json_pack("{so ss sI so sI sI so sI so}", "path", ca_json_text(file->path),
                             "format", file->source->format, "cells", (json_int_t)file->cells,
                             "label_key", text_or_null(input->label_key), "missing_labels",
                             no_label, "missing_batches", no_batch, "obs", text_or_null(input->obs),
                             "cells_in_obs", (json_int_t)file->obs_matched, "covariates",
                             text_or_null(input->covariates)));
        json_object_set_new(json_array_get(files, at), "first_cell", json_integer(file->first));
    }
    json_object_set_new(run->record, "files", files);
}

ca_status ca_dataset_open(ca_run *run, const ca_input_settings *settings, const char *label_key,
                          ca_dataset *dataset) {
    CA_ARENA(scratch, run->context->error);
    CA_TRY(open_sources(run, settings, label_key, dataset));
    dataset->ignores_gene_case = g_strcmp0(settings->gene_map, "case") == 0;
    if (settings->gene_map && !dataset->ignores_gene_case) {
        CA_NEW(run->arena, dataset->orthologs, 1);
        CA_TRY(ca_orthologs_read(run->arena, settings->gene_map, dataset->orthologs));
    }
    ca_study_columns *columns;
    ca_selection *selection;
    CA_TRY(ca_selection_new(run, &scratch, &selection));
    CA_NEW(&scratch, columns, dataset->file_count);
    int64_t cells = 0;
    for (int64_t at = 0; at < dataset->file_count; at++) {
        ca_study_file *file = &dataset->files[at];
        cells += file->cells;
        if (cells > CA_MOST_CELLS)
            return ca_fail(scratch.error, "%s: with it there are more cells than the limit of %d",
                           file->path, CA_MOST_CELLS);
        CA_TRY(read_columns(run, &scratch, file, at < settings->added.count ? NULL : selection,
                            settings->is_query, &columns[at]));
        CA_TRY(ca_choose_layer(run, file));
    }
    dataset->cells = ca_my_cells(run->context, cells);
    CA_TRY(ca_dataset_number(run->arena, columns, dataset));
    if (!settings->added.count && !settings->is_query)
        CA_TRY(ca_label_columns_check(dataset));
    record_files(run, dataset);
    CA_TRY(ca_file_names_find(run, &dataset->file_names));
    if (!settings->is_query) {
        CA_TRY(ca_selection_check(run, selection));
        CA_TRY(keep_subtree(run, &scratch, columns, dataset));
    }
    CA_TRY(report_exclusions(run, dataset));
    CA_TRY(ca_covariates_read(run, settings->added.count, dataset));
    note_lookalikes(run, dataset->labels);
    return ca_carry_check(run, dataset);
}

ca_share ca_study_part(const ca_study_file *file, ca_share cells) {
    const int64_t first = ca_min(file->cells, ca_max(0, cells.first - file->first));
    const int64_t end = ca_min(file->cells, cells.first + cells.count - file->first);
    return (ca_share){first, ca_max(0, end - first), file->cells};
}

ca_status ca_dataset_names(const ca_dataset *dataset, ca_arena *arena, ca_cell_order order,
                           ca_share cells, ca_names *names) {
    *names = (ca_names){0};
    CA_NEW_UNSET(arena, names->items, cells.count);
    for (int64_t at = 0, first = 0; at < dataset->file_count; at++) {
        ca_study_file file = order == CA_BY_NUMBER ? *dataset->ordered[at] : dataset->files[at];
        file.first = first;
        first += file.cells;
        const ca_share part = ca_study_part(&file, cells);
        CA_TRY(ca_frame_pick_names(&file.source->cells, arena,
                                   (ca_picked){part.first, .count = part.count},
                                   names->items + names->count));
        names->count += part.count;
    }
    return CA_OK;
}

ca_status ca_dataset_gather_names(ca_comm *comm, ca_arena *arena, const ca_dataset *dataset,
                                  const int64_t *cells, int64_t count, ca_names *names) {
    CA_ARENA(scratch, comm->error);
    ca_names own = {0};
    int64_t *rows;
    CA_NEW_UNSET(&scratch, own.items, count);
    CA_NEW_UNSET(&scratch, rows, count);
    for (int64_t at = 0, next = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = dataset->ordered[at];
        ca_picked picked = {.listed = rows};
        for (; next < count && cells[next] < file->first + file->cells; next++)
            if (ca_share_holds(dataset->cells, cells[next]))
                rows[picked.count++] = cells[next] - file->first;
        CA_TRY(ca_frame_pick_names(&file->source->cells, &scratch, picked, own.items + own.count));
        own.count += picked.count;
    }
    return ca_comm_gather_names(comm, arena, own, 0, names);
}

/* The first file's width is the embedding's. */
static ca_status read_embedding(ca_run *run, const ca_dataset *dataset, const ca_study_file *file,
                                const char *key, ca_matrix *embedding) {
    CA_ARENA(scratch, run->context->error);
    ca_device *device = run->context->device;
    const ca_source *source = file->source;
    const ca_share part = ca_study_part(file, dataset->cells);
    float *rows;
    int64_t cols;
    CA_TRY(ca_source_require(source, "embedding", source->embeddings, key));
    CA_TRY(source->read_embedding(source, &scratch, ca_as_listed(source->embeddings, key),
                                  part.first, part.count, &rows, &cols));
    if (file == dataset->files)
        CA_TRY(ca_matrix_new(device, run->arena, dataset->cells.count, cols, NULL, embedding));
    if (cols != embedding->cols)
        return ca_fail(scratch.error, "%s: '%s' has %" PRId64 " columns, but %" PRId64 " in %s",
                       file->path, key, cols, embedding->cols, dataset->files[0].path);
    for (int64_t at = 0; at < part.count * cols; at++)
        if (!isfinite(rows[at]))
            return ca_fail(scratch.error, "%s: '%s' is NaN or infinite for cell %" PRId64,
                           file->path, key, part.first + at / cols + 1);
    if (part.count == 0)
        return CA_OK;
    const int64_t first = file->first + part.first - dataset->cells.first;
    return CA_PUT(device, CA_ROWS(*embedding, first, part.count), rows, part.count * cols);
}

ca_status ca_dataset_embedding(ca_run *run, const ca_dataset *dataset, const char *key,
                               ca_matrix *embedding) {
    for (int64_t at = 0; at < dataset->file_count; at++)
        CA_TRY(read_embedding(run, dataset, &dataset->files[at], key, embedding));
    return CA_OK;
}
