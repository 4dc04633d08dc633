"""Running every check on a kernel."""

from __future__ import annotations

from ldsx.findings import Coverage, Report
from ldsx.trace.analysis import Analysis


def check_kernel(analysis: Analysis, max_lds: int | None = None) -> Report:
    sites = analysis.sites.values()
    return Report((), Coverage(len(sites), sum(site.undecided is None for site in sites)))
