"""Finds the requests of the SDK, raw HTTP, Bedrock, litellm and declared senders."""

import re
from collections.abc import Iterator

from ptlint.conversations.requests.request import Client, Request, names_match, qualified
from ptlint.facts.records import Call, Const, Field, Mapping, Text, Value
from ptlint.files.declarations import Declarations, DeclaredSender
from ptlint.files.source import SourceFile
from ptlint.flow.calls import ELEMENT, Path
from ptlint.flow.graph import NEARBY_STEPS, Graph
from ptlint.flow.sources import Source
from ptlint.flow.targets import Partial
from ptlint.knowledge import senders

_MOST_FUNCTIONS_IN_CLIENT = 40  # a larger module serves many endpoints, so the function itself must name this one
_SDK_SPELLING = rf"\.messages\s*(?:\.\s*(?:with_\w+|batches)\s*)*\.\s*(?:{'|'.join(senders.SDK_METHODS)})\b"
# What a file must hold, and the lines of it that may then be requests.
_SIGNS = (
    (b"messages", _SDK_SPELLING.encode(), _SDK_SPELLING),
    (b"nthropic", rb"[\w)]\.messages\b(?<!self\.messages)(?![.\[])", rf"\.(?:{'|'.join(senders.SDK_METHODS)})\b"),
    (b"messages", senders.CLAUDE_ENDPOINT.pattern.replace("^/messages$", "/messages[\"']").encode(), r"\w\("),
    (b"nthropic", rb"anthropic-version", r"\w\("),
    (b"converse", rb"\.converse(?:_stream)?\b", r"\.converse"),
    (b"invoke_model", rb"\.invoke_model", r"\.invoke_model"),
    (b"litellm", rb"import [^\n]*litellm|from litellm", r"completion(?:_with_retries)?\b(?!_)"),
)


