"""Names a form by best fit. Each form offers its plan, and a model weighs them against having no name."""

import numpy as np

from motivic.arrays import Flags, Floats
from motivic.layers.form.evidence import Evidence, unit
from motivic.layers.form.plans.blues import blues_plan
from motivic.layers.form.plans.cycles import aaba_plan, ground_plan, strophic_plan, variations_plan
from motivic.layers.form.plans.fugue import fugue_plan
from motivic.layers.form.plans.plan import Plan
from motivic.layers.form.plans.reprises import with_rounded_strains
from motivic.layers.form.plans.rondo import rondo_plan
from motivic.layers.form.plans.sonata import sonata_plan
from motivic.layers.form.plans.songs import verse_chorus_plan
from motivic.layers.form.plans.strains import binary_plan, strains_plan
from motivic.layers.form.plans.ternary import open_minuet_plan, ternary_plans
from motivic.models.runner import load_network

_PLANNERS = {
    "sonata form": sonata_plan,
    "rondo": rondo_plan,  # or sonata rondo
    "binary": binary_plan,  # or rounded binary
    "strains": strains_plan,
    "variations": variations_plan,
    "ground bass": ground_plan,
    "strophic": strophic_plan,
    "AABA": aaba_plan,
    "verse-chorus": verse_chorus_plan,
    "twelve-bar blues": blues_plan,
    "fugue": fugue_plan,
    "minuet and trio": open_minuet_plan,
}
NO_NAME = "none"
FORMS = (*_PLANNERS, "ternary", "minuet and trio", NO_NAME)  # as the model has them
# Analysts differ over these names for one piece, so doubt among them is no reason to give none.
KINDRED = ("binary", "AABA", "ternary", "minuet and trio")
TRAITS = 30  # the most of one plan, with those of the piece
SHORTEST = 8  # played bars
LONGEST_LOOP = 4  # bars
CLEARLY = 0.6  # the least probability of a name


def weigh_plans(piece: Evidence) -> tuple[list[Plan | None], Floats, Flags]:
    """The plan of each of the FORMS; their traits, as (forms, TRAITS); and which forms are possible."""
    plans = [*(planner(piece) for planner in _PLANNERS.values()), *ternary_plans(piece), None]
    traits, common = np.zeros((len(FORMS), TRAITS)), list(_piece_traits(piece).values())
    for row, plan in zip(traits, plans, strict=True):
        own = [*common, *(plan.traits.values() if plan else ())]
        row[: len(own)] = own
    return plans, traits, np.append([plan is not None for plan in plans[:-1]], True)


def _piece_traits(piece: Evidence) -> dict[str, float]:
    is_heard_again = np.bincount(piece.places) > 1
    for each in piece.returns:
        if each.strength > 1.5:
            is_heard_again[each.later : each.later + each.length] = True
    rhythms = piece.bars.aspects["rhythms"]
    rhythms = unit(rhythms - rhythms.mean(0))
    # Real music goes on as it was, and so is more like the bars just before than like any others.
    continuity = np.mean([np.sum(rhythms[lag:] * rhythms[:-lag], axis=1).mean() for lag in (1, 2, 4)])
    return {
        "length": np.log2(piece.count),
        "song": piece.bars.is_song,
        "lone tune": piece.is_lone_tune,
        "in three": piece.is_in_three,
        "heard again": is_heard_again.mean(),
        "continuity": min(continuity, 0.2),
    }


def chosen_form(chances: Floats) -> int:
    """The index among the FORMS of the likeliest, if it is clear, and else that of having no name."""
    best = int(chances.argmax())
    kin = chances[np.isin(FORMS, KINDRED)].sum() if FORMS[best] in KINDRED else 0
    return best if max(chances[best], kin) > CLEARLY else len(FORMS) - 1


def _is_loop(piece: Evidence) -> bool:
    """Whether a few bars go round unchanged nearly throughout. Any stretch of them would seem to return."""
    notes = piece.bars.aspects["all notes"]
    return any(
        np.mean(np.sum(notes[lag:] * notes[:-lag], axis=1) > 0.99) > 0.9 for lag in range(1, LONGEST_LOOP + 1)
    )


def best_plan(piece: Evidence) -> Plan | None:
    """The plan that fits best, if it clearly beats the others and having no name."""
    if _is_loop(piece):
        return None
    plans, traits, is_possible = weigh_plans(piece)
    found = load_network("naming")(traits=traits[None], is_possible=is_possible[None])
    plan = plans[chosen_form(found["chances"][0])]
    return plan and with_rounded_strains(piece, plan)
