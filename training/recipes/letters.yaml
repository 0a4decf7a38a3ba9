# The bundled model that says which phrases are the same music.
task: letters
# Each data set's share of a batch, the varied copies of each piece, the pieces of its train split that are kept to
# validate on, and the most that are read.
corpora:
  pop909-phrases: {share: 5, arrangements: 1, held_out: 120}
  beethoven-movements: {share: 4, arrangements: 5}
  tune-strains: {share: 1.5, arrangements: 1, held_out: 60, most: 360}
  chorale-phrases: {share: 1, arrangements: 1, most: 120}
# The chance of each variation, in a phrase that is varied.
chances:
  ending_otherwise: 0.2
  in_sequence: 0.08
  in_other_mode: 0.2
  ornamented: 0.45
  accompanied_anew: 0.3
  thinned: 0.15
  in_other_octave: 0.15
  transposed: 0.3
scrambled: 0.15  # the share of the copies whose pitches are random, so that nothing returns
noise: 0.2  # on each feature, in standard deviations
steps: 2500
batch_size: 512
learning_rate: 0.004
warmup_steps: 100
weight_decay: 0.2
precision: float32
validate_every: 10000
