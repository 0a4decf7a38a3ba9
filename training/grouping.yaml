# The bundled weights of the grouping. Features are named as in motivic.layers.motifs.likeness.
# The weights of `distances` cannot be positive. `penalty` is the L2 penalty on standardised features.
# `caution` is what a wrong yes costs, where a wrong no costs 1.
seed: 0
tunes: 800  # composed by grouping_tunes.py
unlabelled_songs: ["101", "340"]  # the first and the last

regressions:
  accompaniment:  # fitted on the people's labels
    distances: [vector, before and after, rhythm of chords, rhythm of the top, shape, steps, legato,
                vector of the run, rhythm of the run, density of the run, chord size of the run, register of the run]
    others: [distance to the rest]
    penalty: 0.03
  tune:  # fitted on the composed tunes
    distances: [vector, before and after, rhythm of the top, line, shape]
    others: [distance to the rest, nearest shape, change of shape, change of vector, log attacks, log bars]
    penalty: 1.0e-6
    caution: 0.7
  part is a tune:  # melody tracks and composed tunes, against piano tracks and their excerpts
    others: [mean density, mean chord size, mean steps, change of shape]
    penalty: 0.001
  part is noise:  # composed bars that never return, against the same piano tracks
    others: [runs of vector, nearest vector, change of shape, log bars]
    penalty: 0.001
    caution: 1.5
