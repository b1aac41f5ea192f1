#include "io/h5ad_writer.h"

#include "comm/message.h"
#include "io/h5.h"

#include <glib.h>
#include <string.h>

enum { CHUNK_VALUES = 1 << 16, WRITTEN_VALUES = 1 << 24 /* at a time: MPI counts in int */ };
enum { GATHERED_STRINGS = 1 << 15 }; /* at a time, which bounds rank 0's memory */

struct ca_h5ad_writer {
    ca_arena handles;
    ca_h5 file, obs, var, obsm, uns;
    ca_dictionary *gene_columns;
    ca_dictionary *columns; /* NULL once it is reopened */
    int64_t cells, genes;
    ca_h5 x, data, indices;
    int64_t rows, *offsets; /* of X so far; NULL without one */
};

static ca_status set_encoding(ca_h5 object, const char *type, const char *version) {
    CA_TRY(ca_h5_set_text(object, "encoding-type", type));
    return ca_h5_set_text(object, "encoding-version", version);
}

static ca_status encode_array(ca_h5 parent, const char *name, const char *type) {
    CA_ARENA(scratch, parent.error);
    ca_h5 array;
    CA_TRY(ca_h5_child(&scratch, parent, name, &array));
    return set_encoding(array, type, "0.2.0");
}

static ca_status write_strings(ca_h5 parent, const char *name, ca_names strings) {
    CA_TRY(ca_h5_write_names(parent, name, strings));
    return encode_array(parent, name, "string-array");
}

static ca_status reserve_array(ca_h5 parent, const char *name, hid_t type, ca_h5_shape shape) {
    CA_ARENA(scratch, parent.error);
    ca_h5 array;
    CA_TRY(ca_h5_new_dataset(&scratch, parent, name, type, shape, 0, &array));
    return set_encoding(array, "array", "0.2.0");
}

/* Of floats, or of other values of their size. */
static ca_status put_rows(ca_h5 parent, const char *name, hid_t type, int64_t cols, ca_share rows,
                          const void *values) {
    CA_ARENA(scratch, parent.error);
    ca_h5 array;
    CA_TRY(ca_h5_child(&scratch, parent, name, &array));
    const int64_t step = ca_div_up(WRITTEN_VALUES, ca_max(1, cols));
    for (int64_t done = 0; done < rows.count; done += step)
        CA_TRY(ca_h5_write_rows(array, type, rows.first + done, ca_min(step, rows.count - done),
                                (const char *)values + done * cols * sizeof(float)));
    return CA_OK;
}

static ca_status new_frame(ca_h5ad_writer *writer, const char *name, ca_h5 *frame) {
    CA_TRY(ca_h5_new_group(&writer->handles, writer->file, name, frame));
    CA_TRY(set_encoding(*frame, "dataframe", "0.2.0"));
    return ca_h5_set_text(*frame, "_index", "_index");
}

static ca_status new_mapping(ca_h5ad_writer *writer, const char *name, ca_h5 *mapping) {
    CA_TRY(ca_h5_new_group(&writer->handles, writer->file, name, mapping));
    return set_encoding(*mapping, "dict", "0.1.0");
}

static void release_writer(void *writer) {
    ca_arena_clear(&((ca_h5ad_writer *)writer)->handles);
}

static ca_status new_writer(ca_arena *arena, ca_h5ad_writer **writer) {
    CA_NEW(arena, *writer, 1);
    (*writer)->handles.error = arena->error;
    return ca_arena_own(arena, *writer, release_writer);
}

ca_status ca_h5ad_reopen(ca_arena *arena, ca_comm *comm, const char *path,
                         ca_h5ad_writer **writer) {
    CA_TRY(new_writer(arena, writer));
    ca_h5ad_writer *made = *writer;
    CA_TRY(ca_h5_open_to_fill(&made->handles, comm, path, &made->file));
    CA_TRY(ca_h5_child(&made->handles, made->file, "obs", &made->obs));
    return ca_h5_child(&made->handles, made->file, "obsm", &made->obsm);
}

/* All but the index of obs. */
static ca_status create(ca_arena *arena, const char *path, int64_t cells, ca_names genes,
                        ca_h5ad_writer **writer) {
    CA_TRY(new_writer(arena, writer));
    ca_h5ad_writer *made = *writer;
    made->cells = cells;
    made->genes = genes.count;
    CA_TRY(ca_dictionary_new(arena, &made->columns));
    CA_TRY(ca_dictionary_new(arena, &made->gene_columns));
    CA_TRY(ca_h5_create(&made->handles, path, &made->file));
    CA_TRY(set_encoding(made->file, "anndata", "0.1.0"));
    CA_TRY(new_frame(made, "obs", &made->obs));
    CA_TRY(new_frame(made, "var", &made->var));
    CA_TRY(write_strings(made->var, "_index", genes));
    CA_TRY(new_mapping(made, "obsm", &made->obsm));
    return new_mapping(made, "uns", &made->uns);
}

