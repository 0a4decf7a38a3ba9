# The bundled model that names a form. Train it with MOTIVIC_HARMONY=open, after the form's network.
task: naming
real: {pop909-phrases: 160, tune-strains: 90, chorale-phrases: 20}
assembled:
  rondo: 110
  sonata rondo: 50
  ternary: 120
  strains: 70
  variations: 60
  ground bass: 40
  AABA: 40
  strophic: 40
  binary: 60
  rounded binary: 70
  twelve-bar blues: 40
  fugue: 50
  none: 360
held_out: 100
noise: 0.35
penalty: 0.0003
steps: 500
batch_size: 256
learning_rate: 0.05
weight_decay: 0
precision: float32
validate_every: 500
