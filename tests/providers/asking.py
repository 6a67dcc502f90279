"""Drives a provider directly, with no daemon."""

import threading

import pytest
import trio

from snowpea.config.models.endpoint import Endpoint
from snowpea.config.models.vendors import VENDORS
from snowpea.scripted.model import BASE_PATHS
from snowpea.workers.conversation import (
    AssistantMessage,
    Prefix,
    ToolMessage,
    ToolSpec,
    UserMessage,
)
from snowpea.workers.providers.base import ProviderError
from snowpea.workers.providers.registry import open_provider
from tests.providers.wires import MAX_TOKENS

KEY = "sk-a-key-that-must-not-be-shown"
PREFIX = Prefix("Be brief.", [ToolSpec("look", "Looks.", {"type": "object", "properties": {}})])
GO = (UserMessage("go"),)


class Asker:
    def __init__(self, vendor, url, **settings):
        self.vendor = VENDORS[vendor]
        self.url = url
        self.settings = {"model": "some-model", "max_tokens": MAX_TOKENS} | settings
        self.key = KEY
        self.env = {}
        self.prefix = PREFIX
        self.first_byte_timeout = self.idle_timeout = 30
        self.texts = []  # one for each call of the sink
        self.thoughts = []
        self.delivered = threading.Event()
        self.clock = None

    @property
    def text(self):
        return "".join(self.texts)

    async def sink(self, text):
        self.texts.append(text)
        self.delivered.set()

    async def on_reasoning(self, text):
        self.thoughts.append(text)

    @property
    def endpoint(self):
        return Endpoint(
            self.vendor,
            self.url + BASE_PATHS.get(self.vendor.id, "/v1"),
            key=self.key,
            first_byte_timeout=self.first_byte_timeout,
            idle_timeout=self.idle_timeout,
            **self.settings,
        )

    def run(self, use):
        async def with_provider():
            provider = open_provider(self.endpoint, self.env)
            try:
                return await use(provider)
            finally:
                await provider.aclose()

        return trio.run(with_provider, clock=self.clock)

    def ask(self, *conversations, **options):
        """Sends each conversation through one provider, and returns the last reply."""

        async def use(provider):
            for messages in conversations or [GO]:
                reply = await provider.stream(
                    self.prefix, messages, self.sink, on_reasoning=self.on_reasoning, **options
                )
            return reply

        return self.run(use)

    def go_on(self, messages):
        """Asks through a new provider, as after a restart, and adds the reply and its results."""
        self.texts.clear()
        reply = self.ask(messages)
        said = AssistantMessage(
            self.text, reply.calls, self.vendor.id, self.settings["model"], reply.opaque
        )
        return (*messages, said, *(ToolMessage(call, True, "seen") for call in reply.calls))

    def failure(self, *conversations):
        with pytest.raises(ProviderError) as caught:
            self.ask(*conversations)
        assert KEY not in str(caught.value)
        return caught.value
