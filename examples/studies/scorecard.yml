# A credit scorecard. ../gallery/02_scorecard.py builds a smaller one in Python.
command: select
data: applications.csv
target: default
missing: indicator
special_values: {enquiries: -999}
alpha: 0.001
min_gain: 0.001
holdout: 0.25
save: scorecard.gamr
include_data: false
report: scorecard.html
