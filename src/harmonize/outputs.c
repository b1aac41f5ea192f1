#include "harmonize/outputs.h"

#include "io/table.h"
#include "io/tree_file.h"
#include "tree/naming.h"

static ca_status write_tree(ca_output *output, const ca_tree_settings *settings,
                            const ca_labelled *labelled, const ca_built_tree *built,
                            ca_error *error) {
    const char *path;
    CA_TRY(ca_output_path(output, "tree.tsv", &path));
    CA_TRY(ca_tree_write_table(&built->tree, path, error));
    CA_TRY(ca_output_path(output, "tree.txt", &path));
    CA_TRY(ca_tree_write_text(&built->tree, path, error));
    CA_TRY(ca_output_path(output, "tree.nwk", &path));
    CA_TRY(ca_tree_write_newick(&built->tree, path, error));
    CA_TRY(ca_output_path(output, "relations.tsv", &path));
    CA_TRY(ca_write_relations(path, settings, labelled, built, error));
    if (!settings->writes_features)
        return CA_OK;
    CA_TRY(ca_output_path(output, "clues.tsv", &path));
    return ca_write_pair_features(path, built, error);
}

enum { LEAF_COLUMNS = 5 + CA_TERM_COLUMNS };

static ca_status add_leaves(ca_arena *arena, const ca_taxonomy *taxonomy, const ca_leaves *leaves,
                            int64_t cells, ca_cell_column *columns, int64_t *count) {
    static const char *answers[] = {"no", "yes"};
    columns[(*count)++] = (ca_cell_column){"leaf", taxonomy->names, .codes = leaves->leaf};
    columns[(*count)++] = (ca_cell_column){"leaf_confidence", .numbers = leaves->confidence};
    columns[(*count)++] = (ca_cell_column){"doubt", .numbers = leaves->doubt};
    columns[(*count)++] = (ca_cell_column){"doubted", {answers, 2}, .codes = leaves->is_doubted};
    columns[(*count)++] = (ca_cell_column){"best_label", taxonomy->names, .codes = leaves->best};
    return ca_term_columns(arena, taxonomy, "leaf_term", leaves->leaf, cells, columns, count);
}

static ca_status make_columns(ca_arena *arena, const ca_harmonized *result, const ca_leaves *leaves,
                              ca_cell_column **columns, int64_t *count) {
    const ca_dataset *dataset = &result->dataset;
    const ca_tree *tree = &result->built.tree;
    const int64_t cells = dataset->cells.total;
    ca_taxonomy taxonomy;
    int32_t *node_of;
    CA_TRY(ca_taxonomy_of_tree(arena, tree, &taxonomy));
    const ca_names ids = taxonomy.ids, names = taxonomy.names;
    const int32_t levels = ca_taxonomy_levels(&taxonomy);
    CA_TRY(ca_tree_nodes_of(arena, tree, result->annotations.annotation_of, cells, &node_of));
    CA_NEW(arena, *columns, 3 + levels + CA_TERM_COLUMNS + LEAF_COLUMNS);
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
    return leaves->leaf ? add_leaves(arena, &taxonomy, leaves, cells, *columns, count) : CA_OK;
}

/* Gives rank 0 each node's markers too. */
static ca_status write_markers(const ca_context *context, ca_arena *arena, ca_output *output,
                               const ca_tree *tree, const ca_labelled *labelled,
                               const ca_label_means *profiles, ca_node_markers **markers) {
    CA_ARENA(scratch, context->error);
    *markers = NULL;
    if (!profiles->genes.count)
        return CA_OK;
    ca_comm *comm = context->comm;
    CA_TRY(ca_find_markers(comm, arena, tree, labelled, markers));
    if (comm->rank != 0)
        return CA_OK;
    const char *header[] = {"node", "name", "gene", "symbol", "effect", "least_effect", "studies"};
    ca_names ids, names;
    ca_table_writer *table;
    CA_TRY(ca_tree_names(&scratch, tree, &ids, &names));
    CA_TRY(ca_output_table(output, &scratch, "markers.tsv", CA_NAMES(header), &table));
    for (int32_t node = 1; node < tree->nodes; node++)
        for (int32_t at = 0; at < (*markers)[node].count; at++) {
            const ca_marker *marker = &(*markers)[node].markers[at];
            ca_table_text(table, ids.items[node]);
            ca_table_text(table, names.items[node]);
            ca_table_text(table, profiles->genes.items[marker->gene]);
            ca_table_text(table, profiles->symbols.items[marker->gene]);
            ca_table_real(table, marker->effect);
            ca_table_real(table, marker->least_effect);
            ca_table_integer(table, marker->studies);
        }
    return ca_table_close(table);
}

