name: gamr
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.15
  # r-boom, which r-boomspikeslab needs, has no build for a newer R.
  - r-base=4.4
  # gamr calls mgcv's internals; gamr/_r/versions.py checks the same range.
  - r-mgcv>=1.9_4,<1.10
  # GAMQuantileRegressor
  - r-qgam>=2
  # The other selection methods
  - r-bms
  - r-boomspikeslab
  - r-glmnet>=5
  - r-leaps
  - r-mboost
  - r-pls
  - r-quadprog
  - r-ranger
  - r-rpart
  # pip compiles rpy2's extension against R, which links to these libraries.
  - gcc
  - liblzma-devel
  - zlib
  # Tests and linting
  - git
  - r-lintr
  # benchmarks/help_pages.py
  - r-jsonlite
  - r-mass
  # The data of a gallery example
  - r-survival
  - pip
  # conda-forge lacks Python 3.15 builds of the Python libraries.
  - pip:
      - click>=8.5
      - jinja2
      - joblib>=1.6
      - matplotlib>=3.11
      - networkx>=3.7
      - numpy>=2.6
      - openpyxl
      - pandas>=3.1
      - pyarrow>=27
      - pyHSICLasso==1.4.2
      - pyreadstat>=1.3.9
      - python-calamine>=0.12
      - pyyaml
      - rdata>=1.1
      - rpy2>=3.6.6,<3.7
      # Later releases call R_getVar and R_ClosureEnv, which R has from version 4.5.
      - rpy2-rinterface==3.6.5
      - scikit-learn>=1.10
      - scipy>=1.18
      - threadpoolctl>=3
      - tqdm
      # Tests, benchmarks, linting and building
      - build
      - distributed
      - import-linter>=2.18
      - mypy==2.5.*
      - playwright  # Drives the system's Chromium in the tests
      - polars
      - psutil
      - pytest>=9
      - pytest-xdist
      - ruff==0.17.*
      - setuptools>=77
      - skops  # MLflow's default format
      # The documentation site. A new release can add warnings, which fail the build.
      - furo
      - myst-parser==5.2.*
      - numpydoc==1.11.*
      - sphinx==9.2.*
      - sphinx-gallery==0.22.*
