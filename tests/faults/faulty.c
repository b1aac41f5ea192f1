/*
 * Runs a command as the program does, but with a fault, for tests/python/fault_check.py. The
 * linker passes some of our own calls through the wrappers here; the product has no hook for them.
 *
 * Usage: faulty FAULT RANK N COMMAND [--NAME[=VALUE] | INPUT]...
 *   stop    the rank is asked to stop at its Nth chance to save a checkpoint
 *   kill    it is killed before its Nth renaming, removal or sync of a file
 *   limit   its files cannot grow past N bytes
 *   stale   stat says that labels.tsv has N bytes, as NFS may after another node has added to it
 *   locks   flock fails with errno N, as on a file system that has no locks
 *   memory  the command runs again and again, and each time one allocation fails, at every Nth
 *           distinct call stack. A run that succeeds all the same leaves OUTPUT-survived-<number>.
 */
#include "cellarbor.h"
#include "comm/checkpoint.h"
#include "comm/world.h"

#include <errno.h>
#include <execinfo.h>
#include <glib.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { DEEPEST = 64, HANG_SECONDS = 120 };

static const char *fault = "";
static int64_t number, seen;
static GHashTable *stacks;
static void *stack[DEEPEST]; /* of the allocation that failed */
static int depth;
static bool is_armed;

static bool strikes(const char *kind) {
    return is_armed && strcmp(fault, kind) == 0 && ++seen % number == 0;
}

static bool allocation_fails(void) {
    if (!is_armed || !stacks)
        return false;
    depth = backtrace(stack, DEEPEST);
    if (!g_hash_table_add(stacks, g_bytes_new(stack, depth * sizeof *stack)) || !strikes("memory"))
        return false;
    is_armed = false;
    errno = ENOMEM;
    return true;
}

/* These give whether the call is to fail, which it never is. */
static bool may_kill(void) {
    return strikes("kill") && raise(SIGKILL) != 0;
}

static bool may_stop(void) {
    if (strikes("stop"))
        cellarbor_request_stop();
    return false;
}

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker's names. */
#define WRAP(type, name, parameters, arguments, fails, failure)                                    \
    type __real_##name parameters, __wrap_##name parameters;                                       \
    type __wrap_##name parameters {                                                                \
        return fails() ? (failure) : __real_##name arguments;                                      \
    }

/* clang-format off */
WRAP(int, posix_memalign, (void **to, size_t step, size_t size), (to, step, size), allocation_fails,
     ENOMEM)
WRAP(int, vasprintf, (char **to, const char *format, va_list rest), (to, format, rest),
     allocation_fails, -1)
WRAP(int, rename, (const char *from, const char *to), (from, to), may_kill, -1)
WRAP(int, g_unlink, (const char *path), (path), may_kill, -1)
WRAP(int, fsync, (int descriptor), (descriptor), may_kill, -1)
WRAP(ca_status, ca_checkpoint_pass, (ca_checkpoint *point), (point), may_stop, CA_FAILED)
WRAP(ca_status, ca_checkpoint_pause, (ca_checkpoint *point), (point), may_stop, CA_FAILED)
WRAP(ca_status, ca_checkpoint_mark, (ca_checkpoint *point), (point), may_stop, CA_FAILED)
typedef void *memory;
WRAP(memory, malloc, (size_t size), (size), allocation_fails, NULL)
WRAP(memory, calloc, (size_t count, size_t size), (count, size), allocation_fails, NULL)
WRAP(memory, realloc, (memory old, size_t size), (old, size), allocation_fails, NULL)
WRAP(memory, aligned_alloc, (size_t step, size_t size), (step, size), allocation_fails, NULL)
WRAP(memory, libdeflate_alloc_decompressor, (void), (), allocation_fails, NULL)
/* clang-format on */

int __real_stat(const char *path, struct stat *file),
    __wrap_stat(const char *path, struct stat *file);
