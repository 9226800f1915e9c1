#include <Rts.h>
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

/* Left to itself, the callback may take another capability that happens to be free, and return. */
void call_back_on(int capability, void (*action)(void)) {
    rts_setInCallCapability(capability, 0);
    action();
}

/* The runtime's timer takes this past 1 when no thread has been scheduled for 0.3 s. A shared runtime hides it. */
extern volatile StgWord recent_activity __attribute__((weak));
static atomic_int awaits_stall;

void await_stall(void) { awaits_stall = 1; }

/* For programs whose Haskell side can no longer print. The runtime's timer ticks meanwhile. */
static void *announce(void *unused) {
    for (int naps = 0; naps < 50; naps++) usleep(10000);
    while (awaits_stall && recent_activity < 2) usleep(10000);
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
