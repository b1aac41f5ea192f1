/* Opening a data set: the steps in their order, and what the user is told of them. */
#include "base/stop.h"
#include "dataset/open_steps.h"
#include "dataset/user_columns.h"

#include <inttypes.h>
#include <sys/stat.h>

/* More files than this are open only while they are read. Each takes a descriptor and a cache. */
enum { MOST_OPEN_FILES = 32 };

static ca_status refuse_repeated_files(const ca_dataset *dataset, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_dictionary *seen;
    CA_TRY(ca_dictionary_new(&scratch, &seen));
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const char *path = dataset->files[at].path;
        struct stat file = {0};
        ca_names parts;
        const bool is_file = !dataset->files[at].input.source;
        if (is_file) {
            CA_TRY(ca_source_files(&scratch, path, &parts));
            (void)stat(parts.count ? parts.items[0] : path, &file);
        }
        g_autofree char *identity =
            is_file ? g_strdup_printf("%ju %ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino)
                    : g_strdup_printf("%" PRId64, at);
        const int32_t first = ca_dictionary_add(seen, identity);
        if (first != at)
            return ca_fail(error, "%s: this file is given twice, also as %s", path,
                           dataset->files[first].path);
    }
    return CA_OK;
}

static ca_study_input with_options(ca_study_input input, const ca_dataset_settings *settings) {
    if (!input.batch && !input.batch_key)
        input.batch_key = settings->batch_key;
    input.label_key = input.label_key ? input.label_key : settings->label_key;
    input.layer = input.layer ? input.layer : settings->layer;
    input.covariates = input.covariates ? input.covariates : settings->covariates;
    input.obs = input.obs ? input.obs : settings->obs;
    input.cells_in = input.cells_in ? input.cells_in : settings->cells_in;
    return input;
}

static ca_status open_sources(const ca_context *context, ca_arena *arena, ca_dataset *dataset) {
    const ca_dataset_settings *settings = &dataset->settings;
    const ca_study_list added = settings->added;
    ca_study_list given = settings->studies;
    if (!given.count)
        CA_TRY(ca_study_list_read(arena, settings->arguments, context->progress, &given));
    dataset->file_count = added.count + given.count;
    CA_NEW(arena, dataset->files, dataset->file_count);
    ca_shelf *shelf = NULL;
    if (dataset->file_count > MOST_OPEN_FILES)
        CA_TRY(ca_shelf_new(arena, &shelf));
    for (int64_t at = 0; at < dataset->file_count; at++) {
        ca_study_file *file = &dataset->files[at];
        file->input = at < added.count ? added.items[at]
                                       : with_options(given.items[at - added.count], settings);
        file->path = file->input.path;
        if ((file->source = file->input.source))
            continue;
        CA_TRY(ca_stop_check(context->error));
        CA_TRY(shelf ? ca_shelf_open(arena, shelf, file->path, file->input.layer, &file->source)
                     : ca_source_open(arena, context->comm, file->path, file->input.layer,
                                      &file->source));
        file->input.layer = file->source->layer;
    }
    CA_TRY(refuse_repeated_files(dataset, context->error));
    CA_TRY(ca_dataset_read_obs(arena, dataset));
    CA_TRY(ca_dataset_orient(context, arena, settings->known_genes, dataset));
    for (int64_t at = 0; at < dataset->file_count; at++) {
        ca_study_file *file = &dataset->files[at];
        file->cells = file->source->cells.rows;
        if (file->cells == 0)
            return ca_fail(context->error, "%s: it has no cells", file->path);
    }
    return ca_dataset_attach_obs(context, arena, dataset);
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

static ca_status read_columns(const ca_context *context, ca_arena *arena, ca_dataset *dataset,
                              const ca_study_file *file, ca_selection *selection,
                              ca_study_columns *columns) {
    const ca_dataset_settings *settings = &dataset->settings;
    const ca_names names = file->source->cells.columns;
    if (!file->input.label_key && settings->labels_needed_by) {
        return ca_fail_usage(arena->error, "%s needs --label-key%s; %s has the columns %s",
                             settings->labels_needed_by, names.count ? "" : " and --obs",
                             file->path, CA_PREVIEW(names, 60, 1536));
    }
    if (!file->input.batch && file->input.batch_key)
        CA_TRY(ca_study_groups(context, arena, file, file->input.batch_key, &columns->batches));
    CA_TRY(read_exclusions(arena, file, selection, settings->reference, &columns->exclusions));
    return ca_label_columns_read(context, arena, dataset, file, selection, columns);
}

/* The lineage is found on numbered cells, which are then numbered again without the others. */
static ca_status keep_subtree(ca_arena *arena, ca_arena *scratch, ca_study_columns *columns,
                              ca_dataset *dataset) {
    bool *inside;
    const char *reason;
    CA_TRY(ca_select_subtree(arena, dataset, &inside, &reason));
    for (int64_t at = 0; inside && at < dataset->file_count; at++) {
        const ca_study_file *file = &dataset->files[at];
        ca_names *exclusions = &columns[at].exclusions;
        if (!exclusions->count)
            CA_NEW(scratch, exclusions->items, exclusions->count = file->cells);
        for (int64_t cell = 0; cell < file->cells; cell++)
            if (!inside[file->first + cell] && !exclusions->items[cell])
                exclusions->items[cell] = reason;
    }
    return inside ? ca_dataset_number(arena, columns, dataset) : CA_OK;
}

static ca_status count_exclusions(const ca_context *context, ca_arena *arena, ca_dataset *dataset) {
    if (!dataset->exclusion_of)
        return CA_OK;
    int64_t excluded = 0;
    CA_NEW(arena, dataset->excluded_cells, dataset->exclusions.count);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        if (ca_is_excluded(dataset, cell))
            dataset->excluded_cells[dataset->exclusion_of[cell]]++;
    for (int64_t at = 0; at < dataset->exclusions.count; at++) {
        excluded += dataset->excluded_cells[at];
        ca_progress_note(context->progress, "%" PRId64 " cells are excluded (%s)",
                         dataset->excluded_cells[at], dataset->exclusions.items[at]);
    }
    return excluded < dataset->cells.total
               ? CA_OK
               : ca_fail_on_dataset(context->error, dataset, "every cell is excluded");
}

/* In a table, such a difference is a slip that cannot be seen. */
static void note_lookalikes(const ca_context *context, ca_names labels) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int64_t at = 0; at < labels.count; at++) {
        char *plain = ca_name_plain(labels.items[at]);
        const char *other = g_hash_table_lookup(seen, plain);
        g_hash_table_replace(seen, plain, (void *)labels.items[at]);
        if (other) {
            ca_progress_note(context->progress,
                             "the labels '%s' and '%s' look alike, but count as two", other,
                             labels.items[at]);
            return;
        }
    }
}

