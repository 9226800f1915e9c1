#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int has_parked;

int parked(void) { return has_parked; }

void park(void) {
    has_parked = 1;
    for (;;) pause();
}

void crunch(void) {
    for (;;) has_parked++;
}

void call_back(void (*action)(void)) { action(); }

/* For programs whose Haskell side can no longer print. The runtime's timer ticks meanwhile. */
static void *announce(void *unused) {
    for (int naps = 0; naps < 50; naps++) usleep(10000);
    return write(1, "ready\n", 6) < 0 ? unused : NULL;
}

void announce_soon(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, announce, NULL);
}

int silent_pipe(void) {
    int ends[2];
    return pipe(ends) ? -1 : ends[0];
}

int full_pipe(void) {
    static char block[4096];
    int ends[2];
    if (pipe(ends) || fcntl(ends[1], F_SETFL, O_NONBLOCK)) return -1;
    while (write(ends[1], block, sizeof block) > 0) {}
    return ends[1];
}
