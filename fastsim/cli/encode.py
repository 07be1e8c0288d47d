"""The command that encodes texts with a sentence model."""

from pathlib import Path
from typing import Any

import click

import fastsim
from fastsim.cli import options


@click.command("encode")
@click.argument("model")
@click.argument("texts")
@click.argument("target")
@click.option("--column", metavar="NAME", help="The column of a table. [default: text or sentence]")
@options.model_options
@options.encoding
@options.overwrite
@options.resources
@options.temp_dir
def encode_command(model: str, texts: str, target: str, **keywords: Any) -> None:
    """Make a store of texts with a sentence model.

    MODEL is a folder or an hf:// address with an ONNX file. TEXTS is a file with one text a line,
    or a CSV, TSV or Excel table. With --lookup flexible, the store encodes other texts too.

    Example: fastsim encode hf://Xenova/all-MiniLM-L6-v2 texts.txt texts.h5 --pooling mean
    """
    with fastsim.encode(options.open_model(model), Path(texts), target, **keywords) as store:
        click.echo(store.report)
