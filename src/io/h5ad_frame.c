/* The tables obs and var: a group of columns or, up to anndata 0.6, one compound dataset. */
#include "io/formats.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

typedef struct {
    ca_h5 file, table;
    const char *index;
    ca_h5 names, mask; /* of an index that is plain text; it may have no mask */
} stored_frame;

static ca_status read_integers(ca_arena *arena, ca_h5 dataset, const char *field, int64_t count,
                               int64_t **integers) {
    ca_h5_shape shape;
    CA_TRY(ca_h5_shape_of(dataset, &shape));
    if (shape.rows != count || shape.cols != 1)
        return ca_h5_fail(dataset, "it has %" PRId64 " values for %" PRId64 " rows",
                          shape.rows * shape.cols, count);
    CA_NEW_UNSET(arena, *integers, count);
    return ca_h5_read_field(dataset, field, H5T_NATIVE_INT64, 0, count, *integers);
}

ca_status ca_h5_read_column(ca_arena *arena, ca_h5 dataset, const char *field, ca_column *column) {
    CA_ARENA(scratch, arena->error);
    ca_h5_shape shape;
    hid_t type;
    CA_TRY(ca_h5_shape_of(dataset, &shape));
    CA_TRY(ca_h5_check_names(dataset, shape.rows));
    CA_TRY(ca_h5_field_type(&scratch, dataset, field, &type));
    const H5T_class_t class = shape.cols == 1 ? H5Tget_class(type) : H5T_NO_CLASS;
    *column = (ca_column){.text.count = shape.rows, .was_text = class == H5T_STRING};
    if (class == H5T_STRING)
        return ca_h5_read_strings(arena, dataset, field, &column->text);
    column->bytes = (int)H5Tget_size(type);
    if (class == H5T_INTEGER || class == H5T_ENUM) {
        column->are_flags = class == H5T_ENUM;
        column->is_unsigned = class == H5T_INTEGER && H5Tget_sign(type) == H5T_SGN_NONE;
        CA_NEW_UNSET(arena, column->integers, shape.rows);
        return ca_h5_read_field(dataset, field,
                                column->is_unsigned ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64, 0,
                                shape.rows, column->integers);
    }
    column->is_foreign = class != H5T_FLOAT;
    if (column->is_foreign)
        return ca_h5_fail(dataset, "it is not a column of text or numbers");
    CA_NEW_UNSET(arena, column->reals, shape.rows);
    return ca_h5_read_field(dataset, field, H5T_NATIVE_DOUBLE, 0, shape.rows, column->reals);
}

/* Reads a plain vector, or a group of `values` and the `mask` of those that are missing. */
static ca_status read_nullable(ca_arena *arena, ca_h5 object, ca_column *column) {
    if (!ca_h5_is_group(object))
        return ca_h5_read_column(arena, object, NULL, column);
    CA_ARENA(scratch, arena->error);
    ca_h5 values, mask;
    int64_t *missing;
    *column = (ca_column){.is_foreign = !ca_h5_has(object, "values")};
    CA_TRY(ca_h5_child(&scratch, object, "values", &values));
    CA_TRY(ca_h5_read_column(arena, values, NULL, column));
    if (!ca_h5_has(object, "mask"))
        return CA_OK;
    CA_TRY(ca_h5_child(&scratch, object, "mask", &mask));
    CA_TRY(read_integers(&scratch, mask, NULL, column->text.count, &missing));
    if (column->integers)
        CA_NEW(arena, column->is_missing, column->text.count);
    for (int64_t row = 0; row < column->text.count; row++) {
        if (column->integers)
            column->is_missing[row] = missing[row];
        else if (missing[row] && column->reals)
            column->reals[row] = NAN;
        else if (missing[row])
            column->text.items[row] = NULL;
    }
    return CA_OK;
}

/* R's NA is the least integer. Its factors count from 1, and some writers leave them so. */
static void mend_factor(int64_t *codes, int64_t rows, int64_t categories) {
    int64_t least = INT64_MAX, greatest = -1;
    for (int64_t row = 0; row < rows; row++) {
        least = codes[row] == INT32_MIN ? least : ca_min(least, codes[row]);
        greatest = ca_max(greatest, codes[row]);
    }
    const bool from_one = least >= 1 && greatest == categories;
    for (int64_t row = 0; row < rows; row++)
        codes[row] = codes[row] == INT32_MIN ? -1 : codes[row] - from_one;
}

