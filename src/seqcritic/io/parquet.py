"""Parquet files, row by row."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from seqcritic.errors import InputError

SUFFIX = ".parquet"


def read_rows(path: Path, max_rows: int, max_bytes: int) -> Iterator[dict[str, Any]]:
    """Of a photo that is stored inside, only its name is read."""
    with _opened(path) as file:
        metadata = file.metadata
        groups = [metadata.row_group(n) for n in range(metadata.num_row_groups)]
        chunks = [group.column(n) for group in groups for n in range(group.num_columns)]
        size = sum(c.total_uncompressed_size for c in chunks if not _is_photo(c.path_in_schema))
        if metadata.num_rows > max_rows or size > max_bytes:
            raise InputError(
                f"{path}: past the limit of {max_bytes / 1e9:g} GB or {max_rows:,} rows, "
                "unpacked. Use a part of it."
            )
        photos = _photo_columns(file)
        wanted = [f"{name}.path" if name in photos else name for name in file.schema_arrow.names]
        for batch in file.iter_batches(1024, columns=wanted):
            for row in batch.to_pylist():
                yield row | {name: (row.get(name) or {}).get("path") for name in photos}


def holds_photos(path: Path) -> bool:
    if path.suffix.lower() != SUFFIX:
        return False
    with _opened(path) as file:
        return bool(_photo_columns(file))


def _is_photo(column: str) -> bool:
    """As Hugging Face's datasets stores one: {bytes, path}."""
    return column.endswith(".bytes")


def _photo_columns(file: Any) -> list[str]:
    leaves = (file.schema.column(n).path for n in range(len(file.schema)))
    return [leaf.split(".")[0] for leaf in leaves if _is_photo(leaf) and leaf.count(".") == 1]


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from pyarrow import ArrowException, parquet

    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except InputError:
        raise
    except (ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"{path}: cannot be read as Parquet ({str(error).strip()}). Download it again."
        ) from None
