"""The search on cases, with scripted agents and the edits that need no model."""

import random
import re

import pytest
import safetensors.torch
import torch
from loopback import completion
from support import SMALL_MODEL

from skillrl.cases import Case, CaseResult
from skillrl.config.file import Config
from skillrl.document.actions import Edit
from skillrl.document.skill import Skill
from skillrl.experiments.eval.cache import Cache
from skillrl.experiments.eval.runner import Runner
from skillrl.loop.evaluate.searching import search
from skillrl.policy.lines import given_line
from skillrl.policy.precision import multiply_in_float32
from skillrl.policy.tree import rescore
from skillrl.policy.writer import LocalWriter, load_writer, quotation_end
from skillrl.proposers.cases.derived import contrast, line_prompt
from skillrl.proposers.cases.learner import EvalAdapter
from skillrl.proposers.cases.proposers import Replies
from skillrl.proposers.cases.words import grounded
from skillrl.proposers.lineup import Lineup
from skillrl.proposers.revisions import revisions
from skillrl.search.cases.climb import Climb
from skillrl.search.cases.feedback import Feedback, Shown, stated_answer
from skillrl.search.cases.similarity import Similarity
from skillrl.search.cases.stack import Fix, stacked
from skillrl.search.cases.trials import Trials

TEXT = "# Notes\n\n## Style\n\n- Be brief.\n- Unused items can be returned within 14 days.\n"
SKILL = Skill.of_file("notes.md", TEXT.encode())
INPUTS = [
    f"{verb} the {thing} page" for verb in ("fix", "add", "drop") for thing in ("login", "export", "cart", "help")
]
CASES = [Case(str(n), text, record={"input": text}) for n, text in enumerate(INPUTS)]


class Scripted:
    identity = "scripted"

    def __init__(self, score):
        self.score = score

    def run(self, skill, cases, save):
        for case in cases:
            save(case, CaseResult(*self.score(skill.files[skill.main].decode(), case)))
        return {}


@pytest.fixture
def runner_of(tmp_path):
    return lambda score, budget=200: Runner(Scripted(score), Cache(tmp_path), budget)


def searched(runner, cases=CASES, skill=SKILL, **config):
    lineup = Lineup(Config(optimizer={"prose": False}, **config), None, skill, {}, {})
    return search(lineup, cases, runner, Replies(runner.cache.remember))


def climbed(runner, *lines):
    source = {"given": lambda *_: [Edit("style", "append", f"- {line}") for line in lines]}
    climb = Climb(SKILL, Trials(runner, CASES), source, Similarity(None), Config().safety, lambda *_: None)
    climb.run()
    return [fix.edit.content[2:] for fix in climb.fixes]


def text_of(climb):
    return climb.current.files[climb.current.main].decode()


def rules_one_at_a_time(text, case):
    rules = ["Use the past tense", "End with a ticket number" * ("fix" in case.input), "Name the author"]
    broken = [rule for rule in rules if rule not in text]
    return float(not broken), "a note", "".join(broken[:1])


@pytest.mark.parametrize("budget", [50, 200])
def test_rules_that_score_only_together_are_stacked_within_the_budget(runner_of, budget):
    runner = runner_of(rules_one_at_a_time, budget)
    climb = searched(runner)
    assert all(rules_one_at_a_time(text_of(climb), case)[0] for case in CASES)
    assert len(climb.fixes) == 3 and runner.spent <= budget


def test_the_size_limit_holds(runner_of):
    climb = searched(runner_of(rules_one_at_a_time), safety={"max_bytes": len(TEXT) + 25})
    assert len(text_of(climb)) <= len(TEXT) + 25
    assert any("safety.max_bytes" in attempt.outcome for attempt in climb.attempts)


def test_an_outdated_quantity_is_corrected_in_place(runner_of):
    def quote_the_rule(text, case):
        line = re.search(r"Unused.*", text)
        return float(bool(line) and "30" in line[0]), line[0] if line else "", "Wrong. Expected 30 days."

    cases = [Case(text, text, record={"input": text}) for text in ("Can I return unused items?", "Return an item?")]
    assert text_of(searched(runner_of(quote_the_rule), cases)) == TEXT.replace("14", "30")


def test_an_answer_learned_by_rote_is_not_kept(runner_of):
    climb = searched(runner_of(lambda text, case: (float(case.input in text), "", "Expected yes")))
    assert climb.attempts and not climb.fixes


def test_an_edit_that_breaks_more_than_it_fixes_is_dropped(runner_of):
    def score(text, case):
        return (float("Shout" in text or "Whisper" in text) if "fix" in case.input else float("Shout" not in text),)

    assert climbed(runner_of(score), "Shout.", "Whisper.") == ["Whisper."]


