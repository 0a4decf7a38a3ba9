# The bundled model that names a form. Train it with MOTIVIC_HARMONY=open, after the form's network.
task: naming
real: {pop909-phrases: 160, tune-strains: 70, chorale-phrases: 20}
assembled:
  rondo: 110
  ternary: 90
  strains: 50
  variations: 50
  ground bass: 30
  AABA: 30
  strophic: 20
  binary: 50
  twelve-bar blues: 25
  fugue: 40
  none: 220
penalty: 0.0003
steps: 600
batch_size: 512
learning_rate: 0.05
weight_decay: 0
precision: float32
validate_every: 600
