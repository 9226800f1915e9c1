/* Starts the runtime in haskell.dll, and has its linker load plugin.o. The DLL exports none of these
   functions, so their offsets are given as macros. */
char *LoadLibraryA(const char *name);
void ExitProcess(unsigned status);

void start(void) {
    char *runtime = LoadLibraryA("haskell.dll");
    ((void (*)(int *, char ***))(runtime + hs_init))(0, 0);
    ((void (*)(void))(runtime + initLinker))();
    ((int (*)(const unsigned short *))(runtime + loadObj))(L"plugin.o");
    ExitProcess(((int (*)(void))(runtime + resolveObjs))());
}
