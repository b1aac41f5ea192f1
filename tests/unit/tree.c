#include "align/old_lineages.h"
#include "io/text_file.h"
#include "io/tree_file.h"
#include "support/support.h"

#include <glib.h>
#include <stdio.h>
#include <unistd.h>

static void remove_file(void *path) {
    remove(path);
    g_free(path);
}

static const char *temporary_file(void) {
    char *path = NULL;
    assert_int_equal(close(g_file_open_tmp(NULL, &path, NULL)), 0);
    OK(ca_arena_own(&test_arena, path, remove_file));
    return path;
}

static const char *written(__typeof__(ca_tree_write_text) *writer, const ca_tree *tree) {
    const char *path = temporary_file(), *text;
    OK(writer(tree, path, test.error));
    OK(ca_text_read(&test_arena, path, &text));
    return text;
}

/* Annotations 0 and 3 share a node, above 1 and 4; the nodes are not in pre-order. */
static ca_tree small_tree(void) {
    static const ca_annotation annotations[] = {{"a", "T/NK", 5},
                                                {"b", "it's (γδ)", 2},
                                                {"a", "two\nlines", 3},
                                                {"b", "T", 4},
                                                {"b", "root", 1}};
    ca_tree tree;
    OK(ca_tree_new(&test_arena, annotations, CA_COUNT(annotations), &tree));
    ca_tree_add(&tree, 2, CA_ROOT);
    const int32_t top = tree.node_of[0] = ca_tree_add(&tree, 3, CA_ROOT);
    ca_tree_add(&tree, 4, top);
    ca_tree_add(&tree, 1, top);
    return tree;
}

static void renumbers_in_preorder(void **state) {
    (void)state;
    ca_tree tree = small_tree();
    OK(ca_tree_renumber(&tree, test.error));
    const int32_t node_of[] = {1, 2, 4, 1, 3}, parent[] = {-1, 0, 1, 1, 0};
    assert_memory_equal(tree.node_of, node_of, sizeof node_of);
    assert_memory_equal(tree.parent, parent, sizeof parent);
    assert_int_equal(ca_tree_depth(&tree, 3), 2);
    assert_true(ca_tree_contains(&tree, 1, 3) && ca_tree_contains(&tree, CA_ROOT, 3));
    assert_false(ca_tree_contains(&tree, 3, 1) || ca_tree_contains(&tree, 4, 3));
}

static void names_by_votes_then_cells_and_never_twice(void **state) {
    (void)state;
    const ca_annotation annotations[] = {{"a", "big", 99}, {"b", "T", 1},    {"c", "T", 2},
                                         {"a", "few", 1},  {"b", "many", 2}, {"d", "T", 1},
                                         {"a", "root", 1}, {"e", "T (d)", 1}};
    const int32_t node_of[] = {1, 1, 1, 2, 2, 3, 4, 5};
    const char *expected[] = {"root", "T (c)", "many", "T (d) (n3)", "root (a)", "T (d)"};
    ca_tree tree;
    ca_names ids, names;
    OK(ca_tree_new(&test_arena, annotations, CA_COUNT(annotations), &tree));
    for (int32_t at = 0; at < tree.annotation_count; at++)
        tree.node_of[at] = node_of[at] < tree.nodes ? node_of[at] : ca_tree_add(&tree, at, CA_ROOT);
    OK(ca_tree_names(&test_arena, &tree, &ids, &names));
    assert_int_equal(names.count, CA_COUNT(expected));
    for (int node = 0; node < CA_COUNT(expected); node++)
        assert_string_equal(names.items[node], expected[node]);
    assert_string_equal(ids.items[2], "n2");
}

static void names_as_a_curator_would(void **state) {
    (void)state;
    /* The first of each row is the name, though it has the fewest cells. */
    const char *nodes[][4] = {{"Platelet", "Mk"},
                              {"CD14+ Monocyte", "CD14 Mono", "CD14 Mono"},
                              {"Fibroblasts", "cluster 3", "cluster 3", "7"},
                              {"Astrocyte", "Astrocyte 1"},
                              {"B cells", "Memory B cells"},
                              {"Macrophage", "Macs", "Leukocyte"},
                              {"NK", "NK", "Hepatocyte"}};
    for (int row = 0; row < CA_COUNT(nodes); row++) {
        ca_annotation annotations[4];
        int32_t count = 0;
        for (; count < 4 && nodes[row][count]; count++)
            annotations[count] = (ca_annotation){"a", nodes[row][count], 1 + count};
        ca_tree tree;
        ca_names labels;
        OK(ca_tree_new(&test_arena, annotations, count, &tree));
        for (int32_t at = 0, node = ca_tree_add(&tree, 0, CA_ROOT); at < count; at++)
            tree.node_of[at] = node;
        OK(ca_tree_labels(&test_arena, &tree, &labels));
        assert_string_equal(labels.items[1], nodes[row][0]);
    }
}

