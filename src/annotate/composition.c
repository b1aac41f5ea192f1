#include "annotate/tables.h"

#include "io/table.h"

#include <string.h>

/* With more samples than this, rows of zeros are left out. */
enum { MOST_FULL_SAMPLES = 10000 };

/* Cells by their labels, and by their best labels. */
typedef struct {
    int64_t cells, best;
} tally;

typedef struct {
    const ca_taxonomy *taxonomy;
    ca_names names, samples;
    ca_sample_traits traits;
    ca_table_writer *table;
    int32_t levels, *depth;
    bool *is_end; /* a cell's label may be this very node */
    bool has_zeros;
    tally *at, *within; /* one sample's, by node */
} counter;

static void write_row(const counter *self, int32_t sample, int32_t level, int32_t node, tally found,
                      int64_t total) {
    if (!self->has_zeros && !found.cells && !found.best)
        return;
    ca_table_text(self->table, sample < 0 ? "" : self->samples.items[sample]);
    ca_table_integer(self->table, level);
    ca_table_text(self->table, self->taxonomy->ids.items[node]);
    ca_table_text(self->table, self->names.items[node]);
    ca_table_integer(self->table, found.cells);
    ca_table_real(self->table, (double)found.cells / (double)total);
    ca_table_integer(self->table, found.best);
    if (self->taxonomy->terms.count)
        ca_table_text(self->table, self->taxonomy->terms.items[node]);
    for (int64_t at = 0; at < self->traits.columns.count; at++) {
        const char *value = sample < 0 ? NULL : self->traits.values[at][sample];
        ca_table_text(self->table, value ? value : "");
    }
}

/* A level has its own nodes with all below them, and the cells whose labels end higher up. */
static void write_sample(const counter *self, int32_t sample, int64_t total) {
    const int32_t nodes = (int32_t)self->names.count;
    memset(self->within, 0, (size_t)nodes * sizeof(tally));
    for (int32_t node = 0; node < nodes; node++)
        for (int32_t above = node; above >= 0; above = self->taxonomy->parent[above]) {
            self->within[above].cells += self->at[node].cells;
            self->within[above].best += self->at[node].best;
        }
    for (int32_t level = 1; level <= self->levels; level++) {
        for (int32_t node = 1; node < nodes; node++)
            if (self->depth[node] == level || (self->depth[node] < level && self->is_end[node]))
                write_row(self, sample, level, node,
                          (self->depth[node] == level ? self->within : self->at)[node], total);
        write_row(self, sample, level, CA_ROOT, self->at[CA_ROOT], total);
    }
    memset(self->at, 0, (size_t)nodes * sizeof(tally));
}

static ca_status make_header(ca_arena *arena, const counter *self, ca_names *header) {
    const char *own[] = {"sample", "level", "node",       "label",
                         "cells",  "share", "best_cells", "term"};
    ca_dictionary *names;
    CA_TRY(ca_dictionary_new(arena, &names));
    for (int at = 0; at < CA_COUNT(own) - !self->taxonomy->terms.count; at++)
        ca_dictionary_add(names, own[at]);
    for (int64_t at = 0; at < self->traits.columns.count; at++) {
        g_autoptr(GString) name = g_string_new(self->traits.columns.items[at]);
        while (ca_dictionary_find(names, name->str) >= 0)
            g_string_prepend(name, "input_");
        ca_dictionary_add(names, name->str);
    }
    *header = ca_dictionary_names(names);
    return CA_OK;
}

static ca_status start(ca_arena *arena, ca_output *output, const ca_model *model,
                       const ca_labelling *labelling, int64_t cells, counter *self) {
    ca_names header;
    const char *path;
    const ca_taxonomy *taxonomy = self->taxonomy = &model->taxonomy;
    const int64_t nodes = taxonomy->ids.count;
    self->levels = ca_taxonomy_levels(taxonomy);
    CA_NEW(arena, self->depth, nodes);
    CA_NEW(arena, self->is_end, nodes);
    CA_NEW(arena, self->at, nodes);
    CA_NEW(arena, self->within, nodes);
    for (int32_t node = 1; node < nodes; node++)
        for (int32_t above = node; above != CA_ROOT; above = taxonomy->parent[above])
            self->depth[node]++;
    for (int64_t type = 0; type < model->labels.count; type++)
        self->is_end[model->label_nodes[type]] = true;
    for (int64_t cell = 0; cell < cells; cell++)
        self->is_end[labelling->node[cell]] = true;
    CA_TRY(ca_output_path(output, "counts.tsv", &path));
    CA_TRY(make_header(arena, self, &header));
    return ca_table_create(arena, path, header, &self->table);
}

/* Samples go by their first cells, in input order. Group 0 is that of the cells without one. */
ca_status ca_output_composition(ca_output *output, const ca_annotated *annotated, ca_error *error) {
    CA_ARENA(scratch, error);
    const ca_dataset *dataset = annotated->query.dataset;
    const ca_model *model = annotated->model;
    const ca_labelling *labelling = &annotated->labelling;
    const ca_groups *samples = &annotated->samples;
    const int64_t cells = dataset->cells.total, groups = samples->names.count + 1;
    counter self = {.names = annotated->names,
                    .samples = samples->names,
                    .has_zeros = samples->names.count <= MOST_FULL_SAMPLES};
    int32_t *group_of;
    int64_t *starts, *order;
    bool *is_written;
    CA_TRY(ca_sample_traits_find(&scratch, dataset, samples, &self.traits));
    CA_TRY(start(&scratch, output, model, labelling, cells, &self));
    CA_NEW_UNSET(&scratch, group_of, cells);
    CA_NEW(&scratch, is_written, groups);
    for (int64_t cell = 0; cell < cells; cell++)
        group_of[cell] = ca_is_counted(labelling->reason[cell]) ? samples->group_of[cell] + 1 : -1;
    CA_TRY(ca_list_by_group(&scratch, group_of, cells, groups, &starts, &order));
    for (const ca_study_file *file = dataset->files; file < dataset->files + dataset->file_count;
         file++)
        for (int64_t cell = file->first; cell < file->first + file->cells; cell++) {
            const int32_t group = group_of[cell];
            if (group < 0 || is_written[group])
                continue;
            is_written[group] = true;
            for (int64_t at = starts[group]; at < starts[group + 1]; at++) {
                self.at[labelling->node[order[at]]].cells++;
                self.at[model->label_nodes[labelling->best[order[at]]]].best++;
            }
            write_sample(&self, group - 1, starts[group + 1] - starts[group]);
        }
    return ca_table_close(self.table);
}
