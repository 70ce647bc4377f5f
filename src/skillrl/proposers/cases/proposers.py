"""The proposers of a search on cases: a writer, then edits taken from the cases themselves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from skillrl.cases import Case
from skillrl.chat import ask_text
from skillrl.config.file import Config
from skillrl.document.actions import Edit
from skillrl.errors import Refused
from skillrl.proposers.base import Proposer
from skillrl.proposers.cases.placement import Places
from skillrl.proposers.cases.prompts import full_feedback, sentence_prompt, topic_prompt
from skillrl.proposers.cases.templates import Templates, placed
from skillrl.proposers.cases.words import grounded
from skillrl.proposers.lineup import Lineup
from skillrl.proposers.server import edits_in, request_for, skill_pages
from skillrl.search.cases.feedback import points
from skillrl.search.cases.similarity import Similarity
from skillrl.store.events import Origin
from skillrl.terminal import say


@dataclass
class Replies:
    """A writer's replies, each paid for once, and the tokens that they took."""

    remember: Callable[[object, Callable[[], Any]], Any]
    tokens: int = 0

    def get(self, key: object, ask: Callable[[], tuple[str, int]]) -> str:
        text, tokens = self.remember(key, ask)
        self.tokens += tokens
        return text


@dataclass(frozen=True)
class TemplateProposer:
    template: Callable[[Templates], Iterator[Edit]]
    cases: Sequence[Case]
    similarity: Similarity
    origin: Origin = "search"

    def offers(self, lineup: Lineup, count: int) -> Iterator[Edit]:
        if lineup.feedback:
            places = Places(lineup.control, lineup.config.safety, self.similarity)
            yield from self.template(Templates(places, lineup.feedback, self.cases))


@dataclass(frozen=True)
class SentenceProposer:
    """The local model writes one sentence or names a topic, and is not asked where it goes."""

    similarity: Similarity
    replies: Replies
    origin: Origin = "writer"

    def offers(self, lineup: Lineup, count: int) -> Iterator[Edit]:
        from skillrl.policy.writer import default_writers, load_writer

        model, feedback = lineup.config.optimizer.model, lineup.feedback
        names = (model,) if model else tuple(default_writers())
        if not feedback or not names:
            return
        places, first = Places(lineup.control, lineup.config.safety, self.similarity), feedback.failing[0]
        # Under a label's own heading, a line need only say which inputs belong there.
        is_label = first.case.should_trigger is None and places.home(places.answer_to(first))
        prompt = topic_prompt(first) if is_label else sentence_prompt(lineup.control, feedback)
        reply = self.replies.get([names, prompt], lambda: load_writer(names).write(*prompt))
        sentence = grounded(reply, " ".join([first.case.input, first.case.expected, *points(first)]))
        if sentence and sentence.isprintable():
            yield from placed(places, first, [sentence])


@dataclass(frozen=True)
class ServerCaseProposer:
    """A model on a server sees the skill, or the part of it that is nearest to the failing case."""

    similarity: Similarity
    replies: Replies
    origin: Origin = "server"
    _reasons: set[str] = field(default_factory=set)

    def offers(self, lineup: Lineup, count: int) -> Iterator[Edit]:
        server, feedback = lineup.config.optimizer.server, lineup.feedback
        if not server or not feedback:
            return
        pages = skill_pages(lineup.control, server)
        first = feedback.failing[0]
        texts = [page.text for page in pages]
        page = pages[int(self.similarity.between([f"{first.result.feedback} {first.case.input}"], texts).argmax())]
        count = max(count, len(feedback.failing))
        prompt, schema = request_for(lineup, page, full_feedback(feedback), count)

        def ask() -> tuple[str, int]:
            reply = ask_text("optimizer.server", server, prompt, schema=schema)
            return reply.text, reply.prompt_tokens + reply.completion_tokens

        try:
            key = [server.model, server.base_url, server.options, prompt]
            yield from edits_in(self.replies.get(key, ask), lineup.control, page)[:count]
        except Refused as reason:
            if str(reason) not in self._reasons:
                self._reasons.add(str(reason))
                say(str(reason))


def case_proposers(
    config: Config, cases: Sequence[Case], similarity: Similarity, replies: Replies, learner: Proposer | None
) -> dict[str, Proposer]:
    """By the name that reports give them, the most trusted first."""
    proposers: dict[str, Proposer] = {}
    if config.optimizer.server:
        proposers["server"] = ServerCaseProposer(similarity, replies)
    elif config.optimizer.prose is not False and not learner:
        proposers["writer"] = SentenceProposer(similarity, replies)
    if learner:
        proposers["policy"] = learner
    templates = {
        "correction": Templates.corrections,
        "feedback": Templates.from_feedback,
        "keywords": Templates.from_keywords,
        "example": Templates.from_example,
    }
    return proposers | {name: TemplateProposer(template, cases, similarity) for name, template in templates.items()}