static ca_status read_categorical(ca_arena *arena, ca_h5 codes, const char *field, ca_h5 categories,
                                  int64_t rows, bool is_factor, ca_column *column) {
    CA_ARENA(scratch, arena->error);
    int64_t *numbers;
    CA_TRY(read_nullable(arena, categories, column));
    CA_TRY(ca_column_as_text(arena, column));
    const ca_column names = *column;
    CA_TRY(read_integers(&scratch, codes, field, rows, &numbers));
    if (is_factor)
        mend_factor(numbers, rows, names.text.count);
    *column = (ca_column){.text.count = rows, .was_text = names.was_text};
    CA_NEW_COPY(arena, column->categories, &names, 1);
    CA_NEW_UNSET(arena, column->codes, rows);
    CA_NEW_UNSET(arena, column->text.items, rows);
    for (int64_t row = 0; row < rows; row++) {
        if (numbers[row] < -1 || numbers[row] >= names.text.count)
            return ca_h5_fail(codes,
                              "row %" PRId64 " has code %" PRId64 " of %" PRId64 " categories",
                              row + 1, numbers[row], names.text.count);
        column->codes[row] = (int32_t)numbers[row];
        column->text.items[row] = numbers[row] < 0 ? NULL : names.text.items[numbers[row]];
    }
    return CA_OK;
}

/* anndata 0.7 marks codes with a reference to their categories. */
static ca_status follow_reference(ca_arena *arena, ca_h5 codes, ca_h5 *categories) {
    hobj_ref_t reference;
    CA_TRY(ca_h5_get_as(codes, "categories", H5T_STD_REF_OBJ, 1, &reference));
    return ca_h5_adopt(arena, codes, "categories",
                       H5Rdereference2(codes.id, H5P_DEFAULT, H5R_OBJECT, &reference), categories);
}

static ca_status read_member(const stored_frame *stored, ca_arena *arena, const char *name,
                             int64_t rows, ca_column *column) {
    CA_ARENA(scratch, arena->error);
    ca_h5 object, categories;
    CA_TRY(ca_h5_child(&scratch, stored->table, name, &object));
    ca_h5 codes = object;
    g_autofree char *levels = g_strconcat("__categories/", name, NULL);
    bool is_factor = false;
    if (ca_h5_is_group(object) && ca_h5_has(object, "codes")) {
        CA_TRY(ca_h5_child(&scratch, object, "codes", &codes));
        CA_TRY(ca_h5_child(&scratch, object, "categories", &categories));
    } else if (ca_h5_has_attribute(object, "categories")) {
        CA_TRY(follow_reference(&scratch, object, &categories));
    } else if (ca_h5_has(stored->table, levels)) {
        /* SeuratDisk stores them where anndata 0.7 does, but with no reference. */
        CA_TRY(ca_h5_child(&scratch, stored->table, levels, &categories));
        is_factor = true;
    } else {
        return read_nullable(arena, object, column);
    }
    CA_TRY(read_categorical(arena, codes, NULL, categories, rows, is_factor, column));
    /* anndata 0.7 marks the categories as ordered, and later versions the column. */
    const ca_h5 marked = ca_h5_is_group(object) ? object : categories;
    int64_t is_ordered = 0;
    if (ca_h5_has_attribute(marked, "ordered") &&
        ca_h5_get(marked, "ordered", 1, &is_ordered) == CA_OK)
        column->is_ordered = is_ordered;
    return CA_OK;
}

static ca_status read_field(const stored_frame *stored, ca_arena *arena, const char *name,
                            int64_t rows, ca_column *column) {
    CA_ARENA(scratch, arena->error);
    g_autofree char *path = g_strdup_printf("uns/%s_categories", name);
    hid_t type;
    CA_TRY(ca_h5_field_type(&scratch, stored->table, name, &type));
    if (H5Tget_class(type) != H5T_INTEGER || !ca_h5_has(stored->file, path))
        return ca_h5_read_column(arena, stored->table, name, column);
    ca_h5 categories;
    CA_TRY(ca_h5_child(&scratch, stored->file, path, &categories));
    return read_categorical(arena, stored->table, name, categories, rows, false, column);
}

static ca_status check_lengths(const stored_frame *stored, const char *name, ca_names text) {
    for (int64_t row = 0; row < text.count; row++)
        if (text.items[row] && strlen(text.items[row]) > CA_MOST_NAME_BYTES)
            return ca_h5_fail(stored->table, "'%s' has a text longer than the limit of %d bytes",
                              name, CA_MOST_NAME_BYTES);
    return CA_OK;
}

static ca_status read_column(const ca_frame *frame, ca_arena *arena, const char *name,
                             ca_column *column) {
    const stored_frame *stored = frame->state;
    name = name ? name : stored->index;
    CA_TRY((ca_h5_is_group(stored->table) ? read_member : read_field)(stored, arena, name,
                                                                      frame->rows, column));
    if (column->text.count != frame->rows)
        return ca_h5_fail(stored->table, "'%s' has %" PRId64 " values for %" PRId64 " rows", name,
                          column->text.count, frame->rows);
    return column->was_text ? check_lengths(stored, name, column->text) : CA_OK;
}

