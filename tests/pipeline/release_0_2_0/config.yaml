tables:
  data: {path: data.csv, where: {z: {min: -3}}}
variables:
  survival: {kind: survival, time: time, event: status, censored: 0}
  grade: {levels: [low, middle, high]}
tests:
  main: {response: y, predictor: x, given: [z]}
  hazard: {response: survival, predictor: grade, given: [z]}
  table: {response: outcome, predictor: arm, given: [z], negligible: 0.1}
  screen: {response: y, each: "g_*", given: [z]}
