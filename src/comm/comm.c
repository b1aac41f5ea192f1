#include "comm/comm.h"

#include "base/progress.h"
#include "base/random.h"
#include "base/stop.h"
#include "device/dense.h"

#include <sched.h>
#include <string.h>

typedef enum { FINISH, BARRIER, REDUCE, BROADCAST, EXCHANGE, EIGEN, LINK_SUM, AWAIT } call_kind;

ca_comm ca_comm_alone(ca_error *error) {
    return (ca_comm){.ranks = 1, .local_ranks = 1, .error = error, .began = ca_seconds()};
}

/* What is left of an agreement on one rank. */
static ca_status agree_alone(ca_comm *comm) {
    const ca_status status = ca_stop_check(comm->error);
    comm->stopping = ca_stop_is_requested();
    comm->clock = ca_seconds() - comm->began;
    return status;
}

static int64_t signature_of(call_kind kind, int64_t size, int64_t detail) {
    return (int64_t)(ca_random(ca_random(ca_random(0, kind), (uint64_t)size), (uint64_t)detail) >>
                     1);
}

static int64_t bytes_of(int64_t count, ca_type type) {
    return count * (type == CA_DOUBLE || type == CA_INT64 ? 8 : 4);
}

static void count_reduction(ca_comm *comm, int64_t bytes, int root) {
    comm->sent_bytes += comm->ranks > 1 && root != comm->rank ? bytes : 0;
    comm->received_bytes +=
        comm->ranks > 1 && (root == comm->rank || root == CA_ALL_RANKS) ? bytes : 0;
}

/* The first rank that failed tells the others why. */
static ca_status agree(ca_comm *comm, ca_status status, int64_t signature) {
    if (comm->failure != CA_OK)
        return comm->failure;
    comm->agreements++;
    if (status == CA_OK && signature != signature_of(FINISH, 0, 0))
        status = ca_stop_check(comm->error);
    int64_t least[] = {status == CA_OK ? comm->ranks : comm->rank, signature, -signature,
                       !ca_stop_is_requested(), (int64_t)(1e6 * (ca_seconds() - comm->began))};
    CA_TRY(comm->ops->reduce(comm, least, CA_COUNT(least), CA_INT64, CA_MIN, CA_ALL_RANKS));
    count_reduction(comm, sizeof least, CA_ALL_RANKS);
    comm->stopping = !least[3];
    comm->clock = 1e-6 * (double)least[4];
    if (least[0] < comm->ranks) {
        struct {
            ca_status status;
            ca_error error;
        } failure = {status, *comm->error};
        CA_TRY(comm->ops->broadcast(comm, &failure, sizeof failure, (int)least[0]));
        *comm->error = failure.error;
        comm->failure = failure.status;
    } else if (least[1] != -least[2]) {
        comm->failure = ca_fail(comm->error, "internal error: ranks are in different collectives");
    }
    return comm->failure;
}

ca_status ca_comm_finish(ca_comm *comm, ca_status status) {
    if (comm->ranks > 1)
        return agree(comm, status, signature_of(FINISH, 0, 0));
    comm->stopping = ca_stop_is_requested();
    return status;
}

ca_status ca_comm_recover(ca_comm *comm, ca_status status) {
    status = ca_comm_finish(comm, status);
    comm->failure = CA_OK;
    return status;
}

ca_status ca_comm_barrier(ca_comm *comm) {
    return comm->ranks == 1 ? agree_alone(comm) : agree(comm, CA_OK, signature_of(BARRIER, 0, 0));
}

ca_status ca_comm_reduce(ca_comm *comm, void *data, int64_t count, ca_type type,
                         ca_reduction reduction, int root) {
    if (comm->ranks == 1)
        return ca_stop_check(comm->error);
    CA_TRY(agree(comm, CA_OK, signature_of(REDUCE, count, 16LL * root + 4LL * type + reduction)));
    count_reduction(comm, bytes_of(count, type), root);
    return comm->ops->reduce(comm, data, count, type, reduction, root);
}

