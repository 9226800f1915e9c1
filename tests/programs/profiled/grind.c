#include <stdlib.h>

__attribute__((noinline)) long mix(long rounds) {
    volatile long total = 1;
    while (rounds--)
        total = total * 31 + rounds % 7;
    return total;
}

long grind(long rounds) { return mix(rounds) % 1000; }

static int compare(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

/* libc has no symbol for the code that does qsort's work. */
long order(long seed) {
    int numbers[1000];
    for (int i = 0; i < 1000; i++)
        numbers[i] = (i + seed) * 7919 % 1000;
    qsort(numbers, 1000, sizeof *numbers, compare);
    return numbers[seed];
}