ca_status ca_h5ad_create(ca_arena *arena, const char *path, ca_names cells, ca_names genes,
                         ca_h5ad_writer **writer) {
    CA_TRY(create(arena, path, cells.count, genes, writer));
    return write_strings((*writer)->obs, "_index", cells);
}

static ca_status gather_strings(ca_h5ad_writer *writer, ca_comm *comm, const char *name,
                                ca_names own, ca_share rows) {
    CA_ARENA(scratch, comm->error);
    hid_t type = H5I_INVALID_HID;
    ca_h5 array;
    if (writer) {
        CA_TRY(ca_h5_keep(&scratch, writer->obs, ca_h5_string_type(), "write text", &type));
        CA_TRY(ca_h5_new_dataset(&scratch, writer->obs, name, type, CA_H5_VECTOR(rows.total), 0,
                                 &array));
        CA_TRY(set_encoding(array, "string-array", "0.2.0"));
    }
    for (int64_t first = 0; first < rows.total; first += GATHERED_STRINGS) {
        CA_ARENA(memory, comm->error);
        const int64_t from = CLAMP(first - rows.first, 0, own.count);
        const int64_t end = CLAMP(first + GATHERED_STRINGS - rows.first, 0, own.count);
        ca_names joined;
        CA_TRY(ca_comm_gather_names(comm, &memory, (ca_names){own.items + from, end - from}, 0,
                                    &joined));
        if (writer)
            CA_TRY(ca_h5_write_rows(array, type, first, joined.count, (const void *)joined.items));
    }
    return CA_OK;
}

ca_status ca_h5ad_create_shared(ca_arena *arena, ca_comm *comm, const char *path,
                                ca_names own_cells, ca_names genes, ca_h5ad_writer **writer) {
    ca_share rows;
    CA_TRY(ca_comm_line_up(comm, own_cells.count, &rows));
    *writer = NULL;
    if (comm->rank == 0)
        CA_TRY(create(arena, path, rows.total, genes, writer));
    return gather_strings(*writer, comm, "_index", own_cells, rows);
}

ca_status ca_h5ad_add_shared_text(ca_h5ad_writer *writer, ca_comm *comm, const char *name,
                                  ca_names own) {
    ca_share rows;
    CA_TRY(ca_comm_line_up(comm, own.count, &rows));
    if (writer)
        ca_dictionary_add(writer->columns, name);
    return gather_strings(writer, comm, name, own, rows);
}

static hid_t stored_type(const ca_column *column) {
    if (column->reals)
        return column->bytes <= 4 ? H5T_NATIVE_FLOAT : H5T_NATIVE_DOUBLE;
    const hid_t types[][2] = {{H5T_NATIVE_INT8, H5T_NATIVE_UINT8},
                              {H5T_NATIVE_INT16, H5T_NATIVE_UINT16},
                              {H5T_NATIVE_INT32, H5T_NATIVE_UINT32},
                              {H5T_NATIVE_INT64, H5T_NATIVE_UINT64}};
    return types[(column->bytes > 1) + (column->bytes > 2) + (column->bytes > 4)]
                [column->is_unsigned];
}

static ca_status write_values(ca_h5 parent, const char *name, const ca_column *column) {
    CA_ARENA(scratch, parent.error);
    const int64_t count = column->text.count;
    if (!column->reals && !column->integers)
        return write_strings(parent, name, column->text);
    if (column->are_flags) {
        bool *flags;
        CA_NEW_UNSET(&scratch, flags, count);
        for (int64_t row = 0; row < count; row++)
            flags[row] = column->integers[row];
        CA_TRY(ca_h5_write_flags(parent, name, count, flags));
        return encode_array(parent, name, "array");
    }
    ca_h5 array;
    const hid_t integer = column->is_unsigned ? H5T_NATIVE_UINT64 : H5T_NATIVE_INT64;
    CA_TRY(ca_h5_new_dataset(&scratch, parent, name, stored_type(column), CA_H5_VECTOR(count), 0,
                             &array));
    CA_TRY(column->reals ? ca_h5_write_rows(array, H5T_NATIVE_DOUBLE, 0, count, column->reals)
                         : ca_h5_write_rows(array, integer, 0, count, column->integers));
    return set_encoding(array, "array", "0.2.0");
}

