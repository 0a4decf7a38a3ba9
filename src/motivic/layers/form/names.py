"""Names a form by best fit. Each form offers its plan, and a model weighs them against having no name."""

import numpy as np

from motivic.arrays import Flags, Floats
from motivic.layers.form.evidence import Evidence
from motivic.layers.form.plans.blues import blues_plan
from motivic.layers.form.plans.cycles import aaba_plan, ground_plan, strophic_plan, variations_plan
from motivic.layers.form.plans.fugue import fugue_plan
from motivic.layers.form.plans.plan import Plan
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
FORMS = (*_PLANNERS, "ternary", "minuet and trio")  # as the model has them
TRAITS = 24  # the most of one plan, with those of the piece
SHORTEST = 8  # played bars
CLEARLY = 0.5  # the least probability of a name


def weigh_plans(piece: Evidence) -> tuple[list[Plan | None], Floats, Flags]:
    """The plan of each of the FORMS; their traits, as (forms, TRAITS); and which forms have a plan at all."""
    plans = [*(planner(piece) for planner in _PLANNERS.values()), *ternary_plans(piece)]
    is_heard_again = np.bincount(piece.places) > 1
    for each in piece.returns:
        if each.strength > 1.5:
            is_heard_again[each.later : each.later + each.length] = True
    is_lone_tune = piece.bars.accompaniment.mean() < 0.1
    common = [
        np.log2(piece.count),
        piece.bars.is_song,
        is_lone_tune,
        piece.is_in_three,
        is_heard_again.mean(),
    ]
    traits = np.zeros((len(FORMS), TRAITS))
    for row, plan in zip(traits, plans, strict=True):
        if plan:
            row[: len(common) + len(plan.traits)] = [*common, *plan.traits.values()]
    return plans, traits, np.array([plan is not None for plan in plans])


def best_plan(piece: Evidence) -> Plan | None:
    """The plan that fits best, if it clearly beats having no name."""
    if len(piece.bars) < SHORTEST:
        return None
    plans, traits, is_possible = weigh_plans(piece)
    found = load_network("naming")(traits=traits[None], is_possible=is_possible[None])
    chances = np.exp(found["log_chances"][0, :-1])
    return plans[chances.argmax()] if chances.max() > CLEARLY else None
