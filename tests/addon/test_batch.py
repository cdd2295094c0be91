"""Many files at once: whatever befalls one of them, or the run itself, nothing else is lost."""

import json
import os
import resource
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import bpy
import commands
import pytest
from commands import TETHER, add_script, contents, keys, kicking_leg, save, tether, tether_process

from tether_ik.cli import cluster, inputs, process, signals

shared_blenders = commands.shared_blenders
pytestmark = [pytest.mark.usefixtures("shared_blenders"), pytest.mark.one_blender]


def plan(folder, *arguments):
    paths = inputs.plan([str(folder / each) for each in arguments], folder / "out", (".blend",))
    return {
        str(source.relative_to(folder)): str(output.relative_to(folder / "out")) for source, output in paths.items()
    }


@pytest.fixture
def tree(tmp_path):
    names = ["a/x.blend", "a/deep/y.BLEND", "a/x.blend1", "a/.hidden.blend", "b/x.blend", "b/[1].blend", "out/z.blend"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def test_a_folder_or_pattern_keeps_its_layout(tree):
    assert plan(tree, "a") == {"a/deep/y.BLEND": "deep/y.BLEND", "a/x.blend": "x.blend"}
    assert plan(tree, "a/**/y.*") == {"a/deep/y.BLEND": "deep/y.BLEND"}
    assert plan(tree, "b/[1].blend") == {"b/[1].blend": "[1].blend"}


def test_earlier_outputs_are_not_inputs_and_no_file_counts_twice(tree):
    assert list(plan(tree, ".", "a/x.blend")) == ["a/deep/y.BLEND", "a/x.blend", "b/[1].blend", "b/x.blend"]


def test_inputs_of_one_name_never_collide(tree):
    assert plan(tree, "a/x.blend", "b/x.blend") == {"a/x.blend": "a/x.blend", "b/x.blend": "b/x.blend"}
    assert plan(tree, "a/q.blend", "a/Q.blend") == {"a/q.blend": "q.blend", "a/Q.blend": "Q-2.blend"}


def test_each_bad_file_fails_alone_with_its_cause(tmp_path):
    folder = tmp_path / "in"
    save(folder / "1 no goals.blend")
    kicking_leg()
    good = save(folder / "9 good.blend")
    (folder / "2 text.blend").write_text("not a scene")
    (folder / "3 half.blend").write_bytes(good.read_bytes()[:3000])
    with (folder / "4 huge.blend").open("wb") as sparse:
        sparse.truncate(33 << 30)

    status, report = tether("bake", folder, tmp_path / "absent.blend", output=tmp_path / "out")
    (folder / "4 huge.blend").unlink()
    causes = ["No armature", "can't open", "can't open", "limit of 32 GiB", None, "no such"]
    assert status == 1
    for file, cause in zip(report["files"], causes, strict=True):
        assert cause in file["error"] if cause else file["status"] == "done"
    assert contents(tmp_path / "out") == [good.name]


def test_a_crash_or_a_hang_fails_that_file_alone(tmp_path, monkeypatch):
    kicking_leg()
    good = save(tmp_path / "in" / "3 good.blend")
    add_script("import time; time.sleep(600)")
    save(tmp_path / "in" / "1 hang.blend")
    bpy.data.texts[0].from_string("import os; os.kill(os.getpid(), 9)")
    save(tmp_path / "in" / "2 crash.blend")

    def clock():  # the hang's time runs out once the good file, done beside it, is written
        return time.monotonic() + 100 * (tmp_path / "out" / good.name).exists()

    monkeypatch.setattr(process, "time", SimpleNamespace(**vars(time) | {"monotonic": clock}))
    monkeypatch.setattr(threading.Thread, "start", lambda self: pytest.fail("Blender forbids threads"))
    arguments = ["--run-scripts", "--timeout", 100, "--jobs", 2]
    status, report = tether("bake", tmp_path / "in", *arguments, output=tmp_path / "out")
    hang, crash, _ = report["files"]
    assert status == 1
    assert "stopped after 100 s" in hang["error"]
    assert "crashed" in crash["error"]
    assert contents(tmp_path / "out") == [good.name]


def test_resume_redoes_only_what_has_changed(tmp_path):
    kicking_leg()
    for name in "abc":
        save(tmp_path / "in" / f"{name}.blend")

    def resumed(*arguments):
        report = tether("bake", tmp_path / "in", "--resume", *arguments, output=tmp_path / "out")[1]
        return [file["resumed"] for file in report["files"]]

    assert resumed() == [False] * 3
    kicking_leg(reach=0.1)
    save(tmp_path / "in" / "a.blend")
    (tmp_path / "out" / "b.blend").unlink()
    assert resumed() == [False, False, True]
    assert resumed("--frames", "1-2") == [False] * 3


def test_a_file_size_limit_spares_the_earlier_output(tmp_path):
    kicking_leg()
    source = save(tmp_path / "a.blend", compress=True)  # Blender does not notice when such a file is cut short
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "a.blend").write_text("earlier")
    done = tether_process(
        "bake",
        source,
        "-o",
        tmp_path / "out",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000,) * 2),
    )
    assert done.returncode == 1
    assert "file-size limit" in done.stderr
    assert contents(tmp_path / "out") == ["a.blend"]
    assert (tmp_path / "out" / "a.blend").read_text() == "earlier"