static ca_status pick_names(const ca_frame *frame, ca_arena *arena, ca_picked rows,
                            ca_names *names) {
    CA_ARENA(scratch, arena->error);
    const stored_frame *stored = frame->state;
    CA_TRY(ca_h5_pick_strings(arena, stored->names, rows, names));
    if (stored->mask.name) {
        int8_t *missing;
        CA_NEW_UNSET(&scratch, missing, rows.count);
        CA_TRY(ca_h5_pick_rows(stored->mask, H5T_NATIVE_INT8, rows, missing));
        for (int64_t row = 0; row < rows.count; row++)
            names->items[row] = missing[row] ? "" : names->items[row];
    }
    return check_lengths(stored, stored->index, *names);
}

static bool is_vector(ca_h5 dataset, int64_t rows) {
    ca_h5_shape shape;
    return ca_h5_shape_of(dataset, &shape) == CA_OK && shape.dimensions == 1 && shape.rows == rows;
}

/* Other indexes, such as numbers and categories, are read whole. */
static ca_status allow_picking(ca_arena *arena, ca_h5 index, ca_frame *frame) {
    stored_frame *stored = frame->state;
    hid_t type;
    stored->names = index;
    if (ca_h5_is_group(index)) {
        if (ca_h5_has(index, "codes"))
            return CA_OK;
        CA_TRY(ca_h5_child(arena, index, "values", &stored->names));
        if (ca_h5_has(index, "mask"))
            CA_TRY(ca_h5_child(arena, index, "mask", &stored->mask));
    }
    CA_TRY(ca_h5_field_type(arena, stored->names, NULL, &type));
    if (H5Tget_class(type) == H5T_STRING && is_vector(stored->names, frame->rows) &&
        (!stored->mask.name || is_vector(stored->mask, frame->rows)))
        frame->pick_names = pick_names;
    return CA_OK;
}

/* `index` is a dataset or a column that is as long as the table. */
static ca_status count_rows(ca_arena *arena, ca_h5 index, int64_t most_rows, ca_frame *frame) {
    const stored_frame *stored = frame->state;
    if (ca_h5_is_group(index))
        CA_TRY(ca_h5_child(arena, index, ca_h5_has(index, "codes") ? "codes" : "values", &index));
    ca_h5_shape shape;
    CA_TRY(ca_h5_shape_of(index, &shape));
    frame->rows = shape.rows;
    if (shape.rows > most_rows)
        return ca_h5_fail(stored->table, "it has %" PRId64 " rows, above the limit of %" PRId64,
                          shape.rows, most_rows);
    return ca_h5_check_names(index, shape.rows);
}

ca_status ca_h5_open_columns(ca_arena *arena, ca_h5 group, const char *index, ca_names columns,
                             int64_t most_rows, ca_frame *frame) {
    stored_frame *stored;
    ca_h5 names;
    CA_NEW(arena, stored, 1);
    *stored = (stored_frame){.table = group, .index = index};
    *frame = (ca_frame){.columns = columns, .read = read_column, .state = stored};
    if (!ca_h5_is_group(group))
        return ca_h5_fail(group, "it is not a group");
    CA_TRY(ca_h5_child(arena, group, index, &names));
    CA_TRY(count_rows(arena, names, most_rows, frame));
    return allow_picking(arena, names, frame);
}

ca_status ca_h5ad_open_frame(ca_arena *arena, ca_h5 file, const char *name, int64_t most_rows,
                             ca_frame *frame) {
    ca_h5 table;
    ca_names columns = {NULL, 0};
    CA_TRY(ca_h5_child(arena, file, name, &table));
    if (ca_h5_is_group(table)) {
        const char *index;
        CA_TRY(ca_h5_get_text(arena, table, "_index", &index));
        if (ca_h5_has_attribute(table, "column-order"))
            CA_TRY(ca_h5_get_names(arena, table, "column-order", &columns));
        return ca_h5_open_columns(arena, table, index, columns, most_rows, frame);
    }
    stored_frame *stored;
    CA_NEW(arena, stored, 1);
    CA_TRY(ca_h5_fields(arena, table, &columns));
    *stored = (stored_frame){file, table, .index = columns.items[0]};
    *frame = (ca_frame){0, {columns.items + 1, columns.count - 1}, read_column, .state = stored};
    return count_rows(arena, table, most_rows, frame);
}
