#include "expression/measured_genes.h"

#include "dataset/dataset.h"

#include <stdlib.h>
#include <string.h>

/* Each cell's set, counted from 1; and for each gene, a 0 or a 1 for each set. */
#define SET_COLUMN "gene_set"
#define FLAGS_COLUMN "in_gene_sets"

static bool is_stored(const ca_study_file *file) {
    return ca_names_find(file->layer.genes.columns, FLAGS_COLUMN) >= 0 &&
           ca_names_find(file->source->cells.columns, SET_COLUMN) >= 0;
}

ca_status ca_measured_store(ca_h5ad_writer *writer, const ca_coverage *coverage, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_names numbers = {.count = coverage->sets}, flags = {.count = coverage->genes};
    char *text;
    CA_NEW(&scratch, numbers.items, numbers.count);
    CA_NEW(&scratch, flags.items, flags.count);
    CA_NEW(&scratch, text, coverage->genes * (coverage->sets + 1));
    for (int set = 0; set < coverage->sets; set++)
        CA_FORMAT(&scratch, numbers.items[set], "%d", set + 1);
    for (int64_t gene = 0; gene < coverage->genes; gene++, text++) {
        flags.items[gene] = text;
        for (int64_t set = 0; set < coverage->sets; set++)
            *text++ = ca_gene_set(coverage, set)[gene] ? '1' : '0';
    }
    CA_TRY(ca_h5ad_add_categories(writer, SET_COLUMN, numbers, coverage->set_of));
    return ca_h5ad_name_genes(writer, FLAGS_COLUMN, flags);
}

static ca_status refuse_stored(const ca_study_file *file) {
    return ca_fail(file->source->error,
                   "%s: the columns '" SET_COLUMN "' and '" FLAGS_COLUMN
                   "', which say what each cell measured, do not agree",
                   file->path);
}

/* For each of the file's columns, a character for each of its sets. */
static ca_status read_flags(ca_arena *arena, const ca_study_file *file, ca_names *flags) {
    const ca_frame *frame = &file->layer.genes;
    if (is_stored(file)) {
        CA_TRY(ca_frame_text(frame, arena, FLAGS_COLUMN, flags));
        for (int64_t at = 0; at < flags->count; at++)
            if (!flags->items[at] || strlen(flags->items[at]) != strlen(flags->items[0]))
                return refuse_stored(file);
        return CA_OK;
    }
    bool *is_filtered = NULL;
    if (strcmp(file->layer.name, "X") == 0)
        CA_TRY(ca_find_filtered_genes(arena, frame, &is_filtered));
    CA_NEW_UNSET(arena, flags->items, flags->count = frame->rows);
    for (int64_t at = 0; at < frame->rows; at++)
        flags->items[at] = is_filtered && is_filtered[at] ? "0" : "1";
    return CA_OK;
}

static ca_status number_cells(const ca_study_file *file, int64_t first_set, int64_t sets,
                              int32_t *set_of) {
    CA_ARENA(scratch, file->source->error);
    ca_names numbers = {0};
    if (is_stored(file))
        CA_TRY(ca_frame_text(&file->source->cells, &scratch, SET_COLUMN, &numbers));
    for (int64_t cell = 0; cell < file->cells; cell++) {
        const char *text = numbers.count ? numbers.items[cell] : "1";
        const int64_t number = text ? strtol(text, NULL, 10) : 0;
        if (number < 1 || number > sets)
            return refuse_stored(file);
        set_of[file->first + cell] = (int32_t)(first_set + number - 1);
    }
    return CA_OK;
}

/* Appends a file's sets, unless they are those of the file before it, as in a cohort. */
static ca_status add_file(const ca_study_file *file, const int32_t *gene_of, GString *all,
                          ca_coverage *coverage) {
    CA_ARENA(scratch, file->source->error);
    ca_names flags;
    ca_coverage own = {.genes = coverage->genes};
    CA_TRY(read_flags(&scratch, file, &flags));
    own.sets = (int64_t)strlen(flags.items[0]);
    const size_t bytes = (size_t)(own.sets * own.genes);
    CA_NEW(&scratch, own.measured, own.sets * own.genes);
    for (int64_t column = 0; column < flags.count; column++)
        for (int64_t set = 0; gene_of[column] >= 0 && set < own.sets; set++)
            ca_gene_set(&own, set)[gene_of[column]] |= flags.items[column][set] == '1';
    if (all->len < bytes || memcmp(all->str + all->len - bytes, own.measured, bytes) != 0) {
        g_string_append_len(all, (const char *)own.measured, (gssize)bytes);
        coverage->sets += own.sets;
    }
    return number_cells(file, coverage->sets - own.sets, own.sets, coverage->set_of);
}

ca_status ca_measured_find(ca_arena *arena, const ca_dataset *dataset, const ca_gene_map *maps,
                           int64_t genes, ca_coverage *coverage) {
    g_autoptr(GString) all = g_string_new("");
    *coverage = (ca_coverage){.genes = genes};
    CA_NEW_UNSET(arena, coverage->set_of, dataset->cells.total);
    for (ca_study_file **file = dataset->ordered; file < dataset->ordered + dataset->file_count;
         file++)
        CA_TRY(add_file(*file, maps[*file - dataset->files].gene_of, all, coverage));
    CA_NEW_UNSET(arena, coverage->measured, coverage->sets * genes);
    memcpy(coverage->measured, all->str, all->len);
    return ca_coverage_tidy(coverage, dataset->cells.total, arena->error);
}
