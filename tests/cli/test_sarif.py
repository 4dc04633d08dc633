"""SARIF as its standard and GitHub's code scanning want it."""

import re

from ldsx.base.findings import Coverage, Finding, Related, Report
from ldsx_cli.sarif import to_sarif


def test_text_stays_text_and_the_other_access_is_linked():
    other = Related(9, 3, "wave 1 writes %s[{0}]")
    race = Finding("race", "error", "k", "k.ll", 7, 3, "@{1} reads [a](b)", (other,))
    (run,) = to_sarif(Report((race,), Coverage()), [])["runs"]
    (result,) = run["results"]
    assert (
        result["message"]["text"]
        == "@{{1}} reads [a] (b)\n[line 9: wave 1 writes %s\\[{{0}}\\]](1)"
    )
    (linked,) = result["relatedLocations"]
    assert (linked["id"], linked["physicalLocation"]["region"]["startLine"]) == (1, 9)
    for rule in run["tool"]["driver"]["rules"]:
        assert re.fullmatch(r"[^{}]+\. [^{}]+\.", rule["fullDescription"]["text"]), rule["id"]
        assert rule["help"]["text"].startswith(rule["fullDescription"]["text"])
