#include "comm/world.h"

#include "backend.h"

#include <stdlib.h>

static bool started_here;

static bool launched(void) {
    return getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("OMPI_COMM_WORLD_RANK");
}

/* Returns whether MPI is running. */
static bool start(void) {
    int running = 0, provided = 0;
    MPI_Initialized(&running);
    if (running || !launched())
        return running;
    /* Open MPI's own MPI-IO makes a lock file beside each input, whose folder may be read-only. */
    setenv("OMPI_MCA_io", "^ompio", 0);
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    started_here = true;
    return true;
}

int ca_world_rank(void) {
    int rank = 0;
    if (start())
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank;
}

void ca_world_stop(void) {
    if (started_here)
        MPI_Finalize();
    started_here = false;
}

static void release_communicator(void *communicator) {
    if (*(MPI_Comm *)communicator != MPI_COMM_NULL)
        MPI_Comm_free(communicator);
}

/* There is no comm yet through which the others could learn that one rank failed. */
static ca_status duplicate(ca_arena *arena, MPI_Comm given, MPI_Comm **world) {
    *world = ca_arena_alloc(arena, 1, sizeof(MPI_Comm), false);
    if (*world)
        **world = MPI_COMM_NULL;
    int ready = *world && ca_arena_own(arena, *world, release_communicator) == CA_OK;
    MPI_Comm copy;
    MPI_Comm_dup(given, &copy);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_ARE_FATAL);
    MPI_Allreduce(MPI_IN_PLACE, &ready, 1, MPI_INT, MPI_MIN, copy);
    if (!ready || !*world) {
        MPI_Comm_free(&copy);
        return ca_fail(arena->error, "out of memory");
    }
    **world = copy;
    return CA_OK;
}

ca_status ca_world_join(ca_arena *arena, const void *communicator, ca_comm *comm) {
    *comm = ca_comm_alone(arena->error);
    if (communicator && (!start() || *(const MPI_Comm *)communicator == MPI_COMM_NULL))
        return ca_fail_usage(arena->error, "the communicator is null, or MPI has not been started");
    if (!start()) {
        const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
        if (tasks && strtol(tasks, NULL, 10) > 1)
            return ca_fail(arena->error,
                           "srun started %s tasks without MPI, and each would do "
                           "the whole job; use srun --mpi=pmix",
                           tasks);
        return CA_OK;
    }
    MPI_Comm *world, node;
    CA_TRY(
        duplicate(arena, communicator ? *(const MPI_Comm *)communicator : MPI_COMM_WORLD, &world));
    MPI_Comm_rank(*world, &comm->rank);
    MPI_Comm_size(*world, &comm->ranks);
    MPI_Comm_split_type(*world, MPI_COMM_TYPE_SHARED, comm->rank, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &comm->local_rank);
    MPI_Comm_size(node, &comm->local_ranks);
    MPI_Comm_free(&node);
    comm->ops = &ca_mpi_ops;
    comm->state = world;
    return CA_OK;
}
