/* How the program takes signals. */
#include "cellarbor.h"
#include "cli/cli.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

/* Seconds that a job gets to stop after SIGTERM. By default Slurm kills it after 30. */
enum { GRACE = 25 };

static sem_t wake;
static atomic_bool interrupted;

static void on_stop(int number) {
    cellarbor_request_stop();
    if (number == SIGTERM) {
        const unsigned left = alarm(GRACE);
        if (left)
            alarm(left);
    }
}

static void on_end(int number) {
    const int cause = errno;
    interrupted = number == SIGINT;
    sem_post(&wake);
    errno = cause;
}

/* A handler cannot remove files safely, so it wakes this thread. */
static void *wait_for_end(void *unused) {
    while (sem_wait(&wake) != 0)
        continue;
    if (!interrupted) {
        (void)fputs("cellarbor: stopped on request, without time to save\n", stderr);
        _exit(CELLARBOR_FAILED);
    }
    cellarbor_abandon();
    /* Dying of the signal tells a shell to end its script too. */
    (void)signal(SIGINT, SIG_DFL);
    (void)raise(SIGINT);
    return unused;
}

/* One that is ignored, as under nohup, stays so. */
static void take(int number, void (*handler)(int)) {
    struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART}, before;
    if (sigaction(number, NULL, &before) == 0 && before.sa_handler != SIG_IGN)
        sigaction(number, &action, NULL);
}

void take_signals(void) {
    pthread_t thread;
    if (sem_init(&wake, 0, 0) == 0 && pthread_create(&thread, NULL, wait_for_end, NULL) == 0) {
        pthread_detach(thread);
        take(SIGINT, on_end);
        take(SIGALRM, on_end);
    }
    take(SIGTERM, on_stop);
    take(SIGUSR1, on_stop);
    take(SIGHUP, on_stop);
    /* A write past the limit on file sizes then fails like one to a full disk. */
    take(SIGXFSZ, SIG_IGN);
}
