"""Times a Terraform-compatible binary beside Terraform and OpenTofu, as whole processes, in one run.

Each row's ratio is the faster peer's wall time over the binary's. A row counts only if all the tools
print the same result. Quick rows take the median of several interleaved runs. Every tool has one
untimed `init`, an empty cache of its own, and -parallelism at its default. Memory is the largest
single process, so a large provider hides the engine's own, which --memory measures instead of time.
"""

import argparse
import os
import re
import secrets
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from random import Random

from acceptance.bench import memory, workloads

VALIDATE = "$TF validate -no-color"
PLAN = "$TF plan -no-color -input=false"
APPLY = "$TF apply -no-color -auto-approve"
DESTROY = "$TF destroy -no-color -auto-approve"
COLD = f"rm -rf .terraform .terraform.lock.hcl $XDG_CACHE_HOME && $TF init -no-color && {PLAN}"
WARM_INIT = "mkdir -p ../all && TF_DATA_DIR=$(mktemp -d -p ..) TF_PLUGIN_CACHE_DIR=$PWD/../all $TF init -no-color"
RESULT = re.compile(
    rb'^Plan: .*|^No changes|^\w+ complete! .*|^Success!|result = "\w+"|^null_resource\.item\[\d+\]$|^stack-\d+/main\.tf$'
    rb'|"address":"[^"]+"|^- part_\d+ in |run "case_\d+"\.\.\. \w+|^Successfully moved'
    rb'|(?<="id": ")\d+|(?<="id":")\d+',
    re.MULTILINE,
)


@dataclass
class Row:
    name: str
    command: str
    goal: float
    repeatable: bool = True
    varies_environment: bool = False


@dataclass
class Workload:
    build: Callable[[int, Random], workloads.Files]
    size: int
    rows: list[Row]
    left_out: str = ""  # a peer that lacks the feature


def lifecycle(plan: float, apply: float, again: float, destroy: float) -> list[Row]:
    return [
        Row("plan", PLAN, plan),
        Row("apply", APPLY, apply, False),
        Row("no-op", PLAN, again),
        Row("destroy", DESTROY, destroy, False),
    ]


# A goal is about two thirds of an estimate of what the provider's own time allows (notes/providers.md).
WORKLOADS = [
    Workload(workloads.tiny, 3, [Row("plan", PLAN, 8)]),
    Workload(
        workloads.aws,
        6,
        [Row("cold", COLD, 2), Row("validate", VALIDATE, 8), Row("plan", PLAN, 8, varies_environment=True)],
    ),
    Workload(workloads.mocked, 4, [Row("test", "$TF test -no-color", 8)]),
    Workload(workloads.checkout, 10, [Row("init", WARM_INIT, 10)]),
    Workload(
        workloads.encrypted, 3, [Row("apply", APPLY, 2, False), Row("save", f"{PLAN} -out=saved", 3)], "terraform"
    ),
    Workload(workloads.slow_api, 12, [Row("apply", APPLY, 1, False), Row("no-op", PLAN, 3)]),
    Workload(workloads.flat, 1000, lifecycle(20, 12, 15, 10)),
    Workload(workloads.linked, 300, lifecycle(10, 8, 4, 10)),
    Workload(workloads.splats, 500, [Row("plan", PLAN, 15)]),
    Workload(workloads.modules, 150, [Row("validate", VALIDATE, 15), *lifecycle(12, 10, 10, 10)]),
    Workload(workloads.expressions, 2000, [Row("plan", PLAN, 30)]),
    Workload(
        workloads.big_state,
        10000,
        [
            Row("list", "$TF state list", 8),
            Row("show", "$TF show -json", 10),
            Row("output", "$TF output -no-color", 10),
            Row("pull", "$TF state pull", 3),
            Row("mv", "$TF state mv 'null_resource.item[0]' null_resource.moved", 4, False),
        ],
    ),
    Workload(workloads.sources, 300, [Row("fmt", "$TF fmt -recursive -write=false", 15)]),
]

# Too large for the peers to finish in reasonable time, so these run only when named.
LARGE = [
    Workload(workloads.estate, 2000, lifecycle(1, 1, 1, 1)),
    Workload(workloads.chain, 10000, [Row("plan", PLAN, 1)]),
]
MEMORY_WORKLOADS, MEMORY_GOAL = ["flat", "linked", "modules", "big_state"], 3


def generate_job_environment() -> dict[str, str]:
    """Variables that differ in each CI job and do not affect a provider's schema. One of the names is new too."""
    job_id = str(time.time_ns())
    return {
        "CI_JOB_ID": job_id,
        "GITHUB_RUN_ID": job_id,
        f"RUNNER_{job_id}": "1",
        "OLDPWD": f"/builds/{job_id}",
        "AWS_ACCESS_KEY_ID": f"ASIA{secrets.token_hex(8).upper()}",
        "AWS_SECRET_ACCESS_KEY": secrets.token_urlsafe(30),
        "AWS_SESSION_TOKEN": secrets.token_urlsafe(300),
    }


