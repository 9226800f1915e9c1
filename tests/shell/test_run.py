"""`ghc-inspect run`, against the same command run by itself."""

import json
import os
import shlex
import shutil
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from tests.support import CLI, GHC_VERSIONS, Core, cli, environment, gdb_script, make_core, run_json, validate
from tests.support.provision import check_output, ensure_program
from tests.support.targets import TIMEOUT

from .watched import is_gone, program, status, wait_until


def watch(tmp_path, *command, options=(), **settings):
    """The result, and its JSON report."""
    result = cli("run", "--json", "--output", tmp_path / "report", *options, "--", *command, **settings)
    document = json.loads((tmp_path / "report").read_text())
    validate("triage groups", document)
    for group in document["groups"]:
        validate("triage", group["report"])
    assert document["status"] == result.status
    return result, document


def shell(script):
    return "sh", "-c", "ulimit -c 0; " + script.replace("PROGRAM", shlex.quote(str(program())))


def start(*arguments):
    argv = [*CLI, "run", *map(str, arguments)]
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    # A group of its own in this session, as a shell's job has.
    return subprocess.Popen(argv, env=environment(), text=True, process_group=0, **streams)


def test_a_command_sees_what_it_would_see_unwatched():
    script = """
        cat; echo to stderr >&2; printf '<%s>' "$@"; env | sort; ls /proc/$$/fd
        sed -n '/^Sig\\(Blk\\|Ign\\)/p' /proc/self/status; ulimit -a; exit 7
    """
    command = ["sh", "-c", script, "sh", "a b", "", "--help", "--"]
    env = {"PATH": os.environ["PATH"], "PYTHONPATH": environment()["PYTHONPATH"]}
    alone, watched = (
        subprocess.run([*prefix, *command], input=b"in\xff\r\n", capture_output=True, env=env, check=False)
        for prefix in ([], [*CLI, "run"])
    )
    assert (watched.returncode, watched.stdout, watched.stderr) == (7, alone.stdout, alone.stderr)


def test_a_crash_is_reported_on_standard_error_without_the_environment(tmp_path):
    env = {"SECRET": "hunter2-hunter2", "TMPDIR": str(tmp_path)}
    result = cli("run", "--", *shell("exec PROGRAM null"), env=env, cwd=tmp_path)
    assert (result.status, result.output) == (128 + signal.SIGSEGV, "")
    assert "readNull" in result.error
    assert "hunter2" not in result.error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("mode", "tool"), [("null", "none"), ("thread", "gdb"), ("c", "lldb"), ("abort", "gdb")]
)
def test_the_report_agrees_with_the_kernels_core(tmp_path, mode, tool):
    _, document = watch(tmp_path, *shell(f"PROGRAM {mode}"), options=["--debugger", tool])
    [group] = document["groups"]
    core = make_core(program(), [mode])
    expected = cli("triage", "--core", core.path, "--debugger", tool, "--json").json()
    for report in (group["report"], expected):
        report["signal"].pop("os_thread")
    for key in ("signal", "signature", "caveats", "program"):
        assert group["report"][key] == expected[key]


@pytest.mark.slow
@pytest.mark.parametrize("ghc", GHC_VERSIONS)
@pytest.mark.parametrize("way", [(), ("-dynamic",), ("-optl-static",)])
def test_other_compilers_and_ways(tmp_path, ghc, way):
    _, document = watch(tmp_path, program(ghc, way), "c", cwd=tmp_path)
    [group] = document["groups"]
    assert group["report"]["program"]["ghc"] == ghc
    assert group["report"]["signal"]["address"] == "0x0"


def test_crashes_of_grandchildren_are_grouped_and_the_status_is_the_commands(tmp_path):
    script = """
        PROGRAM null & sh -c 'PROGRAM null; true'; wait
        PROGRAM abort; echo $?
        sh -c 'kill -SEGV $$'; exit 0
    """
    result, document = watch(tmp_path, *shell(script))
    assert (result.status, result.output) == (0, "134\n")
    assert [group["count"] for group in document["groups"]] == [2, 1]
    assert [entry["error"] for entry in document["unexplained"]] == [
        "died of SIGSEGV; found no GHC runtime in it"
    ]


def test_a_handled_fault_is_no_crash():
    result = cli("run", program(), "handled")
    assert (result.status, result.output, result.error) == (0, "survived\n", "")


def test_a_program_that_was_deleted_is_still_explained(tmp_path):
    copy = shutil.copy(program(), tmp_path / "short lived")
    _, document = watch(tmp_path, *shell(f"exec 3<'{copy}'; rm '{copy}'; /proc/self/fd/3 null"))
    assert document["groups"][0]["report"]["program"]["executable"] == "short lived"


