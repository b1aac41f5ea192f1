#include "harmonize/tree_outputs.h"

#include "harmonize/relations.h"
#include "io/tree_file.h"
#include "output/term_outputs.h"

ca_status ca_output_tree(ca_output *output, const ca_tree_settings *settings,
                         const ca_labelled *labelled, const ca_built_tree *built, ca_error *error) {
    const char *path;
    CA_TRY(ca_output_path(output, "tree.tsv", &path));
    CA_TRY(ca_tree_write_table(&built->tree, path, error));
    CA_TRY(ca_output_path(output, "tree.txt", &path));
    CA_TRY(ca_tree_write_text(&built->tree, path, error));
    CA_TRY(ca_output_path(output, "tree.nwk", &path));
    CA_TRY(ca_tree_write_newick(&built->tree, path, error));
    CA_TRY(ca_output_path(output, "relations.tsv", &path));
    CA_TRY(ca_write_relations(path, settings, labelled, built, error));
    if (!settings->write_clues)
        return CA_OK;
    CA_TRY(ca_output_path(output, "clues.tsv", &path));
    return ca_write_clues(path, built, error);
}

static ca_status make_columns(ca_arena *arena, const ca_dataset *dataset,
                              const int32_t *annotation_of, const ca_tree *tree,
                              ca_cell_columns further, ca_cell_column **columns, int64_t *count) {
    const int64_t cells = dataset->cells.total;
    ca_taxonomy taxonomy;
    int32_t *node_of;
    CA_TRY(ca_taxonomy_of_tree(arena, tree, &taxonomy));
    const ca_names ids = taxonomy.ids, names = taxonomy.names;
    const int32_t levels = ca_taxonomy_levels(&taxonomy);
    CA_NEW_UNSET(arena, node_of, cells);
    for (int64_t cell = 0; cell < cells; cell++)
        node_of[cell] = annotation_of[cell] < 0 ? -1 : tree->node_of[annotation_of[cell]];
    CA_NEW(arena, *columns, 3 + levels + CA_TERM_COLUMNS + further.count);
    (*columns)[0] =
        (ca_cell_column){"label", dataset->shown.labels, .codes = dataset->shown.label_of};
    (*columns)[1] = (ca_cell_column){"node", ids, .codes = node_of};
    (*columns)[2] = (ca_cell_column){"harmonized", names, .codes = node_of};
    for (int32_t level = 1; level <= levels; level++) {
        ca_cell_column *column = &(*columns)[2 + level];
        *column = (ca_cell_column){.categories = names, .not_in_table = true};
        CA_FORMAT(arena, column->name, "level%d", level);
        CA_TRY(ca_taxonomy_lift(arena, &taxonomy, node_of, cells, level, &column->codes));
    }
    *count = 3 + levels;
    CA_TRY(ca_term_columns(arena, &taxonomy, "term", node_of, cells, *columns, count));
    for (int64_t at = 0; at < further.count; at++)
        (*columns)[(*count)++] = further.items[at];
    return CA_OK;
}

ca_status ca_output_harmonized(ca_run *run, ca_output *output, const ca_dataset *dataset,
                               const int32_t *annotation_of, const ca_tree *tree,
                               ca_cell_columns further, ca_matrix embedding) {
    CA_ARENA(scratch, run->context->error);
    ca_cell_column *columns = NULL;
    int64_t count = 0;
    if (run->context->comm->rank == 0)
        CA_TRY(make_columns(&scratch, dataset, annotation_of, tree, further, &columns, &count));
    ca_cell_matrix matrix;
    CA_TRY(ca_embedding_for_output(run->context->device, &scratch, embedding, &matrix));
    return ca_output_cells(run, output, dataset, columns, count, &matrix, true);
}
