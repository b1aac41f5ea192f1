#include "base/files.h"
#include "io/h5_matrix.h"

#include "io/h5.h"

#include <omp.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_CHUNK_BYTES = 16 << 20, /* a larger chunk is left to HDF5, which keeps it between reads */
    BATCH_BYTES = 12 << 20,      /* of stored chunks: those of a slab */
    PIECE_VALUES = 1 << 19,      /* one huge page of the result */
    OUT_WIDTH = 4
};

#define UNREADABLE "the file ends early or is unreadable"

static void find_chunks(ca_h5_array *array, hid_t creation) {
    hsize_t chunk[] = {0, 1};
    unsigned options = 0;
    if (H5Pget_chunk(creation, 2, chunk) != array->shape.dimensions ||
        H5Pget_chunk_opts(creation, &options) < 0 || options || !chunk[0] || !chunk[1] ||
        chunk[0] > MOST_CHUNK_BYTES / array->format.width / chunk[1])
        return;
    array->chunk_rows = (int64_t)chunk[0];
    array->chunk_cols = (int64_t)chunk[1];
}

/* A lone process reads with plain system calls, which several threads can make at once. */
static ca_status find_descriptor(ca_h5_array *array) {
    const haddr_t offset = H5Dget_offset(array->dataset.id);
    if (offset >= INT64_MAX / 2 || !H5Dget_storage_size(array->dataset.id))
        return CA_OK;
    array->offset = (int64_t)offset;
    return ca_h5_descriptor(array->dataset, &array->descriptor);
}

ca_status ca_h5_array_open(ca_arena *arena, ca_h5 parent, const char *name, ca_h5_array *array) {
    *array = (ca_h5_array){.descriptor = -1};
    CA_TRY(ca_h5_child(arena, parent, name, &array->dataset));
    const ca_h5 dataset = array->dataset;
    CA_TRY(ca_h5_shape_of(dataset, &array->shape));
    CA_H5_LOCAL(type, dataset, H5Dget_type(dataset.id), "open it");
    CA_H5_LOCAL(creation, dataset, H5Dget_create_plist(dataset.id), "open it");
    const H5T_class_t class = H5Tget_class(type);
    if (class != H5T_INTEGER && class != H5T_FLOAT && class != H5T_ENUM)
        return ca_h5_fail(dataset, "it does not hold numbers");
    array->is_integer = class == H5T_INTEGER;
    if (!ca_chunk_format_of(type, creation, &array->format))
        return CA_OK;
    if (H5Pget_layout(creation) == H5D_CHUNKED)
        find_chunks(array, creation);
    if (array->chunk_rows)
        return ca_h5_descriptor(dataset, &array->descriptor);
    return H5Pget_layout(creation) == H5D_CONTIGUOUS ? find_descriptor(array) : CA_OK;
}

/* One read of a part of the array. */
typedef struct {
    const ca_h5_array *array;
    ca_type type;
    int64_t first, count; /* rows */
    int64_t left, cols;
    char *values;
    ca_convert convert;
    bool as_stored;
    int64_t next, end, across; /* its chunks that are yet to be fetched, and how many make a row */
    bool needs_hdf5;           /* as we cannot decode one of them */
} reading;

static ca_status read_through_hdf5(const reading *job) {
    const ca_h5 dataset = job->array->dataset;
    const hid_t type = job->type == CA_FLOAT ? H5T_NATIVE_FLOAT : H5T_NATIVE_INT32;
    if (job->cols == job->array->shape.cols)
        return ca_h5_read_rows(dataset, type, job->first, job->count, job->values);
    const hsize_t start[] = {job->first, job->left}, extents[] = {job->count, job->cols};
    CA_H5_LOCAL(in_file, dataset, H5Dget_space(dataset.id), "read it");
    CA_H5_LOCAL(in_memory, dataset, H5Screate_simple(2, extents, NULL), "read it");
    CA_TRY(ca_h5_check(dataset,
                       H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, extents, NULL),
                       "read it"));
    return ca_h5_fetch(dataset, type, in_memory, in_file, H5P_DEFAULT, job->values);
}

