"""What a LangGraph run knows around a call: the user's messages, and whether the call was interrupted before."""

import dataclasses
import uuid
from collections.abc import Mapping
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_RESUMING, NS_SEP
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple

from ._calls import Call, Paused

_CHANNEL = "mitr_paused"


def users_words(request: ToolCallRequest) -> str:
    settings, state = request.runtime.config.get("configurable", {}), request.state
    # Within another graph, a model or a node may have written the messages.
    if NS_SEP in settings.get("checkpoint_ns", ""):
        return ""
    messages = state.get("messages", []) if isinstance(state, Mapping) else getattr(state, "messages", state)
    going_on = {tool.name for tool in request.runtime.tools if not tool.return_direct}
    words, is_users_turn = [], True
    for message in messages:
        # Until a run has ended, only a tool or middleware can add a message in the user's role.
        if isinstance(message, AIMessage):
            is_users_turn = not message.tool_calls
        elif isinstance(message, ToolMessage):
            is_users_turn = message.status != "error" and message.name not in {None, *going_on}
        elif isinstance(message, HumanMessage) and is_users_turn and not _is_relayed(message):
            words.extend(_texts(message))
    return "\n".join(words)


def _is_relayed(message: HumanMessage) -> bool:
    """LangChain marks a summary with its source, and agents pass on each other's answers under a name."""
    return bool(message.name or "lc_source" in message.additional_kwargs)


def _texts(message: HumanMessage) -> list[str]:
    """Attached files have other types."""
    return [block["text"] for block in message.content_blocks if block["type"] == "text"]


class Pauses:
    """Keeps an interrupted call's decision with the run's checkpoint, since another process may resume it.

    A checkpointer never replaces a write, so each change is a further one: a decision, then None once it is taken.
    """

    def __init__(self, request: ToolCallRequest) -> None:
        settings = request.runtime.config.get("configurable", {})
        saver, place = settings.get(CONFIG_KEY_CHECKPOINTER), request.runtime.execution_info
        self._saver: BaseCheckpointSaver[Any] | None = None
        self._is_resumed, self._changes = bool(settings.get(CONFIG_KEY_RESUMING)), 0
        if isinstance(saver, BaseCheckpointSaver) and place is not None:
            self._saver, self._key = saver, f"{place.task_id} {request.tool_call['id']}"
            graph = place.checkpoint_ns.rpartition(NS_SEP)[0]
            at = {"thread_id": place.thread_id, "checkpoint_ns": graph, "checkpoint_id": place.checkpoint_id}
            self._checkpoint = RunnableConfig(configurable=at)

    def take(self) -> Paused | None:
        """Gives a decision once, so that a retry or a second resume is a new call."""
        if not (self._saver and self._is_resumed):
            return None
        if paused := self._latest(self._saver.get_tuple(self._checkpoint)):
            self._saver.put_writes(*self._change(None))
        return paused

    async def take_async(self) -> Paused | None:
        if not (self._saver and self._is_resumed):
            return None
        if paused := self._latest(await self._saver.aget_tuple(self._checkpoint)):
            await self._saver.aput_writes(*self._change(None))
        return paused

    def keep(self, call: Call) -> None:
        if self._saver and call.id:
            self._saver.put_writes(*self._change(Paused(call.id, call.confirmation, call.notice)))
            call.is_paused = True

    async def keep_async(self, call: Call) -> None:
        if self._saver and call.id:
            await self._saver.aput_writes(*self._change(Paused(call.id, call.confirmation, call.notice)))
            call.is_paused = True

    def _writer(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{_CHANNEL} {self._key} {self._changes}"))

    def _latest(self, saved: CheckpointTuple | None) -> Paused | None:
        writes, latest = {writer: value for writer, _, value in (saved and saved.pending_writes) or ()}, None
        while self._writer() in writes:
            latest = writes[self._writer()]
            self._changes += 1
        return Paused(**latest) if latest else None

    def _change(self, paused: Paused | None) -> tuple[RunnableConfig, list[tuple[str, Any]], str]:
        writer = self._writer()
        self._changes += 1
        return self._checkpoint, [(_CHANNEL, paused and dataclasses.asdict(paused))], writer
