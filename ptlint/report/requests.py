"""`ptlint requests`: each request to Claude, with its verdict."""

from collections.abc import Iterator, Sequence

from click import style

from ptlint.findings import RequestSite, Verdict
from ptlint.report.escaping import printable
from ptlint.report.json_format import dump, located
from ptlint.report.places import Places
from ptlint.report.summary import count

_COLOURS = {Verdict.FINDINGS: "red", Verdict.NOT_FOLLOWED: "yellow"}


def as_text(requests: Sequence[RequestSite], places: Places) -> str:
    return "".join(f"{line}\n" for request in requests for line in _lines(request, places))


def as_json(requests: Sequence[RequestSite], places: Places) -> str:
    return dump(
        [
            {
                **located(request.span, places),
                "verdict": request.verdict,
                "reason": request.reason,
                "findings": [{"code": code, **located(span, places)} for span, code in request.findings],
                "lost_at": request.lost_at and located(request.lost_at, places),
            }
            for request in requests
        ]
    )


def _lines(request: RequestSite, places: Places) -> Iterator[str]:
    verdict = str(request.verdict)
    if request.verdict == Verdict.FINDINGS:
        verdict = count(len(request.findings), "finding")
    elif request.verdict == Verdict.NOT_FOLLOWED and request.lost_at:
        verdict += f" past {places.label(request.lost_at)}"
    verdict = style(verdict, fg=_COLOURS.get(request.verdict, "green"), bold=True)
    reason = f" ({printable(request.reason)})" if request.reason else ""
    yield f"{places.label(request.span)}: {verdict}{reason}"
    for span, code in request.findings:
        yield f"    {code} {places.label(span)}"