static int64_t note_missing(const ca_context *context, const ca_study_file *file, const char *key,
                            const int32_t *numbers) {
    int64_t missing = 0;
    for (int64_t cell = 0; key && cell < file->cells; cell++)
        missing += numbers[file->first + cell] < 0;
    if (missing)
        ca_progress_note(context->progress,
                         "%s: '%s' is missing for %" PRId64 " of %" PRId64 " cells", file->path,
                         key, missing, file->cells);
    return missing;
}

static void count_missing(const ca_context *context, const ca_dataset *dataset) {
    for (int64_t at = 0; at < dataset->file_count; at++) {
        ca_study_file *file = &dataset->files[at];
        file->missing_labels =
            note_missing(context, file, file->input.label_key, dataset->shown.label_of);
        file->missing_batches =
            note_missing(context, file, file->input.batch_key, dataset->shown.batch_of);
    }
}

ca_status ca_dataset_open(const ca_context *context, ca_arena *arena,
                          const ca_dataset_settings *settings, ca_dataset *dataset) {
    CA_ARENA(scratch, context->error);
    *dataset = (ca_dataset){.settings = *settings};
    CA_TRY(ca_label_counts_new(arena, &dataset->unlabelled));
    CA_TRY(open_sources(context, arena, dataset));
    dataset->ignores_gene_case = g_strcmp0(settings->gene_map, "case") == 0;
    if (settings->gene_map && !dataset->ignores_gene_case) {
        CA_NEW(arena, dataset->orthologs, 1);
        CA_TRY(ca_orthologs_read(arena, settings->gene_map, dataset->orthologs));
    }
    ca_study_columns *columns;
    ca_selection *selection;
    CA_TRY(ca_selection_new(&scratch, settings, &selection));
    CA_NEW(&scratch, columns, dataset->file_count);
    int64_t cells = 0;
    for (int64_t at = 0; at < dataset->file_count; at++) {
        ca_study_file *file = &dataset->files[at];
        cells += file->cells;
        if (cells > CA_MOST_CELLS)
            return ca_fail(scratch.error, "%s: with it there are more cells than the limit of %d",
                           file->path, CA_MOST_CELLS);
        CA_TRY(read_columns(context, &scratch, dataset, file,
                            at < settings->added.count ? NULL : selection, &columns[at]));
        CA_TRY(ca_choose_layer(context, arena, file));
    }
    dataset->cells = ca_my_cells(context, cells);
    CA_TRY(ca_dataset_number(arena, columns, dataset));
    if (!settings->added.count && !settings->reference)
        CA_TRY(ca_label_columns_check(dataset));
    count_missing(context, dataset);
    CA_TRY(ca_file_names_find(arena, dataset, &dataset->file_names));
    if (!settings->reference) {
        CA_TRY(ca_selection_check(context, selection));
        CA_TRY(keep_subtree(arena, &scratch, columns, dataset));
    }
    CA_TRY(count_exclusions(context, arena, dataset));
    CA_TRY(ca_covariates_read(context, arena, dataset));
    note_lookalikes(context, dataset->labels);
    CA_TRY(ca_user_columns_check(dataset, scratch.error));
    return settings->pools_sorted_strata ? ca_covariates_pool_sorted(context, arena, dataset)
                                         : CA_OK;
}