@pytest.mark.parametrize(("mount", "cause"), [("size=16k", "0.0 MB free"), ("ro", "Read-only file system")])
def test_a_full_or_read_only_disk_is_named(tmp_path, mount, cause):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"], check=False).returncode:
        pytest.skip("a disk of the test's own needs Linux's mount namespaces")
    kicking_leg()
    (tmp_path / "out").mkdir()
    script = f'mount -t tmpfs -o {mount} disk out && "$@"; echo "status $?, left [$(ls -A out)]"'
    within = [*private, "sh", "-c", script, "sh"]
    done = tether_process("bake", save(tmp_path / "a.blend"), "-o", "out", within=within, cwd=tmp_path)
    assert cause in done.stderr
    assert done.stdout.strip() == "status 1, left []"


def test_an_absent_scheduler_is_an_error_that_still_reports(tmp_path, monkeypatch, capsys):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        for address in (f"tcp://127.0.0.1:{silent.getsockname()[1]}", "nonsense://"):
            status, report = tether("bake", tmp_path / "a.blend", "--scheduler", address, output=tmp_path / "out")
            assert (status, report["files"][0]["status"]) == (1, "failed")
            assert "No Dask scheduler answers" in capsys.readouterr().err


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class HangingBake:
    """The command in a process of its own, on a file whose script notes its Blender's process id and hangs."""

    def __init__(self, folder, *arguments):
        self.folder, self.note = folder, folder / "pid"
        kicking_leg()
        add_script(f"import os, time; os.symlink(str(os.getpid()), {str(self.note)!r}); time.sleep(300)")
        command = ["bake", save(folder / "a.blend"), "--run-scripts", "-o", "out", "--report", "report.json"]
        self.process = subprocess.Popen(
            [*TETHER, *command, *arguments],
            cwd=folder,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509  # a background job ignores it
        )

    def wait_for_the_hang(self):
        wait_until(self.note.is_symlink)

    def ending(self):
        """The exit status and standard error, once the command and its Blender are gone."""
        said = self.process.communicate(timeout=120)[1]
        wait_until(lambda: not (Path("/proc") / self.note.readlink() / "exe").exists())
        assert contents(self.folder / "out") == []
        return self.process.returncode, said

    def reported(self):
        return json.loads((self.folder / "report.json").read_text())["files"][0]["error"]


def test_sigterm_stops_the_blender_and_still_reports(tmp_path):
    bake = HangingBake(tmp_path)
    bake.wait_for_the_hang()
    bake.process.terminate()
    assert bake.ending() == (143, "tether: interrupted. Add --resume to carry on from here.\n")
    assert "ended before this file" in bake.reported()


def test_a_killed_command_leaves_no_blender(tmp_path):
    bake = HangingBake(tmp_path)
    bake.wait_for_the_hang()
    bake.process.kill()
    assert bake.ending() == (-signal.SIGKILL, "")


