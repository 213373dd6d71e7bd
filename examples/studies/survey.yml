# Counts from repeated visits to sites. ../gallery/05_spatial.py is a similar study in Python.
command: select
data: visits.csv
target: count
family: nb
base: s(lon, lat, k = 10) + s(site, bs = 're')
k: 5
group: site
holdout: 0.25
alpha: 0.01
save: survey.gamr
report: survey.html
