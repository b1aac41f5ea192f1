/* How much of a matrix a rank may keep in memory. */
#include "runtime/hardware.h"

#include <glib.h>
#include <math.h>
#include <unistd.h>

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
