#include <Rts.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t stores[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_cond_t event = PTHREAD_COND_INITIALIZER;
static _Atomic int locked;

void lock_store(int which) {
    pthread_mutex_lock(&stores[which]);
    locked++;
}

void lock_both(int first) {
    lock_store(first);
    while (locked < 2) usleep(1000);
    lock_store(!first);
}

void await_event(void) {
    pthread_mutex_lock(&stores[0]);
    for (;;) pthread_cond_wait(&event, &stores[0]);
}

void hash_password(void) { usleep(200000); }

void close_store(void *unused) {
    if (write(2, "ready\n", 6) > 0) pthread_mutex_lock(&stores[0]);
    locked++;
}

void die_with_parent(void) { prctl(PR_SET_PDEATHSIG, SIGKILL); }

/* The runtime's timer takes this past 1 when no thread has been scheduled for 0.3 s. */
extern volatile StgWord recent_activity;

static void *announce(void *unused) {
    for (int quiet = 0; quiet < 10; quiet = recent_activity < 2 ? 0 : quiet + 1) usleep(10000);
    return write(2, "ready\n", 6) < 0 ? unused : NULL;
}

void announce_when_quiet(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, announce, NULL);
}
