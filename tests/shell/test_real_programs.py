"""`--pid`, `profile` and `run` on programs of the kinds that people point them at."""

import http.client
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support import DEFAULT_GHC, build, cli, ipe_flags
from tests.support.compilers import compiler_with_libraries

pytestmark = pytest.mark.slow

SERVER = """
import Data.Aeson (encode)
import Data.IORef
import qualified Data.Map.Strict as Map
import Network.HTTP.Types
import Network.Wai
import Network.Wai.Handler.Warp
import System.IO

handle :: IORef (Map.Map Int String) -> Application
handle visits request reply = do
  recent <- atomicModifyIORef' visits $ \\old ->
    let new = Map.insert (Map.size old) (show (rawPathInfo request)) old
     in (new, Map.drop (Map.size new - 20) new)
  reply (responseLBS status200 [] (encode recent))

main :: IO ()
main = do
  (port, listener) <- openFreePort
  visits <- newIORef $! Map.fromList [(key, show key) | key <- [0 .. 400000]]
  print port >> hFlush stdout
  runSettingsSocket defaultSettings listener (handle visits)
"""
CABAL = """cabal-version: 2.4
name: shop
version: 1
test-suite unit
  type: exitcode-stdio-1.0
  main-is: Main.hs
  build-depends: base
  default-language: Haskell2010
  ghc-options: -finfo-table-map
"""
COMMANDS = [
    *("stack", "threads", "runtime", "triage", "closure Main.main", "snapshot -o core"),
    *("heap census", "heap verify", "heap dominators"),
    *(f"profile --duration 1 --mode {mode}" for mode in ("cpu", "wall", "allocation")),
]
_MAX_REQUESTS = 200_000


def request_until(done, port):
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as connection:
        for count in range(_MAX_REQUESTS):
            connection.request("GET", "/")
            assert len(json.load(connection.getresponse())) == 20
            if done.wait(0.002):
                return count
    return _MAX_REQUESTS


def test_a_server_under_load_answers_every_request(tmp_path):
    exe = build(SERVER, DEFAULT_GHC, ["-O", "-threaded", *ipe_flags()], libraries=True)
    done = threading.Event()
    with (
        subprocess.Popen([exe, "+RTS", "-N2"], stdout=subprocess.PIPE) as server,
        ThreadPoolExecutor(4) as pool,
    ):
        try:
            port = int(server.stdout.readline())
            clients = [pool.submit(request_until, done, port) for _ in range(4)]
            for command in COMMANDS:
                result = cli(*command.split(), "--pid", server.pid, "--json", cwd=tmp_path)
                print(command, result.json()["caveats"])
            assert "Data.Map.Internal.Bin" in cli("heap", "census", "--core", tmp_path / "core").text
            done.set()
            assert all(client.result() for client in clients)
        finally:
            done.set()
            server.kill()


def test_cabal_test(tmp_path):
    files = {
        "shop.cabal": CABAL,
        "Main.hs": "import Foreign\nmain :: IO ()\nmain = do\n  n <- peek nullPtr\n  print (n + 1 :: Int)\n",
        "config": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    env = {"PATH": f"{compiler_with_libraries().parent}:{os.environ['PATH']}", "CABAL_DIR": str(tmp_path)}
    result = cli("run", "--", "sh", "-c", "ulimit -c 0; cabal test --offline", cwd=tmp_path, env=env)
    assert result.status == 1
    assert "haskell-bad-access" in result.error
    assert "Main.hs:" in result.error
