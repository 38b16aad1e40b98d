"""The one line that says what to do next."""

from .._annotation.request import Answer
from .controls import KEYS, Controls
from .notes import notes_of

NO_IMAGE = "Choose an image, or try File ▸ Open Sample ▸ Transduction."
CLICK_FIRST = "Choose 'a click in each cell' under Painting, and click about five cells."
NO_LABELS = "There are no labels yet. Segment some, or choose yours under Check and finish ▸ Accept into."
NO_RESULT = "There is no result yet. Press Segment first."
NO_SEEDS = "Press New, then click an object."


def before_solving(controls: Controls, *, solved: bool) -> str:
    """Say what to do while Live is off. `solved` tells whether there is an earlier result."""
    if solved:
        return "Press Segment to update the result, or turn on Live."
    if controls.prior.value is not None:
        return f"Press Segment, then paint over the prediction's mistakes.{about_axes(controls)}"
    return f"{what_to_paint(controls)} Then press Segment.{about_axes(controls)}"


def about_axes(controls: Controls) -> str:
    """Say that the axes are a guess, until the user has answered."""
    guessed = len(controls.axes.choices) > 1 and notes_of(controls.image.value).get("axes") != controls.axes.value
    return " The unnamed axis is taken for depth: if it is not, change Axes." if guessed else ""


def about_edits(kept: str | None, *, edited: bool) -> str:
    """Say what became of the user's changes to the result. `kept` names a layer that was left to them."""
    text = "" if kept is None else f" '{kept}' is kept as you left it."
    if edited:
        text += " Your edits stay on top of the result."
    return text


def what_to_paint(controls: Controls) -> str:
    """Say how to begin."""
    target = controls.target.value
    background = controls.background.number
    around = f"with label {background} ({KEYS['swap']} swaps)"
    if controls.finds_background and background:
        task = "Click once in each cell." if target == "objects" else "Click or stroke the object, or draw a Box."
        return f"{task} Shift-click takes away."
    if target == "objects" and background:
        return f"Stroke the background {around}, and click once in each cell."
    if target == "objects":
        return "Click once in each cell. They will fill the image unless the rest is background."
    if target == "classes":
        return "Paint examples of each texture, each with its own label (M takes the next)."
    if background:
        return f"Paint a stroke in the object, and one round it {around}."
    return "Paint a stroke in each region, each with its own label (M takes the next)."


def after_solving(answer: Answer, seconds: float) -> str:
    """Say what came of a job, and what may be amiss."""
    assert answer.result is not None
    result = answer.result
    settings = answer.request.settings
    prior = answer.request.prior
    frames = len(answer.request.frames)
    text = f"{count(len(answer.table['label']), 'label')} in {seconds:.2g} s."
    if frames > 1:
        text = f"Carried through {frames} frames in {seconds:.1f} s."
    if result.invalid_pixels:
        text += f" {count(result.invalid_pixels, 'pixel')} left out for being NaN or infinite."
    if answer.split:
        text += f" Accept will split {count(len(answer.split), 'accepted object')}."
    if answer.erased is not None:
        text += " Accept will remove what you have painted out."
    if result.unreached_pixels:
        return f"{text} {count(result.unreached_pixels, 'pixel')} cut off by the mask: paint there too."
    if settings.background and settings.background not in result.label_values and prior is None:
        return f"{text} Now paint the background with label {settings.background} ({KEYS['swap']})."
    if prior is not None and len(prior.scores) == 1 and len(result.label_values) == 2:
        return "{} Paint label {} to remove and {} to add, then Accept.".format(text, *result.label_values)
    if prior is not None and prior.labels and settings.background and not answer.request.refine:
        return f"{text} Paint to add ({KEYS['pick']} picks a label), or with {settings.background} to remove."
    if not settings.background and result.labels.all():
        return f"{text} If one of them is the background, name it under Points and channels before you Accept."
    return f"{text} Click what is missing, Shift-click what is too much, then Accept."


def count(number: int, thing: str) -> str:
    """Write a number with its noun."""
    return f"{number:,} {thing}{'' if number == 1 else 's'}"
