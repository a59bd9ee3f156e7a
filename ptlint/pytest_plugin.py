"""The `claude_api` fixture. pytest loads this file in every run, so the rest of ptlint is imported on first use."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ptlint.testing import OfflineApi

_FIXTURE = "claude_api"
_SHARED_API: pytest.StashKey[OfflineApi] = pytest.StashKey()
_OFFLINE_HELP = "send the whole run's Claude requests to the offline API, from before test modules are imported"


class NothingCheckedWarning(UserWarning):
    """A test used the offline API in a way that proves nothing about its thinking."""


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("ptlint_offline", _OFFLINE_HELP, type="bool", default=False)


def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.getini("ptlint_offline"):
        patch = pytest.MonkeyPatch()
        early_config.add_cleanup(patch.undo)
        _point_clients_at(_shared_api(early_config), patch)


@pytest.fixture
def claude_api(pytestconfig: pytest.Config) -> Iterator[OfflineApi]:
    """An offline Messages API at ANTHROPIC_BASE_URL. The test fails if a request breaks preserved thinking."""
    api = _shared_api(pytestconfig)
    api.reset()
    with pytest.MonkeyPatch.context() as patch:
        _point_clients_at(api, patch)
        yield api
    _fail_on_breaks(api)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """Runs after a test that raised nothing, so a swallowed break is a failure and not a teardown error."""
    if api := _api_used_by(item):
        _fail_on_breaks(api)
        if reason := _why_nothing_was_checked(api):
            warnings.warn(NothingCheckedWarning(f"{reason}, so this test proves nothing about thinking"), stacklevel=1)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> None:
    """Adds the explanation to whatever the test raised, which is usually the 400."""
    if call.when == "call" and call.excinfo and (api := _api_used_by(item)) and (report := api.take_report()):
        call.excinfo.value.add_note(f"\n{report}")


def _shared_api(config: pytest.Config) -> OfflineApi:
    """One server for the run, because a client that outlives a test keeps its address."""
    from ptlint.testing import OfflineApi

    if _SHARED_API not in config.stash:
        config.stash[_SHARED_API] = api = OfflineApi()
        config.add_cleanup(api.close)
    return config.stash[_SHARED_API]


def _point_clients_at(api: OfflineApi, patch: pytest.MonkeyPatch) -> None:
    patch.delenv("ANTHROPIC_AUTH_TOKEN", raising=False)
    for name, value in api.environment.items():
        patch.setenv(name, value)


def _api_used_by(item: pytest.Item) -> OfflineApi | None:
    return item.config.stash.get(_SHARED_API, None) if _FIXTURE in getattr(item, "fixturenames", ()) else None


def _fail_on_breaks(api: OfflineApi) -> None:
    if report := api.take_report():
        pytest.fail(report, pytrace=False)


def _why_nothing_was_checked(api: OfflineApi) -> str | None:
    if not api.requests:
        return "no request reached the offline API (for a client made at import, set `ptlint_offline = true`)"
    has_history = any(message["role"] == "assistant" for body in api.requests for message in body["messages"])
    if api.checked or not has_history:
        return None
    if api.replayed:
        return "the model does not check the thinking that was replayed (set `claude_api.model` to one that does)"
    return "replies were replayed without their thinking"
