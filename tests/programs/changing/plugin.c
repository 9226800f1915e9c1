static long *volatile nowhere;

__attribute__((constructor)) void plugin_init(void) { nowhere[1] = 7; }