ca_status ca_h5ad_add_column(ca_h5ad_writer *writer, const char *name, const ca_column *column) {
    CA_ARENA(scratch, writer->file.error);
    ca_h5 group;
    ca_dictionary_add(writer->columns, name);
    if (!column->categories && !column->is_missing)
        return write_values(writer->obs, name, column);
    CA_TRY(ca_h5_new_group(&scratch, writer->obs, name, &group));
    if (column->is_missing) {
        CA_TRY(set_encoding(group, column->are_flags ? "nullable-boolean" : "nullable-integer",
                            "0.1.0"));
        CA_TRY(write_values(group, "values", column));
        CA_TRY(ca_h5_write_flags(group, "mask", writer->cells, column->is_missing));
        return encode_array(group, "mask", "array");
    }
    CA_TRY(set_encoding(group, "categorical", "0.2.0"));
    CA_TRY(ca_h5_set_flag(group, "ordered", column->is_ordered));
    CA_TRY(write_values(group, "categories", column->categories));
    const int64_t count = column->categories->text.count;
    const ca_column narrowest = {.bytes = count <= INT8_MAX ? 1 : count <= INT16_MAX ? 2 : 4};
    CA_TRY(reserve_array(group, "codes", stored_type(&narrowest), CA_H5_VECTOR(writer->cells)));
    const ca_share rows = {.count = column->codes ? writer->cells : 0};
    return put_rows(group, "codes", H5T_NATIVE_INT32, 1, rows, column->codes);
}

bool ca_h5ad_has_column(const ca_h5ad_writer *writer, const char *name) {
    return strcmp(name, "_index") == 0 || ca_dictionary_find(writer->columns, name) >= 0;
}

ca_status ca_h5ad_reserve_categories(ca_h5ad_writer *writer, const char *name,
                                     ca_names categories) {
    CA_ARENA(scratch, writer->file.error);
    ca_column distinct = {0};
    int32_t *new_code;
    CA_TRY(ca_number_distinct(&scratch, categories, &distinct.text, &new_code));
    return ca_h5ad_add_column(writer, name, &(ca_column){.categories = &distinct});
}

ca_status ca_h5ad_put_codes(ca_h5ad_writer *writer, const char *name, ca_names categories,
                            ca_share rows, const int32_t *codes) {
    CA_ARENA(scratch, writer->file.error);
    ca_h5 group;
    ca_names distinct;
    int32_t *new_code, *merged;
    CA_TRY(ca_number_distinct(&scratch, categories, &distinct, &new_code));
    CA_NEW_UNSET(&scratch, merged, rows.count);
    for (int64_t row = 0; row < rows.count; row++) {
        CA_REQUIRE(scratch.error, codes[row] < categories.count);
        merged[row] = codes[row] < 0 ? -1 : new_code[codes[row]];
    }
    CA_TRY(ca_h5_child(&scratch, writer->obs, name, &group));
    return put_rows(group, "codes", H5T_NATIVE_INT32, 1, rows, merged);
}

ca_status ca_h5ad_add_categories(ca_h5ad_writer *writer, const char *name, ca_names categories,
                                 const int32_t *codes) {
    CA_TRY(ca_h5ad_reserve_categories(writer, name, categories));
    return ca_h5ad_put_codes(writer, name, categories, (ca_share){.count = writer->cells}, codes);
}

ca_status ca_h5ad_reserve_numbers(ca_h5ad_writer *writer, const char *name) {
    ca_dictionary_add(writer->columns, name);
    return reserve_array(writer->obs, name, H5T_NATIVE_FLOAT, CA_H5_VECTOR(writer->cells));
}

ca_status ca_h5ad_put_numbers(ca_h5ad_writer *writer, const char *name, ca_share rows,
                              const float *numbers) {
    return put_rows(writer->obs, name, H5T_NATIVE_FLOAT, 1, rows, numbers);
}

ca_status ca_h5ad_name_genes(ca_h5ad_writer *writer, const char *name, ca_names text) {
    ca_dictionary_add(writer->gene_columns, name);
    return write_strings(writer->var, name, text);
}

ca_status ca_h5ad_add_index(ca_h5ad_writer *writer, const char *name) {
    const ca_h5 obs = writer->obs;
    ca_dictionary_add(writer->columns, name);
    return ca_h5_check(
        obs, H5Lcreate_hard(obs.id, "_index", obs.id, name, H5P_DEFAULT, H5P_DEFAULT), "write it");
}

ca_status ca_h5ad_add_list(ca_h5ad_writer *writer, const char *name, ca_names items) {
    return write_strings(writer->uns, name, items);
}

ca_status ca_h5ad_put_obsm(ca_h5ad_writer *writer, const char *name, int64_t cols, int64_t first,
                           int64_t count, const float *rows) {
    if (!ca_h5_has(writer->obsm, name))
        CA_TRY(
            reserve_array(writer->obsm, name, H5T_NATIVE_FLOAT, CA_H5_MATRIX(writer->cells, cols)));
    return put_rows(writer->obsm, name, H5T_NATIVE_FLOAT, cols, (ca_share){first, .count = count},
                    rows);
}

