/*
 * A device is where arithmetic runs: the CPU's cores or one GPU. Algorithms hold views of its
 * memory and pass them to operations; only operations and the copies below may touch that memory.
 *
 * Operations come in groups, one header each. A group's source file checks shapes once and calls
 * the back end's table, so back ends may trust their arguments. Any extent may be 0. Operations
 * may run asynchronously, but in order; a download waits for them. None is collective.
 */
#ifndef CA_DEVICE_DEVICE_H
#define CA_DEVICE_DEVICE_H

#include "base/arena.h"

/* Views of device memory. Matrices are row-major, with rows `stride` elements apart. */
typedef struct {
    float *data;
    int64_t rows, cols, stride;
} ca_matrix;

typedef struct {
    double *data;
    int64_t rows, cols, stride;
} ca_matrix64;

typedef struct {
    float *data;
    int64_t count;
} ca_floats;

typedef struct {
    double *data;
    int64_t count;
} ca_doubles;

typedef struct {
    int32_t *data;
    int64_t count;
} ca_ints;

/* Compressed sparse rows. offsets[0] is 0; a row's columns are distinct but in any order. */
typedef struct {
    int64_t rows, cols, nonzeros;
    int64_t *offsets;
    int32_t *columns;
    float *values;
} ca_csr;

typedef struct ca_device ca_device;

typedef struct {
    void *(*allocate)(ca_device *device, ca_arena *arena, int64_t count, size_t size);
    ca_status (*upload)(ca_device *device, void *to, const void *from, size_t bytes);
    ca_status (*download)(ca_device *device, void *to, const void *from, size_t bytes);
    ca_status (*copy)(ca_device *device, void *to, const void *from, size_t bytes);
    ca_status (*zero)(ca_device *device, void *to, size_t bytes);
} ca_memory_ops;

/* Every group of operations. A back end has one table, ca_<group>_ops, for each. */
#define CA_OP_GROUPS(GROUP)                                                                        \
    GROUP(dense)                                                                                   \
    GROUP(sparse)                                                                                  \
    GROUP(harmony)                                                                                 \
    GROUP(distance)                                                                                \
    GROUP(transport)                                                                               \
    GROUP(ranksum)                                                                                 \
    GROUP(members)                                                                                 \
    GROUP(quadratic)                                                                               \
    GROUP(networks)                                                                                \
    GROUP(heads)                                                                                   \
    GROUP(optimizer)                                                                               \
    GROUP(layers)                                                                                  \
    GROUP(scvi)                                                                                    \
    GROUP(silhouette)

#define CA_OP_TABLE(group) const struct ca_##group##_ops *group;

struct ca_device {
    const char *name; /* for users, such as "cpu (avx512, 2 threads)" */
    ca_error *error;
    bool shares_host_memory;
    int64_t slab_room; /* bytes that slabs may still take of a device with memory of its own */
    int64_t host_room; /* and of the host's memory */
    void *state;       /* the back end's own */
    /* Makes a device for one thread, with the arena's error; NULL where threads cannot share. */
    ca_status (*split)(const ca_device *device, ca_arena *arena, ca_device **own);
    const ca_memory_ops *memory;
    const struct ca_recording_ops *recording; /* NULL where replaying saves nothing */
    CA_OP_GROUPS(CA_OP_TABLE)
};

/* One of several jobs that share nothing. What it leaves in `kept` outlasts it. */
typedef ca_status (*ca_device_job)(void *state, ca_device *device, ca_arena *kept, int64_t number);

/*
 * Runs small jobs: each on one thread, with a device of its own, if they are enough to keep the
 * threads busy; or else one after another on this device.
 */
CA_CHECKED ca_status ca_device_run_jobs(ca_device *device, ca_arena *kept, int64_t count,
                                        ca_device_job job, void *state);

/* Unset device memory that the arena owns. Sets the message and gives NULL on failure. */
void *ca_device_alloc(ca_device *device, ca_arena *arena, int64_t count, size_t size);

