resamples: 199
tables:
  data: {path: data.csv}
variables:
  growth: {columns: "t*", kind: curve}
tests:
  main: {response: y, predictor: x, given: [z], methods: [pmdad_published]}
  table: {response: r, predictor: s, given: [z, noise], methods: [kernel_chi2, single_index]}
  screen: {response: growth, each: [x, flat], methods: [{method: pmdad_published, bandwidth: 1e-9}]}