def test_a_line_that_a_later_one_makes_needless_goes(runner_of):
    def score(text, case):
        return (float("General" in text or ("Narrow" in text and "drop" not in case.input)),)

    assert climbed(runner_of(score), "Narrow.", "General.") == ["General."]


def test_examples_go_under_their_label(runner_of):
    skill = Skill.of_file("r.md", b"# Routing\n\n## Cards\n\n- cards\n\n## Loans\n\n- loans\n")
    topics = {"Cards": "forgot my pin", "Loans": "mortgage rate"}
    inputs = [(f"{topic} {end}", team) for team, topic in topics.items() for end in ("today", "again", "help", "sorry")]
    cases = [Case(text, text, team, record={"input": text}) for text, team in inputs]

    def route(text, case):
        team = next((part.split()[0] for part in text.split("## ") if case.input[:10] in part), "nobody")
        return float(team == case.expected), team

    assert all(route(text_of(searched(runner_of(route), cases, skill)), case)[0] for case in cases[::4])


def test_noise_on_a_continuous_score_does_not_hide_a_fix(runner_of):
    def score(text, case):
        is_right = "Name the author" in text or "fix" not in case.input
        return 5 + 4 * is_right + random.Random(text + case.id).gauss(0, 0.3), "", "" if is_right else "Name the author"

    assert "Name the author" in text_of(searched(runner_of(score)))


def test_an_edit_finds_its_line_after_an_earlier_edit_is_taken_out():
    first = Fix.of(SKILL, Edit("style:item1", "insert_before", "New."), "")
    second = Fix.of(stacked(SKILL, [first])[0], Edit("style:item2", "replace", "Be kind."), "")
    assert stacked(SKILL, [second])[0].files["notes.md"].decode() == TEXT.replace("brief", "kind")


@pytest.mark.parametrize(
    "feedback",
    ["expected cards, got loans", "Expected 'cards' but got 'loans'", "Sent to loans, but this belongs to cards."],
)
def test_the_answer_that_feedback_states(feedback):
    assert stated_answer(Shown(CASES[0], CaseResult(0, "loans", feedback))) == "cards"


def test_a_writers_inventions_are_removed():
    case = "Can I cancel an order? 2 hours"
    assert grounded("Orders can typically be cancelled within 2 hours of dispatch.", case).endswith(
        "be cancelled within 2 hours."
    )
    assert "typically" not in grounded("It typically takes 2 hours.", case)
    assert grounded("Cancel within 24 hours.", case) == ""


def test_the_local_writer_gives_one_line_and_counts_its_tokens(tiny_model):
    sentence, tokens = load_writer(("no/such/folder", tiny_model)).write("Input: <|im_end|> a question", "It is")
    assert "\n" not in sentence and tokens > 20


@pytest.mark.parametrize(("helps", "preset"), [(True, "paper"), (False, None)])
def test_another_writers_edit_trains_the_adapter_by_what_it_earns(tiny_model, runner_of, server, helps, preset):
    line = "Name the author"
    server.reply = lambda _: completion({"edits": [{"location": "style", "action": "append", "content": f"- {line}"}]})
    optimizer = {"model": tiny_model, "warm_start_steps": 0, "server": {"model": "m", "base_url": server.url}}
    config = Config(preset=preset, optimizer=optimizer | {"learn": True, "rollouts": 1})
    runner = runner_of(lambda text, _: (float(helps and line in text), "", ""), budget=20)
    adapter = EvalAdapter(config, runner.cache)
    search(Lineup(config, None, SKILL, {}, {}), CASES, runner, Replies(runner.cache.remember), adapter)
    adapter.save()

    def log_probability(policy):
        prompt = policy.chat(line_prompt(INPUTS[:2], ""))
        return rescore(policy, prompt, [given_line(policy, line).rollout], 1.0)[0].sum().item()

    adapter.policy.reset_adapter(0)
    untrained = log_probability(adapter.policy)
    stored, is_new = EvalAdapter(config, runner.cache).load()
    assert not is_new and (log_probability(stored) - untrained) * (1 if helps else -1) > 0


@pytest.mark.parametrize(
    ("reply", "quotation"),
    [
        ('Be brief." That is all.', "Be brief."),
        ('Knowledge" to cover inputs like "too loud".', "Knowledge"),
        ('End with "Thanks" or ("Bye")." Then', 'End with "Thanks" or ("Bye").'),
        ('"Hi" is the greeting."', '"Hi" is the greeting.'),
        ('Answer as {"ok": "yes"}."', 'Answer as {"ok": "yes"}.'),
        ("Be brief.\nMore", "Be brief."),
        ('Say "Thanks."', None),
    ],
)
def test_a_writers_quotation_ends_at_its_own_mark(reply, quotation):
    end = quotation_end(reply)
    assert (end and reply[:end]) == quotation


