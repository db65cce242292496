"""One module per kind of data set. `location` is its file or folder.

- `Settings`, always: a frozen dataclass of the keys of its config entry that it reads, and of the
  config's `seed` if it needs that. Its defaults stand in for keys that older results lack.
- `read(settings, location) -> Source`, always. `datasets/dataset.py` describes a `Source`.
- `files(settings, location) -> list[Path]`, if the data are the user's: a change to one of them
  reruns the data set. It runs before any job, and refuses what is missing.
- `fetch(settings, location)`, if the data can be downloaded.
- `ADVICE`, if they must be downloaded by hand: where from, and to which `{location}`.
- `read_new(settings, layout, path) -> Source`, for `predict`: new inputs, as the layout has them.
  Without it, `predict` takes them as a table, arrays or image files.
"""
