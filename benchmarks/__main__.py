"""Run the suites that are named, or all of them."""

import argparse
import compileall
import warnings
from importlib import import_module
from pathlib import Path

import fitline
from benchmarks.harness import missed

SUITES = {
    "exact": "fits",
    "forms": "fits",
    "footprint": "fits",
    "descent": "analyses",
    "choosing": "analyses",
    "trust": "analyses",
    "robust": "resistant",
    "lasso": "resistant",
    "screening": "resistant",
    "bad_rows": "resistant",
    "inference": "inference",
    "boosting": "boosting",
    "adaptive": "boosting",
    "quality": "tables",
    "coverage": "coverage",
    "commands": "tables",
    "files": "files",
    "streaming": "large",
    "cluster": "large",
    "shapes": "untuned",
    "interfaces": "untuned",
    "scaling": "untuned",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    names = parser.parse_args().suites or list(SUITES)
    if unknown := set(names) - set(SUITES):
        parser.error(f"no suite named {', '.join(unknown)}")
    compileall.compile_dir(Path(fitline.__file__).parent, quiet=1)
    warnings.simplefilter("ignore")
    print(f"{'':<50}{'fitline':>10}{'result':>9}{'goal':>10}        fastest peer")
    for name in names:
        print(f"-- {name}")
        getattr(import_module(f"benchmarks.{SUITES[name]}"), name)()
    raise SystemExit(f"Missed: {'; '.join(missed)}" if missed else 0)
