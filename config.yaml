# The example analysis. Paths are relative to this file.
title: Six questions on five public studies
alpha: 0.05
adjust: holm

tables:
  visits: {path: data/content.csv, id: id, time: age_days}
  meat: {path: data/tecator.csv}
  survey: {path: data/whickham.csv}
  patients: {path: data/gbsg.csv}
  pupils: {path: data/nlschools.csv, cluster: class}

# Only for what a column's name cannot say.
variables:
  spectrum: {table: meat, columns: "absorbance_*", kind: curve}
  fat: {unit: "%"}
  water: {unit: "%"}
  age: {table: survey, unit: years}
  survival: {kind: survival, time: days, event: relapse, label: survival without relapse}
  hormones: {label: hormone therapy}
  language: {label: language score, unit: points}
  grades: {label: class type, reference: single}

tests:
  therapy:
    response: survival
    predictor: hormones
    given: [menopause, size, grade, nodes, pgr]
  classes:
    response: language
    predictor: grades
    given: [iq, ses]
  weight:
    response: bmi
    predictor: weight
    given: [height]
    methods: [pmdad_published, pmdd_published]
  height:
    response: bmi
    predictor: height
    given: [weight]
    methods: [pmdad_published, pmdd_published]
  water:
    response: fat
    predictor: water
    given: [spectrum]
  smoking:
    response: outcome
    predictor: smoker
    given: [age]
    methods: [kernel_chi2, single_index]
