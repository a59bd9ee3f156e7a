"""The requests that a project makes itself: by the SDK, raw HTTP, Bedrock, litellm or a declared sender."""

import re
from collections.abc import Iterator, Sequence

from ptlint.conversations.requests.models import Models
from ptlint.conversations.requests.raw_http import bodies_sent_elsewhere, http_request, may_post_messages
from ptlint.conversations.requests.request import Client, Request, names_match, qualified
from ptlint.conversations.requests.signs import Candidates, Way
from ptlint.facts.describe import spelling_of
from ptlint.facts.records import Body, Call, Choice, Field, Mapping, Spread, Value
from ptlint.files.declarations import DeclaredSender
from ptlint.files.source import SourceFile
from ptlint.flow.calls import ELEMENT, Path
from ptlint.flow.graph import Graph
from ptlint.flow.kinds import Partial
from ptlint.flow.sources import Source
from ptlint.flow.targets import UNKNOWN, is_receiver
from ptlint.knowledge import senders

_STEPS_TO_RESOURCE = 12
_SDK_RESOURCE = re.compile(r"messages|batches|with_\w+")


class DirectRequests:
    def __init__(self, graph: Graph, models: Models, declared: Sequence[DeclaredSender]) -> None:
        self.graph, self.project, self.models, self.declared = graph, graph.project, models, declared

    def find(self, candidates: Candidates) -> list[Request]:
        found: list[Request] = []
        for source, ways in candidates.items():
            requests = [each for way, patterns in ways.items() for each in self._in_file(source, way, patterns)]
            if Way.HTTP in ways:
                requests += bodies_sent_elsewhere(self.graph, source, requests)
            found += sorted(requests, key=lambda each: each.call.place.function.lines.start)
        return self._without_echoes(found)

    def _without_echoes(self, requests: list[Request]) -> list[Request]:
        """A body stands for its request only if no call is seen to send it."""
        if all(isinstance(request.call, Call) for request in requests):
            return requests
        sent = [source for each in requests if isinstance(each.call, Call) for source in each.bodies]
        reached = {flow.value for source in sent for flow in self.graph.trace(source.value, (*source.path, "messages"))}
        return [each for each in requests if isinstance(each.call, Call) or each.call not in reached]

    def _in_file(self, source: SourceFile, way: Way, patterns: list[str]) -> list[Request]:
        requests: list[Request] = []
        if way is Way.LITELLM:
            patterns = [*patterns, *(rf"\b{alias}\b" for alias in self._litellm_aliases(source))]
        for function in self.project.functions_at(self.project.matches("|".join(patterns), [source])):
            if way is not Way.HTTP or may_post_messages(function):
                with self.project.isolated(function):
                    for body in self.project.bodies(function):
                        requests += self._in_body(body, way, source)
        return requests

    def _litellm_aliases(self, source: SourceFile) -> list[str]:
        return [
            alias for name in sorted(senders.LITELLM_METHODS) for alias in self.graph.names.aliases_in(source, name)
        ]

    def _in_body(self, body: Body, way: Way, source: SourceFile) -> Iterator[Request]:
        match way:
            case Way.SDK:
                references = list(filter(_may_be_sdk_method, _mentions(body, senders.SDK_METHODS)))
                yield from (request for each in references for request in self._sdk_requests(each))
            case Way.LITELLM:
                names = [*sorted(senders.LITELLM_METHODS), *self._litellm_aliases(source)]
                references = list(filter(self._is_litellm, _mentions(body, names)))
                yield from (request for each in references for request in self._litellm_requests(each))
            case Way.BEDROCK:
                references = _mentions(body, sorted(senders.BEDROCK_CONVERSE | senders.BEDROCK_INVOKE))
                yield from (request for each in references for request in self._bedrock_requests(each))
            case _:
                yield from filter(None, (self._made_by(call, way) for call in body.calls))

    def _made_by(self, call: Call, way: Way) -> Request | None:
        if way is Way.DECLARED:
            sender = next((each for each in self.declared if self._is_declared(call, each)), None)
            return _declared_request(call, sender) if sender else None
        is_http = call.spelled in senders.HTTP_METHODS and not self._sdk_method(call.function)
        return http_request(self.graph, call) if is_http else None

    def _sdk_method(self, function: Value) -> re.Match[str] | None:
        if isinstance(function, Field) and function.key not in senders.SDK_METHODS:
            return None
        names = self.graph.targets.externals(function)
        if any(".threads.messages" in name for name in names):  # OpenAI's assistants
            return None
        match function:
            case Field(base=base, key=method) if self.graph.targets.is_untyped(function) and self._is_resource(base):
                names.append(f"{UNKNOWN}.messages.{method}")
            case Field(base=Field(key=resource), key=method) if names:
                names.append(f"{UNKNOWN}.{resource}.{method}")
        return next(filter(None, map(senders.SDK_CALL.search, names)), None)

    def _is_resource(self, value: Value) -> bool:
        """Whether a client's `messages` was handed here, as it is to a wrapper of the SDK."""
        values = (flow.value for flow in self.graph.trace(value, (), None, _STEPS_TO_RESOURCE) if not flow.path)
        return any(isinstance(each, Field) and each.attribute and each.key == "messages" for each in values)

    def _sdk_requests(self, reference: Value) -> Iterator[Request]:
        if not (spelling := self._sdk_method(reference)):
            return
        inside: Path = ("requests", ELEMENT, "params") if spelling["batch"] else ()
        for call, keywords in self._calls_of(reference):
            bodies = [Source(each, inside) for each in keywords]
            request = Request(call, Client.SDK, bodies, method=spelling["method"])
            if request.may_have_messages(self.graph):
                yield request

    def _calls_of(self, reference: Value) -> Iterator[tuple[Call, list[Mapping]]]:
        """Where a function is called, wrapped in `partial`, or handed to a helper along with its keywords."""
        names = [reference, *(use for use in reference.uses if isinstance(use, Choice))]
        handed = [use for each in names for use in each.uses if isinstance(use, Call) and each in use.arguments]
        for call in [call for call in handed if call.keywords.operands()] or self.graph.calls.invocations(reference):
            if not (call.deferred and any(self.graph.calls.invocations(call))):
                fixed = [each.call for each in self.graph.targets.of(call.function) if isinstance(each, Partial)]
                yield call, [each.keywords for each in (call, *(fixed or self._partials_behind(call, reference)))]

    def _partials_behind(self, call: Call, reference: Value) -> list[Call]:
        """For a call of a `partial` that was handed on."""
        partials = (use for use in reference.uses if isinstance(use, Call) and use.deferred and use is not call)
        return [each for each in partials if call in self.graph.calls.invocations(each)]

    def _bedrock_requests(self, reference: Value) -> Iterator[Request]:
        if not isinstance(reference, Field) or not reference.attribute:
            return
        for call, keywords in self._calls_of(reference):
            request = _bedrock_request(call, keywords, is_converse=reference.key in senders.BEDROCK_CONVERSE)
            is_projects_own = call.function is reference and self.graph.calls.callees(call)
            is_claudes = not is_projects_own and self.models.can_be_claude(request.part("model"))
            if is_claudes and request.may_have_messages(self.graph):
                yield request

    def _is_litellm(self, reference: Value) -> bool:
        names = self.graph.targets.externals(reference)
        if any(name.startswith("litellm.") for name in names):
            return True
        receiver = spelling_of(reference.base).lower() if isinstance(reference, Field) else ""
        if "litellm" in receiver:  # imported lazily, into a variable or by a function
            return len(names) == len(self.graph.targets.of(reference))
        return "router" in receiver and any(name.startswith(UNKNOWN) for name in names)

    def _litellm_requests(self, reference: Value) -> Iterator[Request]:
        for call, keywords in self._calls_of(reference):
            positional = zip(("model", "messages"), () if reference in call.arguments else call.arguments, strict=False)
            parts = {name: [Source(each)] for name, each in positional if not isinstance(each, Spread)}
            request = Request(call, Client.LITELLM, [Source(each) for each in keywords], parts)
            if self.models.can_be_claude(request.part("model")):
                yield request

    def _is_declared(self, call: Call, sender: DeclaredSender) -> bool:
        if sender.function.rpartition(".")[2] != call.spelled:
            return False
        own = [qualified(site.function) for site in self.graph.calls.callees(call)]
        return any(names_match(name, sender.function) for name in (*self.graph.calls.externals(call), *own))


