"""Measure every speed ratio, with both sides in the same run. Keep the machine quiet."""

import argparse

from compiling import report_compiling
from costly import report_costly
from dtrace_peer import report_dtrace
from gglasso_peers import report_family
from glasso_peers import report_glasso, report_grab
from growth import report_growth
from reading import report_reading
from scale import report_defaults, report_large, report_small

REPORTS = [
    report_glasso,
    report_grab,
    report_dtrace,
    report_family,
    report_defaults,
    report_small,
    report_large,
    report_growth,
    report_costly,
    report_reading,
    report_compiling,
]


def main():
    parts = {report.__name__.removeprefix("report_"): report for report in REPORTS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="run a few small cases only")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    options = parser.parse_args()
    for name in options.only:
        parts[name](options.quick)


if __name__ == "__main__":
    main()
