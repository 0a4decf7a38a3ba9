"""What each of the grouping's regressions reads, as `motivic.layers.motifs.likeness` names it."""

# The distances come first: a greater one never makes two bars likelier to match.
DISTANCES = {
    "accompaniment": [
        *("vector", "before and after", "rhythm of chords", "rhythm of the top", "shape", "steps", "legato"),
        *(f"{view} of the run" for view in ("vector", "rhythm", "density", "chord size", "register")),
    ],
    "tune": ["vector", "before and after", "rhythm of the top", "line", "shape"],
}
FEATURES = {
    "accompaniment": [*DISTANCES["accompaniment"], "distance to the rest"],
    "tune": [
        *DISTANCES["tune"],
        *(
            "distance to the rest",
            "log attacks",
            "log bars",
            "nearest shape",
            "change of shape",
            "change of vector",
        ),
    ],
    "is_tune": ["mean density", "mean chord size", "mean steps", "change of shape"],
    "is_noise": ["runs of vector", "nearest vector", "change of shape", "log bars"],
}