/* The host's side of a copy may be reused as soon as the call returns. */
CA_CHECKED ca_status ca_upload(ca_device *device, void *to, const void *from, size_t bytes);
CA_CHECKED ca_status ca_download(ca_device *device, void *to, const void *from, size_t bytes);
CA_CHECKED ca_status ca_device_copy(ca_device *device, void *to, const void *from, size_t bytes);
CA_CHECKED ca_status ca_device_zero(ca_device *device, void *to, size_t bytes);

#define CA_DEVICE_NEW_UNSET(device, arena, pointer, count)                                         \
    CA_ASSIGN(pointer, ca_device_alloc(device, arena, count, sizeof(__typeof__(*(pointer)))))

/* These allocate a view, and fill it from `host` or, if that is NULL, with zeros. */
CA_CHECKED ca_status ca_matrix_new(ca_device *device, ca_arena *arena, int64_t rows, int64_t cols,
                                   const float *host, ca_matrix *view);
CA_CHECKED ca_status ca_matrix64_new(ca_device *device, ca_arena *arena, int64_t rows, int64_t cols,
                                     const double *host, ca_matrix64 *view);
CA_CHECKED ca_status ca_floats_new(ca_device *device, ca_arena *arena, int64_t count,
                                   const float *host, ca_floats *view);
CA_CHECKED ca_status ca_doubles_new(ca_device *device, ca_arena *arena, int64_t count,
                                    const double *host, ca_doubles *view);
CA_CHECKED ca_status ca_ints_new(ca_device *device, ca_arena *arena, int64_t count,
                                 const int32_t *host, ca_ints *view);

/* Copies of `count` elements between the host and the start of a view without gaps. */
#define CA_PUT(device, view, host, count)                                                          \
    ca_upload(device, (view).data, host, (size_t)(count) * sizeof *(view).data)
#define CA_GET(device, host, view, count)                                                          \
    ca_download(device, host, (view).data, (size_t)(count) * sizeof *(view).data)
/* As CA_GET, into a new array. */
#define CA_FETCH(device, arena, host, view, count)                                                 \
    do {                                                                                           \
        CA_NEW_UNSET(arena, host, count);                                                          \
        CA_TRY(CA_GET(device, host, view, count));                                                 \
    } while (0)
#define CA_ZERO(device, view, count)                                                               \
    ca_device_zero(device, (view).data, (size_t)(count) * sizeof *(view).data)

#define CA_HAS_SHAPE(view, height, width) ((view).rows == (height) && (view).cols == (width))

/* Parts of views: elements of a vector, and rows or columns of a matrix. */
#define CA_SLICE(view, first, count) ((__typeof__(view)){(view).data + (first), count})
#define CA_ROWS(view, first, count)                                                                \
    ((__typeof__(view)){(view).data + (first) * (view).stride, count, (view).cols, (view).stride})
#define CA_COLUMNS(view, first, count)                                                             \
    ((__typeof__(view)){(view).data + (first), (view).rows, count, (view).stride})

/* Replays a fixed run of operations, which spares a GPU the cost of starting each one. */

/*
 * A routine must call the same operations with the same arguments every time, since it may not be
 * called again: whatever changes belongs in device memory. It must not copy to or from the host,
 * call a collective, or leave device memory allocated.
 */
typedef ca_status (*ca_routine)(void *data);

typedef struct {
    ca_device *device;
    ca_arena *arena; /* comes to own the recording */
    ca_routine routine;
    void *data;
    int64_t runs;  /* starts at 0 */
    void *program; /* the back end's own */
} ca_recording;

/* Has the effect of calling the routine. */
CA_CHECKED ca_status ca_recording_run(ca_recording *recording);

struct ca_recording_ops {
    /* Calls the routine without running its operations, and sets the program. */
    ca_status (*record)(ca_recording *recording);
    ca_status (*replay)(ca_recording *recording);
};

#endif
