"""What a retraining's report says below the gate's table, as Markdown paragraphs."""

from collections.abc import Iterable, Iterator, Sequence

from edge.counting import STEP_S
from trainer.counting.workflows.retrain_data import Part, shares_a_label
from trainer.counting.workflows.retrain_tuning import Tuning
from trainer.feedback import Round
from trainer.gate import markdown_table, plain_text


def score_notes(serving_identity: str, kept_share: float) -> Iterator[str]:
    yield (
        "A score is the share of reported counts that are exact; unknown is wrong. "
        f"A sample is {STEP_S:g} s. The base set is simulated. "
        f"The serving model was {plain_text(serving_identity)}."
    )
    if kept_share < 1:
        yield f"To spare the base set, the weights moved only {kept_share:.0%} as far as in training."


def training_notes(
    training: Sequence[Part], scenes: int, tuning: Tuning, rounds: Sequence[Round]
) -> Iterator[str]:
    yield "## Training"
    yield (
        f"{len({part.group for part in training})} groups of the site's data and {scenes} simulated scenes; "
        f"{tuning.weighting.method} weights, {'stability' if tuning.stability else 'regular'} mode, "
        f"{tuning.steps} steps a round, seed {tuning.seed}."
    )
    rows = [
        (
            each.number,
            each.examined,
            wrong := len(each.weights),
            f"{each.weights.mean():.2f}" if wrong else "",
        )
        for each in rounds
    ]
    yield markdown_table(("Round", "Frames", "Wrong at its start", "Their mean weight"), rows)


def data_notes(training: Sequence[Part], held_out: Sequence[Part], problems: Sequence[str]) -> Iterator[str]:
    yield "## Held-out groups"
    if shares_a_label(training, held_out):
        yield (
            "There were too few labels to hold out whole ones, so minutes of one label are on both sides, "
            "with the same people in the same seats. The held-out score is higher than new scenes will give."
        )
    yield _bullets(dict.fromkeys(part.group for part in held_out))
    if problems:
        yield "## Left out"
        yield _bullets(problems)


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {plain_text(line)}" for line in lines)
