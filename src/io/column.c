#include "io/column.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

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
        if (format_number(column, row, text, sizeof text))
            column->text.items[row] = ca_dictionary_keep(distinct, text);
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

/* The kinds of values in some parts, as bits. */
enum { TEXT = 1, FLAGS = 2, SIGNED = 4, UNSIGNED = 8, REALS = 16, CATEGORIES = 32 };

static int kind_of(const ca_column *part) {
    if (part->integers)
        return part->are_flags ? FLAGS : part->is_unsigned ? UNSIGNED : SIGNED;
    return part->categories ? CATEGORIES : part->reals ? REALS : part->text.items ? TEXT : 0;
}

bool ca_text_marks_gap(const char *text) {
    return !text ||
           g_strv_contains(
               (const char *[]){"", "NA", "NaN", "nan", "<NA>", "#N/A", "N/A", "n/a", NULL}, text);
}

/* A name such as 007 or 12E3, or a number too long for a double, is text. */
static int parse_field(const char *text, int64_t *integer, double *real) {
    *integer = g_ascii_strcasecmp(text, "true") == 0;
    if (*integer || g_ascii_strcasecmp(text, "false") == 0)
        return FLAGS;
    const char *digits = text + (*text == '-');
    char *end;
    *real = g_ascii_strtod(text, &end);
    if (*end || !g_ascii_isdigit(*digits) || !isfinite(*real) ||
        (*digits == '0' && digits[1] && digits[1] != '.'))
        return TEXT;
    if (strpbrk(digits, ".+-"))
        return REALS;
    return g_ascii_string_to_signed(text, 10, -(1LL << 53), 1LL << 53, integer, NULL) ? SIGNED
                                                                                      : TEXT;
}

/* Gives a table's text the type that all of it spells, if there is one. */
static ca_status find_type(ca_arena *arena, ca_column *parts, int64_t count) {
    int kinds = 0;
    int64_t integer;
    double real;
    for (const ca_column *part = parts; part < parts + count; part++) {
        const char *unclear = NULL;
        if (part->commas)
            CA_TRY(ca_respell_numbers(arena, part->commas, part->text, &unclear));
        kinds |= unclear ? TEXT : 0;
    }
    for (const ca_column *part = parts; part < parts + count; part++)
        for (int64_t row = 0; part->is_untyped && row < part->text.count && !(kinds & TEXT); row++)
            if (!ca_text_marks_gap(part->text.items[row]))
                kinds |= parse_field(part->text.items[row], &integer, &real);
    const bool is_typed = kinds == FLAGS || (kinds && !(kinds & (TEXT | FLAGS)));
    for (ca_column *part = parts; part < parts + count; part++) {
        if (!part->is_untyped)
            continue;
        const ca_names text = part->text;
        for (int64_t row = 0; row < text.count; row++)
            text.items[row] = text.items[row] && *text.items[row] ? text.items[row] : NULL;
        if (!is_typed)
            continue;
        *part = (ca_column){.text.count = text.count, .bytes = 8, .are_flags = kinds == FLAGS};
        if (kinds & REALS)
            CA_NEW(arena, part->reals, text.count);
        else
            CA_NEW(arena, part->integers, text.count);
        for (int64_t row = 0; row < text.count; row++) {
            const bool is_there = !ca_text_marks_gap(text.items[row]);
            if (is_there)
                parse_field(text.items[row], &integer, &real);
            if (part->reals) {
                part->reals[row] = is_there ? real : NAN;
                continue;
            }
            if (!is_there && !part->is_missing)
                CA_NEW(arena, part->is_missing, text.count);
            if (is_there)
                part->integers[row] = integer;
            else
                part->is_missing[row] = true;
        }
    }
    return CA_OK;
}

static bool is_there(const ca_column *part, int64_t row) {
    return part->integers && !(part->is_missing && part->is_missing[row]);
}

/* Whether no integer is further from 0 than that. */
static bool all_within(const ca_column *parts, int64_t count, int64_t most) {
    for (const ca_column *part = parts; part < parts + count; part++)
        for (int64_t row = 0; part->integers && row < part->text.count; row++)
            if (is_there(part, row) && (part->integers[row] > most ||
                                        part->integers[row] < (part->is_unsigned ? 0 : -most)))
                return false;
    return true;
}

static ca_status join_numbers(ca_arena *arena, const ca_column *parts, int64_t count, int kinds,
                              ca_column *joined) {
    const bool is_mixed = kinds & (kinds - 1);
    bool has_gaps = false;
    joined->are_flags = kinds == FLAGS;
    joined->is_unsigned = kinds == UNSIGNED;
    for (const ca_column *part = parts; part < parts + count; part++) {
        joined->bytes = MAX(joined->bytes, is_mixed ? 8 : part->bytes);
        has_gaps |= !kind_of(part) || part->is_missing;
    }
    if (kinds & REALS)
        CA_NEW_UNSET(arena, joined->reals, joined->text.count);
    else
        CA_NEW_UNSET(arena, joined->integers, joined->text.count);
    if (joined->integers && has_gaps)
        CA_NEW_UNSET(arena, joined->is_missing, joined->text.count);
    int64_t at = 0;
    for (const ca_column *part = parts; part < parts + count; part++)
        for (int64_t row = 0; row < part->text.count; row++, at++) {
            const bool has_integer = is_there(part, row);
            if (joined->reals)
                joined->reals[at] = has_integer   ? (double)part->integers[row]
                                    : part->reals ? part->reals[row]
                                                  : NAN;
            else
                joined->integers[at] = has_integer ? part->integers[row] : 0;
            if (joined->is_missing)
                joined->is_missing[at] = !has_integer;
        }
    return CA_OK;
}