int __wrap_stat(const char *path, struct stat *file) {
    const int result = __real_stat(path, file);
    if (is_armed && strcmp(fault, "stale") == 0 && g_str_has_suffix(path, "labels.tsv"))
        file->st_size = number;
    return result;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */

/* Open MPI yields while it waits. On a busy machine, a nap gets the core back far sooner. */
__attribute__((visibility("default"))) int sched_yield(void) {
    return usleep(20);
}

/* Not wrapped, so that HDF5 calls it too. */
__attribute__((visibility("default"))) int flock(int fd, int operation) {
    if (strcmp(fault, "locks") != 0)
        return (int)syscall(SYS_flock, fd, operation);
    errno = (int)number;
    return -1;
}

static cellarbor_job *job_of(char **words, char **output) {
    cellarbor_job *job = cellarbor_job_new(*words);
    while (*++words) {
        g_auto(GStrv) parts = g_strsplit(*words, "=", 2);
        if (!g_str_has_prefix(*words, "--"))
            cellarbor_job_add_input(job, *words);
        else
            cellarbor_job_set(job, parts[0] + 2, parts[1] ? parts[1] : "true");
        if (strcmp(parts[0], "--output") == 0)
            *output = strchr(*words, '=') + 1;
    }
    return job;
}

static bool ended_well(const cellarbor_job *job, bool failed, const char *output, int64_t run) {
    g_autofree char *survivor = g_strdup_printf("%s-survived-%lld", output, (long long)run);
    if (!failed)
        return rename(output, survivor) == 0;
    return strstr(cellarbor_job_message(job), "memory") && !g_file_test(output, G_FILE_TEST_EXISTS);
}

/* Prints the number of failed allocations. The last run has none, and leaves its output. */
static ca_status exhaust(ca_comm *comm, cellarbor_job *job, bool is_victim, const char *output) {
    int32_t faults = 0;
    for (int64_t run = 0;; run++) {
        alarm(HANG_SECONDS);
        is_armed = is_victim;
        const bool failed = cellarbor_job_run(job) != CELLARBOR_OK;
        int32_t struck = is_victim && !is_armed;
        is_armed = false;
        CA_TRY(ca_comm_all(comm, CA_MAX, &struck, 1));
        if (!struck) {
            if (comm->rank == 0)
                printf("%lld\n%s", (long long)run, cellarbor_job_message(job));
            return failed || faults ? CA_FAILED : CA_OK;
        }
        int32_t is_bad = comm->rank == 0 && !ended_well(job, failed, output, run);
        CA_TRY(ca_comm_all(comm, CA_MAX, &is_bad, 1));
        faults += is_bad;
        if (is_victim && (is_bad || !failed)) {
            fprintf(stderr, "run %lld ended in '%s' after an allocation failed at:\n",
                    (long long)run, cellarbor_job_message(job));
            backtrace_symbols_fd(stack, depth, fileno(stderr));
        }
    }
}

static int run_with_fault(cellarbor_job *job, bool is_victim, const char *output) {
    if (strcmp(fault, "memory") == 0) {
        ca_error error;
        CA_ARENA(arena, &error);
        ca_comm comm;
        CA_TRY(ca_world_join(&arena, NULL, &comm));
        stacks =
            g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
        cellarbor_job_set(job, "threads", "1");
        return (int)exhaust(&comm, job, is_victim, output);
    }
    const struct rlimit limit = {(rlim_t)number, (rlim_t)number};
    if (strcmp(fault, "limit") == 0 && is_victim &&
        (signal(SIGXFSZ, SIG_IGN) == SIG_ERR || setrlimit(RLIMIT_FSIZE, &limit) != 0))
        return CELLARBOR_USAGE;
    is_armed = is_victim;
    const cellarbor_status status = cellarbor_job_run(job);
    if (status != CELLARBOR_OK && cellarbor_rank() == 0)
        fprintf(stderr, "%s: %s\n", cellarbor_job_was_stopped(job) ? "stopped" : "failed",
                cellarbor_job_message(job));
    return (int)status;
}

int main(int count, char **arguments) {
    if (count < 5)
        return CELLARBOR_USAGE;
    char *output = "";
    fault = arguments[1];
    number = strtoll(arguments[3], NULL, 10);
    cellarbor_job *job = job_of(arguments + 4, &output);
    const int status =
        run_with_fault(job, cellarbor_rank() == strtol(arguments[2], NULL, 10), output);
    cellarbor_job_free(job);
    cellarbor_stop();
    return status;
}
