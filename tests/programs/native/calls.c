#include <stdlib.h>

#include "Rts.h"

long inspect(StgClosure *c) {
    return getenv("CRASH") ? *(volatile long *)0 : c != NULL;
}

int leaf(HsStablePtr pointer, long a, long b, long c, long d, long e, long f, long g) {
    long sum = inspect((StgClosure *)deRefStablePtr(pointer));
    sum += a + b + c + d + e + f + g;
    return sum;
}

int each(int (*callback)(int), int depth) {
    int total = 1000;
    total += callback(depth);
    return total;
}
