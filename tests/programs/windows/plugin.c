/* An initializer passes the runtime an address of which only the low 32 bits survived, sign-extended. */
void registerForeignExports(void *list);

__attribute__((constructor)) void plugin_init(void) {
    registerForeignExports((void *)(long long)(int)0x9c41e2c0);
    __asm__ volatile(""); /* keep this frame on the stack */
}
