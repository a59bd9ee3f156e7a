"""Counts the labelled edits that ptlint finds in pinned packages: python benchmarks/accuracy.py [LABELS...]"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import inputs

LABELS = Path(__file__).parent / "labels"


class Finding(NamedTuple):
    path: str
    line: int
    code: str
    message: str


def findings_in(root: Path) -> set[Finding]:
    command = [sys.executable, "-m", "ptlint", "--no-cache", "--exit-zero", "--output-format", "json", str(root)]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    paths = (Path(row["filename"]).resolve().relative_to(root).as_posix() for row in rows)
    return {Finding(path, r["location"]["row"], r["code"], r["message"]) for path, r in zip(paths, rows, strict=True)}


def covers(site: dict[str, Any], finding: Finding) -> bool:
    """An edit needs a rule of the same hundred. On a harmless site, any finding is wrong."""
    is_inside = any(path == finding.path and first <= finding.line <= last for path, first, last in site["spans"])
    return is_inside and (site["verdict"] == "fine" or any(code[:4] == finding.code[:4] for code in site["codes"]))


def score(package: dict[str, Any], folder: Path) -> tuple[Counter[str], list[str]]:
    name, version = package["name"], package["version"]
    try:
        root = inputs.unpacked(folder / f"{name}-{version}", [f"{name}=={version}"])
    except subprocess.CalledProcessError:
        print(f"{name} {version} could not be fetched, and is left out")
        return Counter(), []
    found = findings_in(root)
    unlabelled = {each for each in found if not any(covers(site, each) for site in package["sites"])}
    tally = Counter(packages=1, findings=len(found), unlabelled=len(unlabelled))
    notes = []
    for site in package["sites"]:
        is_edit, is_flagged = site["verdict"] == "edit", any(covers(site, each) for each in found)
        tally.update({site["verdict"]: 1, f"flagged {site['verdict']}": int(is_flagged)})
        if is_edit != is_flagged:
            place = f"{name} {site['path']}:{site['line']} {'|'.join(site['codes'])}"
            notes.append(f"{'missed' if is_edit else 'false'} {place}: {site['note']}")
    notes += [f"unlabelled {name} {each.path}:{each.line} {each.code}: {each.message}" for each in sorted(unlabelled)]
    return tally, notes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labels", type=Path, nargs="*", default=sorted(LABELS.glob("*.json")))
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "ptlint-corpus"))
    parser.add_argument("--only", nargs="+", metavar="PACKAGE")
    parser.add_argument("-v", "--verbose", action="store_true", help="list each miss and each other finding")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    for labels in options.labels:
        packages = json.loads(labels.read_text(encoding="utf-8"))["packages"]
        packages = [each for each in packages if not options.only or each["name"] in options.only]
        total: Counter[str] = Counter()
        with ThreadPoolExecutor(2) as pool:
            for tally, notes in pool.map(lambda package: score(package, options.folder.resolve()), packages):
                total += tally
                sys.stdout.writelines(f"{note}\n" for note in notes if options.verbose)
        print(
            f"{labels.stem}: {total['packages']} packages, {total['flagged edit']} of {total['edit']} edits found, "
            f"{total['flagged fine']} of {total['fine']} harmless sites flagged, "
            f"{total['unlabelled']} of {total['findings']} findings unlabelled"
        )


if __name__ == "__main__":
    main()