def _mentions(body: Body, names: Sequence[str]) -> list[Value]:
    return [each for name in names for each in body.mentions.get(name, [])]


def _may_be_sdk_method(reference: Value) -> bool:
    """Resolving a value can parse much of a project, so its spelling or its arguments must fit first."""
    match reference:
        case Field(base=Field(key=resource)) if _SDK_RESOURCE.fullmatch(resource):
            return True
        case Field(attribute=True, base=base) if not is_receiver(base):
            calls = [use for use in reference.uses if isinstance(use, Call)]
            return bool(reference.name) or any(_may_pass_messages(call) for call in calls)
    return False


def _may_pass_messages(call: Call) -> bool:
    return bool(call.keywords.spreads) or not call.keywords.entries.keys().isdisjoint(("messages", "requests"))


def _bedrock_request(call: Call, keywords: list[Mapping], is_converse: bool) -> Request:
    def at(*path: str) -> list[Source]:
        return [Source(each, path) for each in keywords]

    if is_converse:
        return Request(call, Client.CONVERSE, at(), {"model": at("modelId"), "tools": at("toolConfig", "tools")})
    return Request(call, Client.HTTP, at("body"), {"model": at("modelId")})


def _declared_request(call: Call, sender: DeclaredSender) -> Request:
    def argument(which: str | int | None) -> list[Source]:
        if isinstance(which, int):
            return [Source(each) for each in call.arguments[which : which + 1]]
        return [Source(call.keywords, (which,))] if which else []

    parts = {"messages": argument(sender.messages), "system": argument(sender.system), "tools": argument(sender.tools)}
    return Request(call, Client.DECLARED, [], parts)
