"""The page of a prediction: the step after the change, what then limits it, and what was assumed."""

from __future__ import annotations

from tracepipe.analysis.whatif.whatif import Prediction
from tracepipe.digest.model import USUAL_KIND
from tracepipe.render import common, path, sentences
from tracepipe.render.document import Block, Document, Notes, Section, Table, Tile, Tiles, cells
from tracepipe.render.figures import duration, share
from tracepipe.render.language import Translator
from tracepipe.render.timeline import kind_label

# A smaller change than this is within the replay's error.
_NO_CHANGE = 0.002


def document(result: Prediction, _: Translator) -> Document:
    per = sentences.per_unit(result.unit, _)
    tiles = [
        Tile(_("Measured"), duration(result.measured_us), per),
        Tile(_("Replayed unchanged"), duration(result.replayed_us), per),
    ]
    tiles += [Tile(_("Predicted"), duration(result.predicted_us), per)] * bool(result.changes)
    limit = path.limit(result.critical_path, _)
    top: list[Block] = [
        cells.join(" / ".join(filter(None, (result.label, result.case))), cells.code(f"({result.run_id})")),
        Notes([_(change) for change in result.changes], whole=True),
        Tiles(tiles),
        limit
        and (
            _("What then limits it: {limit}.", limit=limit)
            if result.changes
            else _("What limits it: {limit}.", limit=limit)
        ),
    ]
    blocks: list[Block] = [
        common.errors(result.problems, _),
        Section(_("Each kind of step"), [_kinds(result, _)] if len(result.step_kinds) > 1 else []),
        Section(_("Critical path"), [path.table(result.critical_path, _)], anchor="path"),
        Section(_("What was assumed"), [Notes([_(text) for text in result.assumptions], whole=True)]),
    ]
    return Document(_("What if"), blocks, _headline(result, _), top)


def _headline(result: Prediction, _: Translator) -> str:
    gain_us = result.measured_us - result.predicted_us
    facts = {"measured": duration(result.measured_us), "predicted": duration(result.predicted_us)}
    facts |= {"time": duration(abs(gain_us)), "share": share(abs(gain_us) / result.measured_us)}
    if not result.changes:
        said = _("Nothing was changed. Add --speed-up, --balance or --fix to ask about a change.")
    elif abs(gain_us) < _NO_CHANGE * result.measured_us:
        said = _("No gain: the time stays at about {measured}.", measured=facts["measured"])
    elif gain_us > 0:
        said = _("{measured} would become {predicted}, a gain of {time} ({share}).", **facts)
    else:
        said = _("{measured} would become {predicted}, a loss of {time} ({share}).", **facts)
    first = result.step_kinds[0].name
    is_named = result.changes and (len(result.step_kinds) > 1 or first != USUAL_KIND)
    return _("{subject}: {said}", subject=kind_label(first, _).capitalize(), said=said) if is_named else said


def _kinds(result: Prediction, _: Translator) -> Table:
    rows: list[list[cells.Content]] = [
        [
            kind_label(kind.name, _),
            cells.count(kind.steps),
            *map(cells.time, (kind.measured_us, kind.predicted_us)),
            cells.change(kind.predicted_us / kind.measured_us - 1),
        ]
        for kind in result.step_kinds
    ]
    return Table([_("Kind of step"), _("Steps"), _("Measured"), _("Predicted"), _("Change")], rows)
