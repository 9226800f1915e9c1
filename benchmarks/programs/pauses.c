#include <pthread.h>
#include <time.h>
#include <unistd.h>

static volatile double longest;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static void *watch_the_clock(void *unused) {
    for (double before = now(), after;; before = after) {
        usleep(200);
        if ((after = now()) - before > longest)
            longest = after - before;
    }
}

void start_watching(void) {
    pthread_t thread;
    pthread_create(&thread, 0, watch_the_clock, 0);
}

double longest_pause(void) {
    double result = longest;
    longest = 0;
    return result;
}
