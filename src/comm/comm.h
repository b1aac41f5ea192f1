/*
 * Collectives between ranks. Every function here that returns a status is collective.
 *
 * Each begins by agreeing that no rank has failed and that all are in the same call. A rank that
 * fails anywhere simply returns, up to the one ca_comm_finish that ends the job; the others learn
 * of it in their next collective, which fails with that rank's status and message. So no rank
 * hangs, and code between collectives needs no agreement of its own. The one rule: after a
 * failure, call no other collective. A collective also fails if a rank is to stop (base/stop.h).
 */
#ifndef CA_COMM_COMM_H
#define CA_COMM_COMM_H

#include "comm/share.h"
#include "device/device.h"

typedef enum { CA_FLOAT, CA_DOUBLE, CA_INT32, CA_INT64 } ca_type;
typedef enum { CA_SUM, CA_MIN, CA_MAX } ca_reduction;

/* As a root: every rank. */
enum { CA_ALL_RANKS = -1 };

typedef struct ca_comm ca_comm;

/* A back end. It sees only runs of several ranks, and only calls that all ranks have agreed on. */
typedef struct {
    ca_status (*reduce)(ca_comm *comm, void *data, int64_t count, ca_type type,
                        ca_reduction reduction, int root);
    ca_status (*broadcast)(ca_comm *comm, void *data, int64_t bytes, int root);
    /* Sends and receives, for each other rank, the bytes at an offset. */
    ca_status (*exchange)(ca_comm *comm, const void *sent, const int64_t *sent_offsets,
                          const int64_t *sent_bytes, void *received,
                          const int64_t *received_offsets, const int64_t *received_bytes);
    ca_status (*top_eigen)(ca_comm *comm, const double *matrix, int64_t order, int64_t wanted,
                           double *values, double *vectors);
    ca_status (*file_access)(ca_comm *comm, int64_t properties);
} ca_comm_ops;

/* A direct path between the ranks' devices. None of these functions waits for another rank. */
typedef struct ca_link ca_link;
struct ca_link {
    ca_status (*start_sum)(ca_link *link, void *data, int64_t count, ca_type type, int root);
    /* Says whether this rank's part of what was last started has ended. */
    ca_status (*poll)(ca_link *link, bool *done);
    /* Gives up on it, and on the link. */
    void (*cancel)(ca_link *link);
};

struct ca_comm {
    int rank, ranks;
    int local_rank, local_ranks; /* among those on this node */
    ca_error *error;
    int64_t agreements; /* so far; each collective of several ranks makes at least one */
    ca_status failure;  /* that all ranks know of, or CA_OK */
    /* As of the last agreement or barrier, and so the same on every rank: */
    bool stopping; /* whether a rank was asked to stop */
    double clock;  /* seconds since the comm began */
    double began;  /* on this rank's own clock */
    /*
     * What this rank has given to and got from other ranks. An array that is reduced or broadcast
     * counts once each way that it goes, and messages within ScaLAPACK do not count.
     */
    int64_t sent_bytes, received_bytes;
    const ca_comm_ops *ops;
    void *state;   /* the back end's own */
    ca_link *link; /* without one, device arrays pass through the host */
};

/* A run of one rank, which needs no back end. */
ca_comm ca_comm_alone(ca_error *error);

/* Ends a job, given this rank's outcome. All ranks get the same status and message. */
CA_CHECKED ca_status ca_comm_finish(ca_comm *comm, ca_status status);

/*
 * As ca_comm_finish, for a step that the ranks can do without: they may go on if it failed. The
 * step must begin with a barrier that passed, so that no rank has failed before it.
 */
CA_CHECKED ca_status ca_comm_recover(ca_comm *comm, ca_status status);

/* Waits for all ranks, and fails if any has failed. */
CA_CHECKED ca_status ca_comm_barrier(ca_comm *comm);

/* Reduces host arrays in place, at the root or at CA_ALL_RANKS. */
CA_CHECKED ca_status ca_comm_reduce(ca_comm *comm, void *data, int64_t count, ca_type type,
                                    ca_reduction reduction, int root);

#define CA_TYPE_OF(pointer)                                                                        \
    _Generic(*(pointer), float                                                                     \
             : CA_FLOAT, double                                                                    \
             : CA_DOUBLE, int32_t                                                                  \
             : CA_INT32, int64_t                                                                   \
             : CA_INT64)
#define ca_comm_all(comm, reduction, data, count)                                                  \
    ca_comm_reduce(comm, data, count, CA_TYPE_OF(data), reduction, CA_ALL_RANKS)

/* Sums device arrays in place, at the root or at CA_ALL_RANKS. */
CA_CHECKED ca_status ca_comm_reduce_device(ca_comm *comm, ca_device *device, void *data,
                                           int64_t count, ca_type type, int root);
#define ca_comm_sum_device(comm, device, data, count)                                              \
    ca_comm_reduce_device(comm, device, data, count, CA_TYPE_OF(data), CA_ALL_RANKS)

/*
 * Waits for what every rank has started on the link, given how that start went here. Unlike other
 * collectives, it is also for a rank whose start failed: the others would wait for it in vain.
 */
CA_CHECKED ca_status ca_comm_await(ca_comm *comm, ca_link *link, ca_status started);

CA_CHECKED ca_status ca_comm_broadcast(ca_comm *comm, void *data, int64_t bytes, int root);

/* The same into an array that is new on the other ranks. */
#define CA_COMM_SHARE(comm, arena, array, count, root)                                             \
    do {                                                                                           \
        if ((comm)->rank != (root))                                                                \
            CA_NEW_UNSET(arena, array, count);                                                     \
        CA_TRY(ca_comm_broadcast(comm, array, (count) * (int64_t)sizeof *(array), root));          \
    } while (0)

/* Puts the ranks' items end to end, and says where this rank's `count` lie. */
CA_CHECKED ca_status ca_comm_line_up(ca_comm *comm, int64_t count, ca_share *own);

/* What a rank received: the bytes from rank r run from starts[r] to starts[r + 1]. */
typedef struct {
    void *data;
    int64_t *starts;
} ca_received;

/* Joins the ranks' bytes at the root or at CA_ALL_RANKS. Other ranks receive none. */
CA_CHECKED ca_status ca_comm_gather(ca_comm *comm, ca_arena *arena, const void *data, int64_t bytes,
                                    int root, ca_received *received);

/* Sends to each rank r the bytes from starts[r] to starts[r + 1]. */
CA_CHECKED ca_status ca_comm_exchange(ca_comm *comm, ca_arena *arena, const void *data,
                                      const int64_t *starts, ca_received *received);

/*
 * As ca_top_eigen, for a matrix without gaps that every rank holds, with the results on the host
 * of every rank. Several ranks solve it together.
 */
CA_CHECKED ca_status ca_comm_top_eigen(ca_comm *comm, ca_device *device, ca_matrix64 matrix,
                                       int64_t wanted, double *values, double *vectors);

/*
 * Not collective. Makes an HDF5 file access property list go through MPI-IO when there are
 * several ranks. Each rank opens, reads or writes, and closes on its own.
 */
CA_CHECKED ca_status ca_comm_file_access(ca_comm *comm, int64_t properties);

#endif
