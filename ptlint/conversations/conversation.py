"""One conversation: the requests that share a history, and the answers that the rules need about them."""

from functools import cached_property

from ptlint.conversations.blocks import Blocks
from ptlint.conversations.cadence import Cadence
from ptlint.conversations.compaction import Compaction
from ptlint.conversations.controls import Controls
from ptlint.conversations.cuts import Cuts
from ptlint.conversations.gateways import Gateways
from ptlint.conversations.history import History
from ptlint.conversations.positions import Positions
from ptlint.conversations.recovery import Recovery
from ptlint.conversations.removals import Removals
from ptlint.conversations.replies import Replies
from ptlint.conversations.requests import Client
from ptlint.conversations.rewrites import Rewrites
from ptlint.conversations.roles import Role
from ptlint.conversations.rounds import Rounds
from ptlint.conversations.sends import Route, Sends
from ptlint.conversations.thinking import Thinking
from ptlint.conversations.variants import Variants
from ptlint.conversations.volatility import Survey, Volatility
from ptlint.files.declarations import Declarations
from ptlint.flow.memo import remembered


class Conversation:
    def __init__(self, route: Route, sends: Sends, replies: Replies, declarations: Declarations) -> None:
        self.graph, self.route, self.requests = sends.graph, route, route.requests
        self.history = History(self.graph, route)
        self.blocks = Blocks(self.history)
        self.thinking = Thinking(self.history, self.blocks, replies)
        self.cadence = Cadence(sends, self.history)
        self.positions = Positions(self.history)
        self.volatility = Volatility(self.cadence, declarations)
        self.cuts = Cuts(self.volatility, self.positions)
        self.rewrites = Rewrites(self.cuts)
        self.variants = Variants(self.cadence)
        self.removals = Removals(self.thinking, self.rewrites, self.volatility)
        self.rounds = Rounds(self.history)
        self.compaction = Compaction(self.cuts)
        self.controls = Controls(self.history)
        self.recovery = Recovery(self.thinking, self.rewrites)
        self.gateways = Gateways(self.history)

    @cached_property
    def can_continue(self) -> bool:
        """Whether there can be a second request."""
        has_hooks = any(request.hooks for request in self.requests)
        return bool(self.history.with_past or self.thinking.raw) or has_hooks or self.is_assumed

    @cached_property
    def opens_with_system_message(self) -> bool:
        return any(
            self.history.role_of(message, flow.frame) == "system" for flow, message in self.history.built(Role.MESSAGE)
        )

    @property
    def is_assumed(self) -> bool:
        return all(request.client is Client.ASSUMED for request in self.requests)

    @remembered(None)
    def survey(self, part: str, *inside: str) -> Survey:
        """What can change in a part of the request body."""
        return self.volatility.survey([source for request in self.requests for source in request.part(part, *inside)])
