"""Many MCP clients search and write on one `cxp serve --http`, in a scratch home folder.

    python tests/benchmarks/http_load.py [--clients 20] [--seconds 60] [--model FOLDER]

Prints JSON, and exits with 1 if a target was missed. The server's memory is read with `ps`.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

CXP = [sys.executable, "-m", "cxp"]
P95_TARGET_MS = 250
GROWTH_TARGET = 1.1  # memory at the end, against the end of the first quarter
PARTS = "cart invoice webhook login export scheduler upload gateway ledger mailer cache queue"
FAULTS = "times out|drops events|rounds twice|leaks sockets|retries forever|skips validation"
CAUSES = "the lock is held|the pool is exhausted|the clock drifts|the index is missing|DNS is slow"


@dataclass
class Tally:
    times: dict = field(default_factory=lambda: {"search": [], "write": []})
    errors: list = field(default_factory=list)
    written: set = field(default_factory=set)
    megabytes: list = field(default_factory=list)


def symptom(rng):
    return f"{rng.choice(PARTS.split())} service {rng.choice(FAULTS.split('|'))}"


def fact(rng):
    cause, part = rng.choice(CAUSES.split("|")), rng.choice(PARTS.split())
    return f"The {symptom(rng)} because {cause} in {part}_{rng.getrandbits(40):x}()."


@contextmanager
def served(options):
    """A project with memories and its running server: (cxp, url, tokens, process id)."""
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder).resolve() / "shop"
        notes = project / "ContextPool" / "notes"
        notes.mkdir(parents=True)
        rng = random.Random(0)
        for number in range(options.memories):
            (notes / f"{number}.md").write_text(fact(rng), encoding="utf-8")
        kept = ("PATH", "SYSTEMROOT", "HF_", "SSL_CERT_")
        env = {name: value for name, value in os.environ.items() if name.startswith(kept)}
        env |= {"HOME": folder, "USERPROFILE": folder}
        env |= {"CXP_SEARCH_MODEL": options.model} if options.model else {}
        place = {"cwd": project, "env": env, "encoding": "utf-8"}

        def cxp(*args):
            return json.loads(subprocess.check_output([*CXP, *args, "--json"], **place))

        cxp("remember", "Remote writes are published, since the host has published here.")
        cxp("sync")
        command = [*CXP, "serve", "--http", "--port", "0"]
        tokens = [cxp("token", "add", f"agent-{n}")["token"] for n in range(options.clients)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, **place) as server:
            try:
                yield cxp, server.stderr.readline().split()[-1], tokens, server.pid
            finally:
                server.terminate()
                sys.stderr.write(server.stderr.read())


async def work(url, token, number, options, start, tally):
    rng = random.Random(number + 1)
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60)
    async with http, Client(streamable_http_client(url, http_client=http)) as client:
        await client.call_tool("search_context", {"query": symptom(rng)})  # loads the model
        await start.wait()
        end = time.monotonic() + options.seconds
        while (began := time.monotonic()) < end:
            kind = "write" if rng.random() < options.writes else "search"
            try:
                await call(client, kind, rng, tally)
            except Exception as error:
                tally.errors.append(repr(error))
            tally.times[kind].append((time.monotonic() - began) * 1000)
            await asyncio.sleep(rng.uniform(0, 2 * options.pause))


async def call(client, kind, rng, tally):
    if kind == "write":
        content = fact(rng)
        result = await client.call_tool("memory_write", {"content": content})
        tally.written.add(content)
    else:
        result = await client.call_tool("search_context", {"query": symptom(rng)})
    if result.is_error or "Nothing remembered" in result.content[0].text:
        tally.errors.append(result.content[0].text)


async def watch_memory(pid, seconds, start, tally):
    await start.wait()
    for _ in range(4):
        await asyncio.sleep(seconds / 4)
        size = await asyncio.to_thread(subprocess.check_output, ["ps", "-o", "rss=", str(pid)])
        tally.megabytes.append(round(int(size) / 1024))


async def load(url, tokens, pid, options):
    tally, start = Tally(), asyncio.Barrier(len(tokens) + 1)
    clients = (work(url, token, n, options, start, tally) for n, token in enumerate(tokens))
    await asyncio.gather(watch_memory(pid, options.seconds, start, tally), *clients)
    return tally


def spread(times):
    cuts = statistics.quantiles(times, n=100) if len(times) > 1 else [0] * 99
    return {"calls": len(times), "p50_ms": round(cuts[49]), "p95_ms": round(cuts[94])}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--memories", type=int, default=1000, help="in the pool at the start")
    parser.add_argument("--writes", type=float, default=0.2, help="their share of the calls")
    parser.add_argument("--pause", type=float, default=0, help="mean seconds between calls")
    parser.add_argument("--model", help="the setting search.model: a folder, or none")
    options = parser.parse_args()
    with served(options) as (cxp, url, tokens, pid):
        tally = asyncio.run(load(url, tokens, pid, options))
        stored = cxp("list", "--status", "all", "--limit", "100000")["results"]
        mode = cxp("search", "cart")["mode"]
    report = {
        "mode": mode,
        **spread([*tally.times["search"], *tally.times["write"]]),
        **{kind: spread(times) for kind, times in tally.times.items()},
        "errors": len(tally.errors),
        "first_errors": tally.errors[:3],
        "lost_writes": len(tally.written - {memory["content"] for memory in stored}),
        "server_mb_by_quarter": tally.megabytes,
    }
    print(json.dumps(report, indent=2))
    flat = tally.megabytes[-1] <= GROWTH_TARGET * tally.megabytes[0]
    sound = not report["errors"] and not report["lost_writes"]
    return 0 if sound and flat and report["p95_ms"] < P95_TARGET_MS else 1


if __name__ == "__main__":
    sys.exit(main())