static ca_status poll_briefly(ca_link *link, bool *done) {
    const double end = ca_seconds() + 0.05;
    CA_TRY(link->poll(link, done));
    while (!*done && ca_seconds() < end) {
        sched_yield();
        CA_TRY(link->poll(link, done));
    }
    return CA_OK;
}

/* A device waits for ever for a peer that has failed, so the hosts keep comparing notes. */
ca_status ca_comm_await(ca_comm *comm, ca_link *link, ca_status started) {
    ca_status status = started;
    for (int32_t all_done = 0; !all_done;) {
        bool done = false;
        if (status == CA_OK)
            status = poll_briefly(link, &done);
        if (comm->ranks > 1)
            status = agree(comm, status, signature_of(AWAIT, 0, 0));
        all_done = done;
        if (status == CA_OK && comm->ranks > 1)
            status = comm->ops->reduce(comm, &all_done, 1, CA_INT32, CA_MIN, CA_ALL_RANKS);
        if (status != CA_OK) {
            link->cancel(link);
            return status;
        }
    }
    return CA_OK;
}

ca_status ca_comm_reduce_device(ca_comm *comm, ca_device *device, void *data, int64_t count,
                                ca_type type, int root) {
    if (comm->link && !device->shares_host_memory) {
        ca_link *link = comm->link;
        if (comm->ranks > 1)
            CA_TRY(agree(comm, CA_OK, signature_of(LINK_SUM, count, 4LL * root + type)));
        count_reduction(comm, bytes_of(count, type), root);
        return count ? ca_comm_await(comm, link, link->start_sum(link, data, count, type, root))
                     : CA_OK;
    }
    if (comm->ranks == 1 || device->shares_host_memory)
        return ca_comm_reduce(comm, data, count, type, CA_SUM, root);
    CA_ARENA(scratch, comm->error);
    const int64_t bytes = bytes_of(count, type);
    char *host;
    CA_NEW_UNSET(&scratch, host, bytes);
    CA_TRY(ca_download(device, host, data, (size_t)bytes));
    CA_TRY(ca_comm_reduce(comm, host, count, type, CA_SUM, root));
    const bool is_root = root == CA_ALL_RANKS || root == comm->rank;
    return is_root ? ca_upload(device, data, host, (size_t)bytes) : CA_OK;
}

ca_status ca_comm_broadcast(ca_comm *comm, void *data, int64_t bytes, int root) {
    if (comm->ranks == 1)
        return ca_stop_check(comm->error);
    CA_TRY(agree(comm, CA_OK, signature_of(BROADCAST, bytes, root)));
    *(root == comm->rank ? &comm->sent_bytes : &comm->received_bytes) += bytes;
    return comm->ops->broadcast(comm, data, bytes, root);
}

ca_status ca_comm_line_up(ca_comm *comm, int64_t count, ca_share *own) {
    CA_ARENA(scratch, comm->error);
    int64_t *counts;
    CA_NEW(&scratch, counts, comm->ranks);
    counts[comm->rank] = count;
    CA_TRY(ca_comm_all(comm, CA_SUM, counts, comm->ranks));
    *own = (ca_share){.count = count};
    for (int rank = 0; rank < comm->ranks; rank++) {
        own->first += rank < comm->rank ? counts[rank] : 0;
        own->total += counts[rank];
    }
    return CA_OK;
}

