/* Columns, such as donor and assay, whose effects are removed along with those of the batches. */
#include "dataset/open_steps.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_STRATA = 2000 };

/* A column with more values than both of these allow names cells or measures them. */
enum { FEW_VALUES = 20, CELLS_A_VALUE = 10 };

static ca_status split_names(ca_arena *arena, const char *list, ca_names *names) {
    g_auto(GStrv) parts = g_strsplit(list ? list : "", ",", -1);
    *names = (ca_names){0};
    CA_NEW(arena, names->items, g_strv_length(parts));
    for (char **part = parts; *part; part++)
        if (*g_strstrip(*part))
            CA_FORMAT(arena, names->items[names->count++], "%s", *part);
    return CA_OK;
}

/* Whole numbers may name donors, if they are few. */
static ca_status check_values(const ca_study_file *file, const char *key, ca_names values,
                              ca_error *error) {
    bool is_numeric = true, has_fraction = false;
    for (int64_t at = 0; at < values.count && is_numeric; at++) {
        char *end;
        const double number = g_ascii_strtod(values.items[at], &end);
        is_numeric = !*end;
        has_fraction |= isfinite(number) && number != floor(number);
    }
    if (!(is_numeric && has_fraction) &&
        values.count <= ca_max(FEW_VALUES, file->included / CELLS_A_VALUE))
        return CA_OK;
    return ca_fail(error,
                   "%s: the covariate '%s' %s, with %" PRId64 " values in %" PRId64
                   " cells (%s); --covariates takes categories, such as donors or assays",
                   file->path, key, is_numeric ? "is numeric" : "is too fine", values.count,
                   file->included, CA_PREVIEW(values, 3, 256));
}

static ca_status check_column(const ca_context *context, const ca_dataset *dataset,
                              const ca_study_file *file, const char *key, ca_names text) {
    CA_ARENA(scratch, context->error);
    ca_dictionary *values;
    int64_t missing = 0;
    CA_TRY(ca_dictionary_new(&scratch, &values));
    for (int64_t cell = 0; cell < file->cells; cell++) {
        if (ca_is_excluded(dataset, file->first + cell))
            continue;
        if (text.items[cell])
            ca_dictionary_add(values, text.items[cell]);
        missing += !text.items[cell];
    }
    if (missing)
        ca_progress_note(context->progress,
                         "%s: '%s' is missing for %" PRId64
                         " cells, which count as one value of it",
                         file->path, key, missing);
    return check_values(file, key, ca_dictionary_names(values), scratch.error);
}

/* Groups of cells while they are numbered. Each is known by its batch and its values. */
typedef struct {
    ca_dictionary *keys;
    int32_t *group_of;
} numbering;

/* An excluded cell joins a group, but founds none. So all included cells must come first. */
static void number_cell(const numbering *groups, int64_t cell, const char *key, bool is_excluded) {
    groups->group_of[cell] =
        is_excluded ? ca_dictionary_find(groups->keys, key) : ca_dictionary_add(groups->keys, key);
}

static void number_file(const ca_dataset *dataset, const ca_study_file *file,
                        const ca_names *columns, int64_t count, bool excluded,
                        const numbering *donors, const numbering *strata) {
    g_autoptr(GString) key = g_string_new("");
    for (int64_t at = 0, cell = file->first; at < file->cells; at++, cell++) {
        if (dataset->batch_of[cell] < 0)
            donors->group_of[cell] = strata->group_of[cell] = -1;
        if (dataset->batch_of[cell] < 0 || ca_is_excluded(dataset, cell) != excluded)
            continue;
        g_string_printf(key, "%d", dataset->batch_of[cell]);
        for (int64_t column = 0; column < ca_max(1, count); column++) {
            g_string_append_c(key, '\x1f');
            if (column < count && columns[column].items[at])
                g_string_append(key, columns[column].items[at]);
            if (column == 0)
                number_cell(donors, cell, key->str, excluded);
        }
        number_cell(strata, cell, key->str, excluded);
    }
}

static ca_status number_files(const ca_context *context, ca_arena *arena, ca_dataset *dataset) {
    CA_ARENA(scratch, context->error);
    numbering donors, strata;
    ca_names *keys, **columns; /* by file */
    CA_TRY(ca_dictionary_new(&scratch, &donors.keys));
    CA_TRY(ca_dictionary_new(&scratch, &strata.keys));
    CA_NEW_UNSET(arena, donors.group_of, dataset->cells.total);
    CA_NEW_UNSET(arena, strata.group_of, dataset->cells.total);
    CA_NEW(&scratch, keys, dataset->file_count);
    CA_NEW(&scratch, columns, dataset->file_count);
    for (int64_t at = 0; at < dataset->file_count; at++) {
        const ca_study_file *file = dataset->ordered[at];
        CA_TRY(split_names(&scratch, file->input.covariates, &keys[at]));
        CA_NEW(&scratch, columns[at], keys[at].count);
        for (int64_t key = 0; key < keys[at].count; key++) {
            CA_TRY(
                ca_study_groups(context, &scratch, file, keys[at].items[key], &columns[at][key]));
            if (file - dataset->files >= dataset->settings.added.count)
                CA_TRY(check_column(context, dataset, file, keys[at].items[key], columns[at][key]));
        }
    }
    for (int excluded = 0; excluded < 2; excluded++)
        for (int64_t at = 0; at < dataset->file_count; at++)
            number_file(dataset, dataset->ordered[at], columns[at], keys[at].count, excluded,
                        &donors, &strata);
    dataset->donors = (ca_grouping){donors.group_of, ca_dictionary_names(donors.keys).count};
    dataset->strata = (ca_grouping){strata.group_of, ca_dictionary_names(strata.keys).count};
    return CA_OK;
}