class RequestFinder:
    def __init__(self, graph: Graph, declarations: Declarations) -> None:
        self.graph, self.project, self.declared = graph, graph.project, declarations.senders
        self.saw_other_vendor = False

    def candidates(self) -> dict[SourceFile, list[str]]:
        """The files that may hold a request, by their bytes, each with the patterns of the lines to look at."""
        found: dict[SourceFile, list[str]] = {}
        names = [sender.function.rpartition(".")[2] for sender in self.declared]
        signs = [*_SIGNS, *((name.encode(), re.escape(name).encode(), re.escape(name)) for name in names)]
        for word in dict.fromkeys(word for word, _, _ in signs):
            holders = [source for source in self.project.scope if word in source.data]
            for _, sign, lines in (each for each in signs if each[0] == word):
                search = re.compile(sign).search
                for source in filter(lambda source: search(source.data), holders):
                    found.setdefault(source, []).append(lines)
        return dict(sorted(found.items(), key=lambda item: item[0].path))

    def find(self, candidates: dict[SourceFile, list[str]]) -> list[Request]:
        found: dict[Value, Request] = {}
        for source, patterns in candidates.items():
            own: list[Request] = []
            for body in self.project.bodies_matching("|".join(self._narrowed(patterns)), [source]):
                own += [request for call in body.calls if (request := self._classify(call))]
                for reference in (each for name in senders.SDK_METHODS for each in body.mentions.get(name, [])):
                    own += self._through_reference(reference)
            for request in own or self._bodies_sent_elsewhere(source):
                found.setdefault(request.call, request)
        return list(found.values())

    @staticmethod
    def _narrowed(patterns: list[str]) -> list[str]:
        http = rf"(?:{'|'.join(sorted(senders.HTTP_METHODS))})\("
        return list(dict.fromkeys(http if pattern == r"\w\(" else pattern for pattern in patterns))

    def _classify(self, call: Call) -> Request | None:
        name = call.spelled
        for sender in self.declared:
            if sender.function.rpartition(".")[2] == name and self._is_declared(call, sender):
                return self._declared(call, sender)
        if name in senders.BEDROCK_CONVERSE | senders.BEDROCK_INVOKE:
            return self._bedrock(call)
        if name in senders.LITELLM_METHODS:
            return self._litellm(call)
        if name in senders.HTTP_METHODS and not self._sdk_method(call.function):
            return self._http(call)
        return None

    def _sdk_method(self, function: Value) -> re.Match[str] | None:
        spelled = f"?.{function.base.key}" if isinstance(function, Field) and isinstance(function.base, Field) else "?"
        names = self.graph.targets.externals(function)
        if isinstance(function, Field) and names:
            names.append(f"{spelled}.{function.key}")
        is_openai = any(".threads.messages" in name for name in names)
        return None if is_openai else next(filter(None, map(senders.SDK_CALL.search, names)), None)

    def _through_reference(self, reference: Value) -> Iterator[Request]:
        """The SDK's method called, wrapped in `partial`, or handed to a helper along with its arguments."""
        if not (found := self._sdk_method(reference)):
            return
        handed = [use for use in reference.uses if isinstance(use, Call) and reference in use.arguments]
        calls = [call for call in handed if call.keywords.operands()] or self.graph.calls.invocations(reference)
        for call in calls:
            fixed = [each.call for each in self.graph.targets.of(call.function) if isinstance(each, Partial)]
            inside: Path = ("requests", ELEMENT, "params") if found["batch"] else ()
            request = Request(call, Client.SDK, [Source(each.keywords, inside) for each in (call, *fixed)])
            request.method = found["method"]
            is_called_later = call.deferred and any(self.graph.calls.invocations(call))
            if not is_called_later and self._may_have(request, "messages"):
                yield request

    def _may_have(self, request: Request, name: str) -> bool:
        flows = [flow for part in request.part(name) for flow in self.graph.trace(*part[:3], NEARBY_STEPS)]
        return any(not flow.path or not (flow.sources or isinstance(flow.value, Const | Mapping)) for flow in flows)

    def _http(self, call: Call) -> Request | None:
        keywords = call.keywords.entries
        bodies = [keywords[name] for name in senders.HTTP_BODY_KEYWORDS if name in keywords]
        skipped = 2 if call.spelled in ("request", "stream", "build_request") else 1
        bodies = bodies or call.arguments[skipped : skipped + 1]
        if not bodies or not self._goes_to_claude(call, bodies[0]):
            return None
        request = Request(call, Client.HTTP, [Source(bodies[0])])
        headers = [keywords["headers"]] if "headers" in keywords else call.arguments[skipped + 1 : skipped + 2]
        request.parts["headers"] = [Source(each) for each in headers]
        return request if self._may_have(request, "messages") else None

    def _goes_to_claude(self, call: Call, body: Value) -> bool:
        function, keywords = call.place.function, call.keywords.entries
        if len(function.module.functions) > _MOST_FUNCTIONS_IN_CLIENT and not re.search(
            "messages|nthropic", function.text
        ):
            return False
        addressing = [*call.arguments, *(keywords[name] for name in ("url", "headers", "path") if name in keywords)]
        words = [word for each in addressing if each is not body for word in self.graph.strings(each)]
        endpoint = any("/messages" in word and "batches" not in word for word in words)
        if any(map(senders.OTHER_ENDPOINT.search, words)) and not endpoint:
            return False
        if endpoint and any("v1/messages" in word for word in words):
            return True
        around = (function.owner.statements if function.owner else function).text
        if any(map(senders.CLAUDE_ENDPOINT.search, words)) or senders.CLAUDE_ENDPOINT.search(around):
            return self._has_key(body, "messages")
        return endpoint and self._has_key(body, "messages") and self._has_key(body, "max_tokens")

    def _has_key(self, body: Value, key: str) -> bool:
        return any(not flow.path for flow in self.graph.trace(body, (key,), None, NEARBY_STEPS))

    def _bodies_sent_elsewhere(self, source: SourceFile) -> Iterator[Request]:
        """In a file that names Claude's endpoint and sends nothing, each dict with the shape of a request."""
        if not senders.CLAUDE_ENDPOINT.search(source.data.decode(errors="replace")):
            return
        for function in self.project.functions_at(self.project.matches(r"[\"']messages[\"'] *:", [source])):
            body = self.project.body(function)
            for value in (each for values in body.bindings.values() for each in values):
                shaped = isinstance(value, Mapping) and "messages" in value.entries
                if shaped and "max_tokens" in function.text and not senders.OTHER_ENDPOINT.search(function.text):
                    yield Request(value, Client.HTTP, [Source(value)])

    def _bedrock(self, call: Call) -> Request | None:
        if self.graph.calls.callees(call) or not self.can_reach_claude([Source(call.keywords, ("modelId",))]):
            return None
        model = {"model": [Source(call.keywords, ("modelId",))]}
        if call.spelled in senders.BEDROCK_CONVERSE:
            tools = {"tools": [Source(call.keywords, ("toolConfig", "tools"))]}
            request = Request(call, Client.CONVERSE, [Source(call.keywords)], model | tools)
        else:
            request = Request(call, Client.HTTP, [Source(call.keywords, ("body",))], model)
        return request if self._may_have(request, "messages") else None

    def _litellm(self, call: Call) -> Request | None:
        names = self.graph.calls.externals(call)
        is_router = isinstance(call.function, Field) and "router" in (call.function.base.name or "").lower()
        is_lazy = (
            isinstance(call.function, Field)
            and call.function.base.name == "litellm"
            and not self.graph.calls.callees(call)
        )
        if not is_lazy and not any(
            name.startswith("litellm.") or (is_router and name.startswith("?")) for name in names
        ):
            return None
        positional = zip(("model", "messages"), call.arguments, strict=False)
        request = Request(
            call, Client.LITELLM, [Source(call.keywords)], {name: [Source(each)] for name, each in positional}
        )
        return request if self.can_reach_claude(request.part("model")) else None

    def can_reach_claude(self, model: list[Source]) -> bool:
        """False if the model is pinned to another vendor's, or is not pinned in a project that never names Claude."""
        flows = [
            flow for source in model for flow in self.graph.trace(*source[:3], NEARBY_STEPS // 2) if not flow.sources
        ]
        names = [
            name for flow in flows if isinstance(flow.value, Const | Text) for name in self.graph.strings(flow.value)
        ]
        if any(map(senders.CLAUDE_MODEL.search, names)):
            return True
        if (
            flows
            and all(isinstance(flow.value, Const) for flow in flows)
            and any(map(senders.OTHER_MODEL.search, names))
        ):
            self.saw_other_vendor = True
            return False
        return any(b"claude" in source.data or b"nthropic" in source.data for source in self.project.scope)

    def _is_declared(self, call: Call, sender: DeclaredSender) -> bool:
        names = [
            *self.graph.calls.externals(call),
            *(qualified(site.function) for site in self.graph.calls.callees(call)),
        ]
        return any(names_match(name, sender.function) for name in names)

    @staticmethod
    def _declared(call: Call, sender: DeclaredSender) -> Request:
        def argument(which: str | int | None) -> list[Source]:
            if isinstance(which, int):
                return [Source(each) for each in call.arguments[which : which + 1]]
            return [Source(call.keywords, (which,))] if which else []

        parts = {
            "messages": argument(sender.messages),
            "system": argument(sender.system),
            "tools": argument(sender.tools),
        }
        return Request(call, Client.DECLARED, [], parts)