static ca_status new_sparse(ca_arena *arena, ca_h5 parent, const char *name, int64_t rows,
                            int64_t cols, ca_h5 *group) {
    const int64_t shape[] = {rows, cols};
    CA_TRY(ca_h5_new_group(arena, parent, name, group));
    CA_TRY(set_encoding(*group, "csr_matrix", "0.1.0"));
    return ca_h5_set(*group, "shape", 2, shape);
}

/* anndata 0.12 keeps the file's types, and parts of SciPy refuse offsets wider than the indices. */
static ca_status write_offsets(ca_h5 group, const int64_t *offsets, int64_t rows) {
    CA_ARENA(scratch, group.error);
    const hid_t type = offsets[rows] <= INT32_MAX ? H5T_NATIVE_INT32 : H5T_NATIVE_INT64;
    ca_h5 indptr;
    CA_TRY(ca_h5_new_dataset(&scratch, group, "indptr", type, CA_H5_VECTOR(rows + 1), 0, &indptr));
    return ca_h5_write_rows(indptr, H5T_NATIVE_INT64, 0, rows + 1, offsets);
}

ca_status ca_h5ad_reserve_sparse(ca_h5ad_writer *writer, const char *name, int64_t width,
                                 int64_t cols) {
    CA_ARENA(scratch, writer->file.error);
    const int64_t cells = writer->cells;
    int64_t *offsets;
    ca_h5 group;
    CA_NEW_UNSET(&scratch, offsets, cells + 1);
    for (int64_t row = 0; row <= cells; row++)
        offsets[row] = row * width;
    CA_TRY(new_sparse(&scratch, writer->obsm, name, cells, cols, &group));
    CA_TRY(reserve_array(group, "data", H5T_NATIVE_FLOAT, CA_H5_VECTOR(cells * width)));
    CA_TRY(reserve_array(group, "indices", H5T_NATIVE_INT32, CA_H5_VECTOR(cells * width)));
    return write_offsets(group, offsets, cells);
}

ca_status ca_h5ad_put_entries(ca_h5ad_writer *writer, const char *name, bool are_values,
                              ca_share entries, const void *items) {
    g_autofree char *path = g_strconcat(name, are_values ? "/data" : "/indices", NULL);
    return put_rows(writer->obsm, path, are_values ? H5T_NATIVE_FLOAT : H5T_NATIVE_INT32, 1,
                    entries, items);
}

static ca_status start_x(ca_h5ad_writer *writer) {
    ca_arena *handles = &writer->handles;
    CA_NEW(handles, writer->offsets, writer->cells + 1);
    CA_TRY(new_sparse(handles, writer->file, "X", writer->cells, writer->genes, &writer->x));
    CA_TRY(ca_h5_new_dataset(handles, writer->x, "data", H5T_NATIVE_FLOAT, CA_H5_VECTOR(0),
                             CHUNK_VALUES, &writer->data));
    return ca_h5_new_dataset(handles, writer->x, "indices", H5T_NATIVE_INT32, CA_H5_VECTOR(0),
                             CHUNK_VALUES, &writer->indices);
}

ca_status ca_h5ad_append_rows(ca_h5ad_writer *writer, ca_csr rows) {
    CA_REQUIRE(writer->file.error,
               rows.cols == writer->genes && writer->rows + rows.rows <= writer->cells);
    if (!writer->offsets)
        CA_TRY(start_x(writer));
    const int64_t first = writer->offsets[writer->rows], count = rows.offsets[rows.rows];
    for (int64_t row = 1; row <= rows.rows; row++)
        writer->offsets[++writer->rows] = first + rows.offsets[row];
    CA_TRY(ca_h5_write_rows(writer->data, H5T_NATIVE_FLOAT, first, count, rows.values));
    return ca_h5_write_rows(writer->indices, H5T_NATIVE_INT32, first, count, rows.columns);
}

ca_status ca_h5ad_close(ca_h5ad_writer *writer) {
    if (writer->offsets) {
        CA_REQUIRE(writer->file.error, writer->rows == writer->cells);
        CA_TRY(write_offsets(writer->x, writer->offsets, writer->cells));
    }
    if (writer->columns) {
        CA_TRY(ca_h5_set_names(writer->obs, "column-order", ca_dictionary_names(writer->columns)));
        CA_TRY(ca_h5_set_names(writer->var, "column-order",
                               ca_dictionary_names(writer->gene_columns)));
    }
    CA_TRY(ca_h5_finish(writer->file));
    ca_arena_clear(&writer->handles);
    return CA_OK;
}