static bool read_piece(const reading *job, int64_t first, int64_t end) {
    const ca_h5_array *array = job->array;
    const int64_t width = array->format.width;
    const int64_t base = array->offset + job->first * array->shape.cols * width;
    if (job->as_stored)
        return ca_read_at(array->descriptor, base + first * width, job->values + first * OUT_WIDTH,
                          (end - first) * width);
    double buffer[1 << 13];
    for (int64_t at = first; at < end; at += CA_COUNT(buffer)) {
        const int64_t count = ca_min(CA_COUNT(buffer), end - at);
        if (!ca_read_at(array->descriptor, base + at * width, buffer, count * width))
            return false;
        job->convert(buffer, count, job->values + at * OUT_WIDTH);
    }
    return true;
}

static ca_status read_contiguous(const reading *job) {
    const int64_t total = job->count * job->array->shape.cols;
    bool whole = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : whole) if (total > PIECE_VALUES)
    for (int64_t at = 0; at < total; at += PIECE_VALUES)
        whole = whole && read_piece(job, at, ca_min(total, at + PIECE_VALUES));
    return whole ? CA_OK : ca_h5_fail(job->array->dataset, UNREADABLE);
}

typedef struct {
    ca_chunk chunk;
    hsize_t corner[2];
} placed_chunk;

/* Where a chunk goes if it is wanted whole and its values need no conversion; or NULL. */
static char *whole_place(const reading *job, const placed_chunk *placed) {
    const int64_t top = (int64_t)placed->corner[0] - job->first;
    const bool is_whole = job->array->chunk_cols == job->cols &&
                          (int64_t)placed->corner[1] == job->left && top >= 0 &&
                          top + job->array->chunk_rows <= job->count;
    return job->as_stored && is_whole ? job->values + top * job->cols * OUT_WIDTH : NULL;
}

static bool decode_into_place(const reading *job, const placed_chunk *placed,
                              struct libdeflate_decompressor *inflater, char *plain, char *spare) {
    const ca_h5_array *array = job->array;
    const int64_t top = (int64_t)placed->corner[0], left = (int64_t)placed->corner[1];
    const int64_t cols = job->cols, size = array->chunk_rows * array->chunk_cols;
    const int64_t first = ca_max(top, job->first);
    const int64_t rows = ca_min(top + array->chunk_rows, job->first + job->count) - first;
    const int64_t column = ca_max(left, job->left);
    char *to = job->values + ((first - job->first) * cols + column - job->left) * OUT_WIDTH;
    const bool without_gaps = array->chunk_cols == cols && left == job->left;
    if (whole_place(job, placed))
        return ca_chunk_decode(&array->format, placed->chunk, size, inflater, to, spare);
    if (!ca_chunk_decode(&array->format, placed->chunk, size, inflater, plain, spare))
        return false;
    const int64_t stride = array->chunk_cols * array->format.width;
    const int64_t runs = without_gaps ? 1 : rows;
    const int64_t length =
        without_gaps ? rows * cols : ca_min(left + array->chunk_cols, job->left + cols) - column;
    plain += (column - left) * array->format.width;
    for (int64_t run = 0; run < runs; run++)
        job->convert(plain + (first - top + run) * stride, length, to + run * cols * OUT_WIDTH);
    return true;
}

static int64_t chunk_bytes(const ca_h5_array *array) {
    return array->chunk_rows * array->chunk_cols * array->format.width;
}

/* What one thread decodes with. */
typedef struct {
    struct libdeflate_decompressor *inflater;
    char *stored, *plain, *spare;
    const reading *unread, *damaged;
} decoder;

typedef struct {
    decoder *decoders;
    char *stored; /* the chunks that HDF5 has read, and that wait to be decoded */
    int64_t used, room;
} chunk_batch;

static void release_inflater(void *inflater) {
    libdeflate_free_decompressor(inflater);
}

static int64_t most_stored(int64_t plain_bytes) {
    return 2 * plain_bytes + 1024;
}

