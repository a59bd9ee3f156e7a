"""One conversation: the requests that share a history, and the answers that the rules need about them."""

from functools import cached_property

from ptlint.conversations.edits.assemblies import Assemblies
from ptlint.conversations.edits.compaction import Compaction
from ptlint.conversations.edits.cuts import Cuts
from ptlint.conversations.edits.rewrites import Rewrites
from ptlint.conversations.edits.rounds import Rounds
from ptlint.conversations.edits.selections import Selections
from ptlint.conversations.history.roles import Role
from ptlint.conversations.history.sends import Route, Sends
from ptlint.conversations.history.walk import History
from ptlint.conversations.requests.vendors import OtherVendors
from ptlint.conversations.settings.controls import Controls
from ptlint.conversations.settings.gateways import Gateways
from ptlint.conversations.settings.recovery import Recovery
from ptlint.conversations.thinking.block_keys import BlockKeys
from ptlint.conversations.thinking.blocks import Blocks
from ptlint.conversations.thinking.removals import Removals
from ptlint.conversations.thinking.replay import Thinking
from ptlint.conversations.thinking.replies import Replies
from ptlint.conversations.timing.cadence import Cadence
from ptlint.conversations.timing.changes import Survey
from ptlint.conversations.timing.positions import Positions
from ptlint.conversations.timing.variants import Variants
from ptlint.conversations.timing.volatility import Volatility
from ptlint.files.declarations import Declarations
from ptlint.flow.memo import remembered


class Conversation:
    """Each attribute answers one kind of question, and does its work only when first asked."""

    def __init__(self, route: Route, sends: Sends, replies: Replies, declarations: Declarations) -> None:
        self.graph, self.route, self.requests = sends.graph, route, route.requests
        self.other_vendors = OtherVendors(self.graph, route.sends)
        self.history = History(self.graph, route)
        self.blocks = Blocks(self.history)
        self.block_keys = BlockKeys(self.history)
        self.thinking = Thinking(self.history, self.blocks, replies)
        self.cadence = Cadence(sends, self.history)
        self.positions = Positions(self.history)
        self.volatility = Volatility(self.cadence, declarations)
        self.assemblies = Assemblies(Selections(self.volatility, self.positions))
        self.cuts = Cuts(self.assemblies)
        self.rewrites = Rewrites(self.assemblies)
        self.variants = Variants(self.cadence, self.thinking)
        self.removals = Removals(self.thinking, self.rewrites, self.volatility)
        self.rounds = Rounds(self.cadence)
        self.compaction = Compaction(self.assemblies)
        self.controls = Controls(self.history)
        self.recovery = Recovery(self.thinking, self.rewrites)
        self.gateways = Gateways(self.history)

    @cached_property
    def can_continue(self) -> bool:
        """Whether there can be a second request."""
        has_hooks = any(request.hooks or request.is_resumed for request in self.requests)
        return bool(self.history.with_past or self.thinking.raw) or has_hooks or self.is_assumed

    @cached_property
    def opens_with_system_message(self) -> bool:
        return any(
            self.history.role_of(message, flow.frame) == "system" for flow, message in self.history.built(Role.MESSAGE)
        )

    @property
    def is_assumed(self) -> bool:
        return self.route.is_assumed

    @remembered(None)
    def survey(self, part: str, *inside: str) -> Survey:
        """What can change in a part of the request body."""
        return self.volatility.survey([source for request in self.requests for source in request.part(part, *inside)])
