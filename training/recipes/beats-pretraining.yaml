# The first stage of the network that finds beats, mostly on scores that are played as a pianist would.
task: beats
corpora:
  songs: {share: 0.07, shorten: 1, rebar: 0.15, add_drums: 0.15, thin: 0.3}
  song_pianos: {share: 0.06, shorten: 1, rebar: 0.2, thin: 0.2}
  song_melodies: {share: 0.01, shorten: 1}
  bands: {share: 0.03, shorten: 1, rebar: 0.15, thin: 0.3}
  tunes: {share: 0.09, simplify: 0.2, rescale: 0.6, canon: 0.7, shorten: 1, rebar: 0.1}
  chorales: {share: 0.05, rescale: 0.2, shorten: 1, thin: 0.4}
  chorale_melodies: {share: 0.01, shorten: 1}
  lieder: {share: 0.17, rescale: 0.1, shorten: 1, thin: 0.2}
  lied_pianos: {share: 0.14, rescale: 0.1, shorten: 1, thin: 0.2}
  lied_melodies: {share: 0.06, shorten: 1, canon: 0.2}
  quartets: {share: 0.31, rescale: 0.15, shorten: 1, thin: 0.4}
fewest_notes: 40
new_per_step: 4
attacks: 160
plain_share: 0.25
busy_bar: 10
dropout: 0.1
weights: {count: 1, phase: 0.6, beat: 0.25, bar: 0.35}
steps: 4000
batch_size: 24
optimizer: muon
learning_rate: 0.003
warmup_steps: 50
max_grad_norm: 1
validate_every: 4000