def test_a_kept_core_is_private_and_opens_everywhere(tmp_path, core_interface):
    watch(tmp_path, *shell("PROGRAM c"), options=["--keep-core", tmp_path / "kept", "--debugger", "none"])
    [core] = (tmp_path / "kept").iterdir()
    assert core.stat().st_mode & 0o777 == 0o600
    ours, kernels = (
        run_json(core_interface, c, "stack") for c in (Core(core, program()), make_core(program(), ["c"]))
    )
    assert [frame["name"] for frame in ours["frames"]] == [frame["name"] for frame in kernels["frames"]]
    assert ours["complete"]


def test_a_kept_core_holds_the_c_stacks_of_all_threads(tmp_path):
    watch(tmp_path, *shell("PROGRAM thread"), options=["--keep-core", tmp_path, "--debugger", "none"])
    script = """
for thread in gdb.selected_inferior().threads():
    thread.switch()
    if int(gdb.parse_and_eval("$orig_rax")) >= 0 and int(gdb.parse_and_eval("$rax")) < 0:
        # It was waiting in a system call, so a return address is on top.
        print(int(gdb.parse_and_eval("*(long *) $sp")) + int(gdb.parse_and_eval("((long *) $sp)[1]")))
"""
    totals = gdb_script(Core(next(tmp_path.glob("core*")), program()), script, load=False).splitlines()
    assert totals
    assert all(map(int, totals))


def test_a_timeout_explains_a_haskell_program_and_its_child(tmp_path):
    for seconds in (1, 10, 100):
        result, document = watch(tmp_path, program(), "spawn", options=["--timeout", seconds])
        if "tick" in result.output:
            break
    sources = [source for group in document["groups"] for source in group["sources"]]
    assert len(sources) == 2
    assert f"prog (process {result.output.split()[0]})" in sources


def test_a_timeout_explains_the_hang_and_ends_everything(tmp_path):
    script = "trap '' TERM; setsid sleep 999 & echo $! >&2; PROGRAM wait & echo $! >&2; wait"
    for seconds in (1, 10, 100):  # The program must have started, however loaded the machine is.
        result, document = watch(tmp_path, *shell(script), options=["--timeout", seconds])
        if "tick" in result.output:
            break
    assert (result.status, document["timed_out"]) == (124, True)
    assert [group["report"]["crashed"] for group in document["groups"]] == [False]
    assert [is_gone(int(pid)) for pid in result.error.split()] == [True, True]


def test_what_outlives_the_command_is_left_to_finish():
    with start(*shell("exec 3<&0; (read line <&3; echo $line) &")) as process:
        assert process.wait() == 0
        assert process.communicate("later\n") == ("later\n", "")


def test_a_fault_stops_every_thread_while_another_process_is_examined(tmp_path):
    script = "PROGRAM c & for n in 1 2 3; do PROGRAM race; echo $?; done; wait"
    result, document = watch(tmp_path, *shell(script))
    assert result.output == "139\n" * 3
    assert [group["count"] for group in document["groups"]] == [3, 1]


def test_the_first_process_of_a_container_dies_of_its_fault(tmp_path):
    user = "--map-root-user" if os.geteuid() else ""
    _, document = watch(tmp_path, *shell(f"unshare {user} --pid --fork PROGRAM null; true"))
    assert "readNull" in document["groups"][0]["report"]["verdict"]["summary"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGQUIT])
def test_it_dies_of_the_keyboards_signal_as_the_command_does(number):
    reset = ["env", "--default-signal"]
    with start(*reset, *shell("echo ready; exec cat")) as process:
        process.stdout.readline()
        os.killpg(process.pid, number)
        assert process.wait() == -number


def test_every_signal_is_passed_on():
    numbers = sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP})
    script = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
while True:
    print(flush=True)
    print(signal.sigwaitinfo(signal.valid_signals()).si_signo, end="")
"""
    with start(CLI[0], "-c", script) as process:
        process.stdout.readline()
        for number in numbers:
            os.kill(process.pid, number)
            assert int(process.stdout.readline()) == number
        process.kill()


IGNORING = """
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

static char buffer[1 << 20];

