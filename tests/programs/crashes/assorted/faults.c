#include "Rts.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, noipa))

volatile int calls;

SEPARATE int relay(int (*step)(int), int n) { return step(n) + calls; }

SEPARATE static void put(volatile int *slot, int value) { *slot = value; }
SEPARATE void store_total(int *slot) { put(slot, 5); calls++; }

#undef NDEBUG
#include <assert.h>
void check_port(int port) { assert(port < 65536); }

void give_up(void) { abort(); }
void unreachable_state(void) { __builtin_trap(); }
int average(int sum, int count) { return sum / count; }
void report_bug(int code) { barf("queue %s is in state %d", "ready", code); }

long parse_value(long depth);
SEPARATE static long parse_list(long depth) {
    volatile char token[200];
    token[0] = 1;
    return parse_value(depth + 1) + token[0];
}
SEPARATE long parse_value(long depth) { return depth < 0 ? 0 : parse_list(depth) + calls; }

void limit_stack(void) {
    struct rlimit limit = { 1 << 20, 1 << 20 };
    setrlimit(RLIMIT_STACK, &limit);
}

SEPARATE static void fill(char *to, int size) { memset(to, 'A', size); }
__attribute__((optimize("stack-protector-all"))) int copy_name(int size) {
    char name[16];
    fill(name, size / 8 + 7);
    return name[0];
}

static void *worker(void *slot) { store_total(slot); return NULL; }
void run_worker(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, worker, NULL);
    pthread_join(thread, NULL);
}

static void *deep_worker(void *unused) { return (char *)unused + parse_value(0); }
void run_deep_worker(void) {
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 18);
    pthread_create(&thread, &small, deep_worker, NULL);
    pthread_join(thread, NULL);
}

void halt(void) { __asm__ volatile("hlt"); }

void *released_page(void) {
    char *pages = mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(pages, 1 << 20);
    return pages + 8192;
}

void *shrunk_file(void) {
    FILE *file = fopen("samples.bin", "w+");
    if (ftruncate(fileno(file), 1 << 16)) abort();
    char *pages = mmap(NULL, 1 << 16, PROT_READ, MAP_SHARED, fileno(file), 0);
    if (ftruncate(fileno(file), 0)) abort();
    return pages + 8192;
}

void release_session(volatile int *session) { *session = 0; }

static StgClosure *closure_of(StgStablePtr p) { return UNTAG_CLOSURE((StgClosure *)deRefStablePtr(p)); }

void set_field(StgStablePtr p, StgWord value) {
    closure_of(p)->payload[0] = (StgClosure *)value;
}

/* The header then points into zeros, which read as an info table of type 0. */
void spoil_header(StgStablePtr p) {
    static StgWord zeros[16];
    closure_of(p)->header.info = (StgInfoTable *)&zeros[8];
}

void wipe_header(StgStablePtr p) { memset(closure_of(p), 'z', sizeof(StgWord)); }

void lose_table(void) { stable_ptr_table = (void *)0x5000; }

void *stack_address(void) { return __builtin_frame_address(0); }

int huge_frame(void) {
    volatile char buffer[4 << 20];
    buffer[0] = 1;
    return buffer[0];
}

void lose_return(void) { ((void *volatile *)__builtin_frame_address(0))[1] = (void *)0x4242424242424242; }

static void on_fault(int number) { (void)number; abort(); }
void install_handler(void) { signal(SIGSEGV, on_fault); }

/* The last six characters land in the pointer. */
void remember(const char *password) {
    static volatile struct { char name[8]; int *visits; } login;
    memcpy((void *)&login, password, strlen(password));
    calls = login.visits[40];
}

void check_invariant(int holds) {
    if (!holds) __asm__ volatile("int3; nop");
}
