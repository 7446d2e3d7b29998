"""The material point method: jelly, snow, sand, goo and muscle, as particles on a sparse grid."""
