"""The command-line interface.

``commands`` imports ``options``, which imports ``io``. The modules that ``gamr --help`` loads
import NumPy, pandas, R and scikit-learn lazily.
"""
