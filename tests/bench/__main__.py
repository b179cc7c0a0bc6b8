"""Fills one instance, and measures the parts that are named, or all of them."""

import argparse
import tempfile
from pathlib import Path

import catalogue
import commands
import endpoints
import examinations
import load
from harness import Service

PARTS = {
    "check": load.checks,
    "downloads": load.downloads,
    "writes": load.writes,
    "start": load.start_and_replicas,
    "scan": commands.scans,
    "pages": endpoints.pages,
    "api": endpoints.api,
    "commands": commands.others,
    "examinations": examinations.examinations,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--scale", type=int, default=1, help="times 10,000 releases over 50 teams")
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
arguments = parser.parse_args()
with tempfile.TemporaryDirectory() as folder, Service() as service:
    Path(folder).chmod(0o755)
    filled = catalogue.Catalogue(service, 50 * arguments.scale, Path(folder))
    for name in arguments.parts or PARTS:
        print(f"\n## {name}", flush=True)
        PARTS[name](filled)
