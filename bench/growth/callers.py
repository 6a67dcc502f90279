"""Three ways to call a method. Each yields `call(method, **params)`, which notes its time.

Connecting is timed as `system.hello`.
"""

import asyncio
import contextlib
import functools
import json
import shutil
import subprocess
from pathlib import Path

import msgspec

from bench.task import BadRun
from snowpea.client.sdk import Client
from snowpea.rpc.methods.table import find

SDK = Path(__file__).parents[2] / "sdk"


@contextlib.contextmanager
def protocol(home, watch):
    def call(method, /, **params):
        with watch.timing(f"protocol {method}"):
            return client.call(method, **params)

    with watch.timing("protocol system.hello"):
        client = home.connect()
    with client:
        yield call


@contextlib.contextmanager
def python_sdk(home, watch):
    async def timed(method, calling):
        with watch.timing(f"python {method}"):
            return await calling

    def call(method, /, **params):
        result = runner.run(timed(method, client.call(msgspec.convert(params, find(method)))))
        return msgspec.json.decode(msgspec.json.encode(result))

    with asyncio.Runner() as runner:
        client = Client(home.home.path, home.env)
        runner.run(timed("system.hello", client.connect()))
        try:
            yield call
        finally:
            runner.run(client.close())


@contextlib.contextmanager
def typescript_sdk(home, watch):
    def result_of(method):
        if not (line := node.stdout.readline()):
            raise BadRun(f"{method} failed in Node")
        milliseconds, result = json.loads(line)
        watch.note(f"typescript {method}", milliseconds)
        return result

    def call(method, /, **params):
        print(json.dumps([method, params]), file=node.stdin, flush=True)
        return result_of(method)

    command = [
        shutil.which("node"),
        Path(__file__).with_name("typescript.mjs"),
        _built(home.folder),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=home.env, **pipes) as node:
        result_of("system.hello")
        yield call


CALLERS = {"protocol": protocol, "python": python_sdk, "typescript": typescript_sdk}


@functools.cache
def _built(folder):
    if not (SDK / "node_modules").exists():
        raise BadRun(f"run `npm install` in {SDK} first")
    (folder / "node_modules").symlink_to(SDK / "node_modules")
    shutil.copy(SDK / "package.json", folder)
    compiler = SDK / "node_modules/.bin/tsc"
    subprocess.run([compiler, "--project", SDK, "--outDir", folder / "dist"], check=True)
    return folder / "dist/index.js"