ca_status ca_covariates_read(const ca_context *context, ca_arena *arena, ca_dataset *dataset) {
    dataset->donors = dataset->strata = (ca_grouping){dataset->batch_of, dataset->batches.count};
    bool any = false;
    for (int64_t at = 0; at < dataset->file_count; at++)
        any |= dataset->files[at].input.covariates != NULL;
    if (!any || !dataset->settings.reads_covariates)
        return CA_OK;
    CA_TRY(number_files(context, arena, dataset));
    if (dataset->strata.count > MOST_STRATA)
        return ca_fail_on_dataset(
            context->error, dataset,
            "the batches and --covariates part the cells into %" PRId64
            " groups, and the limit is %d; name fewer columns, or coarser ones",
            dataset->strata.count, MOST_STRATA);
    ca_progress_note(context->progress,
                     "the covariates part %" PRId64 " batches into %" PRId64 " groups",
                     dataset->batches.count, dataset->strata.count);
    dataset->listed_strata = dataset->strata.count;
    return CA_OK;
}

/* A sorted stratum has at least the first share in one label, and its batch less than the second.
 */
static const double SORTED_SHARE = 0.9, MIXED_SHARE = 0.7;

typedef struct {
    int32_t batch, label; /* the label that most of its cells have, if there is one */
    int64_t lead, labelled, alike;
} tally;

/* Boyer and Moore's majority vote. */
static ca_status tally_labels(ca_arena *arena, const ca_dataset *dataset, ca_grouping groups,
                              tally **tallies) {
    CA_NEW(arena, *tallies, groups.count);
    for (int pass = 0; pass < 2; pass++)
        for (int64_t cell = 0; cell < dataset->cells.total; cell++) {
            const int32_t label = dataset->label_of[cell];
            if (label < 0 || groups.group_of[cell] < 0)
                continue;
            tally *own = *tallies + groups.group_of[cell];
            if (pass == 0) {
                own->batch = dataset->batch_of[cell];
                own->label = own->lead ? own->label : label;
                own->lead += own->label == label ? 1 : -1;
            } else {
                own->labelled++;
                own->alike += own->label == label;
            }
        }
    return CA_OK;
}

static bool is_mostly(tally group, double share) {
    return group.labelled && (double)group.alike >= share * (double)group.labelled;
}

ca_status ca_covariates_pool_sorted(const ca_context *context, ca_arena *arena,
                                    ca_dataset *dataset) {
    CA_ARENA(scratch, context->error);
    const ca_grouping old = dataset->strata, batches = {dataset->batch_of, dataset->batches.count};
    if (old.count == batches.count)
        return CA_OK;
    tally *of_strata, *of_batches;
    int32_t *pools, *numbers, *group_of, count = 0, sorted = 0; /* pools count from 1 */
    CA_TRY(tally_labels(&scratch, dataset, old, &of_strata));
    CA_TRY(tally_labels(&scratch, dataset, batches, &of_batches));
    CA_NEW(&scratch, pools, batches.count);
    CA_NEW(&scratch, numbers, old.count);
    for (int64_t at = 0; at < old.count; at++) {
        const tally own = of_strata[at], whole = of_batches[own.batch];
        const bool is_sorted = is_mostly(own, SORTED_SHARE) &&
                               !(whole.label == own.label && is_mostly(whole, MIXED_SHARE));
        if (is_sorted && !pools[own.batch])
            pools[own.batch] = ++count;
        numbers[at] = is_sorted ? pools[own.batch] - 1 : count++;
        sorted += is_sorted;
    }
    dataset->sorted_strata = sorted;
    if (!sorted)
        return CA_OK;
    ca_progress_note(
        context->progress,
        "%d of those groups have nearly only one label, so they are not corrected one by one",
        sorted);
    CA_NEW_UNSET(arena, group_of, dataset->cells.total);
    for (int64_t cell = 0; cell < dataset->cells.total; cell++)
        group_of[cell] = old.group_of[cell] < 0 ? -1 : numbers[old.group_of[cell]];
    dataset->strata = (ca_grouping){group_of, count};
    return CA_OK;
}