/* Categories stay numbers if all are numbers of one kind. */
static ca_status type_categories(ca_arena *arena, const ca_column *parts, int64_t count,
                                 const ca_dictionary *names, ca_column *categories) {
    int kinds = 0;
    for (const ca_column *part = parts; part < parts + count; part++)
        kinds |= part->categories ? kind_of(part->categories) : kind_of(part) ? TEXT : 0;
    *categories = (ca_column){.text = ca_dictionary_names(names)};
    if (kinds == TEXT || kinds & (kinds - 1))
        return CA_OK;
    categories->are_flags = kinds == FLAGS;
    categories->is_unsigned = kinds == UNSIGNED;
    if (kinds == REALS)
        CA_NEW(arena, categories->reals, categories->text.count);
    else
        CA_NEW(arena, categories->integers, categories->text.count);
    for (const ca_column *part = parts; part < parts + count; part++) {
        const ca_column *own = part->categories;
        for (int64_t at = 0; own && at < own->text.count; at++) {
            const int32_t code =
                own->text.items[at] ? ca_dictionary_find(names, own->text.items[at]) : -1;
            categories->bytes = MAX(categories->bytes, own->bytes);
            if (code >= 0 && categories->reals)
                categories->reals[code] = own->reals[at];
            else if (code >= 0)
                categories->integers[code] = own->integers[at];
        }
    }
    return CA_OK;
}

/* Clears `is_ordered` unless the part has ordered categories, in the order of the names. */
static ca_status recode(ca_column *part, ca_dictionary *names, int32_t *codes, bool *is_ordered,
                        ca_error *error) {
    CA_ARENA(scratch, error);
    *is_ordered &= part->is_ordered || !kind_of(part);
    if (!part->categories) {
        ca_column spelt = *part;
        CA_TRY(ca_column_as_text(&scratch, &spelt));
        if (spelt.text.items)
            ca_number_text(names, spelt.text, codes);
        else
            memset(codes, -1, (size_t)spelt.text.count * sizeof *codes);
        return CA_OK;
    }
    const ca_names own = part->categories->text;
    int32_t *new_code;
    CA_NEW_UNSET(&scratch, new_code, own.count);
    ca_number_text(names, own, new_code);
    for (int64_t at = 1; at < own.count; at++)
        *is_ordered &= new_code[at] > new_code[at - 1];
    for (int64_t row = 0; row < part->text.count; row++)
        codes[row] = part->codes[row] < 0 ? -1 : new_code[part->codes[row]];
    return CA_OK;
}

/* The longest list of categories comes first. An order holds if that list settles it. */
static ca_status join_categories(ca_arena *arena, ca_column *parts, int64_t count,
                                 ca_column *joined) {
    ca_dictionary *names;
    ca_names longest = {0};
    CA_TRY(ca_dictionary_new(arena, &names));
    for (const ca_column *part = parts; part < parts + count; part++)
        if (part->categories && part->categories->text.count > longest.count)
            longest = part->categories->text;
    ca_dictionary_add_all(names, longest);
    CA_NEW_UNSET(arena, joined->codes, joined->text.count);
    joined->is_ordered = true;
    for (int64_t at = 0, first = 0; at < count; first += parts[at++].text.count)
        CA_TRY(recode(&parts[at], names, joined->codes + first, &joined->is_ordered, arena->error));
    joined->is_ordered &= ca_dictionary_names(names).count == longest.count;
    CA_NEW(arena, joined->categories, 1);
    return type_categories(arena, parts, count, names, joined->categories);
}

/* Text with gaps becomes categories, which is how anndata 0.8 can hold it. So does a table's. */
static bool is_plain_text(const ca_column *parts, int64_t count) {
    for (const ca_column *part = parts; part < parts + count; part++) {
        if (kind_of(part) != TEXT || part->is_untyped)
            return false;
        for (int64_t row = 0; row < part->text.count; row++)
            if (!part->text.items[row])
                return false;
    }
    return true;
}

ca_status ca_columns_join(ca_arena *arena, ca_column *parts, int64_t count, ca_column *joined) {
    int kinds = 0;
    *joined = (ca_column){0};
    CA_TRY(find_type(arena, parts, count));
    for (const ca_column *part = parts; part < parts + count; part++) {
        kinds |= kind_of(part);
        joined->text.count += part->text.count;
    }
    const bool are_numbers = kinds && !(kinds & (TEXT | FLAGS | CATEGORIES));
    if (kinds == FLAGS || kinds == SIGNED || kinds == UNSIGNED ||
        (are_numbers && all_within(parts, count, kinds & REALS ? 1LL << 53 : INT64_MAX)))
        return join_numbers(arena, parts, count, kinds, joined);
    if (!is_plain_text(parts, count))
        return join_categories(arena, parts, count, joined);
    CA_NEW_UNSET(arena, joined->text.items, joined->text.count);
    for (int64_t at = 0, first = 0; at < count; first += parts[at++].text.count)
        memcpy((void *)(joined->text.items + first), (const void *)parts[at].text.items,
               (size_t)parts[at].text.count * sizeof(char *));
    return CA_OK;
}
