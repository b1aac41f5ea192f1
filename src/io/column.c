#include "io/column.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>

/* The shortest text that gives the number back. Whole numbers, as R stores them, have no point. */
static void format_real(double value, char *text, int size) {
    const bool is_single = (double)(float)value == value;
    g_ascii_formatd(text, size, "%.17g", value + 0.0);
    if (value == floor(value))
        return;
    const char *const formats[] = {"%.6g", "%.7g", "%.8g", "%.9g", "%.15g", "%.16g", "%.17g"};
    for (int at = 0; at < CA_COUNT(formats); at++) {
        const double back = g_ascii_strtod(g_ascii_formatd(text, size, formats[at], value), NULL);
        if (is_single ? (float)back == (float)value : back == value)
            return;
    }
}

static bool format_number(const ca_column *column, int64_t row, char *text, int size) {
    if (column->reals ? isnan(column->reals[row]) : column->is_missing && column->is_missing[row])
        return false;
    if (column->reals)
        format_real(column->reals[row], text, size);
    else if (column->are_flags)
        g_strlcpy(text, column->integers[row] ? "True" : "False", (gsize)size);
    else if (column->is_unsigned)
        g_snprintf(text, (gulong)size, "%" PRIu64, (uint64_t)column->integers[row]);
    else
        g_snprintf(text, (gulong)size, "%" PRId64, column->integers[row]);
    return true;
}

ca_status ca_column_as_text(ca_arena *arena, ca_column *column) {
    if (column->text.items || (!column->reals && !column->integers))
        return CA_OK;
    ca_dictionary *distinct;
    CA_TRY(ca_dictionary_new(arena, &distinct));
    CA_NEW(arena, column->text.items, column->text.count);
    for (int64_t row = 0; row < column->text.count; row++) {
        char text[G_ASCII_DTOSTR_BUF_SIZE];
        if (!format_number(column, row, text, sizeof text))
            continue;
        const int32_t number = ca_dictionary_add(distinct, text);
        column->text.items[row] = ca_dictionary_names(distinct).items[number];
    }
    return CA_OK;
}

bool ca_text_is_missing(const char *text) {
    g_autofree char *lower = g_strstrip(g_ascii_strdown(text, -1));
    return g_strv_contains((const char *[]){"", "unknown", "unassigned", "na", "n/a", "nan", "none",
                                            "<na>", "#n/a", NULL},
                           lower);
}

ca_status ca_column_take_rows(ca_arena *arena, const int64_t *row_of, int64_t count,
                              ca_column *column) {
    const ca_column all = *column;
    column->text.count = count;
    if (all.text.items)
        CA_NEW(arena, column->text.items, count);
    if (all.reals)
        CA_NEW(arena, column->reals, count);
    if (all.integers)
        CA_NEW(arena, column->integers, count);
    if (all.codes)
        CA_NEW(arena, column->codes, count);
    bool may_miss = all.is_missing;
    for (int64_t cell = 0; cell < count; cell++)
        may_miss |= all.integers && row_of[cell] < 0;
    if (may_miss)
        CA_NEW(arena, column->is_missing, count);
    for (int64_t cell = 0; cell < count; cell++) {
        const int64_t row = row_of[cell];
        if (all.text.items && row >= 0)
            column->text.items[cell] = all.text.items[row];
        if (all.reals)
            column->reals[cell] = row < 0 ? NAN : all.reals[row];
        if (all.integers && row >= 0)
            column->integers[cell] = all.integers[row];
        if (all.codes)
            column->codes[cell] = row < 0 ? -1 : all.codes[row];
        if (may_miss)
            column->is_missing[cell] = row < 0 || (all.is_missing && all.is_missing[row]);
    }
    return CA_OK;
}