/* x = {a, b} and y = {x, c} were lineages. The new node n holds b and d, so it cuts across both. */
static void a_new_node_takes_its_children_out_of_old_lineages(void **state) {
    (void)state;
    const ca_annotation annotations[] = {
        {"", "a", 1}, {"", "b", 1}, {"", "c", 1}, {"", "d", 1}, {"", "n", 1}};
    ca_tree old, tree;
    OK(ca_tree_new(&test_arena, annotations, CA_COUNT(annotations), &old));
    OK(ca_tree_new(&test_arena, annotations, CA_COUNT(annotations), &tree));
    OK(ca_tree_reserve(&test_arena, &old, 6));
    const int32_t y = ca_tree_add_lineage(&old, (ca_lineage){.name = "y"}, CA_ROOT);
    const int32_t x = ca_tree_add_lineage(&old, (ca_lineage){.name = "x"}, y);
    const int32_t n = ca_tree_add(&tree, 4, CA_ROOT);
    for (int32_t at = 0; at < 4; at++) {
        ca_tree_add(&old, at, (int32_t[]){x, x, y, CA_ROOT}[at]);
        ca_tree_add(&tree, at, at % 2 ? n : CA_ROOT);
    }
    OK(ca_lineages_keep(&test_arena, &old, &tree));
    assert_string_equal(written(ca_tree_write_newick, &tree),
                        "((('a')'x','c')'y',('b','d')'n')'root';\n");
}

static void writes_text_and_newick(void **state) {
    (void)state;
    const ca_tree tree = small_tree();
    assert_string_equal(written(ca_tree_write_text, &tree), "'root'\n"
                                                            "----'a-T/NK&b-T'\n"
                                                            "--------'b-it's (γδ)'\n"
                                                            "--------'b-root'\n"
                                                            "----'a-two\\nlines'\n");
    assert_string_equal(written(ca_tree_write_newick, &tree),
                        "(('it''s (γδ)','root (b)')'T/NK','two\nlines')'root';\n");
}

static void any_label_survives_the_table(void **state) {
    (void)state;
    const char *labels[] = {"T/NK", "A&B",  "a,\"b\"", "root", "=1+1", "'x",
                            "a\nb", "a\tb", " γδ T ",  "NA",   "-"};
    ca_annotation annotations[CA_COUNT(labels)] = {0};
    ca_tree tree, read;
    ca_tree_form form;
    OK(ca_tree_new(&test_arena, annotations, CA_COUNT(labels), &tree));
    for (int32_t at = 0; at < CA_COUNT(labels); at++) {
        annotations[at] = (ca_annotation){labels[CA_COUNT(labels) - 1 - at], labels[at], 1};
        ca_tree_add(&tree, at, at);
    }
    const char *path = temporary_file();
    OK(ca_tree_write_table(&tree, path, test.error));
    OK(ca_tree_read(&test_arena, path, &read, &form));
    assert_int_equal(form, CA_TREE_TABLE);
    assert_int_equal(read.annotation_count, tree.annotation_count);
    assert_memory_equal(read.parent, tree.parent, tree.nodes * sizeof *tree.parent);
    for (int32_t at = 0; at < CA_COUNT(labels); at++) {
        assert_string_equal(read.annotations[at].batch, annotations[at].batch);
        assert_string_equal(read.annotations[at].label, annotations[at].label);
    }
}

static void a_deep_tree_needs_no_stack(void **state) {
    (void)state;
    enum { DEPTH = 300000 };
    ca_annotation *annotations = HOST(ca_annotation, DEPTH);
    ca_tree tree;
    OK(ca_tree_new(&test_arena, annotations, DEPTH, &tree));
    for (int32_t at = 0; at < DEPTH; at++) {
        annotations[at] = (ca_annotation){"a", ca_arena_printf(&test_arena, "%d", at), 1};
        ca_tree_add(&tree, at, at);
    }
    OK(ca_tree_renumber(&tree, test.error));
    const char *newick = written(ca_tree_write_newick, &tree);
    assert_int_equal(strspn(newick, "("), DEPTH);
    assert_true(g_str_has_suffix(newick, ")'1')'0')'root';\n"));
}

static void an_edited_table_keeps_its_ids_and_names(void **state) {
    (void)state;
    const char *path = temporary_file();
    OK(ca_text_write(path,
                     "node,parent,batch,label,name,cells\n"
                     "n7,root,a,T,Lymphocyte,5\nmine,n7,b,CD4,T,\nn2,n7,b,CD8,T,3\n"
                     "n3,root,a,Lymphocyte,,1\n",
                     test.error));
    ca_tree tree;
    ca_tree_form form;
    OK(ca_tree_read(&test_arena, path, &tree, &form));
    assert_string_equal(written(ca_tree_write_table, &tree),
                        "node\tparent\tbatch\tlabel\tname\tcells\n"
                        "n7\troot\ta\tT\tLymphocyte\t5\nmine\tn7\tb\tCD4\tCD4\t0\n"
                        "n2\tn7\tb\tCD8\tCD8\t3\nn3\troot\ta\tLymphocyte\tLymphocyte (a)\t1\n");
    ca_names ids, names;
    tree.given_ids[1] = NULL;
    OK(ca_tree_names(&test_arena, &tree, &ids, &names));
    assert_string_equal(ids.items[tree.node_of[1]], "n8");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_edited_table_keeps_its_ids_and_names),
        cmocka_unit_test(renumbers_in_preorder),
        cmocka_unit_test(names_by_votes_then_cells_and_never_twice),
        cmocka_unit_test(names_as_a_curator_would),
        cmocka_unit_test(a_new_node_takes_its_children_out_of_old_lineages),
        cmocka_unit_test(writes_text_and_newick),
        cmocka_unit_test(any_label_survives_the_table),
        cmocka_unit_test(a_deep_tree_needs_no_stack),
    };
    return RUN_TESTS(tests);
}
