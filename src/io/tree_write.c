#include "io/table.h"
#include "io/tree_file.h"
#include "tree/outline.h"

#include <glib.h>
#include <math.h>

enum { STANDING_COLUMNS = 4 };

static void write_standing(ca_table_writer *writer, const ca_tree *tree, ca_names ids,
                           ca_standing standing) {
    const char *words[] = {"with", "under", "above", "beside"};
    const int32_t node = standing.rival < 0 ? CA_ROOT : tree->node_of[standing.rival];
    g_autofree char *place = g_strjoin(" ", words[standing.runner_up], ids.items[node], NULL);
    ca_table_real(writer, round(standing.support * 100) / 100);
    ca_table_text(writer, isnan(standing.margin) ? "" : place);
    ca_table_real(writer, round(standing.margin * 10) / 10);
    ca_table_text(writer, ca_conflict_name(standing.conflict));
}

static void write_terms(ca_table_writer *writer, ca_terms terms) {
    ca_table_text(writer, terms.id);
    ca_table_text(writer, terms.name);
    ca_table_text(writer, terms.own);
}

static void write_row(ca_table_writer *writer, const char *id, const char *parent,
                      ca_annotation annotation, const char *name) {
    ca_table_text(writer, id);
    ca_table_text(writer, parent);
    ca_table_text(writer, annotation.batch);
    ca_table_text(writer, annotation.label);
    ca_table_text(writer, name);
    ca_table_integer(writer, annotation.cells);
}

static void finish_lineage(ca_table_writer *writer, const ca_tree *tree, int32_t node) {
    const ca_lineage *own = tree->lineages ? &tree->lineages[node] : NULL;
    for (int column = 0; tree->standings && column < STANDING_COLUMNS; column++)
        ca_table_text(writer, "");
    if (tree->terms)
        write_terms(writer, own && own->term ? (ca_terms){"", own->term, own->term_name}
                                             : (ca_terms){"", "", ""});
}

ca_status ca_tree_write_table(const ca_tree *tree, const char *path, ca_error *error) {
    CA_ARENA(scratch, error);
    g_autofree char *headings =
        g_strconcat("node parent batch label name cells",
                    tree->standings ? " support runner_up margin conflict" : "",
                    tree->terms ? " term term_name label_term" : "", NULL);
    g_auto(GStrv) header = g_strsplit(headings, " ", -1);
    ca_outline outline;
    ca_names ids, names;
    ca_table_writer *writer;
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &outline));
    CA_REQUIRE(error, outline.starts[tree->nodes] - outline.starts[1] == tree->annotation_count);
    CA_TRY(ca_tree_names(&scratch, tree, &ids, &names));
    CA_TRY(ca_table_create(&scratch, path, (ca_names){(const char **)header, g_strv_length(header)},
                           &writer));
    for (int32_t place = 1; place < tree->nodes; place++) {
        const int32_t node = outline.order[place];
        const char *id = ids.items[node], *parent = ids.items[tree->parent[node]];
        if (!ca_outline_member_count(&outline, node)) {
            write_row(writer, id, parent, (ca_annotation){"", "", 0}, names.items[node]);
            finish_lineage(writer, tree, node);
        }
        for (int64_t at = outline.starts[node]; at < outline.starts[node + 1]; at++) {
            write_row(writer, id, parent, tree->annotations[outline.members[at]],
                      names.items[node]);
            if (tree->standings)
                write_standing(writer, tree, ids, tree->standings[outline.members[at]]);
            if (tree->terms)
                write_terms(writer, tree->terms[outline.members[at]]);
        }
    }
    return ca_table_close(writer);
}

ca_status ca_tree_write_text(const ca_tree *tree, const char *path, ca_error *error) {
    CA_ARENA(scratch, error);
    const char *text;
    CA_TRY(ca_tree_to_text(&scratch, tree, &text));
    return ca_text_write(path, text, error);
}

static void append_quoted(GString *newick, const char *name) {
    g_autoptr(GString) doubled = g_string_new(name);
    g_string_replace(doubled, "'", "''", 0);
    g_string_append_printf(newick, "'%s'", doubled->str);
}

ca_status ca_tree_write_newick(const ca_tree *tree, const char *path, ca_error *error) {
    CA_ARENA(scratch, error);
    ca_outline outline;
    ca_names ids, names;
    CA_TRY(ca_outline_new(&scratch, tree, NULL, &outline));
    CA_TRY(ca_tree_names(&scratch, tree, &ids, &names));
    g_autoptr(GString) newick = g_string_new("");
    for (int32_t place = 0; place < tree->nodes; place++) {
        int32_t node = outline.order[place];
        if (outline.size[node] > 1) {
            g_string_append_c(newick, '(');
            continue;
        }
        append_quoted(newick, names.items[node]);
        const bool last = place + 1 == tree->nodes;
        for (int32_t open =
                 outline.depth[node] - (last ? 0 : outline.depth[outline.order[place + 1]]);
             open > 0; open--) {
            node = tree->parent[node];
            g_string_append_c(newick, ')');
            append_quoted(newick, names.items[node]);
        }
        g_string_append(newick, last ? ";\n" : ",");
    }
    return ca_text_write(path, newick->str, error);
}
