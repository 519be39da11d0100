from pathlib import Path

import click

from ragvigil.cli.options import config_option


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@config_option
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
