#include <setjmp.h>
#include <signal.h>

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
