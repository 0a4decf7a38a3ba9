# Which notes state a figure, and which runs are motifs. It needs the data sets pop909 and openscore.
task: patterns
excerpts: {pop909: 80, lieder: 200, quartets: 420}
notes: [600, 3000]
tune_notes: [30, 250]
motifs: 6
# Which of a piece's own recurring runs are taken for motifs: traits of `Runs`, and what each adds to the log odds.
preferences:
  gap_before_in_kind: 0.3
  gap_after_in_family: 0.3
  rest_before_in_kind: 0.3
  rest_after_in_family: 0.3
  same_before: -0.5
  same_after: -0.5
  restated_at_once: 0.5
  in_tune_in_family: 2.5
  covered_in_family: -1.5
  opens_again_within: -0.4
  inner: -3
  stray: -2
  broken_chord: -1
  overlaps_itself_in_kind: -1
  range_of_pace: 0.3
  unusual_size: -0.4
  unusual_span: -0.3
  unusual_count_in_family: -0.3
groups: 5
merged: 0.6
# How often a planted statement is varied in each way.
chances:
  inverted: 0.25
  other_interval: 0.3
  other_note: 0.25
  only_the_contour: 0.3
  other_ending: 0.12
  dotted: 0.06
  ornamented: 0.08
  note_left_out: 0.1
  cut: 0.12
  other_edges: 0.25
  other_values: 0.05
penalty: 0.0002
steps: 4000
batch_size: 1024
learning_rate: 0.01
weight_decay: 0.3
precision: float32
validate_every: 100000
