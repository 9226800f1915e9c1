#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static long *volatile nowhere;
static sigjmp_buf safety;

__attribute__((noinline)) long innermost(void) { return *nowhere; }

__attribute__((noinline)) long descend(long depth) { return innermost() * depth; }

static void recover(int number) { siglongjmp(safety, number); }

void survive_a_fault(void) {
    signal(SIGSEGV, recover);
    if (!sigsetjmp(safety, 1))
        *nowhere = 1;
}

static volatile int faulting;

static void *fault(void *unused) {
    faulting = 1;
    return (void *)*nowhere;
}

void fault_in_a_thread(void) {
    pthread_t thread;
    pthread_create(&thread, 0, fault, 0);
    while (!faulting)
        usleep(500);
}

void wait_for_events(void) {
    struct epoll_event event;
    epoll_wait(epoll_create1(0), &event, 1, -1);
}

/* A call that a stop would disturb. The program exits if it ever is. */
static void *sleep_in(void *which) {
    static char buffer[1 << 22];
    struct epoll_event event;
    struct timeval minutes = {600};
    struct timespec later = {600};
    sigset_t all;
    int pair[2], poller = epoll_create1(0);
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, 0);
    sigemptyset(&all);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &minutes, sizeof minutes);
    switch ((long)which) {
    case 0: epoll_wait(poller, &event, 1, 600000); break;
    case 1: recv(pair[0], buffer, 1, 0); break;
    case 2: read(pair[0], buffer, 1); break;
    case 3: sigtimedwait(&all, 0, &later); break;
    case 4: write(pair[0], buffer, sizeof buffer); break;
    case 5: write(pair[1], buffer, 1), recv(pair[0], buffer, 2, MSG_WAITALL); break;
    case 6: while (epoll_wait(poller, &event, 1, 1) == 0) {} break;
    }
    printf("call %ld returned\n", (long)which);
    exit(1);
}

void sleep_in_calls(void) {
    pthread_t thread;
    for (long which = 0; which < 7; which++)
        pthread_create(&thread, 0, sleep_in, (void *)which);
}

void reserve(void) {
    char *start = mmap(0, 16L << 30, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    start[1L << 30] = 42;
}
