#include <signal.h>

/* Built without optimisation, so that C uses Haskell's Sp register as its frame pointer. */
static int read_through(volatile int *pointer) { return *pointer; }

/* As optimised code does, this saves SpLim before Sp, and then overwrites both. */
__attribute__((optimize("O2", "omit-frame-pointer"))) int crash(void) {
    __asm__ volatile("xor %%ebp, %%ebp; xor %%r15d, %%r15d" ::: "rbp", "r15");
    return read_through(0) + 1;
}

static void handler(int number) { read_through(0); }

int crash_in_handler(void) {
    signal(SIGALRM, handler);
    return raise(SIGALRM) + 1;
}

int call(int (*callback)(void)) { return callback() + 1; }
