# From the checkout: conda env create -f environment.yml
name: lightning-wgants
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.14
  - pip
  - pip:
      - .
