/*
 * Trees in files: a table that users edit, OTHarmonizer's indented text, and Newick. Nothing here
 * is collective, and messages name the file.
 */
#ifndef CA_IO_TREE_FILE_H
#define CA_IO_TREE_FILE_H

#include "tree/naming.h"
#include "tree/ontology.h"

/*
 * tree.tsv: a row for each annotation, in pre-order: node, parent, batch, label, name, cells; and,
 * if the tree has standings, support, runner_up, margin and conflict; and, if it has terms, term,
 * term_name and label_term. A lineage has one row, without batch and label.
 */
CA_CHECKED ca_status ca_tree_write_table(const ca_tree *tree, const char *path, ca_error *error);

/*
 * tree.txt: a line for each node. A lineage has its name in square brackets. A line break in a
 * label is written as an escape, such as \n.
 */
CA_CHECKED ca_status ca_tree_write_text(const ca_tree *tree, const char *path, ca_error *error);

/* tree.nwk: every node has its name, in quotes. */
CA_CHECKED ca_status ca_tree_write_newick(const ca_tree *tree, const char *path, ca_error *error);

typedef enum { CA_TREE_TABLE, CA_TREE_TEXT } ca_tree_form;

/*
 * Reads a table or indented text, and says which it was. Annotations are in the file's order, and
 * have cells, ids, names and terms if the table gives them. The tree has at least one. A row
 * without a label is a lineage.
 */
CA_CHECKED ca_status ca_tree_read(ca_arena *arena, const char *path, ca_tree *tree,
                                  ca_tree_form *form);

/* The indented form in memory. The parser's messages start with a line. */
CA_CHECKED ca_status ca_tree_to_text(ca_arena *arena, const ca_tree *tree, const char **text);
CA_CHECKED ca_status ca_tree_from_text(ca_arena *arena, const char *text, ca_tree *tree);

/* Ontologies in the OBO format, versions 1.0 to 1.4. Nothing here is collective. */

/* Whether the text of a file is OBO. */
bool ca_is_obo(const char *text);

/* Reads the terms, their names and exact synonyms, and is_a. Messages name the file. */
CA_CHECKED ca_status ca_obo_read(ca_arena *arena, const char *path, ca_ontology *ontology);

#endif
