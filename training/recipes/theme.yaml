# The theme encoder. It reads no labels, and nothing that is for non-commercial use only.
# Choose its settings on the passages of training/theme_tuning.py.
task: theme
loss: contrastive
temperature: 0.06
steps: 6500
batch_size: 300
optimizer: muon
learning_rate: 0.006
warmup_steps: 50
weight_decay: 0.05
max_grad_norm: 2
validate_every: 2000

# How often passages of whole bars come from each corpus, and how strongly theme-like ones are preferred.
sources: {quartets: 0.5, lieder: 0.35, pop909: 0.15}
plainness: 1
figure_share: 0.4  # of the pairs. Half are played figures, and half sung

# The chance of each change to a view: of bars, and of the two kinds of figure.
variations:
  no_tune: 0.08
  free_tune: 0.33
  figured_tune: 0.55
  no_accompaniment: 0.25
  figured_accompaniment: 0.5
  fewer_parts: 0.3
  one_chord_a_bar: 0.1
  chromatic: 0.4
  new_inversion: 0.35
  other_values: 0.5
  gaps: 0.25
  tune_in_the_bass: 0.12
  higher_tune: 0.3
  other_mode: 0.12
  other_metre: 0.15
  ragged_edge: 0.15
  trimmed: 0.7
played_figures:
  real_variant: 0.5
  other_start: 0.08
  other_end: 0.15
  other_degree: 0.2
  other_leap: 0.1
  other_note: 0.05
  inverted: 0.02
  other_last_length: 0.4
  other_length: 0.02
  added_note: 0.02
  dropped_note: 0.02
  legato: 0.3
  doubled: 0.1
  other_values: 0.04
sung_figures:
  real_variant: 0.05
  other_start: 0.08
  other_end: 0.06
  other_degree: 0.02
  other_leap: 0.03
  other_note: 0.06
  other_last_length: 0.3
  other_rhythm: 0.2
  swung: 0.1
  other_length: 0.03
  added_note: 0.06
  dropped_note: 0.04
  legato: 0.7
  other_values: 0.2
