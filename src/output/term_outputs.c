#include "output/term_outputs.h"

#include "io/table.h"
#include "io/text_file.h"

static void write_term(ca_table_writer *table, const ca_ontology *ontology, int32_t term) {
    ca_table_text(table, term < 0 ? "" : ontology->ids.items[term]);
    ca_table_text(table, term < 0 ? "" : ontology->names.items[term]);
}

ca_status ca_output_disagreements(ca_run *run, ca_output *output, const ca_termed_tree *termed) {
    CA_ARENA(scratch, run->context->error);
    const char *header[] = {"node",       "name",       "batch",      "label",
                            "term",       "term_name",  "in_tree",    "in_ontology",
                            "other_node", "other_name", "other_term", "other_term_name",
                            "same_batch"};
    const char *words[] = {"equal", "under", "above", "apart"}, *path;
    ca_disagreement *found;
    int64_t count;
    ca_names ids, names;
    ca_table_writer *table;
    CA_TRY(ca_tree_disagreements(&scratch, termed, &found, &count));
    CA_TRY(ca_tree_names(&scratch, termed->tree, &ids, &names));
    CA_TRY(ca_output_path(output, "disagreements.tsv", &path));
    CA_TRY(ca_table_create(&scratch, path, (ca_names){header, CA_COUNT(header)}, &table));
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
    json_object_set_new(json_object_get(run->record, "ontology"), "disagreements",
                        json_integer(count));
    if (count)
        ca_progress_note(run->context->progress,
                         "places where the tree and the ontology disagree: %lld; see "
                         "disagreements.tsv",
                         (long long)count);
    return ca_table_close(table);
}

ca_status ca_output_ontology(ca_run *run, ca_output *output, const char *path) {
    CA_ARENA(scratch, run->context->error);
    const char *text, *copy;
    CA_TRY(ca_text_read(&scratch, path, &text));
    CA_TRY(ca_output_path(output, CA_ONTOLOGY_FILE, &copy));
    return ca_text_write(copy, text, scratch.error);
}

ca_status ca_term_columns(ca_arena *arena, const ca_taxonomy *taxonomy, const char *name,
                          const int32_t *node_of, int64_t cells, ca_cell_column *columns,
                          int64_t *count) {
    if (!taxonomy->terms.count)
        return CA_OK;
    ca_cell_column *ids = &columns[(*count)++], *names = &columns[(*count)++];
    int32_t *code_of, *codes;
    *ids = *names = (ca_cell_column){.name = name};
    CA_FORMAT(arena, names->name, "%s_name", name);
    CA_NEW(arena, ids->categories.items, taxonomy->ids.count);
    CA_NEW(arena, names->categories.items, taxonomy->ids.count);
    CA_NEW(arena, code_of, taxonomy->ids.count);
    CA_NEW_UNSET(arena, codes, cells);
    for (int32_t node = 0; node < taxonomy->ids.count; node++) {
        int32_t above = node;
        while (above >= 0 && !*taxonomy->terms.items[above])
            above = taxonomy->parent[above];
        code_of[node] = above < 0 ? -1 : (int32_t)ids->categories.count;
        if (above >= 0) {
            ids->categories.items[ids->categories.count++] = taxonomy->terms.items[above];
            names->categories.items[names->categories.count++] = taxonomy->term_names.items[above];
        }
    }
    for (int64_t cell = 0; cell < cells; cell++)
        codes[cell] = node_of[cell] < 0 ? -1 : code_of[node_of[cell]];
    ids->codes = names->codes = codes;
    return CA_OK;
}