/* Sends bytes[r] at offsets[r] to each rank r, after telling it how many to expect. */
static ca_status send_parts(ca_comm *comm, ca_arena *arena, const char *data,
                            const int64_t *offsets, const int64_t *bytes, ca_received *received) {
    CA_ARENA(scratch, comm->error);
    const int ranks = comm->ranks, self = comm->rank;
    int64_t *expected, *slots, *widths;
    CA_NEW(&scratch, expected, ranks);
    CA_NEW(&scratch, slots, ranks);
    CA_NEW(&scratch, widths, ranks);
    CA_NEW(arena, received->starts, ranks + 1);
    for (int rank = 0; rank < ranks; rank++) {
        widths[rank] = sizeof *bytes;
        slots[rank] = rank * widths[rank];
    }
    if (ranks > 1) {
        CA_TRY(agree(comm, CA_OK, signature_of(EXCHANGE, 0, 0)));
        CA_TRY(comm->ops->exchange(comm, bytes, slots, widths, expected, slots, widths));
    }
    expected[self] = bytes[self];
    for (int rank = 0; rank < ranks; rank++) {
        received->starts[rank + 1] = received->starts[rank] + expected[rank];
        comm->sent_bytes += rank == self ? 0 : widths[rank] + bytes[rank];
        comm->received_bytes += rank == self ? 0 : widths[rank] + expected[rank];
    }
    char *space;
    CA_NEW_UNSET(arena, space, received->starts[ranks]);
    received->data = space;
    if (bytes[self])
        memcpy(space + received->starts[self], data + offsets[self], (size_t)bytes[self]);
    if (ranks == 1)
        return CA_OK;
    CA_TRY(agree(comm, CA_OK, signature_of(EXCHANGE, 0, 1)));
    return comm->ops->exchange(comm, data, offsets, bytes, space, received->starts, expected);
}

ca_status ca_comm_gather(ca_comm *comm, ca_arena *arena, const void *data, int64_t bytes, int root,
                         ca_received *received) {
    CA_ARENA(scratch, comm->error);
    int64_t *offsets, *sizes;
    CA_NEW(&scratch, offsets, comm->ranks);
    CA_NEW(&scratch, sizes, comm->ranks);
    for (int rank = 0; rank < comm->ranks; rank++)
        sizes[rank] = root == CA_ALL_RANKS || root == rank ? bytes : 0;
    return send_parts(comm, arena, data, offsets, sizes, received);
}

ca_status ca_comm_exchange(ca_comm *comm, ca_arena *arena, const void *data, const int64_t *starts,
                           ca_received *received) {
    CA_ARENA(scratch, comm->error);
    int64_t *sizes;
    CA_NEW(&scratch, sizes, comm->ranks);
    for (int rank = 0; rank < comm->ranks; rank++)
        sizes[rank] = starts[rank + 1] - starts[rank];
    return send_parts(comm, arena, data, starts, sizes, received);
}

ca_status ca_comm_top_eigen(ca_comm *comm, ca_device *device, ca_matrix64 matrix, int64_t wanted,
                            double *values, double *vectors) {
    CA_ARENA(scratch, comm->error);
    const int64_t order = matrix.rows;
    CA_REQUIRE(comm->error, matrix.stride == order && wanted >= 1 && wanted <= order);
    if (comm->ranks > 1 && device->shares_host_memory) {
        CA_TRY(agree(comm, CA_OK, signature_of(EIGEN, order, wanted)));
        return comm->ops->top_eigen(comm, matrix.data, order, wanted, values, vectors);
    }
    /* One GPU is quicker at this than any number of CPU ranks. */
    if (comm->rank == 0) {
        ca_doubles found_values;
        ca_matrix64 found_vectors;
        CA_TRY(ca_doubles_new(device, &scratch, wanted, NULL, &found_values));
        CA_TRY(ca_matrix64_new(device, &scratch, wanted, order, NULL, &found_vectors));
        CA_TRY(ca_top_eigen(device, matrix, found_values, found_vectors));
        CA_TRY(CA_GET(device, values, found_values, wanted));
        CA_TRY(CA_GET(device, vectors, found_vectors, wanted * order));
    }
    CA_TRY(ca_comm_broadcast(comm, values, wanted * (int64_t)sizeof *values, 0));
    return ca_comm_broadcast(comm, vectors, wanted * order * (int64_t)sizeof *vectors, 0);
}

ca_status ca_comm_file_access(ca_comm *comm, int64_t properties) {
    return comm->ranks == 1 ? CA_OK : comm->ops->file_access(comm, properties);
}
