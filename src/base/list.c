#include "base/list.h"

static void release(void *list) {
    g_array_unref(list);
}

ca_status ca_arena_list(ca_arena *arena, size_t size, GArray **list) {
    return ca_arena_own(arena, *list = g_array_new(false, false, (guint)size), release);
}
