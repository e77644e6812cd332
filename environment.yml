# conda env create -f environment.yml, from the root of the checkout.
name: sedlib
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pytorch-cpu>=2.6  # for a GPU, pytorch-gpu
  - av>=14
  - beautifulsoup4>=4.12
  - filelock>=3.13
  - joblib>=1.4
  - lazy-loader>=0.4
  - librosa>=0.11,<2
  - matplotlib-base>=3.9
  - numba>=0.60
  - numpy>=2
  - pandas>=2.2
  - platformdirs>=3
  - pooch>=1.8
  - rapidfuzz>=3
  - requests>=2.32
  - safetensors>=0.4
  - scikit-learn>=1.5
  - scipy>=1.13
  - soxr-python>=0.5
  - tqdm>=4.66
  - urllib3>=2
  - make
  - pip
  - pip:
      - --editable .[book,dev]