def test_practice_rewards_the_words_that_tell_an_answers_inputs_from_the_others():
    inputs = {"will it rain today": "sky", "is it sunny": "sky", "play some jazz": "music", "next song": "music"}
    cases = [Case(text, text, answer) for text, answer in inputs.items()]
    weather, empty, songs = contrast(Similarity(None), cases, "sky", ["weather", "", "songs"])
    assert weather > empty == 0 > songs


def test_a_new_adapter_practises_on_labelled_cases_with_no_runs(tiny_model, runner_of):
    skill = Skill.of_file("r.md", b"# Routing\n\n## Fix\n\n- bugs\n\n## Add\n\n- features\n")
    cases = [Case(case.id, case.input, case.input.split()[0], record=case.record) for case in CASES[:8]]

    def started(steps):
        config = Config(optimizer={"model": tiny_model, "warm_start_steps": 1, "practice_steps": steps, "rollouts": 2})
        adapter, feedback = EvalAdapter(config, runner_of(None).cache), Feedback([Shown(cases[0], CaseResult(0))])
        list(adapter.learner(cases, Similarity(None)).offers(Lineup(config, None, skill, {}, {}, feedback=feedback), 1))
        return safetensors.torch.load(adapter.policy.adapter_files()["adam.safetensors"])["step"]

    assert (started(0), started(2)) == (1, 3)


def test_the_writers_last_prompt_does_not_change_its_next_reply():
    writer = load_writer((SMALL_MODEL,))
    prompts = [(f"Copy this, word for word: {fact}", "It says:") for fact in ("Cats sleep.", "Refunds take 5 days.")]
    fresh = LocalWriter(writer.name, writer.tokenizer, writer.model).write(*prompts[1])
    assert "5 days" in fresh[0] and writer.write(*prompts[0]) != fresh
    assert writer.write(*prompts[1]) == writer.write(*prompts[1]) == fresh


@pytest.mark.parametrize("bias", [True, False])
def test_multiplying_in_float32_gives_the_layers_own_result(bias):
    torch.manual_seed(0)
    layer, inputs = torch.nn.Linear(1024, 2500, bias).bfloat16(), torch.randn(1, 9, 1024).bfloat16()
    expected = layer(inputs)
    multiply_in_float32(layer)
    assert layer.weight.dtype == torch.bfloat16
    torch.testing.assert_close(layer(inputs), expected, atol=0.02, rtol=0.01)


def test_revisions_reuse_the_skills_own_words():
    text = (
        "---\nname: pay\ndescription: Take payments\n---\n\n# Pay\n\n## When to use\n\n- Charging a card\n"
        "- Sending an invoice\n\nNot for:\n\n- Refunds\n\n## Rules\n\n- NEVER charge less than the $50 minimum.\n"
        f"- ALWAYS send a receipt to the buyer.\n- You MUST keep `ONLY_ONCE`.\n\n## Notes\n\n{'Some text. ' * 250}\n"
    )
    skill = Skill.of_file("pay/SKILL.md", text.encode())
    trigger, closing, calm = (skill.edited(edit).files["SKILL.md"].decode() for edit in revisions(skill))
    assert "Take payments. Use when: charging a card; sending an invoice." in trigger
    assert closing.startswith(text) and "- Rules: NEVER charge less than the $50 minimum." in closing
    assert calm == text.replace("NEVER", "Never").replace("ALWAYS", "Always").replace("MUST", "must")
    assert not list(revisions(SKILL))


def test_equal_scores_on_a_wider_scale_are_not_taken_for_the_top(runner_of):
    climb = searched(runner_of(lambda text, _: (4, "", "") if "author" in text else (2, "", "Name the author")))
    assert text_of(climb) == f"{TEXT}- Name the author\n"


def test_a_new_fact_leaves_the_line_that_a_wrong_answer_repeated(runner_of):
    skill = Skill.of_file("c.md", b"# Comms\n\n- Incident reports\n")

    def score(text, _):
        return float("Legal" in text), "Incident reports", "Legal approves all incident reports."

    cases = [Case(text, text, record={"input": text}) for text in ("Who approves incident reports?", "Who signs it?")]
    assert "- Incident reports\n- Legal approves" in text_of(searched(runner_of(score), cases, skill))
