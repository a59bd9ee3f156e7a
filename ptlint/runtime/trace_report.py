"""What `ptlint trace` prints."""

import os

from ptlint.knowledge.catalogue import RULES
from ptlint.report.escaping import printable
from ptlint.runtime.breaks import Effect, counted
from ptlint.runtime.capture import Malformed
from ptlint.runtime.request import Json
from ptlint.runtime.trace import Found, Place, Totals

_INFERRED = "the capture has no response here, so the earlier request was chosen by similarity"


def full(found: Found) -> str:
    if isinstance(found.what, Malformed):
        return concise(found)
    notes = [f"the same in {counted(found.repeats, 'later request')}"] if found.repeats else []
    notes += [_INFERRED] if found.inferred else []
    return found.what._replace(sent_from=_where(found.place)).explain("; ".join(notes) or None)


def concise(found: Found) -> str:
    what = found.what
    if isinstance(what, Malformed):
        return printable(f"{_where(found.place)}: PTL001 {_malformed_message(what)}")
    return printable(f"{_where(found.place)}: {what.code} {what.change.message} (at {what.change.path})")


def as_json(found: Found) -> Json:
    """The linter's fields, and then those of a break."""
    what = found.what
    rule = RULES["PTL001" if isinstance(what, Malformed) else what.code]
    fields: Json = {
        "code": rule.code,
        "name": rule.name,
        "severity": "error" if isinstance(what, Malformed) or what.effect is Effect.REJECTED else "warning",
        "message": _malformed_message(what) if isinstance(what, Malformed) else what.change.message,
        **_located(found.place),
        "url": rule.url,
        "fix": None,
        "related": [{"message": "the request that made the thinking", **_located(found.origin)}]
        if found.origin
        else [],
    }
    if isinstance(what, Malformed):
        return fields
    return fields | {
        "request": what.request,
        "path": what.change.path,
        "before": what.change.before,
        "after": what.change.after,
        "blocks_lost": len(what.lost),
        "repeats": found.repeats,
        "inferred": found.inferred,
    }


def summary(totals: Totals, breaks: int, malformed: int) -> str:
    if not totals.requests:
        return "No request was found, so nothing was checked."
    verdict = counted(breaks, "break") if breaks else "no breaks"
    if malformed:
        verdict += f", {counted(malformed, 'malformed line')}"
    blocks = counted(totals.replayed, "replayed thinking block")
    lines = [f"Checked {counted(totals.requests, 'request')} with {blocks}: {verdict}."]
    if not totals.replayed:
        lines.append("No thinking was replayed, so this capture proves nothing about it.")
    elif not totals.checked and not breaks:
        lines.append("None of that thinking is subject to the check, so this capture proves nothing about it.")
    if totals.on_older_models:
        requests = counted(totals.on_older_models, "request")
        lines.append(f"{requests} named a model that does not run the check; --model checks them as another.")
    if totals.skipped:
        lines.append(f"{counted(totals.skipped, 'block')} skipped, because the model called cannot read them.")
    if totals.accepted_drops:
        requests = counted(totals.accepted_drops, "request")
        lines.append(f"{requests} used drop_block to keep turns after a summary, which is documented as a remedy.")
    return "\n".join(lines)


def _malformed_message(malformed: Malformed) -> str:
    skipped = "The rest of the file was not read" if malformed.ends_file else "The line was skipped"
    return f"line {malformed.line}: {malformed.reason}. {skipped}"


def _where(place: Place) -> str:
    return f"{place.file}:{place.line}"


def _located(place: Place) -> Json:
    position = {"row": place.line, "column": 1}
    filename = place.file if place.file == "-" else os.path.abspath(place.file)
    return {"filename": filename, "cell": None, "location": position, "end_location": position}
