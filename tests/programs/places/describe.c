#include "Rts.h"

#include <stdio.h>
#include <stdlib.h>

/* The object in the first field of the stable pointer's constructor. */
void describe(const char *name, StgStablePtr holder) {
    StgClosure *object = UNTAG_CLOSURE(UNTAG_CLOSURE((StgClosure *)deRefStablePtr(holder))->payload[0]);
    bdescr *bd = Bdescr((StgPtr)object);
    printf("%s %p %p %p %u %u %d %d %d %d\n", name, (void *)object, (void *)bd, (void *)bd->start,
           bd->blocks, bd->gen_no, !!(bd->flags & BF_PINNED), !!(bd->flags & BF_LARGE),
           !!(bd->flags & BF_COMPACT), !!(bd->flags & BF_NONMOVING));
}

extern struct Capability_ MainCapability;
int counter = 1;

void finish(void) {
    int local = 0, groups = 0;
    /* A capability starts with its function table and its registers. */
    StgRegTable *registers = (StgRegTable *)((StgFunTable *)&MainCapability + 1);
    bdescr *first = registers->rNursery->blocks;
    for (bdescr *bd = first; bd; bd = bd->link) groups++;
    printf("nursery %p %d\n", (void *)first, groups);
    printf("c-stack %p\nmalloc %p\n", (void *)&local, malloc(32));
    printf("c-code %p\nstatic-data %p\n", (void *)finish, (void *)&counter);
    fflush(stdout);
    abort();
}