static ca_status new_batch(ca_arena *arena, const reading *jobs, int count, chunk_batch *batch) {
    const int threads = omp_get_max_threads();
    int64_t largest = 0, waiting = 0;
    for (const reading *job = jobs; job < jobs + count; job++)
        if (job->next < job->end) {
            largest = ca_max(largest, ca_round_up(chunk_bytes(job->array), 64));
            if (job->array->descriptor < 0)
                waiting += (job->end - job->next) * chunk_bytes(job->array);
        }
    *batch = (chunk_batch){.room = ca_min(waiting, ca_max(BATCH_BYTES, largest * threads))};
    if (!largest)
        return CA_OK;
    CA_NEW_UNSET(arena, batch->stored, batch->room + most_stored(largest));
    CA_NEW(arena, batch->decoders, threads);
    for (decoder *own = batch->decoders; own < batch->decoders + threads; own++) {
        CA_NEW_UNSET(arena, own->stored, most_stored(largest));
        CA_NEW_UNSET(arena, own->plain, largest);
        CA_NEW_UNSET(arena, own->spare, largest);
        own->inflater = libdeflate_alloc_decompressor();
        if (!own->inflater)
            return ca_out_of_memory(arena->error);
        CA_TRY(ca_arena_own(arena, own->inflater, release_inflater));
    }
    return CA_OK;
}

/* Leaves a job's next chunk to any thread to decode and, if it can, to read. */
static ca_status fetch_chunk(reading *job, chunk_batch *batch) {
    const ca_h5_array *array = job->array;
    const ca_h5 dataset = array->dataset;
    const int64_t next = job->next++, left = job->left / array->chunk_cols + next % job->across;
    char *stored = batch->stored + batch->used;
    placed_chunk placed = {
        .corner = {next / job->across * array->chunk_rows, left * array->chunk_cols}};
    hsize_t bytes = 0;
    /* A chunk that was never written stands for the fill value, which HDF5 knows. */
    if (H5Dget_chunk_storage_size(dataset.id, placed.corner, &bytes) < 0 || bytes == 0 ||
        bytes > (hsize_t)most_stored(chunk_bytes(array))) {
        job->needs_hdf5 = true;
        job->next = job->end;
        return CA_OK;
    }
    const bool is_plain =
        !(array->format.shuffle | array->format.packing) && bytes == (hsize_t)chunk_bytes(array);
    char *place = is_plain ? whole_place(job, &placed) : NULL;
    int64_t address;
    placed.chunk.bytes = (int64_t)bytes;
    CA_TRY(ca_h5_locate_chunk(dataset, placed.corner, place ? place : stored, &placed.chunk,
                              &address));
    batch->used += place || address >= 0 ? 0 : placed.chunk.bytes;
#pragma omp task if (address >= 0 || !place)
    {
        decoder *own = &batch->decoders[omp_get_thread_num()];
        char *to = place ? place : own->stored;
        placed.chunk.stored = address >= 0 ? to : stored;
        if (address >= 0 && !ca_read_at(array->descriptor, address, to, placed.chunk.bytes))
            own->unread = job;
        else if (!place && !decode_into_place(job, &placed, own->inflater, own->plain, own->spare))
            own->damaged = job;
    }
    return CA_OK;
}

static ca_status fetch_chunks(reading *jobs, int count, chunk_batch *batch) {
    for (reading *job = jobs; job < jobs + count; job++)
        while (job->next < job->end) {
            if (batch->used > batch->room) {
#pragma omp taskwait
                batch->used = 0;
            }
            CA_TRY(fetch_chunk(job, batch));
        }
    return CA_OK;
}

static ca_status read_chunks(reading *jobs, int count) {
    CA_ARENA(scratch, jobs->array->dataset.error);
    chunk_batch batch;
    ca_status status = CA_OK;
    CA_TRY(new_batch(&scratch, jobs, count, &batch));
    if (!batch.decoders)
        return CA_OK;
#pragma omp parallel
#pragma omp master
    status = fetch_chunks(jobs, count, &batch);
    CA_TRY(status);
    for (const decoder *own = batch.decoders; own < batch.decoders + omp_get_max_threads(); own++) {
        if (own->unread)
            return ca_h5_fail(own->unread->array->dataset, UNREADABLE);
        if (own->damaged)
            return ca_h5_fail(own->damaged->array->dataset, "its compressed values are damaged");
    }
    return CA_OK;
}

