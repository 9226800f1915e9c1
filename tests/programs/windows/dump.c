/* Usage: dump.exe, with DUMP_PID, DUMP_FILE and DUMP_TYPE set. Writes a minidump, as procdump does. */
typedef void *HANDLE;

HANDLE OpenProcess(unsigned access, int inherit, unsigned pid);
HANDLE CreateFileA(const char *name, unsigned access, unsigned share, void *, unsigned how, unsigned, HANDLE);
unsigned GetEnvironmentVariableA(const char *name, char *value, unsigned size);
void ExitProcess(unsigned status);
int MiniDumpWriteDump(HANDLE process, unsigned pid, HANDLE file, unsigned type, void *, void *, void *);

enum { ALL_ACCESS = 0x1FFFFF, GENERIC_WRITE = 0x40000000, CREATE_ALWAYS = 2 };

static char text[256];

static const char *variable(const char *name) {
    GetEnvironmentVariableA(name, text, sizeof text);
    return text;
}

static unsigned number(const char *name) {
    unsigned value = 0;
    for (const char *digit = variable(name); *digit; digit++) value = value * 10 + (*digit - '0');
    return value;
}

void start(void) {
    unsigned pid = number("DUMP_PID"), type = number("DUMP_TYPE");
    HANDLE file = CreateFileA(variable("DUMP_FILE"), GENERIC_WRITE, 0, 0, CREATE_ALWAYS, 0, 0);
    ExitProcess(!MiniDumpWriteDump(OpenProcess(ALL_ACCESS, 0, pid), pid, file, type, 0, 0, 0));
}