def test_a_signal_waits_for_a_deferred_block_and_counts_once():
    before, steps = signal.signal(signal.SIGHUP, signal.SIG_IGN), []

    def record():
        with signals.deferred():
            signal.raise_signal(signal.SIGTERM)
            steps.append("recorded")

    with signals.caught():
        signal.raise_signal(signal.SIGHUP)  # as under nohup
        with pytest.raises(signals.Interrupted) as interruption:
            record()
        signal.raise_signal(signal.SIGTERM)
    signal.signal(signal.SIGHUP, before)
    assert (steps, interruption.value.status) == (["recorded"], 143)
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@contextmanager
def dask_cluster(folder, workers, processes):
    """A cluster on the loopback interface, and its address. Each line on its standard input adds a worker."""
    pytest.importorskip("distributed")
    script = (
        "import sys; from distributed import LocalCluster\n"
        "loopback = {'host': '127.0.0.1', 'protocol': 'tcp', 'dashboard_address': '127.0.0.1:0'}\n"
        f"with LocalCluster(n_workers={workers}, threads_per_worker=1, processes={processes}, **loopback) as cluster:\n"
        "    print(cluster.scheduler_address, flush=True)\n"
        "    for _ in sys.stdin: cluster.scale(len(cluster.workers) + 1)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], cwd=folder, **pipes) as server:
        yield server, server.stdout.readline().strip()


def test_a_cluster_with_no_workers_an_interruption_and_a_lost_scheduler_are_each_told(tmp_path):
    with dask_cluster(tmp_path, workers=0, processes=False) as (server, address):
        bake = HangingBake(tmp_path / "interrupted", "--scheduler", address)
        assert "has no workers" in bake.process.stderr.readline()
        print(file=server.stdin, flush=True)
        bake.wait_for_the_hang()
        bake.process.send_signal(signal.SIGINT)
        assert bake.ending()[0] == 130
        assert "ended before this file" in bake.reported()

        bake = HangingBake(tmp_path / "lost", "--scheduler", address)
        bake.wait_for_the_hang()
        server.kill()
        status, said = bake.ending()
        assert status == 1
        assert f"scheduler at {address} was lost" in said
        assert "Traceback" not in said
        assert "ended before this file" in bake.reported()


@pytest.fixture(params=["local", "dask"])
def two_at_a_time(request, tmp_path):
    """The arguments for two jobs here, or for a cluster of two workers."""
    if request.param == "local":
        yield ["--jobs", "2"]
        return
    with dask_cluster(tmp_path, workers=2, processes=True) as (_, address):
        yield ["--scheduler", address]


def test_a_killed_batch_resumes_to_the_keys_of_an_undisturbed_one(tmp_path, two_at_a_time):
    kinds, corrupt = 4, 57
    (tmp_path / "kinds").mkdir()
    (tmp_path / "in").mkdir()
    for kind in range(kinds):
        kicking_leg(reach=0.1 * (kind + 1))
        bpy.data.libraries.write(str(tmp_path / "kinds" / f"{kind}.blend"), {bpy.context.scene})  # no interface: small
    for number in range(200):
        shutil.copy(tmp_path / "kinds" / f"{number % kinds}.blend", tmp_path / "in" / f"{number:03}.blend")
    os.truncate(tmp_path / "in" / f"{corrupt:03}.blend", 2000)
    assert tether("bake", tmp_path / "kinds", output=tmp_path / "undisturbed")[0] == 0

    out = tmp_path / "out"
    command = [*TETHER, "bake", tmp_path / "in", "-o", out, *two_at_a_time]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as victim:
        while victim.poll() is None and len(list(out.glob("[0-9]*.blend"))) < 100:
            time.sleep(0.05)
        os.killpg(victim.pid, signal.SIGKILL)
    status, report = tether("bake", tmp_path / "in", "--resume", *two_at_a_time, output=out)

    assert status == 1
    assert [Path(file["input"]).stem for file in report["files"] if file["error"]] == [f"{corrupt:03}"]
    assert 95 <= sum(file["resumed"] for file in report["files"]) < 199
    assert contents(out) == [f"{number:03}.blend" for number in range(200) if number != corrupt]
    expected = [keys(tmp_path / "undisturbed" / f"{kind}.blend") for kind in range(kinds)]
    assert len({str(each) for each in expected}) == kinds
    for path in out.glob("*.blend"):
        assert keys(path) == expected[int(path.stem) % kinds]
