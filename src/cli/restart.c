/* The program's second start. */
#include "cli/cli.h"

#include <cblas.h>
#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

/* The fourth field of /proc/loadavg counts the tasks that can run now, this one among them. */
static long other_running_tasks(void) {
    g_autofree char *text = NULL;
    if (!g_file_get_contents("/proc/loadavg", &text, NULL, NULL))
        return 0;
    g_auto(GStrv) fields = g_strsplit(text, " ", -1);
    return g_strv_length(fields) > 3 ? strtol(fields[3], NULL, 10) - 1 : 0;
}

/* Waiting threads spin for milliseconds: fastest on idle cores, and far slower on busy ones. */
static bool let_threads_sleep(void) {
    const long cores = g_get_num_processors();
    if (getenv("OMP_WAIT_POLICY") || getenv("GOMP_SPINCOUNT") || cores == 1 ||
        cores + other_running_tasks() <= sysconf(_SC_NPROCESSORS_ONLN))
        return false;
    return setenv("GOMP_SPINCOUNT", "1000", 1) == 0;
}

/* OpenBLAS may take a processor that is newer than itself for one without AVX. */
static bool name_blas_kernels(void) {
#ifdef __x86_64__
    if (getenv("OPENBLAS_CORETYPE") || g_ascii_strcasecmp(openblas_get_corename(), "Prescott") ||
        !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return false;
    const bool is_wide = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") &&
                         __builtin_cpu_supports("avx512dq");
    return setenv("OPENBLAS_CORETYPE", is_wide ? "SkylakeX" : "Haswell", 1) == 0;
#else
    return false;
#endif
}

void restart_with_better_settings(char **arguments) {
    const bool threads = let_threads_sleep(), kernels = name_blas_kernels();
    if (threads || kernels)
        execv((const char *)getauxval(AT_EXECFN), arguments);
}
