#include <stddef.h>
#include <stdio.h>

#include "HsFFI.h"

int library_total(int *cell);

__attribute__((noipa)) static void print_total(int *cell) { printf("%d\n", library_total(cell)); }

int main(int argc, char **argv) {
    hs_init(&argc, &argv);
    print_total(NULL);
    hs_exit();
}
