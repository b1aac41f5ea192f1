#include "io/table.h"
#include "base/random.h"
#include "io/text_file.h"
#include "support/support.h"

#include <glib.h>
#include <glib/gstdio.h>
#include <math.h>
#include <stdio.h>

static const char *wanted[] = {"node", "label"};
static const ca_names columns = {wanted, 2};

static void remove_file(void *path) {
    (void)g_unlink(path);
    g_free(path);
}

static const char *file_of(const char *bytes, gssize length) {
    char *path = NULL;
    assert_true(g_close(g_file_open_tmp(NULL, &path, NULL), NULL));
    OK(ca_arena_own(&test_arena, path, remove_file));
    assert_true(g_file_set_contents_full(path, bytes, length, 0, 0600, NULL));
    return path;
}

static ca_status read_text(const char *text, ca_table *table) {
    return ca_table_read(&test_arena, file_of(text, -1), columns, table);
}

static void writes_as_python_does(void **state) {
    (void)state;
    const char *path = file_of("", 0), *text;
    ca_table_writer *writer;
    OK(ca_table_create(&test_arena, path, columns, &writer));
    ca_table_text(writer, "a,\"b\"");
    ca_table_text(writer, "=1+1");
    ca_table_integer(writer, -5000000000);
    ca_table_real(writer, 1.0 / 3);
    ca_table_text(writer, "\tx");
    ca_table_real(writer, NAN);
    OK(ca_table_close(writer));
    OK(ca_text_read(&test_arena, path, &text));
    assert_string_equal(text, "node\tlabel\n\"a,\"\"b\"\"\"\t'=1+1\n-5000000000\t0.333333\n"
                              "\"'\tx\"\t\n");
}

static void expect_printf(double value) {
    char found[CA_REAL_FIELD_ROOM], expected[CA_REAL_FIELD_ROOM];
    *ca_field_real(found, value) = '\0';
    (void)snprintf(expected, sizeof expected, "%.6g", value);
    assert_string_equal(found, expected);
}

static void reals_are_as_printf_gives_them(void **state) {
    (void)state;
    const double odd[] = {0, -0.0, -1.5, INFINITY, 0.1, 1e300, 99999.96875, 12345.25, 12345.75};
    for (int at = 0; at < CA_COUNT(odd); at++)
        expect_printf(odd[at]);
    for (int power = -6; power < 8; power++)
        for (int step = -20; step <= 20; step++)
            expect_printf((float)(pow(10, power) * (1 + 5e-8 * step)));
    for (int at = 0; at < 50000; at++) {
        expect_printf((float)pow(10, 12 * ca_random_uniform(1, at) - 5));
        expect_printf(at / 1024.0); /* with ties */
    }
}

static void odd_text_comes_back(void **state) {
    (void)state;
    const char *odd[] = {"γδ T", "",  " a ", "\"", "a\tb", "a\nb", "a\r\n\r\nb", "\r",
                         "=1",   "-", "'",   "''", "'=",   "a;b",  "a,b",        "node"};
    const char *path = file_of("", 0);
    ca_table_writer *writer;
    ca_table table;
    OK(ca_table_create(&test_arena, path, columns, &writer));
    for (int at = 0; at < CA_COUNT(odd); at++)
        ca_table_text(writer, odd[at]);
    OK(ca_table_close(writer));
    OK(ca_table_read(&test_arena, path, columns, &table));
    assert_int_equal(table.rows * table.cols, CA_COUNT(odd));
    for (int at = 0; at < CA_COUNT(odd); at++)
        assert_string_equal(table.fields[at], odd[at]);
}

static void check_two_rows(ca_table table) {
    const char *expected[] = {"n1", "T, naive", "n2", ""};
    assert_int_equal(table.rows, 2);
    for (int at = 0; at < CA_COUNT(expected); at++)
        assert_string_equal(table.fields[at], expected[at]);
}

static void spreadsheets_change_nothing(void **state) {
    (void)state;
    const char *saved[] = {"node\tlabel\nn1\tT, naive\nn2\t\n",
                           "\xef\xbb\xbfnode\tlabel\r\nn1\tT, naive\r\nn2",
                           "label,cells,node\r\"T, naive\",3,n1\r,4,n2\r",
                           "Node ; LABEL;\n;;\nn1;T, naive;\n\n \nn2;;;;\n",
                           "My node, \"edited\"\n\nnode\tlabel\nn1\tT, naive\nn2\n",
                           "\"node\",\"label\"\n\"n1\",\"T, naive\"\n\"n2\",\"\""};
    ca_table table;
    for (int at = 0; at < CA_COUNT(saved); at++) {
        OK(read_text(saved[at], &table));
        check_two_rows(table);
    }
    gsize length;
    g_autofree char *wide = g_convert(saved[1], -1, "UTF-16LE", "UTF-8", NULL, &length, NULL);
    OK(ca_table_read(&test_arena, file_of(wide, (gssize)length), columns, &table));
    check_two_rows(table);
}

static void rows_know_their_lines(void **state) {
    (void)state;
    ca_table table;
    OK(read_text("title\r\nnode\tlabel\r\n\r\na\t\"b\r\nc\"\r\nd\te", &table));
    assert_int_equal(table.lines[0], 4);
    assert_int_equal(table.lines[1], 6);
}

static void faults_name_the_line(void **state) {
    (void)state;
    ca_table table;
    FAILS(read_text("", &table), "no line names the columns 'node', 'label'");
    FAILS(read_text("title\nnode,name\n", &table), "line 2 has no column 'label'");
    FAILS(read_text("node\tlabel\tLabel\n", &table), "line 1 has two columns 'label'");
    FAILS(read_text("node,label\nn1,T, naive\n", &table), "line 2 has 3 fields");
    FAILS(read_text("node\tlabel\na\tb\nc\t\"d\ne\tf\n", &table), "line 3 opens a quote");
    FAILS(read_text("node\tlabel\nna\xefve\tb\n", &table), "line 2 is not UTF-8");
    FAILS(ca_table_read(&test_arena, "absent.tsv", columns, &table), "absent.tsv: No such file");
}

static void a_full_disk_is_an_error(void **state) {
    (void)state;
    ca_table_writer *writer;
    OK(ca_table_create(&test_arena, "/dev/full", columns, &writer));
    FAILS(ca_table_close(writer), "No space left");
    FAILS(ca_text_write("/dev/full", "text", test.error), "No space left");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writes_as_python_does),         cmocka_unit_test(odd_text_comes_back),
        cmocka_unit_test(spreadsheets_change_nothing),   cmocka_unit_test(rows_know_their_lines),
        cmocka_unit_test(faults_name_the_line),          cmocka_unit_test(a_full_disk_is_an_error),
        cmocka_unit_test(reals_are_as_printf_gives_them)};
    return RUN_TESTS(tests);
}
