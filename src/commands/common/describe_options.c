/* The public API's descriptions of commands and options. */
#include "commands/common/command.h"

#include <string.h>

bool cellarbor_describe_command(int index, cellarbor_command *command) {
    for (int at = 0; ca_commands[at]; at++)
        if (at == index) {
            *command = ca_commands[at]->about;
            return true;
        }
    return false;
}

/* Counts `index` down through a topic's options: all of them, or those that `guest` borrows. */
static bool find_in_topic(const ca_command *host, const char *topic, const ca_command *guest,
                          int *index, cellarbor_option *found) {
    for (const ca_option_group *const *group = host->groups; *group; group++)
        for (int at = 0; at < (*group)->count && strcmp((*group)->topic, topic) == 0; at++) {
            const ca_option *option = &(*group)->options[at];
            if (guest && (!option->common || ca_option_find(guest->groups, option->name)))
                continue;
            if ((*index)-- == 0) {
                *found = (cellarbor_option){option->name,        option->letter,
                                            option->placeholder, option->initial,
                                            option->help,        guest ? NULL : (*group)->topic};
                return true;
            }
        }
    return false;
}

/* Groups of one topic come together, in the place of the first. */
static bool find_in(const ca_command *host, const ca_command *guest, int *index,
                    cellarbor_option *found) {
    for (const ca_option_group *const *group = host->groups; *group; group++) {
        const ca_option_group *const *first = host->groups;
        while (strcmp((*first)->topic, (*group)->topic) != 0)
            first++;
        if (first == group && find_in_topic(host, (*group)->topic, guest, index, found))
            return true;
    }
    return false;
}

bool cellarbor_describe_option(const char *command, int index, cellarbor_option *option) {
    const ca_command *own = ca_command_find(command);
    /* The first command has every common option. */
    return own &&
           (find_in(own, NULL, &index, option) || find_in(ca_commands[0], own, &index, option));
}
