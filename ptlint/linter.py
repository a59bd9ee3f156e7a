"""The one function behind the command line and the flake8 plugin."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from ptlint.files.config import Config
from ptlint.files.projects import Project, absolute, find_projects
from ptlint.files.reading import Sources, read_content, source_file
from ptlint.files.selection import Selection, enabled_codes
from ptlint.filters.suppressions import unsuppressed, unused_suppressions
from ptlint.findings import Finding, RequestSite, Severity
from ptlint.knowledge.catalogue import RULES
from ptlint.outcome import Outcome, Progress, Wants, examine


class Options(NamedTuple):
    selection: Selection = Selection()  # laid over that of the configuration
    config: Config | None = None  # in place of each project's own
    baseline: str | None = None  # in place of the configuration's
    use_baseline: bool = True
    use_cache: bool = True
    force_exclude: bool = False
    prompt_cache: bool = False
    under_flake8: bool = False  # which applies `noqa` comments and reports syntax errors itself


@dataclass
class Result:
    findings: list[Finding] = field(default_factory=list)  # sorted by place
    requests: list[RequestSite] = field(default_factory=list)  # in the files that were asked for
    projects: list[Project] = field(default_factory=list)
    sources: Sources = field(default_factory=Sources)
    other_requests: int = 0  # elsewhere in their projects
    not_analysed: int = 0
    harmless: int = 0
    suppressed: int = 0
    in_baseline: int = 0

    @property
    def checked_files(self) -> set[str]:
        return {path for project in self.projects for path in project.targets}


def lint(
    paths: Iterable[str],
    options: Options,
    buffers: Mapping[str, bytes] = MappingProxyType({}),
    progress: Progress = lambda done, total: None,
) -> Result:
    """The findings that touch `paths`, with their whole projects as context. `buffers` stand in for files on disk."""
    buffers = {absolute(path): content for path, content in buffers.items()}
    result = Result(sources=Sources({path: source_file(path, content) for path, content in buffers.items()}))
    for project in find_projects(paths, buffers, options.config, options.force_exclude):
        if project.targets:
            result.projects.append(project)
            _add(result, project, _outcome(project, options, buffers, progress), options)
    result.findings = sorted(set(result.findings), key=lambda finding: finding[:3])
    result.requests = sorted(set(result.requests), key=lambda request: request[:3])
    return result


def _outcome(project: Project, options: Options, buffers: Mapping[str, bytes], progress: Progress) -> Outcome:
    if options.under_flake8:
        project = project._replace(named=frozenset())

    wants = Wants(_has_advice(project, options), fixes=not options.under_flake8)
    if options.use_cache:
        from ptlint.cache.outcomes import cached_outcome

        return cached_outcome(project, buffers, wants, progress)
    contents = {path: buffers[path] if path in buffers else read_content(path) for path in project.files}
    sources = [source_file(path, content, path in project.named) for path, content in contents.items()]
    return examine(sources, project.config.declarations, wants.advice, progress)[0]


def _enabled(project: Project, options: Options) -> frozenset[str]:
    cache_rules = Selection(extend_select=("PTL703",) if options.prompt_cache or project.config.prompt_cache else ())
    return enabled_codes(cache_rules, project.config.selection, options.selection)


def _has_advice(project: Project, options: Options) -> bool:
    return not all(RULES[code].on_by_default for code in _enabled(project, options))


def _add(result: Result, project: Project, outcome: Outcome, options: Options) -> None:
    analysis, config = outcome.analysis, project.config
    suppressions = [found for found in outcome.suppressions if not (found.is_noqa and options.under_flake8)]
    everything = (*analysis.findings, *analysis.cache_only)
    found = [*analysis.findings, *unused_suppressions(everything, suppressions, _has_advice(project, options))]
    harmless = [finding._replace(severity=Severity.WARNING) for finding in analysis.cache_only]
    if options.prompt_cache or config.prompt_cache:
        found += harmless
    else:
        result.harmless += len(unsuppressed(_wanted(harmless, project, options), suppressions))

    wanted = _wanted(found, project, options)
    reported = unsuppressed(wanted, suppressions)
    result.suppressed += len(wanted) - len(reported)
    if options.use_baseline and (baseline := options.baseline or config.baseline):
        from ptlint.filters.baseline import new_findings

        new = new_findings(absolute(baseline), reported, result.sources)
        result.in_baseline += len(reported) - len(new)
        reported = new
    result.findings += reported

    requests = [request for request in analysis.requests if request.span.path in project.targets]
    result.requests += requests
    result.other_requests += len(analysis.requests) - len(requests)
    result.not_analysed += len({f.span.path for f in analysis.findings if f.code == "PTL001"} & project.targets)


def _wanted(findings: Iterable[Finding], project: Project, options: Options) -> list[Finding]:
    """Those of a rule that is on, whose edit or one of whose steps is in a file that was asked for."""
    config = project.config
    enabled = _enabled(project, options)
    return [
        finding
        for finding in findings
        if finding.code in enabled
        and not project.targets.isdisjoint([finding.span.path, *(step.span.path for step in finding.related)])
        and not any(
            finding.code.startswith(prefixes) and config.patterns((pattern,)).cover(finding.span.path)
            for pattern, prefixes in config.per_file_ignores
        )
    ]