static void write_term(ca_table_writer *table, const ca_ontology *ontology, int32_t term) {
    ca_table_text(table, term < 0 ? "" : ontology->ids.items[term]);
    ca_table_text(table, term < 0 ? "" : ontology->names.items[term]);
}

static ca_status write_disagreements(const ca_context *context, ca_output *output,
                                     const ca_harmonized *result) {
    CA_ARENA(scratch, context->error);
    const char *header[] = {"node",       "name",       "batch",      "label",
                            "term",       "term_name",  "in_tree",    "in_ontology",
                            "other_node", "other_name", "other_term", "other_term_name",
                            "same_batch"};
    const char *words[] = {"equal", "under", "above", "apart"};
    const ca_termed_tree *termed = &result->termed;
    const ca_disagreement *found = result->disagreements;
    const int64_t count = result->disagreement_count;
    ca_names ids, names;
    ca_table_writer *table;

    CA_TRY(ca_tree_names(&scratch, termed->tree, &ids, &names));
    CA_TRY(ca_output_table(output, &scratch, "disagreements.tsv", CA_NAMES(header), &table));
    for (const ca_disagreement *row = found; row < found + count; row++) {
        const bool is_node = row->annotation < 0;
        ca_table_text(table, ids.items[row->node]);
        ca_table_text(table, names.items[row->node]);
        ca_table_text(table, is_node ? "" : termed->tree->annotations[row->annotation].batch);
        ca_table_text(table, is_node ? "" : termed->tree->annotations[row->annotation].label);
        write_term(table, termed->ontology,
                   is_node ? termed->node_terms[row->node] : termed->term_of[row->annotation]);
        ca_table_text(table, words[row->in_tree]);
        ca_table_text(table, words[row->in_ontology]);
        ca_table_text(table, ids.items[row->other]);
        ca_table_text(table, names.items[row->other]);
        write_term(table, termed->ontology, termed->node_terms[row->other]);
        ca_table_text(table, !is_node ? "" : row->share_batch ? "yes" : "no");
    }

    if (count)
        ca_progress_note(context->progress,
                         "places where the tree and the ontology disagree: %lld; see "
                         "disagreements.tsv",
                         (long long)count);
    return ca_table_close(table);
}

static ca_status write_cells(const ca_context *context, ca_output *output,
                             const ca_harmonized *result, const ca_leaves *leaves) {
    CA_ARENA(scratch, context->error);
    ca_cell_column *columns = NULL;
    int64_t count = 0;
    if (context->comm->rank == 0)
        CA_TRY(make_columns(&scratch, result, leaves, &columns, &count));
    return ca_output_embedded_cells(context, output, &result->dataset, columns, count,
                                    result->embedding.rows, true);
}

ca_status ca_harmonized_write(const ca_context *context, ca_arena *arena, ca_output *output,
                              const ca_harmonized *result, const ca_leaves *leaves,
                              ca_node_markers **markers) {
    const ca_labelled *labelled = &result->annotations.labelled;
    ca_progress_stage(context->progress, "Writing");
    CA_TRY(write_markers(context, arena, output, &result->built.tree, labelled, &result->means,
                         markers));
    if (context->comm->rank == 0)
        CA_TRY(
            write_tree(output, &result->settings.tree, labelled, &result->built, context->error));
    if (result->terms.path)
        CA_TRY(write_disagreements(context, output, result));
    return write_cells(context, output, result, leaves);
}
