# What jobs import, for `--sdm conda`. The package itself comes from where Snakemake found it.
channels:
  - conda-forge
dependencies:
  - python >=3.11
  - charset-normalizer >=3.4
  - cycler >=0.10
  - edfio >=0.4.10
  - filelock >=3.16
  - jinja2 >=3.1
  - matplotlib-base >=3.10
  - mne-base >=1.11
  - numpy >=2.2.2
  - pandas >=3.0
  - pillow >=11
  - pooch >=1.8
  - pyarrow >=24
  - pydantic >=2.11
  - pytorch >=2.9
  - python-calamine >=0.9.1
  - pyyaml >=6
  - safetensors >=0.6.1
  - scikit-learn >=1.7,<1.10  # methods/stack/trees.py reads its boosted trees' private attributes
  - scipy >=1.15
  - threadpoolctl >=3.5
  - timm >=1.0
  - torchvision >=0.24
  - tqdm >=4.66
  - transformers >=4.50
  - yasa >=0.8
