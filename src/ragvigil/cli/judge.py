"""The commands for the judge: `calibrate` and `download-models`."""

from pathlib import Path

import click

from ragvigil.cli import options


@click.command()
@click.argument("file")
@click.option("--split", metavar="NAME", help="Use only the rows whose `split` column holds this.")
@click.option("--compare-prompts", is_flag=True, help="Try Ragas's prompts and the compact one.")
@click.option(
    "--show",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    help="How many disagreements to print.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one object, with all disagreements.")
@options.output_option
@options.config_option
def calibrate(
    file: str,
    split: str | None,
    compare_prompts: bool,
    show: int,
    as_json: bool,
    output: str | None,
    config: str | None,
) -> None:
    """Measure the judge against people's labels.

    FILE holds traces with a `faithful` column of yes or no. A sheet from `worst` also gives the
    true share of unfaithful answers, and its labels are stored under the output.

    \b
      ragvigil worst --limit 100 --sheet labels.csv
      ragvigil calibrate labels.csv
    """
    from dataclasses import asdict

    from ragvigil.calibration.study import study
    from ragvigil.cli.display import print_json
    from ragvigil.cli.display_calibration import print_study
    from ragvigil.settings import load_settings

    result = study(file, load_settings(config, output=output), split, compare_prompts)
    if as_json:
        print_json(asdict(result))
    else:
        print_study(result, show)


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@options.config_option
def download_models(folder: Path, config: str | None) -> None:
    """Put the local models in FOLDER, for machines with no network.

    Copy the folder there, or into a container image, and name it in judge.models_dir. It may be
    read-only. Run this again after an upgrade: only the models that changed are added.

    \b
    Example:
      ragvigil download-models ./models
      RAGVIGIL_JUDGE__MODELS_DIR=./models ragvigil run traces.jsonl
    """
    from ragvigil.judges.local.models import MODELS, prepare

    for model in MODELS:
        click.echo(f"{prepare(model, folder).name}: {model.repository}")
    click.echo(f"The models are in {folder.resolve()}. Set judge.models_dir to use them.")
