/* A rank's share of its node's cores and memory. */
#include "base/random.h"
#include "runtime/hardware.h"

#include <glib.h>
#include <math.h>
#include <omp.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* Ranks that may run on the same cores of the same host share them out. */
static ca_status count_sharing(const ca_context *context, int64_t *sharing) {
    CA_ARENA(scratch, context->error);
    cpu_set_t cores;
    CPU_ZERO(&cores);
    sched_getaffinity(0, sizeof cores, &cores);
    uint64_t place = ca_random_key(0, g_get_host_name());
    for (int core = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores))
            place = ca_random(place, (uint64_t)core);
    ca_received places;
    CA_TRY(ca_comm_gather(context->comm, &scratch, &place, sizeof place, CA_ALL_RANKS, &places));
    *sharing = 0;
    for (int rank = 0; rank < context->comm->ranks; rank++)
        *sharing += ((const uint64_t *)places.data)[rank] == place;
    return CA_OK;
}

static int64_t number_in(const char *variable) {
    const char *text = getenv(variable);
    return text ? ca_max(0, strtoll(text, NULL, 10)) : 0;
}

/* A container may see every core of its host, and have the time of a few. */
static int64_t container_cores(void) {
    g_autofree char *text = NULL;
    char *rest = NULL;
    if (!g_file_get_contents("/sys/fs/cgroup/cpu.max", &text, NULL, NULL))
        return INT32_MAX;
    const int64_t quota = strtoll(text, &rest, 10), period = strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? ca_div_up(quota, period) : INT32_MAX;
}

static void restore_threads(void *threads) {
    omp_set_num_threads(*(int *)threads);
}

/* mpirun binds each of one or two ranks to a single core, which may have two hardware threads. */
static ca_status note_binding(const ca_context *context, int64_t meant) {
    const int64_t cores = omp_get_num_procs();
    const int64_t spare =
        ca_min(container_cores(), sysconf(_SC_NPROCESSORS_ONLN)) / context->comm->local_ranks;
    const bool by_default =
        !meant && getenv("OMPI_MCA_orte_bound_at_launch") && cores <= 2 && spare > cores;
    int64_t fewest = meant > cores || by_default ? cores : INT32_MAX;
    CA_TRY(ca_comm_all(context->comm, CA_MIN, &fewest, 1));
    if (fewest < INT32_MAX && context->comm->ops)
        ca_progress_note(context->progress,
                         "a rank is bound to %s, which slows it; give mpirun --bind-to none or "
                         "--map-by slot:PE=N, or srun --cpus-per-task=N",
                         fewest == 1 ? "one core" : "too few cores");
    return CA_OK;
}

ca_status ca_threads_start(const ca_context *context, ca_arena *arena, int64_t asked) {
    int *before;
    CA_NEW(arena, before, 1);
    *before = omp_get_max_threads();
    CA_TRY(ca_arena_own(arena, before, restore_threads));
    int64_t sharing;
    CA_TRY(count_sharing(context, &sharing));
    const int64_t given = asked ? asked : number_in("OMP_NUM_THREADS");
    const int64_t allocated = number_in("SLURM_CPUS_PER_TASK");
    int64_t threads = ca_min(omp_get_num_procs() / ca_max(1, sharing),
                             container_cores() / context->comm->local_ranks);
    threads = given ? given : ca_max(1, allocated ? ca_min(allocated, threads) : threads);
    omp_set_num_threads((int)ca_min(threads, 4096));
    return note_binding(context, given ? given : allocated);
}

static const double GIB = 1 << 30;

/* A limit may be set on any ancestor of a group, as Slurm sets one on the job. */
static double group_limit(const char *mount, const char *group, const char *name) {
    double least = INFINITY;
    g_autofree char *folder = g_strdup(group);
    for (char *end = folder + strlen(folder); end; end = strrchr(folder, '/')) {
        *end = '\0';
        g_autofree char *path = g_build_filename(mount, folder, name, NULL);
        g_autofree char *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL) && g_ascii_isdigit(*text))
            least = fmin(least, g_ascii_strtod(text, NULL));
    }
    return least;
}

/* Each line of /proc/self/cgroup is "number:controllers:group"; version 2 names no controller. */
static double node_memory(void) {
    double least = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/self/cgroup", &text, NULL, NULL))
        return least;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) != 3)
            continue;
        if (!*fields[1])
            least = fmin(least, group_limit("/sys/fs/cgroup", fields[2], "memory.max"));
        else if (g_str_equal(fields[1], "memory"))
            least = fmin(least,
                         group_limit("/sys/fs/cgroup/memory", fields[2], "memory.limit_in_bytes"));
    }
    return least;
}

int64_t ca_matrix_budget(double asked, int local_ranks) {
    return (int64_t)(asked > 0 ? asked * GIB : fmin(2 * GIB, node_memory() / local_ranks / 2));
}
