#include "runtime/hardware.h"

#include "comm/gpu.h"
#include "cpu/cpu.h"

#include <glib.h>
#include <string.h>

/* What one rank found. */
typedef struct {
    ca_gpu_state state;
    ca_gpu_identity identity;
    bool can_link;
    char reason[400]; /* why it has no GPU, or no link */
} finding;

static void find_gpu(ca_context *context, ca_arena *arena, finding *found) {
    const ca_comm *comm = context->comm;
    found->state = ca_gpu_open(arena, comm->local_rank, &context->device, &found->identity);
    found->can_link =
        found->state == CA_GPU_READY && comm->ranks > 1 && ca_gpu_can_link(context->error) == CA_OK;
    g_strlcpy(found->reason, context->error->message, sizeof found->reason);
    context->error->message[0] = '\0';
}

static int count_sharing(const finding *all, int ranks, int rank) {
    int sharing = 0;
    for (int other = 0; other < ranks; other++)
        sharing += !memcmp(&all[other].identity, &all[rank].identity, sizeof all->identity);
    return sharing;
}

/* NCCL fails, for one, where Slurm hides each task's GPU from the other tasks. */
static ca_status try_link(ca_context *context, ca_arena *arena, const char **obstacle) {
    CA_ARENA(link, context->error);
    ca_comm *comm = context->comm;
    CA_TRY(ca_comm_barrier(comm));
    if (ca_comm_recover(comm, ca_gpu_link(&link, context->device, comm)) == CA_OK) {
        ca_arena_move(arena, &link);
        return CA_OK;
    }
    CA_FORMAT(arena, *obstacle, "%s; under Slurm, --gpu-bind=none may help",
              context->error->message);
    context->error->message[0] = '\0';
    return CA_OK;
}

/* NCCL refuses two ranks on one GPU. */
static ca_status join_gpus(ca_context *context, ca_arena *arena, const finding *all) {
    ca_comm *comm = context->comm;
    const char *name = context->device->name, *obstacle = NULL;
    CA_TRY(ca_gpu_share(context->device, count_sharing(all, comm->ranks, comm->rank)));
    if (comm->ranks == 1) {
        ca_progress_note(context->progress, "running on %s", name);
        return CA_OK;
    }
    for (int rank = 0; rank < comm->ranks && !obstacle; rank++)
        if (count_sharing(all, comm->ranks, rank) > 1)
            obstacle = "ranks share a GPU";
        else if (!all[rank].can_link)
            obstacle = all[rank].reason;
    if (!obstacle)
        CA_TRY(try_link(context, arena, &obstacle));
    ca_progress_note(context->progress, "running on %s, with sums over %s%s", name,
                     obstacle ? "MPI: " : "NCCL", obstacle ? obstacle : "");
    return CA_OK;
}

/* All ranks take a GPU, or none does. */
static ca_status open_device(ca_context *context, ca_arena *arena, ca_device_choice choice) {
    CA_ARENA(scratch, context->error);
    CA_ARENA(gpu, context->error);
    finding *own;
    ca_received received;
    CA_NEW(&scratch, own, 1);
    find_gpu(context, &gpu, own);
    CA_TRY(ca_comm_gather(context->comm, &scratch, own, sizeof *own, CA_ALL_RANKS, &received));
    const finding *all = received.data;
    int lacking = -1;
    bool any_present = false;
    for (int rank = context->comm->ranks - 1; rank >= 0; rank--) {
        lacking = all[rank].state == CA_GPU_READY ? lacking : rank;
        any_present |= all[rank].state != CA_GPU_ABSENT;
    }
    if (lacking < 0) {
        ca_arena_move(arena, &gpu);
        return join_gpus(context, arena, all);
    }
    const char *reason = all[lacking].reason;
    if (any_present && context->comm->ranks > 1)
        CA_FORMAT(&scratch, reason, "rank %d: %s", lacking, reason);
    if (choice == CA_DEVICE_CUDA)
        return ca_fail(context->error, "--device cuda: %s", reason);
    CA_TRY(ca_cpu_open(arena, NULL, &context->device));
    if (any_present)
        ca_progress_note(context->progress, "running on %s, not on a GPU: %s",
                         context->device->name, reason);
    return CA_OK;
}

ca_status ca_hardware_open(ca_context *context, ca_arena *arena,
                           const ca_hardware_settings *settings) {
    CA_TRY(ca_threads_start(context, arena, settings->threads));
    CA_TRY(settings->device == CA_DEVICE_CPU ? ca_cpu_open(arena, NULL, &context->device)
                                             : open_device(context, arena, settings->device));
    context->device->host_room = ca_matrix_budget(settings->memory, context->comm->local_ranks);
    return CA_OK;
}

const char *ca_blas_kernels(void) {
    return ca_cpu_blas_kernels();
}