@dataclass
class Sample:
    seconds: float
    mebibytes: float
    result: list[bytes] | None


@dataclass
class Contender:
    binary: str
    home: Path

    def prepare(self, files: workloads.Files) -> None:
        for name, text in files.items():
            path = self.home / "work" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(
                text.replace("registry.terraform.io", "registry.opentofu.org")
                if Path(self.binary).name == "tofu"
                else text
            )
        self.measure("$TF init")

    @property
    def env(self) -> dict[str, str]:
        return os.environ | {"TF": self.binary, "XDG_CACHE_HOME": str(self.home / "cache")}

    def measure(self, command: str, varies_environment: bool = False) -> Sample:
        report = self.home / "memory"
        job_environment = generate_job_environment() if varies_environment else {}
        with tempfile.TemporaryFile() as out:
            start = time.perf_counter()
            done = subprocess.run(
                ["/usr/bin/time", "-qf%M", "-o", report, "sh", "-c", command],
                cwd=self.home / "work",
                env=self.env | job_environment,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
            )
            seconds = time.perf_counter() - start
            out.seek(0)
            result = sorted(RESULT.findall(out.read()))
        return Sample(seconds, int(report.read_text()) / 1024, result if done.returncode == 0 and result else None)


def compare(label: str, row: Row, contenders: list[Contender]) -> tuple[float, bool]:
    samples = [[contender.measure(row.command, row.varies_environment)] for contender in contenders]
    for _ in range(4 if row.repeatable else 0):
        for contender, taken in zip(contenders, samples):
            if sum(sample.seconds for sample in taken) < 4:
                taken.append(contender.measure(row.command, row.varies_environment))
    seconds = [statistics.median(sample.seconds for sample in taken) for taken in samples]
    largest = [max(sample.mebibytes for sample in taken) for taken in samples]
    agree = all(sample.result and sample.result == samples[-1][0].result for taken in samples for sample in taken)
    ratio = min(seconds[1:] or seconds) / seconds[0]
    verdict = "WRONG RESULT" if not agree else "ok" if ratio >= row.goal or len(contenders) == 1 else "short"
    cells = "".join(f"{s:9.3f} s {m:5.0f} MiB" for s, m in zip(seconds, largest))
    against = f"{ratio:8.1f}x  goal {row.goal:g}x" if len(contenders) > 1 else ""
    print(f"{label:22}{cells}{against}  {verdict}", flush=True)
    return ratio, verdict == "ok"


def compare_memory(label: str, row: Row, contenders: list[Contender]) -> tuple[float, bool]:
    peaks = [memory.own_peak(row.command, c.home / "work", c.env) or float("nan") for c in contenders]
    ratio = min(peaks[1:] or peaks) / peaks[0]
    is_met = ratio >= (MEMORY_GOAL if len(contenders) > 1 else 1)
    cells = "".join(f"{peak:17.0f} MiB" for peak in peaks)
    print(f"{label:22}{cells}{ratio:8.1f}x  goal {MEMORY_GOAL}x  {'ok' if is_met else 'short'}", flush=True)
    return ratio, is_met


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("only", nargs="*", help="workloads to run (default: all)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--peers", default="terraform,tofu", help="give '' to time the binary alone, as at large scales"
    )
    parser.add_argument("--memory", action="store_true", help="compare the tools' own peak memory, providers aside")
    args = parser.parse_args()
    binaries = [os.path.abspath(shutil.which(args.binary) or args.binary), *filter(None, args.peers.split(","))]
    print(f"{'':22}" + "".join(f"{Path(binary).name:>21}" for binary in binaries))
    results = []
    measure = compare_memory if args.memory else compare
    names = args.only or (MEMORY_WORKLOADS if args.memory else [workload.build.__name__ for workload in WORKLOADS])
    for workload in WORKLOADS + LARGE:
        name = workload.build.__name__
        if name not in names:
            continue
        files = workload.build(max(1, round(workload.size * args.scale)), Random(args.seed))
        with tempfile.TemporaryDirectory() as root:
            able = [binary for binary in binaries if binary != workload.left_out]
            contenders = [Contender(binary, Path(root) / str(i)) for i, binary in enumerate(able)]
            for contender in contenders:
                contender.prepare(files)
            results += [measure(f"{name} {row.name}", row, contenders) for row in workload.rows]
    met = sum(ok for _, ok in results)
    mean = statistics.geometric_mean(ratio for ratio, _ in results)
    print(f"{met} of {len(results)} " + (f"goals met, geometric mean {mean:.1f}x" if args.peers else "rows ran"))
    return int(met < len(results))


if __name__ == "__main__":
    sys.exit(main())