int main(void) {
    struct epoll_event event;
    sigset_t mask;
    int ends[2], parent = getpid();
    pipe(ends);
    signal(SIGUSR1, SIG_IGN);
    if (!fork()) { /* Reads slowly, and sends signals all the while. */
        close(ends[1]);
        struct epoll_event readable = {EPOLLIN};
        int poller = epoll_create1(0);
        epoll_ctl(poller, EPOLL_CTL_ADD, ends[0], &readable);
        do
            kill(parent, SIGWINCH), usleep(1000), kill(parent, SIGUSR1);
        while (!epoll_wait(poller, &event, 1, 1) || read(ends[0], buffer, 1 << 15));
        return 0;
    }
    printf("%d ", epoll_wait(epoll_create1(0), &event, 1, 100));
    printf("%zd ", write(ends[1], buffer, sizeof buffer));
    sigprocmask(SIG_BLOCK, 0, &mask);
    printf("%d", sigismember(&mask, SIGWINCH));
}
"""


def compiled_c(folder, source, *flags):
    check_output([ensure_program("gcc"), "-w", "-x", "c", "-", "-o", folder / "c", *flags], input=source)
    return folder / "c"


def test_an_ignored_signal_interrupts_no_call(tmp_path):
    assert cli("run", compiled_c(tmp_path, IGNORING)).text == f"0 {1 << 20} 0"


@pytest.mark.parametrize(
    "flags", [["-fsanitize=address"], ["-fsanitize=address", "-static-libasan"], ["-fsanitize=leak"]]
)
def test_a_sanitizer_ends_as_it_does_alone(tmp_path, flags):
    leaky = "void *malloc(unsigned long); int main(int n) { for (int i = 1; i < n * n * n; i++) malloc(9); }"
    exe = compiled_c(tmp_path, leaky, *flags)
    for arguments in ([], ["leak"]):
        alone = subprocess.run([exe, *arguments], capture_output=True, check=False).returncode
        assert bool(alone) == bool(arguments)
        assert cli("run", "sh", "-c", '"$@"', "sh", exe, *arguments).status == alone


@pytest.mark.parametrize("redirection", [">&-", "2>&-", "<&- >&- 2>&-", ">/dev/full 2>&1"])
def test_closed_streams_do_not_change_the_status(redirection):
    for command, expected in ((["true"], 0), (shell("exec PROGRAM null"), 139)):
        argv = [
            "sh",
            "-c",
            f'"$@" {redirection}',
            "sh",
            *CLI,
            "run",
            "--output",
            "-",
            "--debugger",
            "none",
            *command,
        ]
        assert (
            subprocess.run(argv, env=environment(), capture_output=True, check=False).returncode == expected
        )


def test_a_reader_sees_the_command_close_its_output():
    with start(*shell("exec >&-; read line")) as process:
        assert process.stdout.read() == ""
        process.stdin.close()


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_reaches_the_command_once(send):
    script = """
import signal, sys
wanted = [signal.SIGINT, signal.SIGTERM]
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)  # Python could miss one that came just before a read.
print("ready", flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGTERM:
    print(int(number), flush=True)
print(int(number))
sys.exit(3)
"""
    with start(CLI[0], "-c", script) as process:
        assert process.stdout.readline() == "ready\n"
        send(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "2\n"
        os.kill(process.pid, signal.SIGTERM)
        assert (process.stdout.read(), process.wait(), process.stderr.read()) == ("15\n", 3, "")


def test_job_control_and_being_killed():
    with start(*shell("echo $$; exec PROGRAM wait")) as process:
        try:
            pid = int(process.stdout.readline())
            assert process.stdout.readline() == "ready\n"
            os.killpg(process.pid, signal.SIGTSTP)
            assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
            assert status(pid, "State") in "tT"
            os.killpg(process.pid, signal.SIGCONT)
            assert [process.stdout.readline() for _ in range(30)] == ["tick\n"] * 30
        finally:
            process.kill()
    wait_until(lambda: is_gone(pid))


def test_a_sessions_leader_still_ignores_ctrl_z():
    argv = [*CLI, "run", *shell("echo ready; read line; echo $line")]
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(argv, env=environment(), text=True, start_new_session=True, **streams) as process:
        try:
            process.stdout.readline()
            os.killpg(process.pid, signal.SIGTSTP)
            assert process.communicate("on\n", TIMEOUT)[0] == "on\n"
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["no-such-program"], 127, "No such file"),
        (["/"], 126, "Permission denied"),
        ([], 2, "say what to run"),
        (["--timeout", "soon", "true"], 2, "give a time"),
        (["--junit", "/proc/version/x.xml", "true"], 2, "/proc/version"),
        (["--debugger", "windbg", "true"], 2, "found no such gdb or lldb"),
        ([*CLI, "run", "true"], 2, "is already tracing it"),
    ],
)
def test_bad_input(arguments, code, said):
    result = cli("run", *arguments)
    assert result.status == code
    assert said in result.error


@pytest.mark.parametrize(("command", "failures"), [("true", "0"), ("false", "1")])
def test_junit_is_written_without_a_crash_too(tmp_path, command, failures):
    assert cli("run", "--junit", tmp_path / "new/out.xml", command).error == ""
    suite = ElementTree.parse(tmp_path / "new/out.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("1", failures)