static ca_status plan_part(reading *job) {
    const ca_h5_array *array = job->array;
    const ca_chunk_format *format = &array->format;
    CA_REQUIRE(array->dataset.error,
               job->first >= 0 && job->count >= 0 && job->count <= array->shape.rows - job->first);
    CA_REQUIRE(array->dataset.error,
               job->left >= 0 && job->cols >= 0 && job->cols <= array->shape.cols - job->left);
    job->convert = job->type == CA_FLOAT ? format->to_float : format->to_int32;
    job->as_stored = job->type == CA_FLOAT ? format->is_float : format->is_int32;
    if (job->count == 0 || job->cols == 0)
        return CA_OK;
    const bool is_one_run = array->descriptor >= 0 && job->cols == array->shape.cols;
    job->needs_hdf5 = !job->convert || !(array->chunk_rows || is_one_run);
    if (job->needs_hdf5 || !array->chunk_rows)
        return CA_OK;
    job->across =
        ca_div_up(job->left + job->cols, array->chunk_cols) - job->left / array->chunk_cols;
    job->next = job->first / array->chunk_rows * job->across;
    job->end = ca_div_up(job->first + job->count, array->chunk_rows) * job->across;
    return CA_OK;
}

/* The chunks of all parts are decoded together, so that threads wait for each other only once. */
static ca_status read_parts(reading *jobs, int count) {
    for (reading *job = jobs; job < jobs + count; job++)
        CA_TRY(plan_part(job));
    CA_TRY(read_chunks(jobs, count));
    for (const reading *job = jobs; job < jobs + count; job++)
        if (job->needs_hdf5)
            CA_TRY(read_through_hdf5(job));
        else if (!job->array->chunk_rows)
            CA_TRY(read_contiguous(job));
    return CA_OK;
}

ca_status ca_h5_array_read(const ca_h5_array *array, ca_type type, int64_t first, int64_t count,
                           void *values) {
    return read_parts(&(reading){array, type, first, count, 0, array->shape.cols, .values = values},
                      1);
}

ca_status ca_h5_array_read_columns(const ca_h5_array *array, int64_t left, int64_t cols,
                                   float *values) {
    return read_parts(
        &(reading){array, CA_FLOAT, 0, array->shape.rows, left, cols, .values = (char *)values}, 1);
}

ca_status ca_h5_scan_new(ca_arena *arena, const ca_h5_array *array, ca_type type,
                         ca_h5_scan *scan) {
    *scan = (ca_h5_scan){array, .type = type};
    CA_NEW_UNSET(arena, scan->kept, array->chunk_rows * OUT_WIDTH);
    return CA_OK;
}

/* Copies what the kept chunk has of the values from `first` to `end`, and says how many. */
static int64_t take_kept(const ca_h5_scan *scan, int64_t first, int64_t end, char *values) {
    if (first < scan->first_kept || first >= scan->end_kept)
        return 0;
    const int64_t count = ca_min(end, scan->end_kept) - first;
    memcpy(values, scan->kept + (first - scan->first_kept) * OUT_WIDTH, count * OUT_WIDTH);
    return count;
}

ca_status ca_h5_scan_read(ca_h5_scan *scans, int scan_count, int64_t first, int64_t count,
                          void *const *values) {
    CA_ARENA(scratch, scans->array->dataset.error);
    const int64_t end = first + count;
    reading *jobs; /* for each scan, the chunk that the piece ends within, and then the others */
    CA_NEW_UNSET(&scratch, jobs, 2L * scan_count);
    for (int64_t at = 0; at < scan_count; at++) {
        const ca_h5_scan *scan = &scans[at];
        const int64_t length = ca_max(1, scan->array->chunk_rows);
        const int64_t from = first + take_kept(scan, first, end, values[at]);
        const int64_t last = ca_max(from, end / length * length);
        const int64_t beyond =
            last < end ? ca_min(ca_round_up(end, length), scan->array->shape.rows) : end;
        jobs[2 * at] =
            (reading){scan->array, scan->type, last, beyond - last, 0, 1, .values = scan->kept};
        jobs[2 * at + 1] = (reading){scan->array,
                                     scan->type,
                                     from,
                                     last - from,
                                     0,
                                     1,
                                     .values = (char *)values[at] + (from - first) * OUT_WIDTH};
    }
    CA_TRY(read_parts(jobs, 2 * scan_count));
    for (int64_t at = 0; at < scan_count; at++) {
        const reading *last = &jobs[2 * at];
        if (!last->count)
            continue;
        scans[at].first_kept = last->first;
        scans[at].end_kept = last->first + last->count;
        take_kept(&scans[at], last->first, end,
                  (char *)values[at] + (last->first - first) * OUT_WIDTH);
    }
    return CA_OK;
}
