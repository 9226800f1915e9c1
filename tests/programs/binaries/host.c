/* A C program that loads Haskell as a shared library. */
#include <dlfcn.h>
#include <stdio.h>

/* The runtime has globals of these names too. */
long generations = 7, stable_ptr_table[3] = {1, 2, 3};

int main(int argc, char **argv) {
  void *library = dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL);
  if (!library) return fprintf(stderr, "%s\n", dlerror());
  ((void (*)(int *, char ***))dlsym(library, "hs_init"))(&argc, &argv);
  return ((int (*)(int))dlsym(library, "total"))(3);
}
