"""How every benchmark takes its options and prints its results."""

import argparse
from collections.abc import Iterable, Sequence


def options(description: str, **defaults: object) -> dict:
    """`--name` for each default, of that default's type."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, default in defaults.items():
        parser.add_argument(
            f"--{name}", type=type(default), default=default, help=f"default: {default!r}"
        )
    return vars(parser.parse_args())


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"
